//! A person's decision to set a flaky test aside, and how the test has done since.

use schemars::JsonSchema;
use serde::Serialize;

use super::Time;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Quarantine {
    pub test: String,
    pub reason: String,
    /// The first moment at which it no longer holds.
    pub expires: Time,
    /// At the time of `--as-of`, or now if that is not given.
    pub in_force: bool,
    /// It covers the ways in which the test failed on main in the runs that started up to then.
    pub seen_until: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    /// It has failed too often in a row for a flake.
    HardFailure,
    /// It has passed too often in a row to be as flaky as it was.
    Healthy,
    /// Main has stopped running it.
    NotRunning,
    StillFlaky,
}

/// A quarantine, and what main's runs say of its test.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Quarantined {
    #[serde(flatten)]
    pub quarantine: Quarantine,
    pub condition: Condition,
    /// How many failures in a row make it a hard failure, or how many passes in a row it has now.
    pub streak: usize,
    /// How many more passes in a row would make it healthy. Null unless it is still flaky.
    pub runs_needed: Option<usize>,
    /// The signatures of the messages that the quarantine covers. A failure without a message has an empty one.
    pub ways: Vec<String>,
    /// How often it has failed on main in a way that the quarantine does not cover.
    pub other_failures: usize,
}
