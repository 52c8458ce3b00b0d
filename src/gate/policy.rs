//! Which jobs, tests and kinds of incident can block a payload, and which jobs it must have run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use regex::RegexSet;

use super::attempt::Attempt;
use super::course::Course;
use crate::model::{DetectSettings, GateSettings, History, Incident, Job, Kind, Payload, PayloadJob};

/// How many earlier payloads show which jobs a stream usually runs.
const USUAL_PAYLOADS: usize = 12;
/// A job that ran on this many payloads in a row is usual too.
const STREAK: usize = 3;
/// An incident is mild if it strikes less than this share of runs, and its evidence is thin below these log odds.
const MILD: f64 = 0.25;
const THIN: f64 = 5.0;
/// Before a job's name, it names the job that sums up that job's runs.
const AGGREGATOR: &str = "aggregator-";

pub struct Policy<'a> {
    pub settings: &'a GateSettings,
    pub steps: RegexSet,
    pub informing_tests: RegexSet,
    jobs: RegexSet,
}

impl<'a> Policy<'a> {
    pub fn new(settings: &'a GateSettings, detect: &DetectSettings) -> Result<Policy<'a>> {
        Ok(Policy {
            settings,
            steps: detect.steps()?,
            informing_tests: RegexSet::new(&settings.informing_tests).context("gate.informing_tests")?,
            jobs: RegexSet::new(&settings.jobs).context("gate.jobs")?,
        })
    }

    pub fn has_variants(&self, job: &Job) -> bool {
        self.settings.variants.contains(job)
    }
}

/// The policy as it applies to one payload.
pub struct Roles<'a> {
    pub policy: &'a Policy<'a>,
    /// The release controller's blocking jobs.
    named: BTreeSet<&'a str>,
    /// The jobs whose runs on this payload an aggregator sums up.
    aggregated: BTreeSet<&'a str>,
    pub required: BTreeSet<&'a str>,
}

impl<'a> Roles<'a> {
    /// `earlier` has the attempts on the stream's earlier payloads, the newest first.
    pub fn new(
        policy: &'a Policy<'a>,
        payload: &'a Payload,
        attempts: &'a [Attempt],
        earlier: impl Iterator<Item = &'a [Attempt]>,
    ) -> Roles<'a> {
        let earlier: Vec<&[Attempt]> = earlier.filter(|attempts| !attempts.is_empty()).take(USUAL_PAYLOADS).collect();
        let aggregated = attempts.iter().map(|attempt| &*attempt.job).collect::<BTreeSet<_>>();
        let blocking = || payload.jobs.iter().filter(|job| job.blocking).map(name_of);
        let parts = blocking().filter_map(|job| job.strip_prefix(AGGREGATOR));
        let named = blocking().chain(parts).collect();
        let mut roles = Roles { policy, named, aggregated, required: BTreeSet::new() };

        let settings = policy.settings;
        let known = || attempts.iter().chain(earlier.iter().copied().flatten());
        let mut required: BTreeSet<&str> = blocking().collect();
        if required.is_empty() || !settings.jobs.is_empty() {
            required.extend(usual_jobs(if earlier.is_empty() { vec![attempts] } else { earlier.clone() }));
            required.extend(attempts.iter().filter(|attempt| attempt.is_pending()).map(|attempt| &*attempt.job));
        }
        required.retain(|&job| {
            // The variants of a job that has never started are unknown, so it stays.
            let mut runs = known().filter(|attempt| attempt.job == job).peekable();
            roles.is_chosen(job) && (runs.peek().is_none() || runs.any(|attempt| attempt.has_variants))
        });
        if let Some(names) = &settings.required {
            let full = |name: &'a String| payload.jobs.iter().find(|job| job.name == *name).map_or(&**name, name_of);
            required = names.iter().map(full).collect();
        }
        roles.required = required;
        roles
    }

    /// By its name alone, the job can block.
    pub fn is_chosen(&self, job: &str) -> bool {
        if self.policy.jobs.is_empty() {
            self.named.is_empty() || self.named.contains(job) || self.required.contains(job)
        } else {
            self.policy.jobs.is_match(job)
        }
    }

    pub fn is_blocking(&self, job: &Job) -> bool {
        self.is_chosen(&job.name) && self.policy.has_variants(job)
    }

    /// The job only sums up runs that the payload has one by one.
    pub fn is_summary(&self, job: &str) -> bool {
        job.strip_prefix(AGGREGATOR).is_some_and(|part| self.aggregated.contains(part))
    }

    pub fn blocks_on(&self, kind: Kind) -> bool {
        self.policy.settings.kinds.contains(&kind)
    }

    /// Else why the incident cannot.
    pub fn can_block(&self, course: &Course, history: &History) -> Result<(), &'static str> {
        let incident = course.incident;
        let struck = |job: &Job| incident.scope.contains(job) && self.is_blocking(job) && course.ran_in(&job.name);
        let mut tests = incident.tests.iter().filter(|test| !test.step || test.name == incident.lead());
        if !self.blocks_on(incident.kind) {
            Err("its kind does not block")
        } else if is_doubtful(incident) {
            Err("it is mild, and the evidence for it is thin")
        } else if !history.jobs.iter().any(struck) {
            Err("it strikes no blocking job")
        } else if tests.all(|test| self.policy.informing_tests.is_match(&test.name)) {
            Err("its tests only inform")
        } else {
            Ok(())
        }
    }
}

/// A mild change with little evidence is often a chronic flake after a lucky spell. It explains no failure either, so
/// a payload's own runs can still block it.
pub fn is_doubtful(incident: &Incident) -> bool {
    incident.onset.is_some() && incident.trace.severity < MILD && incident.evidence < THIN
}

/// The name that its runs have, once one has started.
pub fn name_of(job: &PayloadJob) -> &str {
    job.job.as_deref().unwrap_or(&job.name)
}

/// The jobs that ran on over two thirds of these payloads, or on each of the first few.
fn usual_jobs(payloads: Vec<&[Attempt]>) -> impl Iterator<Item = &str> {
    let mut places = BTreeMap::<&str, BTreeSet<usize>>::new();
    for (place, attempts) in payloads.iter().enumerate() {
        for attempt in *attempts {
            places.entry(&attempt.job).or_default().insert(place);
        }
    }
    let usual = move |on: &BTreeSet<usize>| on.len() * 3 > payloads.len() * 2 || on.range(..STREAK).count() == STREAK;
    places.into_iter().filter(move |(_, on)| usual(on)).map(|(job, _)| job)
}
