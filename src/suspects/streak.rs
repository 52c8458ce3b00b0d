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
    pub newest: RunIndex,
    pub last_pass: Option<RunIndex>,
    /// On how many payloads the job has run from `since` on.
    pub payloads: usize,
    /// For the ranking of changes. It has no onset if no change can be told from the others.
    pub finding: Finding,
}

pub struct Streaks<'a> {
    pub history: &'a History,
    pub is_step: PerTest<bool>,
    /// See [`crate::facts::run_outcome::passed`].
    pub passed: PerRun<bool>,
}

impl Streaks<'_> {
    /// Those of the last run of a job on a payload that has a failure which no rerun has made good, the youngest first.
    /// `runs` are the job's, and end with those on the payload. Rows for jobs and steps count only if no test failed.
    pub fn of(&self, runs: &[RunIndex]) -> Vec<Streak> {
        let own =
            |place: &usize| self.history.runs[runs[*place]].payload == self.history.runs[runs[runs.len() - 1]].payload;
        let mut open =
            (0..runs.len()).rev().take_while(own).filter_map(|place| Some((place, self.unsettled(&runs[place..])?)));
        let Some((last, failed)) = open.next() else { return vec![] };
        let (runs, earlier) = (&runs[..=last], &runs[..last]);
        let own_too = |run: RunIndex| self.history.runs[run].payload == self.history.runs[runs[last]].payload;
        let mut by_pass = BTreeMap::<Option<usize>, Vec<TestIndex>>::new();
        for test in failed {
            let passed = |&run: &RunIndex| self.history.passed(run, test) || (self.passed[run] && !own_too(run));
            by_pass.entry(earlier.iter().rposition(passed)).or_default().push(test);
        }
        if by_pass.is_empty() {
            by_pass.insert(earlier.iter().rposition(|&run| self.passed[run]), vec![]);
        }
        by_pass.into_iter().rev().map(|(pass, tests)| self.streak(runs, pass, &tests)).collect()
    }

    /// What failed in the first of these runs and passed in none of the others. `None` if nothing did.
    fn unsettled(&self, runs: &[RunIndex]) -> Option<Vec<TestIndex>> {
        let (&run, reruns) = runs.split_first().filter(|(run, _)| !self.passed[**run])?;
        let failed = self.history.tests.indices().filter(|&test| self.failure(test, run).is_some());
        let (steps, mut tests): (Vec<_>, Vec<_>) = failed.partition(|&test| self.is_step[test]);
        if tests.is_empty() {
            return (!reruns.iter().any(|&rerun| self.passed[rerun])).then_some(steps);
        }
        // A rerun with no test of its own is a release controller's verdict.
        let is_bare = |run: RunIndex| {
            self.history.rosters[self.history.runs[run].roster as usize].iter().all(|&it| self.is_step[it])
        };
        tests.retain(|&test| {
            !reruns.iter().any(|&it| self.history.passed(it, test) || (self.passed[it] && is_bare(it)))
        });
        Some(tests).filter(|tests| !tests.is_empty())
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
        // With no earlier run, only its own changes are known. If it passed before, none of them is to blame.
        let good = good.or((last == runs[0]).then(|| run.at - 1)).filter(|&good| good < run.at);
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
        Streak { since: runs[since], newest: last, last_pass: pass.map(|place| runs[place]), payloads, finding }
    }

    fn failure(&self, test: TestIndex, run: RunIndex) -> Option<&Failure> {
        self.history.failure(run, test).filter(|it| !it.flake)
    }
}
