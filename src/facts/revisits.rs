//! Failures of old code that was tested after newer code. In the order of commits, passes follow them and they look like
//! flakes. In the order of time they may be a break that goes on.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{History, PerJob, PerRun, RunIndex, TestIndex, Time};

/// Runs overtake each other by fewer commits than this. One that lags so many was started on purpose. Judged.
const FAR_BACK: usize = 3;
/// How many later runs are searched for a pass of old code. Judged.
const MOST_LATER: usize = 1000;

/// A run that started after its job had begun newer code.
#[derive(Clone, Copy)]
pub struct Revisit {
    /// Among its job's runs in the order of starts.
    place: usize,
    is_far_back: bool,
}

/// Each job's runs in the order of their starts, and the revisits among them.
pub fn all(history: &History) -> (PerJob<Vec<RunIndex>>, PerRun<Option<Revisit>>) {
    let (mut by_start, mut revisits) = (history.runs_of_jobs(), history.per_run(None));
    for runs in &mut by_start {
        runs.sort_by_key(|&run| history.runs[run].started_at);
        // The newest ages so far, ascending.
        let mut newest = [Time(i64::MIN); FAR_BACK];
        for (place, &run) in runs.iter().enumerate() {
            let at = history.runs[run].at;
            revisits[run] = (at < newest[FAR_BACK - 1]).then_some(Revisit { place, is_far_back: at < newest[0] });
            if at > newest[0] && !newest.contains(&at) {
                newest[0] = at;
                newest.sort_unstable();
            }
        }
    }
    (by_start, revisits)
}

/// The failures in revisits, unless they stand alone in the order of starts: the test passed just before, and has passed
/// since. Far back, it must have passed since on code as old, because newer code may have mended what broke the old.
pub fn misleading(history: &History) -> FxHashSet<(RunIndex, TestIndex)> {
    let (by_start, revisits) = all(history);
    let (mut found, mut last_passes) = (FxHashSet::default(), FxHashMap::default());
    for (test, failures) in history.failures.iter_enumerated() {
        last_passes.clear();
        for failure in failures.iter().filter(|it| !it.flake) {
            let Some(Revisit { place, is_far_back }) = revisits[failure.run] else { continue };
            let run = &history.runs[failure.run];
            let last_pass = last_passes.entry(run.job).or_insert_with(|| {
                by_start[run.job]
                    .iter()
                    .rfind(|&&run| history.passed(run, test))
                    .map(|&run| history.runs[run].started_at)
            });
            let previous = by_start[run.job][..place].iter().rfind(|&&run| history.ran(&history.runs[run], test));
            let mut later = by_start[run.job][place..].iter().take(MOST_LATER);
            let stands_alone = *last_pass >= Some(run.started_at)
                && previous.is_none_or(|&run| history.passed(run, test))
                && (!is_far_back || later.any(|&it| history.runs[it].at <= run.at && history.passed(it, test)));
            found.extend((!stands_alone).then_some((failure.run, test)));
        }
    }
    found
}
