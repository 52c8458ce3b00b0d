//! Whether runs have stopped coming.

use crate::detect::index::Index;
use crate::detect::index::series::Point;
use crate::detect::params::describe::{
    FEWEST_REGULAR_RUNS, LONG_GAP_PERCENTILE, MISSED_RUNS, RECENT_RUNS, SHORTEST_SILENCE, SILENCE_REPORTED_FOR,
    SILENT_GAPS,
};
use crate::detect::search::episode::Episode;
use crate::model::{JobIndex, RunIndex, Time};

/// The longest wait after these runs that is not yet a silence, in milliseconds.
fn longest_normal_gap(index: &Index, runs: impl DoubleEndedIterator<Item = RunIndex>) -> i64 {
    let mut starts: Vec<Time> = runs.rev().take(RECENT_RUNS).map(|run| index.history.runs[run].started_at).collect();
    starts.sort_unstable();
    let mut gaps: Vec<i64> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable();
    SHORTEST_SILENCE.max(SILENT_GAPS * gaps.get(gaps.len() * LONG_GAP_PERCENTILE / 100).unwrap_or(&0))
}

/// Whether an episode's tests have stopped running. `points` are all their runs in its scope.
pub fn is_stale(index: &Index, episode: &Episode, points: &[Point], last_run: Time) -> bool {
    let history = index.history;
    let recent = &points[points.len().saturating_sub(RECENT_RUNS)..];
    let Some((first, last)) = recent.first().zip(recent.last()) else { return true };
    let silence = history.as_of - last_run;
    let runs_it = |job: JobIndex| recent.iter().any(|point| point.job == job) && episode.inside.has(job);
    let full_runs = |runs: std::ops::Range<RunIndex>| {
        RunIndex::each(runs).filter(|&run| !index.cut_short.contains(run) && runs_it(index.job[run])).count() as f64
    };
    let presence = recent.len() as f64 / full_runs(first.run..last.run + 1).max(recent.len() as f64);
    silence > longest_normal_gap(index, points.iter().map(|point| point.run))
        || (silence as f64 > index.day && full_runs(last.run + 1..index.end()) * presence >= MISSED_RUNS)
}

/// The jobs that have lately stopped reporting, with their last runs' starts.
pub fn silent_jobs(index: &Index) -> Vec<(String, Time)> {
    let history = index.history;
    let names: Vec<_> = history.jobs.iter().map(|job| &job.name).zip(&index.runs_of_job).collect();
    let silent = |jobs: &[(&String, &Vec<RunIndex>)]| {
        let mut runs: Vec<RunIndex> = jobs.iter().flat_map(|(_, runs)| runs.iter().copied()).collect();
        runs.sort_unstable();
        let last = runs.iter().map(|&run| history.runs[run].started_at).max()?;
        let overdue = history.as_of - last - longest_normal_gap(index, runs.iter().copied());
        (runs.len() >= FEWEST_REGULAR_RUNS && (1..SILENCE_REPORTED_FOR).contains(&overdue))
            .then(|| (jobs[0].0.clone(), last))
    };
    if history.presubmits { vec![] } else { names.chunk_by(|a, b| a.0 == b.0).filter_map(silent).collect() }
}
