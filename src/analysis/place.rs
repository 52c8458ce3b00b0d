//! Where an incident shows, in words.

use crate::model::{Incident, Relevance};

/// The incident's scope in words. If only some jobs run its tests, this names them, since "all jobs" would mislead.
pub fn place(incident: &Incident) -> String {
    let confined = incident.variants.iter().find(|finding| finding.relevance == Relevance::OnlyRunsThere);
    match (&incident.jobs[..], confined) {
        _ if !incident.scope.0.is_empty() => incident.scope.to_string(),
        ([job], _) => job.clone(),
        (_, Some(finding)) => format!("all jobs {}", finding.where_it_runs()),
        (_, None) => incident.scope.to_string(),
    }
}
