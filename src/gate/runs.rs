//! A history seen run by run: what failed in each, and how far it got.

use std::collections::{BTreeMap, BTreeSet};

use super::Unread;
use super::policy::{Policy, is_doubtful};
use crate::model::{History, Incident, Kind, LOST, OVERALL, Payload, RunState};

/// How many of a job's runs show how many tests it usually has.
const USUAL_RUNS: usize = 20;
/// A test is expected in a run if this many of the job's runs before it all had the test.
const EXPECTED_AFTER: usize = 3;
/// A run fails wholesale when this share of its tests fail, and at least this many.
const WHOLESALE: (f64, usize) = (0.6, 10);

#[derive(Clone, Default)]
pub struct Facts {
    /// The tests that failed, ascending. If none did, one failed step stands for the run.
    pub failed: Vec<u32>,
    /// How many tests it ran, steps aside.
    pub size: usize,
    pub wholesale: bool,
    /// It lies within an incident, so it does not show what is usual.
    pub troubled: bool,
    /// It lacks most of its job's usual tests.
    died: bool,
    /// How many expected tests it lacks.
    absent: usize,
    unreadable: bool,
}

pub struct Runs<'a> {
    pub history: &'a History,
    pub facts: Vec<Facts>,
    /// For each job, ascending.
    pub of_job: Vec<Vec<usize>>,
    of_payload: BTreeMap<&'a str, Vec<usize>>,
}

impl<'a> Runs<'a> {
    pub fn new(history: &'a History, incidents: &[Incident], policy: &Policy) -> Runs<'a> {
        let is_step: Vec<bool> = history.tests.iter().map(|test| policy.steps.is_match(test)).collect();
        let size = |roster: &Vec<u32>| roster.iter().filter(|&&test| !is_step[test as usize]).count();
        let sizes: Vec<usize> = history.rosters.iter().map(size).collect();
        let mut facts = vec![Facts::default(); history.runs.len()];
        for (test, failures) in (0..).zip(&history.failures) {
            let lost = history.tests[test as usize] == LOST;
            for failure in failures {
                let facts = &mut facts[failure.run as usize];
                facts.unreadable |= lost;
                facts.failed.extend((!failure.flake && !lost).then_some(test));
            }
        }
        let mut runs = Runs { history, facts, of_job: vec![vec![]; history.jobs.len()], of_payload: BTreeMap::new() };
        let drops = incidents.iter().filter(|it| runs.holds(it) && it.kind == Kind::PassRate && !is_doubtful(it));
        let troubled: BTreeSet<(&str, &str)> =
            drops.flat_map(Incident::affected_runs).map(|seen| (&*seen.job, &*seen.run_id)).collect();
        let overall = history.test_index(OVERALL);
        for (place, (run, facts)) in history.runs.iter().zip(&mut runs.facts).enumerate() {
            let step = overall.filter(|test| facts.failed.contains(test)).or(facts.failed.first().copied());
            facts.failed.retain(|&test| !is_step[test as usize]);
            facts.failed.extend(step.filter(|_| facts.failed.is_empty()));
            facts.size = sizes[run.roster as usize];
            facts.wholesale =
                facts.failed.len() >= WHOLESALE.1 && facts.failed.len() as f64 >= WHOLESALE.0 * facts.size as f64;
            facts.troubled = troubled.contains(&(&*history.job_of(run).name, &*run.id));

            let earlier = &mut runs.of_job[run.job as usize];
            let recent = || earlier.iter().rev().map(|&other| sizes[history.runs[other].roster as usize]);
            let much_larger = recent().take(USUAL_RUNS).filter(|&size| size > 2 * facts.size).count();
            facts.died = much_larger * 5 > earlier.len().min(USUAL_RUNS)
                || history.rosters[run.roster as usize].is_empty()
                || (facts.size == 0 && !facts.failed.is_empty() && recent().any(|size| size > 0));
            let last: Vec<u32> =
                earlier.iter().rev().take(EXPECTED_AFTER).map(|&other| history.runs[other].roster).collect();
            if run.payload.is_some() && last.len() == EXPECTED_AFTER && !last.contains(&run.roster) {
                let has = |roster: u32, test: &u32| history.rosters[roster as usize].binary_search(test).is_ok();
                let absent = |test: &&u32| {
                    !is_step[**test as usize] && !has(run.roster, test) && last.iter().all(|&roster| has(roster, test))
                };
                facts.absent = history.rosters[last[0] as usize].iter().filter(absent).count();
            }
            earlier.push(place);
            if let Some(payload) = &run.payload {
                runs.of_payload.entry(payload).or_default().push(place);
            }
        }
        runs
    }

    pub fn of(&self, payload: &Payload) -> &[usize] {
        self.of_payload.get(&*payload.name).map_or(&[], Vec::as_slice)
    }

    /// The incident was found in this history.
    pub fn holds(&self, incident: &Incident) -> bool {
        !incident.presubmits && incident.release == self.history.release
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Passed,
    /// Its tests ran, so they can be judged.
    Failed,
    /// It failed, and no result of a test says why.
    FailedUnseen,
    Died,
    Pending,
}

/// A run on a payload, finished or not.
pub struct Attempt {
    pub job: String,
    pub id: String,
    pub url: Option<String>,
    pub end: End,
    /// Its job has the variants that can block.
    pub has_variants: bool,
    pub unreadable: bool,
    /// How many tests it ran, and how many that its job's last runs had it lacks.
    pub tests: usize,
    pub absent: usize,
}

impl Attempt {
    pub fn is_pending(&self) -> bool {
        self.end == End::Pending
    }
}

/// Every run that names a payload, by that name.
pub fn attempts(all: &[Runs], unread: &[Unread], policy: &Policy) -> BTreeMap<String, Vec<Attempt>> {
    let mut attempts = BTreeMap::<String, Vec<Attempt>>::new();
    for runs in all {
        for (run, facts) in runs.history.runs.iter().zip(&runs.facts) {
            let Some(payload) = &run.payload else { continue };
            let job = runs.history.job_of(run);
            attempts.entry(payload.to_string()).or_default().push(Attempt {
                job: job.name.clone(),
                id: run.id.clone(),
                url: run.url.clone(),
                end: match facts {
                    Facts { died: true, .. } => End::Died,
                    _ if facts.failed.is_empty() && !facts.unreadable => End::Passed,
                    Facts { size: 0, .. } => End::FailedUnseen,
                    _ => End::Failed,
                },
                has_variants: policy.has_variants(job),
                unreadable: facts.unreadable,
                tests: facts.size,
                absent: facts.absent,
            });
        }
    }
    for Unread { run, job, passed } in unread {
        let Some(payload) = &run.payload else { continue };
        attempts.entry(payload.clone()).or_default().push(Attempt {
            job: job.name.clone(),
            id: run.id.clone(),
            url: run.url.clone(),
            end: match run.state {
                RunState::Pending => End::Pending,
                RunState::Aborted => End::Died,
                RunState::Finished if *passed => End::Passed,
                RunState::Finished => End::FailedUnseen,
            },
            has_variants: policy.has_variants(job),
            unreadable: false,
            tests: 0,
            absent: 0,
        });
    }
    attempts
}
