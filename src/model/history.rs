//! One release's results in the compact form that analysis works on: which run ran which tests, and what went wrong.

use std::sync::Arc;

use super::{DAY, Finding, Time, Variants};

/// A job name under one set of variants. A name whose runs state different variants is several jobs.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub name: String,
    /// Every job of a history has the same dimensions; `release` is not among them.
    pub variants: Variants,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HistoryRun {
    /// Index into [`History::jobs`].
    pub job: u32,
    pub id: String,
    pub started_at: Time,
    /// The age of the code under test: the payload's creation if the run names one, else the start.
    pub at: Time,
    pub payload: Option<Arc<str>>,
    /// The payload's stream; empty if it has none.
    pub stream: Arc<str>,
    pub url: Option<String>,
    pub pr: Option<String>,
    /// Index into [`History::rosters`].
    pub roster: u32,
    /// At least one of its passes was timed.
    pub timed: bool,
}

/// The tests that a run ran, skips aside: ascending indices into [`History::tests`]. Many runs share one.
pub type Roster = Vec<u32>;

/// A result that was not a clean pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Failure {
    /// Index into [`History::runs`].
    pub run: u32,
    /// It passed on a retry. Never set when the configuration counts flakes as failures.
    pub flake: bool,
    /// Index into [`History::signatures`]; 0 when there was no message.
    pub signature: u32,
}

/// How long a clean pass took.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// Index into [`History::runs`].
    pub run: u32,
    pub seconds: f32,
}

/// The finished runs of one release. Every order in it is fixed by the content, not by how it was ingested.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub release: Option<String>,
    /// Runs of pull requests, which are never mixed with the others.
    pub presubmits: bool,
    /// The moment that the release is judged at: `--as-of`, else its newest run's start.
    pub as_of: Time,
    /// By name, then variants.
    pub jobs: Vec<Job>,
    /// Identities, ascending.
    pub tests: Vec<String>,
    /// By `at`, then start, job and id.
    pub runs: Vec<HistoryRun>,
    pub rosters: Vec<Roster>,
    /// For each test, by run.
    pub failures: Vec<Vec<Failure>>,
    /// Ascending, so the empty one is first.
    pub signatures: Vec<String>,
    /// For each test, by run. Has no entries at all when durations were not read.
    pub timings: Vec<Vec<Timing>>,
}

impl History {
    /// A release whose newest run is older than this is said to be old.
    pub const OLD: i64 = 2 * DAY;

    pub fn test_index(&self, name: &str) -> Option<u32> {
        self.tests.binary_search_by(|test| test.as_str().cmp(name)).ok().map(|index| index as u32)
    }

    pub fn ran(&self, run: &HistoryRun, test: u32) -> bool {
        self.rosters[run.roster as usize].binary_search(&test).is_ok()
    }

    /// Whether the finding was made in this history.
    pub fn holds(&self, finding: &Finding) -> bool {
        self.release == finding.release && self.presubmits == finding.presubmits
    }

    pub fn job_of(&self, run: &HistoryRun) -> &Job {
        &self.jobs[run.job as usize]
    }
}
