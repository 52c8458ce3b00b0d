//! Runs and their results, as readers hand them to the lake.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Payload, Time};

/// Dimension to value, such as `platform` to `gcp`.
pub type Variants = BTreeMap<String, String>;

/// The value of a dimension that nothing sets.
pub const UNKNOWN: &str = "unknown";

/// What one test did in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    /// Failed and passed within the run.
    Flake,
    Skip,
}

impl Status {
    pub const ALL: [Status; 4] = [Status::Pass, Status::Fail, Status::Flake, Status::Skip];

    pub fn name(self) -> &'static str {
        match self {
            Status::Pass => "pass",
            Status::Fail => "fail",
            Status::Flake => "flake",
            Status::Skip => "skip",
        }
    }

    /// Two results of one test in one run as one: a fail and a pass make a flake, and a skip yields to anything.
    pub fn fold(self, other: Status) -> Status {
        match (self, other) {
            (Status::Skip, status) | (status, Status::Skip) => status,
            (a, b) if a == b => a,
            _ => Status::Flake,
        }
    }
}

/// Whether a run's results count. Only finished runs do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    #[default]
    Finished,
    Pending,
    Aborted,
}

/// One execution of a job. `(job, id)` identifies it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    pub job: String,
    pub id: String,
    pub started_at: Time,
    /// The source did not state the start, so a stored one is kept.
    pub start_is_guess: bool,
    /// As the input states it; otherwise the job's name decides when reading.
    pub release: Option<String>,
    pub payload: Option<String>,
    pub url: Option<String>,
    /// The pull request or side branch under test. It marks a presubmit.
    pub pr: Option<String>,
    /// Only those that the input states.
    /// Shared, since a lake has many runs and few kinds of them.
    pub variants: Arc<Variants>,
    pub state: RunState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TestResult {
    /// Index into [`Batch::tests`].
    pub test: u32,
    pub status: Status,
    pub duration_s: Option<f64>,
}

/// Some or all of one run's results.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunResults {
    pub run: Run,
    pub results: Vec<TestResult>,
    /// The text of failures and flakes, by index into `results`, ascending.
    pub messages: Vec<(u32, String)>,
}

/// How a result meets the one already stored for its run and test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Merge {
    /// A table's row is the whole truth about that test.
    #[default]
    Replace,
    /// A report is one of several that a run may have: see [`Status::fold`].
    Fold,
}

/// A bounded piece of a source.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub merge: Merge,
    /// The identities that `runs` refer to.
    pub tests: Vec<String>,
    pub runs: Vec<RunResults>,
    pub payloads: Vec<Payload>,
}

#[cfg(test)]
mod tests {
    use super::Status::{self, Fail, Flake, Pass, Skip};

    #[test]
    fn folding_ignores_order_and_repeats() {
        assert_eq!(Fail.fold(Pass), Flake);
        assert_eq!(Skip.fold(Fail), Fail);
        for a in Status::ALL {
            for b in Status::ALL {
                assert_eq!(a.fold(b), b.fold(a));
                assert_eq!(a.fold(b).fold(b), a.fold(b));
            }
        }
    }
}
