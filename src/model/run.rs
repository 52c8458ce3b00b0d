//! Runs and their results, as readers hand them to the lake.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Detail, Measurement, Payload, Time};

/// Dimension to value, such as `platform` to `gcp`.
pub type Variants = BTreeMap<String, String>;

/// The value of a dimension that nothing sets.
pub const UNKNOWN: &str = "unknown";

/// The row that shows a run's own verdict. It is never stored.
pub const OWN_VERDICT: &str = "The run's own verdict";
/// Other codes mean a timeout, a missing program or a signal.
const ORDINARY_EXIT_CODES: std::ops::Range<i32> = 1..124;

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
    /// The source did not state the start, so it replaces no stored one.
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
    /// The test command's own exit code.
    pub exit_code: Option<i32>,
    /// Why a report calls the run failed, where no failing test explains that.
    pub failure: Option<String>,
    /// The reports that could not be read.
    pub unread: Vec<Unread>,
    /// The path and first test of each report that was read now. They clear `unread`, and are not stored.
    pub sound_reports: Vec<(String, Option<String>)>,
    /// Which try of its CI build it is, from 1.
    pub attempt: Option<u32>,
    /// How long it took.
    pub length_s: Option<f64>,
}

impl Run {
    /// Whether the two state different payloads, or different values of one variant.
    pub fn differs_from(&self, other: &Run) -> bool {
        let shortens = |short: &str, long: &str| {
            Payload::is_short_hash(short) && long.to_ascii_lowercase().starts_with(&short.to_ascii_lowercase())
        };
        let payloads = self.payload.as_deref().zip(other.payload.as_deref());
        let is_other = |(dimension, value)| other.variants.get::<String>(dimension).is_some_and(|its| its != value);
        payloads.is_some_and(|(a, b)| a != b && !shortens(a, b) && !shortens(b, a))
            || self.variants.iter().any(is_other)
    }

    /// The id that it is stored under if a run that it [`Run::differs_from`] has taken its own.
    pub fn id_apart(&self) -> String {
        let payload = self.payload.as_deref().map(|name| {
            let is_hash = Payload::is_hash(name) || Payload::is_short_hash(name);
            if is_hash { name[..7].to_ascii_lowercase() } else { name.to_owned() }
        });
        let variants = self.variants.iter().map(|(dimension, value)| [dimension, "=", value].concat());
        format!("{} ({})", self.id, Vec::from_iter(payload.into_iter().chain(variants)).join(", "))
    }

    /// Why it failed by its own account, beyond what its failed tests explain. Those explain any ordinary exit code.
    pub fn own_failure(&self, has_failed_tests: bool) -> Option<String> {
        let code =
            self.exit_code.filter(|&code| code != 0 && !(has_failed_tests && ORDINARY_EXIT_CODES.contains(&code)));
        let how = |code| {
            if ORDINARY_EXIT_CODES.contains(&code) { "exited" } else { "was stopped or could not start, and exited" }
        };
        self.failure.clone().or_else(|| Some(format!("The test command {} with {}.", how(code?), code?)))
    }
}

/// A report that could not be read, and so may hide failures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    /// The end of its path.
    pub file: String,
    /// The first test in the part that could be read. It tells the report from another shard's of the same name.
    pub first_test: Option<String>,
    pub cause: String,
}

impl Unread {
    /// Whether the sound report at `path` takes its place.
    pub fn is_repaired_by(&self, path: &str, first_test: Option<&str>) -> bool {
        format!("/{path}/").contains(&format!("/{}/", self.file))
            && self.first_test.as_deref().is_none_or(|own| first_test == Some(own))
    }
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
    /// By index into `results`, ascending. Most results have none.
    pub details: Vec<(u32, Detail)>,
    /// Their tests need have no result.
    pub measurements: Vec<Measurement>,
}

/// How a result meets the one already stored for its run and test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Merge {
    /// A table's row is the whole truth about that test.
    #[default]
    Replace,
    /// A report is one of several that a run may have: see [`Status::fold`].
    Fold,
    /// A dashboard's cell says less than a report did, so it leaves a result that agrees with it, or that was timed.
    Summary,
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
