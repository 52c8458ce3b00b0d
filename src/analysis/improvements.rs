//! Numbers that have lately got better. They are news, and no incidents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Finding, Interval, MetricChange, Scope};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Improvement {
    pub release: Option<String>,
    pub test: String,
    pub metric: MetricChange,
    pub scope: Scope,
    /// The jobs in scope that have measured it since.
    pub jobs: Vec<String>,
    pub onset: Interval,
    /// How many other tests or metrics got better with it.
    pub others: usize,
}

impl Improvement {
    pub(super) fn of(finding: Finding) -> Option<Improvement> {
        let (test, Finding { release, scope, jobs, onset, tests, .. }) = (finding.lead().into(), finding);
        Some(Improvement {
            metric: tests.first()?.level()?,
            onset: onset?,
            others: tests.len() - 1,
            release,
            test,
            scope,
            jobs,
        })
    }
}
