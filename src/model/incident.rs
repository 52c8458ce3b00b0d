//! Incidents: findings with their ids, suspects and triage.

use std::ops::Deref;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Bisection, Change, Example, Finding, Signature, Time, Triage};

/// A payload of the onset window, and the chance that it was the first to carry the cause.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct PayloadOdds {
    pub name: String,
    pub probability: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RevertResult {
    /// The tests pass with it.
    Helped,
    /// It may have helped, but too few runs have it yet.
    Awaited,
    /// The incident went on.
    Cleared,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Suspect {
    #[serde(flatten)]
    pub change: Change,
    /// The payloads in which it first arrived, one for each stream.
    pub payloads: Vec<String>,
    /// The other packages of the same source, which changed with it.
    pub subpackages: Vec<String>,
    /// The change that reverted it. That of a trial build does not count.
    pub reverted_by: Option<String>,
    /// It was reverted, and the incident went on.
    pub cleared: bool,
    /// What its revert has shown. Null if it has none, or one that proves nothing.
    pub revert_result: Option<RevertResult>,
    /// The strongest first.
    pub reasons: Vec<String>,
    /// Who owns what it changed. May be empty.
    pub owners: Vec<String>,
}

/// A failure message that is common in an incident.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Message {
    pub signature: String,
    /// The whole message of `example`.
    pub text: String,
    pub count: u32,
    /// None of the incident's tests failed this way before the onset.
    pub new: bool,
    pub example: Example,
}

impl Message {
    pub fn new(Signature { signature, count, new, example }: Signature, text: String) -> Message {
        Message { signature, text, count, new, example }
    }
}

/// What an incident has cost in the last days, by which incidents are ranked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Cost {
    pub days: i64,
    /// The runs of its tests in its jobs that started in those days.
    pub runs: u32,
    /// How many more of them than usual failed; or needed a retry, or were slow, if it is of that kind.
    pub lost: u32,
    /// It is of a kind that blocks, and struck a job that can block in those days.
    pub blocking: bool,
}

/// How an incident is known from one night to the next. A sign that is only watched has the empty default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub id: String,
    pub aliases: Vec<String>,
    pub first_seen: Option<Time>,
    /// The as-of time of the analysis that last changed its state, if one has.
    pub changed_at: Option<Time>,
}

/// A finding, and what the rest of the lake and the triage file say about it. It derefs to the finding.
/// `incident_json.rs` gives its public form and describes each field.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Incident {
    pub id: String,
    pub aliases: Vec<String>,
    pub first_seen: Option<Time>,
    pub changed_at: Option<Time>,
    pub finding: Finding,
    pub cost: Cost,
    pub owners: Vec<String>,
    pub messages: Vec<Message>,
    pub payloads: Vec<PayloadOdds>,
    pub suspects: Vec<Suspect>,
    pub also_in: Vec<String>,
    /// Why the cause is thought to be in no commit, if it is. It is also the first of the `notes`.
    pub outside_the_code: Option<String>,
    pub bisect: Option<Bisection>,
    pub notes: Vec<String>,
    pub triage: Option<Triage>,
}

impl Incident {
    pub fn is_owned_by(&self, owner: &str) -> bool {
        self.owners.iter().any(|name| super::is_same_owner(name, owner))
    }

    /// The ids from before any merge, then the present one.
    pub fn ids(&self) -> impl Iterator<Item = &String> {
        self.aliases.iter().chain([&self.id])
    }
}

impl Deref for Incident {
    type Target = Finding;

    fn deref(&self) -> &Finding {
        &self.finding
    }
}
