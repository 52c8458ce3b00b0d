//! Whether a payload has the runs that it needs.

use std::collections::BTreeSet;

use super::attempt::{Attempt, End};
use super::params::required::LOST_ONE_IN;
use super::policy::{Roles, name_of};
use super::{Cause, Effect, JobRuns, Reason};
use crate::model::words::count;
use crate::model::{JobState, Payload};

/// Each job's runs, and what is missing.
pub fn check(payload: &Payload, attempts: &[Attempt], roles: &Roles) -> (Vec<JobRuns>, Vec<Reason>) {
    let names: BTreeSet<&str> = attempts.iter().map(|run| &*run.job).chain(roles.required.iter().copied()).collect();
    let (mut jobs, mut reasons) = (vec![], vec![]);
    for name in names {
        let runs: Vec<&Attempt> = attempts.iter().filter(|run| run.job == name).collect();
        let ended = |end: End| runs.iter().filter(|run| run.end == end).count();
        let listed = payload.jobs.iter().find(|job| name_of(job) == name);
        let latest = listed.and_then(|job| runs.iter().find(|run| Some(&run.id) == job.run_id.as_ref()));
        let queued = latest.is_none() && listed.is_some_and(|job| job.state == JobState::Pending);
        let job = JobRuns {
            job: name.into(),
            blocking: roles.is_chosen(name) && (runs.is_empty() || runs.iter().any(|run| run.has_variants)),
            required: roles.required.contains(name),
            passed: ended(End::Passed),
            failed: ended(End::Failed) + ended(End::FailedUnseen),
            pending: ended(End::Pending) + usize::from(queued),
            died: ended(End::Died),
        };
        let unseen = ended(End::FailedUnseen);
        let last_unseen = latest.is_some_and(|run| run.end == End::FailedUnseen);
        let wanted = roles.policy.settings.min_runs;
        let lacking = wanted.saturating_sub(job.passed + job.failed - unseen);
        let state = if job.pending > 0 {
            Some(format!("has {} pending", count(job.pending, "run")))
        } else if last_unseen || (lacking > 0 && unseen > 0) {
            Some(format!("failed in {}, with no test results to say why", count(unseen, "run")))
        } else if lacking == 0 {
            None
        } else if job.died > 0 {
            Some(format!("died before most of its tests in {}", count(job.died, "run")))
        } else if runs.is_empty() {
            Some("has no run".into())
        } else {
            Some(format!("has {} of {wanted}", count(runs.len(), "run")))
        };
        let url = runs.iter().rfind(|run| run.end != End::Passed).and_then(|run| run.url.clone());
        match state {
            Some(state) if job.required => {
                let needed = lacking.max(job.pending).max(1);
                let text = format!("The required job {name} {state}; it needs {}.", count(needed, "more finished run"));
                reasons.push(Reason { url, ..missing(text, needed) });
            }
            Some(state) if job.blocking => {
                reasons
                    .push(Reason { url, ..Reason::new(Effect::Warns, Cause::MissingRuns, format!("{name} {state}.")) });
            }
            _ => {}
        }
        reasons.extend(absent_tests(&runs, job.required).filter(|_| job.blocking));
        jobs.push(job);
    }
    if reasons.iter().all(|reason| reason.effect != Effect::Holds) {
        let judged = |run: &Attempt| matches!(run.end, End::Passed | End::Failed);
        if !attempts.iter().any(|run| judged(run) && run.has_variants && roles.is_chosen(&run.job)) {
            reasons.push(missing("No job that can block has finished its tests on it; it needs 1 run.".into(), 1));
        }
    }
    for (run, cause) in attempts.iter().filter_map(|run| Some((run, run.unread.as_ref()?))) {
        let text = format!(
            "A report of run {} of {} could not be read, so failures may be hidden ({cause}).",
            run.id, run.job
        );
        reasons.push(Reason { url: run.url.clone(), ..Reason::new(Effect::Holds, Cause::UnreadableReport, text) });
    }
    jobs.sort_by_key(|job| !job.blocking);
    (jobs, reasons)
}

/// A reason, if even the fullest of a job's runs lacks expected tests. If it lacks many, a report may be lost.
fn absent_tests(runs: &[&Attempt], required: bool) -> Option<Reason> {
    let judged = runs.iter().filter(|run| matches!(run.end, End::Passed | End::Failed));
    let run = judged.min_by_key(|run| run.absent).filter(|run| run.absent > 0)?;
    let text = format!("{} did not run {} that its last runs had", run.job, count(run.absent, "test"));
    let reason = if required && run.absent * LOST_ONE_IN >= run.absent + run.tests {
        missing(format!("{text}, so a report may be lost; 1 more run would settle it."), 1)
    } else {
        Reason::new(Effect::Warns, Cause::MissingRuns, format!("{text}."))
    };
    Some(Reason { url: run.url.clone(), ..reason })
}

fn missing(text: String, runs: usize) -> Reason {
    Reason { runs_needed: Some(runs), ..Reason::new(Effect::Holds, Cause::MissingRuns, text) }
}
