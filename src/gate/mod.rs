//! Decides whether a payload can ship, and whether a run of a pull request may pass.
//!
//! Everything here is pure: no I/O and no clock. `docs/gate.md` describes the rules.

mod attempt;
mod attendance;
mod baseline;
mod carry;
mod chronic;
mod cover;
mod failures;
mod incident_runs;
mod judge;
mod lineage;
mod missing;
mod outlook;
mod own;
mod params;
mod policy;
mod review;
mod review_gap;
mod runs;
mod selection;
mod set_aside;
mod strays;
mod symptom;
mod usual;
mod verdict;
mod window;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::attempt::{Attempt, End};
use self::incident_runs::IncidentRuns;
use self::judge::{Charges, Judge};
use self::lineage::{PayloadIndex, PerPayload};
use self::outlook::Outlook;
use self::policy::Policy;
pub use self::policy::{blocking_jobs, listed_jobs};
pub use self::review::{Candidate, OnMain, Review};
use self::runs::Runs;
pub use self::verdict::{Cause, Decision, Effect, JobRuns, Reason, Stream, Streams, Verdict};
use crate::facts::flake_proof::Proofs;
use crate::model::{
    Acceptance, DetectSettings, GateSettings, History, Incident, Job, Payload, Quarantine, Run, TestIndex, words,
};

/// A run that is in no history: it is pending, was aborted, or only a release controller reports it.
pub struct Unread {
    pub run: Run,
    pub job: Job,
    pub passed: bool,
}

/// Everything that verdicts are based on.
pub struct Input<'a> {
    /// Oldest first. It includes the payloads that are known only from the runs that name them.
    pub payloads: Vec<Payload>,
    /// The names of trial builds, which are not among them.
    pub trials: &'a FxHashSet<String>,
    pub histories: &'a [History],
    pub incidents: &'a [Incident],
    pub watching: &'a [Incident],
    pub unread: Vec<Unread>,
    /// The tests in each set of skips.
    pub skips: FxHashMap<u64, Vec<String>>,
    pub accepted: Vec<Acceptance>,
    pub quarantines: Vec<Quarantine>,
    pub settings: &'a GateSettings,
    pub detect: &'a DetectSettings,
}

/// Judges any number of payloads from one analysis. Making it takes one walk through the history; after that a verdict
/// reads a bounded number of runs.
pub struct Gate<'a> {
    payloads: &'a [Payload],
    trials: &'a FxHashSet<String>,
    histories: &'a [History],
    policy: Policy<'a>,
    runs: Runs<'a>,
    incidents: Vec<IncidentRuns<'a>>,
    incidents_of: FxHashMap<TestIndex, Vec<&'a Incident>>,
    signs: Vec<IncidentRuns<'a>>,
    proofs: Vec<Proofs<'a>>,
    attempts: PerPayload<Vec<Attempt<'a>>>,
    outlooks: PerPayload<Arc<Outlook>>,
    charges: PerPayload<OnceLock<Box<Charges>>>,
}

