//! Since when a job has failed as it did on one payload.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::facts::way;
use crate::model::{
    Example, Failure, Finding, Gap, History, Interval, Observation, ObservedRun, PerRun, PerTest, RunIndex, Signature,
    TestChange, TestIndex, Trace,
};

/// The share of runs that the cause of a failure is taken to strike. Judged.
const SEVERITY: f64 = 0.9;
/// How many of a job's earlier runs show how often it fails anyway. Judged.
const USUAL_RUNS: usize = 20;
/// How many messages lend their words to the ranking. Judged.
const MESSAGES: usize = 5;

/// Tests that failed in one run, and that last passed in the same one.
pub struct Streak {
    /// The oldest run since that pass in which one of them failed in the same way.
    pub since: RunIndex,
    pub last_pass: Option<RunIndex>,
    /// On how many payloads the job has run from `since` on.
    pub payloads: usize,
    /// For the ranking of changes. It has no onset if the job has no earlier run.
    pub finding: Finding,
}

pub struct Streaks<'a> {
    pub history: &'a History,
    pub is_step: PerTest<bool>,
    /// See [`crate::facts::run_outcome::passed`].
    pub passed: PerRun<bool>,
}

impl Streaks<'_> {
    /// Those of the last of one job's `runs`, the youngest first. Rows for jobs and steps count only if no test failed.
    pub fn of(&self, runs: &[RunIndex]) -> Vec<Streak> {
        let Some((&last, earlier)) = runs.split_last() else { return vec![] };
        let mut failed =
            Vec::from_iter(self.history.tests.indices().filter(|&test| self.failure(test, last).is_some()));
        if failed.iter().any(|&test| !self.is_step[test]) {
            failed.retain(|&test| !self.is_step[test]);
        }
        let earlier =
            &earlier[..earlier.partition_point(|&run| self.history.runs[run].at < self.history.runs[last].at)];
        let mut by_pass = BTreeMap::<Option<usize>, Vec<TestIndex>>::new();
        for test in failed {
            let passed_it = |run| self.history.ran(&self.history.runs[run], test) && self.failure(test, run).is_none();
            by_pass.entry(earlier.iter().rposition(|&run| self.passed[run] || passed_it(run))).or_default().push(test);
        }
        if by_pass.is_empty() {
            by_pass.insert(earlier.iter().rposition(|&run| self.passed[run]), vec![]);
        }
        by_pass.into_iter().rev().map(|(pass, tests)| self.streak(runs, pass, &tests)).collect()
    }

    /// `pass` is a place in `runs`.
    fn streak(&self, runs: &[RunIndex], pass: Option<usize>, tests: &[TestIndex]) -> Streak {
        let (history, last, after) = (self.history, runs[runs.len() - 1], pass.map_or(0, |pass| pass + 1));
        let way_in = |test, run| self.failure(test, run).map(|failure| &**history.way(test, failure));
        let is_alike = |run: RunIndex| {
            let repeats = |&test: &TestIndex| {
                way_in(test, last)
                    .zip(way_in(test, run))
                    .is_some_and(|(now, then)| way::is_known(now, &BTreeSet::from([then])))
            };
            run == last || tests.iter().any(repeats)
        };
        let since = after + runs[after..].iter().position(|&run| is_alike(run)).unwrap_or_default();
        let before = &runs[after.saturating_sub(USUAL_RUNS)..after];
        let usual = (before.iter().filter(|&&run| is_alike(run)).count() as f64 + 0.5) / (before.len() as f64 + 2.0);
        let observe =
            |&run: &RunIndex| Observation { run: Arc::new(ObservedRun::of(history, run)), hit: is_alike(run), usual };
        let (run, good) =
            (&history.runs[last], pass.or(since.checked_sub(1)).map(|place| history.runs[runs[place]].at));
        let signature = |&test: &TestIndex| {
            let way = way_in(test, last).filter(|way| !way.is_empty())?;
            let (job, run_id, test) = (history.job_of(run).name.clone(), run.id.clone(), history.tests[test].clone());
            let example = Example { job, run_id, started_at: run.started_at, test, url: None };
            Some(Signature { signature: way::signature(way).into(), count: 1, new: true, example })
        };
        let change = |&test: &TestIndex| TestChange {
            name: history.tests[test].clone(),
            step: self.is_step[test],
            ..TestChange::default()
        };
        let finding = Finding {
            release: history.release.clone(),
            jobs: vec![history.job_of(run).name.clone()],
            onset: good.map(|earliest| Interval { earliest, estimate: history.runs[runs[since]].at, latest: run.at }),
            tests: tests.iter().map(change).collect(),
            signatures: tests.iter().filter_map(signature).take(MESSAGES).collect(),
            trace: Trace {
                observations: runs[after - before.len()..].iter().map(observe).collect(),
                onset: Vec::from_iter(good.map(|from| Gap { from, to: run.at, chance: 1.0 })),
                severity: SEVERITY,
                onset_runs: vec![],
            },
            ..Finding::default()
        };
        let payloads = runs[since..].chunk_by(|&a, &b| history.runs[a].payload == history.runs[b].payload).count();
        Streak { since: runs[since], last_pass: pass.map(|place| runs[place]), payloads, finding }
    }

    fn failure(&self, test: TestIndex, run: RunIndex) -> Option<&Failure> {
        let failures = &self.history.failures[test];
        failures.binary_search_by_key(&run, |it| it.run).ok().map(|place| &failures[place]).filter(|it| !it.flake)
    }
}
