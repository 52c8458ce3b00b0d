//! Small synthetic histories for the tests of this module.

use crate::model::{DAY, Failure, History, HistoryRun, Job, RunIndex, TestIndex, Time};

/// One job that runs once a day. A run has a letter for each test: `.` passes, `F` fails and `r` passes on a retry.
pub fn history(runs: &[&str]) -> History {
    let tests = runs.iter().map(|run| run.len()).max().unwrap_or_default();
    let mut history = History {
        jobs: [Job { name: "job".into(), variants: [].into() }].into_iter().collect(),
        tests: (0..tests).map(|test| format!("test {test:03}")).collect(),
        failures: (0..tests).map(|_| vec![]).collect(),
        ..History::default()
    };
    for (day, outcomes) in (0..).zip(runs) {
        let (at, roster) = (Time(day * DAY), history.rosters.len() as u32);
        let run: RunIndex = history.runs.push(HistoryRun { at, started_at: at, roster, ..HistoryRun::default() });
        history.rosters.push((0..outcomes.len()).map(TestIndex::new).collect());
        for (failures, outcome) in history.failures.iter_mut().zip(outcomes.chars()) {
            failures.extend((outcome != '.').then_some(Failure { run, flake: outcome == 'r', signature: 0 }));
        }
        history.as_of = at;
    }
    history
}
