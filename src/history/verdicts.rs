//! Shows a run's own verdict as the row [`OWN_VERDICT`], so that it is judged like any test.

use std::collections::BTreeSet;

use crate::lake::{StoredRun, signature};
use crate::model::{Failure, History, OWN_VERDICT, RunIndex};

/// Adds the row to the jobs in which some run failed by its own account. `stored` has the history's runs, in order.
pub fn add(history: &mut History, stored: &[&StoredRun]) {
    let failed: Vec<RunIndex> =
        history.runs.indices().filter(|run| stored[run.index()].own_failure().is_some()).collect();
    if failed.is_empty() {
        return;
    }
    let mut has_verdicts = history.per_job(false);
    failed.iter().for_each(|&run| has_verdicts[history.runs[run].job] = true);
    history.insert_tests([OWN_VERDICT.to_owned()].into());
    let overall = history.test_index(OWN_VERDICT).expect("it was just inserted");
    let row = [overall];
    history.add_to_rosters(|index, run| {
        let stored @ StoredRun { run: facts, passes, flakes, .. } = stored[index.index()];
        // An exit code that failed tests explain may hide another cause, so it is no pass either.
        let passed = passes + flakes > 0 && facts.exit_code.is_none_or(|code| code == 0) && facts.unread.is_empty();
        if has_verdicts[run.job] && (passed || stored.own_failure().is_some()) { &row } else { &[] }
    });
    let cause = |run: &RunIndex| signature(&stored[run.index()].own_failure().unwrap_or_default());
    let signatures = insert_signatures(history, failed.iter().map(cause).collect());
    let failures = &mut history.failures[overall];
    failures.retain(|failure| !failure.flake || failed.binary_search(&failure.run).is_err());
    failures.extend(failed.into_iter().zip(signatures).map(|(run, signature)| Failure {
        run,
        flake: false,
        signature,
    }));
    failures.sort_by_key(|failure| failure.run);
    failures.dedup_by_key(|failure| failure.run);
}

/// Adds signatures at their places in the order of texts, and returns the number of each.
fn insert_signatures(history: &mut History, new: Vec<String>) -> Vec<u32> {
    let all = Vec::from_iter(history.signatures.iter().chain(&new).cloned().collect::<BTreeSet<_>>());
    let numbers =
        |texts: &[String]| Vec::from_iter(texts.iter().map(|text| all.partition_point(|it| it < text) as u32));
    let (old, new) = (numbers(&history.signatures), numbers(&new));
    history.failures.iter_mut().flatten().for_each(|failure| failure.signature = old[failure.signature as usize]);
    history.signatures = all;
    new
}
