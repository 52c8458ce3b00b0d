//! What tells an incident from all others without its id: its earliest failed runs and its leading tests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Tracked;
use super::ledger::{failed_runs, own_tests};
use crate::config::Config;
use crate::model::{Incident, Kind};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mark {
    pub id: String,
    release: Option<String>,
    kind: Kind,
    pub tests: Vec<String>,
    /// Run ids by job.
    runs: BTreeMap<String, Vec<String>>,
}

impl Mark {
    /// With at most `size` tests and as many runs.
    pub fn of(incident: &Incident, size: usize) -> Mark {
        let mut runs: BTreeMap<String, Vec<String>> = BTreeMap::new();
        failed_runs(incident).take(size).for_each(|(job, run)| runs.entry(job.into()).or_default().push(run.into()));
        let tests = own_tests(incident).take(size).map(|test| test.name.clone()).collect();
        Mark { id: incident.id.clone(), release: incident.release.clone(), kind: incident.kind, tests, runs }
    }

    /// The place of the incident that has a third of the runs at least. After a split, it is the one with the lead.
    pub fn find(&self, incidents: &[Tracked], config: &Config) -> Option<usize> {
        let marked: usize = self.runs.values().map(Vec::len).sum();
        let likeness = |(place, incident): (usize, &Tracked)| {
            let incident = incident.finding;
            if incident.release != self.release || incident.kind != self.kind {
                return None;
            }
            let has = |name: &String| own_tests(incident).any(|test| test.name == config.test_identity(name));
            let rank = self.tests.iter().position(has)?;
            let is_marked =
                |(job, run): &(&str, &str)| self.runs.get(*job).is_some_and(|ids| ids.iter().any(|id| id == run));
            let shared = failed_runs(incident).filter(is_marked).count();
            (shared > 0 && shared * 3 >= marked).then_some((rank, marked.saturating_sub(shared), place))
        };
        incidents.iter().enumerate().filter_map(likeness).min().map(|(.., place)| place)
    }
}
