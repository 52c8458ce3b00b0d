//! Where an incident shows, in words.

use std::cmp::Reverse;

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
        all => named(all).or_else(|| {
            Some(format!("{}, such as {}", words::count(all.len(), "job"), hits_by_job(incident).first()?.0))
        }),
    }
}

/// A caveat if some of its jobs have not shown the symptom. Where it has a scope, that is said only of a few that have.
pub fn so_far(incident: &Incident) -> String {
    let mut seen = Vec::from_iter(hits_by_job(incident).into_iter().map(|it| it.0.to_owned()));
    seen.sort_unstable();
    match named(&seen) {
        _ if !(1..incident.jobs.len()).contains(&seen.len()) => String::new(),
        Some(jobs) => format!(", seen only in {jobs}"),
        None if incident.scope.0.is_empty() => format!(", seen in {} of them", seen.len()),
        None => String::new(),
    }
}

fn named(jobs: &[String]) -> Option<String> {
    (jobs.len() == 1 || jobs.iter().map(String::len).sum::<usize>() <= NAMED_BYTES).then(|| words::list(jobs, "and"))
}

/// The jobs that have shown the symptom, with their hits. The one with the most is first.
fn hits_by_job(incident: &Incident) -> Vec<(&str, usize)> {
    let mut hits = Vec::from_iter(coverage::hits(incident).map(|seen| &*seen.job));
    hits.sort_unstable();
    let mut jobs = Vec::from_iter(hits.chunk_by(|a, b| a == b).map(|same| (same[0], same.len())));
    jobs.sort_by_key(|it| Reverse(it.1));
    jobs
}
