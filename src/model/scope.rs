//! A set of jobs, chosen by their variants.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Job;

/// The jobs that have one of the listed values in every listed dimension. Empty means all jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Scope(pub BTreeMap<String, Vec<String>>);

impl Scope {
    /// The dimension whose values are job names.
    pub const JOB: &str = "job";

    /// From dimensions and values. The values of one dimension are alternatives.
    pub fn of(variants: &[(String, String)]) -> Scope {
        let mut scope = Scope::default();
        for (dimension, value) in variants {
            scope.0.entry(dimension.clone()).or_default().push(value.clone());
        }
        scope
    }

    pub fn contains(&self, job: &Job) -> bool {
        self.0
            .iter()
            .all(|(dimension, values)| job.value(dimension).is_some_and(|own| values.iter().any(|value| value == own)))
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> =
            self.0.iter().map(|(dimension, values)| format!("{dimension}={}", values.join(","))).collect();
        if parts.is_empty() { f.write_str("all jobs") } else { f.write_str(&parts.join(" ")) }
    }
}
