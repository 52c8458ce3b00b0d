//! Whether runs have stopped coming.

use crate::detect::index::Index;
use crate::model::{DAY, RunIndex, Time};

/// A silence is long after this, or after three of the longer gaps between recent runs if that is more.
const LONG: i64 = 3 * DAY;
/// How many of the newest runs give the usual gaps, and how many it takes to have a habit at all.
pub const RECENT_RUNS: usize = 30;
const HABIT: usize = 5;
/// How long a job that has stopped is worth a warning.
const WARNED_FOR: i64 = 14 * DAY;

/// The longest silence after these runs that is nothing unusual.
pub fn patience(index: &Index, runs: impl DoubleEndedIterator<Item = RunIndex>) -> i64 {
    let mut starts: Vec<Time> = runs.rev().take(RECENT_RUNS).map(|run| index.history.runs[run].started_at).collect();
    starts.sort_unstable();
    let mut gaps: Vec<i64> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable();
    LONG.max(3 * gaps.get(gaps.len() * 9 / 10).unwrap_or(&0))
}

/// The jobs that have lately stopped reporting, with their last runs' starts.
pub fn silent_jobs(index: &Index) -> Vec<(String, Time)> {
    let history = index.history;
    let names: Vec<_> = history.jobs.iter().map(|job| &job.name).zip(&index.runs_of_job).collect();
    let silent = |jobs: &[(&String, &Vec<RunIndex>)]| {
        let mut runs: Vec<RunIndex> = jobs.iter().flat_map(|(_, runs)| runs.iter().copied()).collect();
        runs.sort_unstable();
        let last = runs.iter().map(|&run| history.runs[run].started_at).max()?;
        let overdue = history.as_of - last - patience(index, runs.iter().copied());
        (runs.len() >= HABIT && (1..WARNED_FOR).contains(&overdue)).then(|| (jobs[0].0.clone(), last))
    };
    if history.presubmits { vec![] } else { names.chunk_by(|a, b| a.0 == b.0).filter_map(silent).collect() }
}
