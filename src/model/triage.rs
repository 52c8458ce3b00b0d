//! What people have recorded about an incident, and how that stands today.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Counts, Incident, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Triage {
    /// Links to bugs, or their keys.
    pub bugs: Vec<String>,
    pub notes: Vec<String>,
    pub waiver: Option<Waiver>,
    pub fix: Option<Fix>,
}

/// Leave to ship in spite of an incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waiver {
    pub reason: String,
    /// The first moment at which it no longer holds.
    pub expires: Time,
    /// By `--as-of`, else by the clock.
    pub state: WaiverState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WaiverState {
    InForce,
    /// The incident has merged with one that is not waived, so the waiver does not hold.
    Partial,
    Expired,
}

/// Someone's word that a payload has the fix, and what the runs say to that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fix {
    pub payload: String,
    pub state: FixState,
    /// The runs that should have the fix, up to any recovery that came too late to be its work.
    /// A pass is a run without the symptom.
    pub since: Counts,
    /// How many more passes in a row would confirm it. Null unless it is not yet known.
    pub runs_needed: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FixState {
    Confirmed,
    NotYetKnown,
    Failed,
}

impl Incident {
    /// Its waiver, if that is in force.
    pub fn waiver(&self) -> Option<&Waiver> {
        self.triage.as_ref()?.waiver.as_ref().filter(|waiver| waiver.state == WaiverState::InForce)
    }
}
