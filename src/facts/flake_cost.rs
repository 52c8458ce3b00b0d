//! What a flaky test has cost, since when it flakes, and whether that is getting worse.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::coverage;
use super::flaky::{Record, Records, TREND_DAYS, WINDOW_DAYS};
use crate::model::stats::{fisher_change, notable};
use crate::model::{Counts, DAY, History, Incident, Job, RunIndex, TestIndex, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Trend {
    Rising,
    Falling,
    /// Any change is within chance.
    Steady,
}

/// The runs that a flake failed, in the window.
#[derive(Default)]
pub struct Losses<'a> {
    pub failed_runs: usize,
    pub pull_requests: BTreeSet<&'a str>,
    /// For each failed run, the next run of its job on the same commit, if there was one.
    pub reruns: Vec<(&'a History, RunIndex)>,
}

/// On main, the failures that `record` counts. In a PR, a failure counts if it is in one of the test's usual ways, in a
/// `wanted` job, and outside outages and `incidents`.
pub fn losses<'a>(
    records: &Records<'a>,
    (test, record): (&str, &Record),
    incidents: &[&Incident],
    wanted: impl Fn(&Job) -> bool,
) -> Losses<'a> {
    let mut losses = Losses::default();
    for proofs in records.histories() {
        let history = proofs.history;
        let failed: Vec<RunIndex> = match history.test_index(test) {
            None => continue,
            Some(test) if history.presubmits => {
                let failures = history.failures[test].iter().filter(|failure| {
                    let (run, job) = (&history.runs[failure.run], history.job_of(&history.runs[failure.run]));
                    let is_explained = || incidents.iter().any(|it| it.kind.fails() && coverage::covers(it, job, run));
                    let counts = !failure.flake && records.is_in_window(run) && wanted(job) && !is_explained();
                    counts && !proofs.outages.contains(failure.run) && record.is_usual(history.way(test, failure))
                });
                failures.map(|failure| failure.run).collect()
            }
            Some(_) => record.faults.iter().filter(|it| !it.flake).map(|it| it.run).collect(),
        };
        losses.failed_runs += failed.len();
        for run in failed {
            losses.pull_requests.extend(history.runs[run].pr.as_deref());
            losses.reruns.extend(proofs.reruns(run).find(|&other| other > run).map(|rerun| (history, rerun)));
        }
    }
    losses
}

/// When it first went wrong, looking back until a whole window is clean.
pub fn since(history: &History, test: TestIndex, record: &Record, incidents: &[&Incident]) -> Option<Time> {
    let first = history.runs[record.faults.first()?.run].started_at;
    let runs =
        history.failures[test].iter().map(|failure| &history.runs[failure.run]).filter(|run| run.started_at < first);
    let unexplained = runs.filter(|run| !incidents.iter().any(|it| coverage::covers(it, history.job_of(run), run)));
    let mut earlier = Vec::from_iter(unexplained.map(|run| run.started_at));
    earlier.sort();
    Some(
        earlier
            .into_iter()
            .rev()
            .fold(first, |since, start| if since - start < WINDOW_DAYS * DAY { start } else { since }),
    )
}

/// The trend, and the runs before and within the last [`TREND_DAYS`]. A pass is one that needed no retry.
pub fn trend(history: &History, record: &Record) -> (Trend, [Counts; 2]) {
    let mut counts = [record.runs - record.recent_runs, record.recent_runs].map(|runs| Counts { runs, passes: runs });
    for fault in &record.faults {
        counts[usize::from(history.as_of - history.runs[fault.run].started_at < TREND_DAYS * DAY)].passes -= 1;
    }
    let [before, recent] = counts;
    let change = before.rate().zip(recent.rate()).map(|(before, recent)| recent - before);
    let trend = match notable(change, Some(fisher_change(before, recent))) {
        Some(..0.0) => Trend::Rising,
        Some(_) => Trend::Falling,
        None => Trend::Steady,
    };
    (trend, counts)
}
