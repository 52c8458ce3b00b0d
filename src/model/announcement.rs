//! What people were last told of an incident. The detector needs more evidence to change that than to keep it.

use serde::{Deserialize, Serialize};

use super::{Finding, Interval, Kind, Scope, State, TestChange, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Announcement {
    /// The as-of time of the last analysis that listed it.
    pub as_of: Time,
    pub state: State,
    /// The as-of time of the first analysis that gave it this state.
    pub state_since: Time,
    pub kind: Kind,
    pub setup: bool,
    pub outage: bool,
    pub presubmits: bool,
    pub scope: Scope,
    pub jobs: Vec<String>,
    pub onset: Option<Interval>,
    pub recovery: Option<Interval>,
    pub evidence: f64,
    pub lead: TestChange,
    /// The [`TestChange::id`] of each of [`Finding::own_tests`].
    pub tests: Vec<String>,
}

impl Announcement {
    pub fn has(&self, test: &str) -> bool {
        self.tests.iter().any(|own| own == test)
    }

    /// What an analysis at `as_of` says of a finding, after it had said `before`.
    pub fn of(finding: &Finding, as_of: Time, before: Option<&Announcement>) -> Announcement {
        let Finding { state, kind, setup, outage, presubmits, onset, recovery, evidence, .. } = *finding;
        Announcement {
            state_since: before.filter(|before| before.state == state).map_or(as_of, |before| before.state_since),
            scope: finding.scope.clone(),
            jobs: finding.jobs.clone(),
            lead: finding.tests.first().cloned().unwrap_or_default(),
            tests: finding.own_tests().map(|test| test.id().to_owned()).collect(),
            as_of,
            state,
            kind,
            setup,
            outage,
            presubmits,
            onset,
            recovery,
            evidence,
        }
    }
}
