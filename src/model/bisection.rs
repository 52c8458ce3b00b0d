//! The search for the payload that brought an incident.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Change, PayloadOdds, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TryOutcome {
    Pass,
    Fail,
    CannotTell,
}

/// One run of a command by `onset bisect --run`. It is no run of a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Try {
    pub payload: String,
    pub at: Time,
    pub outcome: TryOutcome,
    /// The seconds or the metric of a pass, if the incident is of a number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    /// More runs are needed.
    #[default]
    Searching,
    /// There is a `culprit`.
    Found,
    /// Old code that used to pass has the problem too.
    OutsideTheCode,
    /// The command does not show the problem.
    NotReproduced,
    /// The `candidates` cannot be told apart, since the command could not test them.
    Untestable,
}

/// The payload that brought the cause.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Culprit {
    pub payload: String,
    pub probability: f64,
    /// What it brought. A commit has one change, with its PR and author.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct NextRun {
    pub payload: String,
    pub job: String,
    /// Up to this many times.
    pub runs: u32,
}

/// Changes of one payload to revert together.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Revert {
    /// Such as `example/network#12`.
    pub changes: Vec<String>,
    /// How often to run the test without them. If all pass, the cause is among them.
    pub runs: u32,
}

/// The tries of one commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Tried {
    pub payload: String,
    pub passes: u32,
    pub failures: u32,
    pub cannot_tell: u32,
    /// The seconds or the metric of each pass, if the incident is of a number.
    pub values: Vec<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Bisection {
    pub progress: Progress,
    /// Null until one payload has a chance of 95%.
    pub culprit: Option<Culprit>,
    /// The fewest payloads that hold the cause with a chance of 95% if any payload does, the likeliest first.
    pub candidates: Vec<PayloadOdds>,
    /// The chance that no payload holds it.
    pub chance_outside: f64,
    /// What to run now, all at once.
    pub next: Vec<NextRun>,
    /// Those must be runs of the whole job, since the test measures or behaves otherwise when it runs alone.
    pub whole_job: bool,
    /// About how many more runs it takes to reach 95%, and in how many rounds like `next`.
    pub expected_runs: u32,
    pub expected_rounds: u32,
    /// If the likeliest payload has several changes, the groups to revert, each in a build of its own.
    pub reverts: Vec<Revert>,
    /// How often `--run` has run its command.
    pub tries: usize,
    /// Oldest commit first.
    pub tried: Vec<Tried>,
}

impl Bisection {
    /// Whether a try has failed or measured something, and so may have narrowed the search.
    pub fn has_shown_it(&self) -> bool {
        self.tried.iter().any(|it| it.failures > 0 || !it.values.is_empty())
    }
}
