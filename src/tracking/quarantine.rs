//! The triage file's records about single tests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::records::time;
use crate::model::{Quarantine, Time};

/// Quarantines a test, or lifts its quarantine. The newest record about a test counts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuarantineRecord {
    pub test: String,
    pub reason: Option<String>,
    #[serde(default, deserialize_with = "time")]
    pub until: Option<Time>,
    /// See [`Quarantine::seen_until`].
    #[serde(default, deserialize_with = "time")]
    pub seen_until: Option<Time>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lifted: bool,
}

impl QuarantineRecord {
    /// What is wrong with it.
    pub(super) fn fault(&self) -> Option<&'static str> {
        match self {
            _ if self.test.trim().is_empty() => Some("`test` is empty"),
            QuarantineRecord { lifted: true, until: Some(_), .. } => {
                Some("a record that lifts a quarantine has no `until`")
            }
            QuarantineRecord { lifted: true, .. } => None,
            _ if self.reason.as_ref().is_none_or(|it| it.trim().is_empty()) => Some("a quarantine needs a `reason`"),
            QuarantineRecord { until: None, .. } => Some("a quarantine needs an expiry in `until`"),
            QuarantineRecord { seen_until: None, .. } => {
                Some("a quarantine needs `seen_until`, the time up to which the test's ways of failing count as known")
            }
            _ => None,
        }
    }
}

/// The quarantines that were not lifted, as they stand at `now`, by the `present` names of their tests.
pub fn quarantines(records: &[QuarantineRecord], present: impl Fn(&str) -> String, now: Time) -> Vec<Quarantine> {
    let newest = BTreeMap::from_iter(records.iter().map(|record| (present(&record.test), record)));
    let quarantine = |(test, record): (String, &QuarantineRecord)| {
        let (expires, reason) = (record.until?, record.reason.clone()?);
        Some(Quarantine { test, reason, expires, in_force: now < expires, seen_until: record.seen_until? })
    };
    newest.into_iter().filter_map(quarantine).collect()
}
