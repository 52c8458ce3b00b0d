//! Which jobs, tests and kinds of incident can block a payload, and which jobs it must have run.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use regex::RegexSet;
use rustc_hash::FxHashMap;

use super::attempt::{Attempt, End};
use super::incident_runs::IncidentRuns;
use crate::model::{DetectSettings, GateSettings, History, Job, Kind, Payload, PayloadJob};

/// The job `aggregator-JOB` sums up several runs of `JOB`.
const AGGREGATOR: &str = "aggregator-";

pub struct Policy<'a> {
    pub settings: &'a GateSettings,
    pub steps: RegexSet,
    informing_tests: RegexSet,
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

    /// Whether the settings or the test's own tool say that it must not gate.
    pub fn only_informs(&self, history: &History, test: &str) -> bool {
        self.informing_tests.is_match(test) || history.informing.contains(test)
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
    /// The required jobs that the settings or the release controller name, so that no one can accept their absence.
    pub stated: BTreeSet<&'a str>,
}

impl<'a> Roles<'a> {
    /// `expected` has the jobs that the payload's ancestors have made usual.
    pub fn new(
        policy: &'a Policy<'a>,
        payload: &'a Payload,
        attempts: &[Attempt<'a>],
        expected: &[&'a Job],
    ) -> Roles<'a> {
        let aggregated = attempts.iter().map(|attempt| &*attempt.job.name).collect::<BTreeSet<_>>();
        let blocking = || payload.jobs.iter().filter(|job| job.blocking).map(name_of);
        let parts = blocking().filter_map(|job| job.strip_prefix(AGGREGATOR));
        let named = blocking().chain(parts).collect();
        let mut roles = Roles { policy, named, aggregated, required: BTreeSet::new(), stated: blocking().collect() };

        let settings = policy.settings;
        let known = || attempts.iter().map(|attempt| attempt.job).chain(expected.iter().copied());
        let mut required = roles.stated.clone();
        if required.is_empty() || !settings.jobs.is_empty() {
            let pending = attempts.iter().filter(|attempt| attempt.end == End::Pending).map(|attempt| attempt.job);
            let usual = expected.iter().copied().chain(pending).filter(|job| policy.has_variants(job));
            required.extend(usual.map(|job| &*job.name));
        }
        let mut has_variants = FxHashMap::<&str, bool>::default();
        known().for_each(|job| *has_variants.entry(&job.name).or_default() |= policy.has_variants(job));
        // The variants of a job that has never started are unknown, so it stays.
        required.retain(|&name| roles.is_chosen(name) && has_variants.get(name) != Some(&false));
        if let Some(names) = &settings.required {
            let full = |name: &'a String| payload.jobs.iter().find(|job| job.name == *name).map_or(&**name, name_of);
            required = names.iter().map(full).collect();
            roles.stated.clone_from(&required);
        }
        Roles { required, ..roles }
    }

    /// Whether a job of this name can block, if it has the right variants.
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

    /// Whether the job only sums up other runs, which the payload also has.
    pub fn is_summary(&self, job: &str) -> bool {
        job.strip_prefix(AGGREGATOR).is_some_and(|part| self.aggregated.contains(part))
    }

    /// Whether a failure of `test` in this job can keep the payload from shipping.
    pub fn gates(&self, history: &History, job: &Job, test: &str) -> bool {
        self.is_blocking(job) && self.blocks_on(Kind::PassRate) && !self.policy.only_informs(history, test)
    }

    pub fn blocks_on(&self, kind: Kind) -> bool {
        self.policy.settings.kinds.contains(&kind)
    }

    /// Whether the incident can block. The error says why not.
    pub fn can_block(&self, incident_runs: &IncidentRuns, history: &History) -> Result<(), &'static str> {
        let incident = incident_runs.incident;
        let struck = |job: &Job| incident.scope.contains(job) && self.is_blocking(job);
        let mut tests = incident.tests.iter().filter(|test| !test.step || test.name == incident.lead());
        if !incident.kinds().any(|kind| self.blocks_on(kind)) {
            Err("its kind does not block")
        } else if incident_runs.is_doubtful() {
            Err("it is mild, and the evidence for it is thin")
        } else if !incident_runs.jobs().flat_map(|name| history.jobs_named(name)).any(struck) {
            Err("it strikes no blocking job")
        } else if tests.all(|test| self.policy.only_informs(history, &test.name)) {
            Err("its tests only inform")
        } else {
            Ok(())
        }
    }
}

/// The release controller's jobs on the newest of a history's `payloads` that has a blocking one.
pub fn listed_jobs(history: &History, payloads: &[Payload]) -> Vec<PayloadJob> {
    let mut own = payloads.iter().filter(|it| it.release == history.release && it.created_at <= history.as_of);
    own.rfind(|it| it.jobs.iter().any(|job| job.blocking)).map(|it| it.jobs.clone()).unwrap_or_default()
}

/// The names of those of the `jobs` that can block a payload for which the release controller has `listed` these.
pub fn blocking_jobs<'a>(
    jobs: &'a [Job],
    listed: &[PayloadJob],
    settings: &GateSettings,
    detect: &DetectSettings,
) -> Result<BTreeSet<&'a str>> {
    let (policy, payload) = (Policy::new(settings, detect)?, Payload { jobs: listed.to_vec(), ..Payload::default() });
    let roles = Roles::new(&policy, &payload, &[], &[]);
    Ok(jobs.iter().filter(|job| roles.is_blocking(job)).map(|job| &*job.name).collect())
}

/// The job's full name, as its runs have it. Until one has started, only the short name is known.
pub fn name_of(job: &PayloadJob) -> &str {
    job.job.as_deref().unwrap_or(&job.name)
}