impl<'a> Gate<'a> {
    pub fn new(input: &'a Input<'a>) -> Result<Gate<'a>> {
        let Input { payloads, trials, histories, .. } = input;
        let policy = Policy::new(input.settings, input.detect)?;
        let runs = Runs::new(input, &policy);
        let attempts = attempt::of_all(&runs, &input.unread, &policy);
        let outlooks = outlook::of_all(&runs, input.incidents, &attempts, &runs.lineage.acceptances(&input.accepted));
        let incidents: Vec<_> = input
            .incidents
            .iter()
            .zip(&runs.flaked)
            .map(|(it, flaked)| IncidentRuns::new(it, flaked.clone()))
            .collect();
        let signs = input.watching.iter().map(|sign| IncidentRuns::new(sign, Default::default())).collect();
        let proofs = histories.iter().map(|it| Proofs::new(it, &policy.steps)).collect();
        let mut incidents_of = FxHashMap::<_, Vec<_>>::default();
        for &IncidentRuns { incident, .. } in
            incidents.iter().filter(|it| !it.incident.presubmits && it.accounts_for_failures())
        {
            cover::rows(&runs, incident).for_each(|test| incidents_of.entry(test).or_default().push(incident));
        }
        let charges = payloads.iter().map(|_| OnceLock::new()).collect();
        Ok(Gate {
            payloads,
            trials,
            histories,
            policy,
            runs,
            incidents,
            incidents_of,
            signs,
            proofs,
            attempts,
            outlooks,
            charges,
        })
    }

    /// The verdict on the payload with this name, or on the one commit whose hash begins with it.
    pub fn judge(&'a self, name: &str) -> Result<Verdict> {
        Ok(match Payload::find(self.payloads, name)?.and_then(|payload| self.runs.lineage.find(&payload.name)) {
            Some(payload) => self.verdict(payload),
            None if self.trials.contains(name) => Verdict::of_trial(name),
            None => Verdict::unknown(name, &words::did_you_mean(name, self.payloads.iter().map(|known| &*known.name))),
        })
    }

    /// The acceptance that would settle what the payload of this full name lacks now, and no later loss.
    pub fn acceptance(&self, name: &str, note: Option<String>) -> Acceptance {
        let (mut jobs, mut tests_of) = (BTreeSet::new(), BTreeSet::new());
        if let Some(payload) = self.runs.lineage.find(name) {
            let outlook = &self.outlooks[payload];
            for leg in outlook.shortfalls.iter().map(|it| it.leg).chain(outlook.unseen.iter().map(|it| it.0)) {
                let (job, mut own) = (&self.runs.legs[leg].job.name, self.runs.of_payload[payload].iter());
                if own.any(|&run| self.runs.all[run].leg == leg && self.runs.has_results(run)) {
                    tests_of.insert(job.clone());
                } else if self.attempts[payload].iter().all(|it| it.job.name != *job || it.end != End::Pending) {
                    jobs.insert(job.clone());
                }
            }
        }
        Acceptance { payload: name.into(), note, jobs: Some(jobs), tests_of: Some(tests_of) }
    }

    /// The newest payload of each stream.
    pub fn newest(&self) -> impl Iterator<Item = &'a Payload> {
        self.runs.lineage.lines.iter().filter_map(|line| line.last()).map(|&it| self.runs.lineage.payloads[it])
    }

    /// The streams whose newest payload is `chosen`, each with the verdicts on its `limit` newest.
    pub fn streams(&'a self, chosen: impl Fn(&Payload) -> bool, limit: usize) -> Streams {
        let lineage = &self.runs.lineage;
        let stream = |(line, newest): (&Vec<PayloadIndex>, &Payload)| {
            let has_branch = line.iter().any(|&it| !lineage.payloads[it].is_dropped());
            let listed = line.iter().rev().copied().filter(|&it| !(has_branch && lineage.payloads[it].is_dropped()));
            let listed = Vec::from_iter(listed.take(limit));
            // Each verdict may ask for the charges against the payloads before it.
            listed.par_iter().skip(1).for_each(|&payload| _ = Judge::new(self, payload).charges());
            let payloads: Vec<Verdict> = listed.par_iter().map(|&payload| self.verdict(payload)).collect();
            let known: FxHashMap<_, _> = listed.into_iter().zip(payloads.iter().map(|it| it.verdict)).collect();
            let ships = |payload: &PayloadIndex| {
                known.get(payload).map_or_else(|| Judge::new(self, *payload).ships(), |&it| it == Decision::Ship)
            };
            let tested = Vec::from_iter(lineage.branch(line).filter(|&payload| !self.attempts[payload].is_empty()));
            let fit = tested.into_par_iter().by_exponential_blocks().find_first(ships);
            Stream {
                stream: newest.stream.clone(),
                release: newest.release.clone(),
                last_fit_to_ship: fit.map(|payload| lineage.payloads[payload].name.clone()),
                payloads,
            }
        };
        Streams { streams: lineage.lines.iter().zip(self.newest()).filter(|it| chosen(it.1)).map(stream).collect() }
    }

    fn verdict(&'a self, payload: PayloadIndex) -> Verdict {
        Judge::new(self, payload).verdict()
    }
}
