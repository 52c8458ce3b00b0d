//! An incident's fingerprint as the triage file holds it, so that a record finds its incident when ids are lost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::facts::same_incident::Fingerprint;
use crate::facts::test_name::Naming;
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
        let fingerprint = Fingerprint::of(incident, size, size);
        let mut runs: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (job, run) in fingerprint.runs {
            runs.entry(job.into()).or_default().push(run.into());
        }
        let tests = fingerprint.tests.into_iter().map(str::to_owned).collect();
        Mark { id: incident.id.clone(), release: incident.release.clone(), kind: incident.kind, tests, runs }
    }

    /// With the tests under their present names.
    pub fn renamed(&self, naming: &Naming) -> Mark {
        Mark { tests: self.tests.iter().map(|name| naming.present(name).into()).collect(), ..self.clone() }
    }

    pub fn fingerprint(&self) -> Fingerprint<'_> {
        Fingerprint {
            release: self.release.as_deref(),
            kind: self.kind,
            tests: self.tests.iter().map(String::as_str).collect(),
            runs: self.runs.iter().flat_map(|(job, ids)| ids.iter().map(move |id| (&**job, &**id))).collect(),
        }
    }
}
