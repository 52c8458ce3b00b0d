//! Where an incident shows, in words.

use crate::facts::coverage;
use crate::model::{Incident, Relevance, Scope, words};

/// Jobs whose names have more bytes than this between them are counted, and only one is named.
const NAMED_BYTES: usize = 48;

/// The incident's scope in words. If only some jobs run its tests, this names them, since "all jobs" would mislead.
pub fn place(incident: &Incident) -> String {
    let confined = incident.variants.iter().find(|finding| finding.relevance == Relevance::OnlyRunsThere);
    let scope = match confined.filter(|_| incident.scope.0.is_empty()) {
        Some(finding) => format!("all jobs {}", finding.where_it_runs()),
        None => incident.scope.to_string(),
    };
    by_jobs(incident).unwrap_or(scope + &so_far(incident))
}

/// The same with the number of its jobs and its release.
pub fn in_full(incident: &Incident) -> String {
    let release = incident.release.as_ref().map(|release| format!(" of {release}")).unwrap_or_default();
    let jobs = words::count(incident.jobs.len(), "job");
    let place = match incident.jobs.len() {
        2 if incident.scope.0.is_empty() => format!("both jobs{release} that run the test{}", so_far(incident)),
        3.. if incident.scope.0.is_empty() => format!("all {jobs}{release} that run the test{}", so_far(incident)),
        1 => place(incident) + &release,
        2.. if incident.scope.0.contains_key(Scope::JOB) => place(incident) + &release,
        _ => format!("{} ({jobs}{release})", place(incident)),
    };
    if incident.presubmits { place + ", in the runs of PRs" } else { place }
}

/// The place of an incident that its jobs describe better than any variants do.
pub fn by_jobs(incident: &Incident) -> Option<String> {
    match &incident.jobs[..] {
        [job] => Some(job.clone()),
        [] => None,
        _ if !incident.scope.0.contains_key(Scope::JOB) => None,
        few if few.iter().map(String::len).sum::<usize>() <= NAMED_BYTES => Some(words::list(few, "and")),
        many => Some(format!("{}, such as {}", words::count(many.len(), "job"), worst_job(incident)?.0)),
    }
}

/// A caveat for a scope of several jobs of which only one has shown the symptom. Otherwise it is empty.
pub fn so_far(incident: &Incident) -> String {
    let only = worst_job(incident).filter(|&(_, is_only)| is_only);
    only.map(|(job, _)| format!(", seen only in {job}")).unwrap_or_default()
}

/// The job with the most hits, and whether it has all of them.
fn worst_job(incident: &Incident) -> Option<(&str, bool)> {
    let mut hits = Vec::from_iter(coverage::hits(incident).map(|seen| &*seen.job));
    hits.sort_unstable();
    let most = hits.chunk_by(|a, b| a == b).rev().max_by_key(|same| same.len())?;
    Some((most[0], most.len() == hits.len()))
}
