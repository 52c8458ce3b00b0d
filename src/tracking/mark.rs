//! An incident's fingerprint as the triage file holds it, so that a record finds its incident when ids are lost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::facts::same_incident::Fingerprint;
use crate::model::{Incident, Kind, mask};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mark {
    pub id: String,
    release: Option<String>,
    kind: Kind,
    #[serde(deserialize_with = "mask::deserialize_names")]
    pub tests: Vec<String>,
    /// Run ids by job.
    runs: BTreeMap<String, Vec<String>>,
}

impl Mark {
    /// With at most `size` tests and as many runs.
    pub fn of(incident: &Incident, size: usize) -> Mark {
        let fingerprint = Fingerprint::of(incident, size, size);
        let mut runs: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (job, run) in fingerprint.runs {
            runs.entry(job.into()).or_default().push(run.into());
        }
        let tests = fingerprint.tests.into_iter().map(str::to_owned).collect();
        Mark { id: incident.id.clone(), release: incident.release.clone(), kind: incident.kind, tests, runs }
    }

    /// With the tests under the names that `config` gives them today.
    pub fn fingerprint<'a>(&'a self, config: &'a Config) -> Fingerprint<'a> {
        Fingerprint {
            release: self.release.as_deref(),
            kind: self.kind,
            tests: self.tests.iter().map(|name| config.test_identity(name)).collect(),
            runs: self.runs.iter().flat_map(|(job, ids)| ids.iter().map(move |id| (&**job, &**id))).collect(),
        }
    }
}
