//! Notices names that still change from run to run, so that their tests have no history.

use crate::model::{History, JobIndex, TestIndex};

/// How many of a job's newest runs are looked at. Judged.
const NEWEST_RUNS: usize = 10;
/// Names churn if this many of those runs each had a passing test that no other run had. Judged.
const CHURNING_RUNS: usize = 5;

pub struct Churn {
    pub job: JobIndex,
    /// One such test of each run, the newest first.
    pub examples: Vec<TestIndex>,
}

pub fn churn(history: &History) -> Vec<Churn> {
    let runs_of_test = history.runs_per_test();
    let (mut looked_at, mut examples) = (history.per_job(0), history.per_job(vec![]));
    for run in history.runs.iter().rev() {
        looked_at[run.job] += 1;
        if looked_at[run.job] <= NEWEST_RUNS {
            let is_lone = |test: &TestIndex| runs_of_test[*test] == 1 && history.failures[*test].is_empty();
            examples[run.job].extend(history.rosters[run.roster as usize].iter().copied().find(is_lone));
        }
    }
    let churning = examples.into_iter_enumerated().filter(|(_, examples)| examples.len() >= CHURNING_RUNS);
    churning.map(|(job, examples)| Churn { job, examples }).collect()
}
