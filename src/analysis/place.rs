//! Where an incident shows, in words.

use crate::model::{Incident, Relevance};

/// The scope in words. "All jobs" would mislead where only some of them run the tests.
pub fn place(incident: &Incident) -> String {
    let confined = incident.variants.iter().find(|finding| finding.relevance == Relevance::OnlyRunsThere);
    match (&incident.jobs[..], confined) {
        _ if !incident.scope.0.is_empty() => incident.scope.to_string(),
        ([job], _) => job.clone(),
        (_, Some(finding)) => format!("all jobs {}", finding.where_it_runs()),
        (_, None) => incident.scope.to_string(),
    }
}
