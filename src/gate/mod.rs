//! Decides whether a payload can ship, from the incidents that it carries, its own runs and the runs that it lacks.
//!
//! Everything here is pure: no I/O and no clock. `docs/gate.md` describes the rules.

mod attempt;
mod baseline;
mod carry;
mod incident_runs;
mod missing;
mod own;
mod params;
mod policy;
mod runs;
mod symptom;
mod verdict;

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;

use self::attempt::Attempt;
use self::incident_runs::IncidentRuns;
use self::policy::{Policy, Roles};
use self::runs::Runs;
pub use self::verdict::{Cause, Decision, Effect, JobRuns, Reason, Stream, Streams, Verdict};
use crate::model::{DetectSettings, GateSettings, History, Incident, Job, Payload, Run, words};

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
    pub histories: &'a [History],
    pub incidents: &'a [Incident],
    pub watching: &'a [Incident],
    pub unread: Vec<Unread>,
    pub settings: &'a GateSettings,
    pub detect: &'a DetectSettings,
}

/// Judges any number of payloads from one analysis.
pub struct Gate<'a> {
    input: Input<'a>,
    policy: Policy<'a>,
    runs: Vec<Runs<'a>>,
    incidents: Vec<IncidentRuns<'a>>,
    signs: Vec<IncidentRuns<'a>>,
    /// By payload.
    attempts: BTreeMap<String, Vec<Attempt>>,
}

impl<'a> Gate<'a> {
    pub fn new(input: Input<'a>) -> Result<Gate<'a>> {
        let policy = Policy::new(input.settings, input.detect)?;
        let histories = input.histories.iter().filter(|history| !history.presubmits);
        let runs: Vec<Runs> = histories.map(|history| Runs::new(history, input.incidents, &policy)).collect();
        let attempts = runs::attempts(&runs, &input.unread, &policy);
        let [incidents, signs] =
            [input.incidents, input.watching].map(|all| all.iter().map(IncidentRuns::new).collect());
        Ok(Gate { input, policy, runs, incidents, signs, attempts })
    }

    /// The verdict on the payload with this name, or on the one commit whose hash begins with it.
    pub fn judge(&self, name: &str) -> Result<Verdict> {
        let payloads = &self.input.payloads;
        Ok(match Payload::find(payloads, name)? {
            Some(payload) => self.verdict(payload),
            None => Verdict::unknown(name, &words::did_you_mean(name, payloads.iter().map(|known| &*known.name))),
        })
    }

    /// The verdicts on the payloads in view, by stream.
    pub fn streams(&self) -> Streams {
        let mut lines = BTreeMap::<_, Vec<&Payload>>::new();
        for payload in self.input.payloads.iter().rev() {
            lines.entry(line(payload)).or_default().push(payload);
        }
        let stream = |newest_first: Vec<&Payload>| {
            let payloads: Vec<Verdict> = newest_first.par_iter().map(|payload| self.verdict(payload)).collect();
            let fit = payloads.iter().find(|verdict| verdict.verdict == Decision::Ship);
            Stream {
                stream: newest_first[0].stream.clone(),
                release: newest_first[0].release.clone(),
                last_fit_to_ship: fit.map(|verdict| verdict.payload.clone()),
                payloads,
            }
        };
        Streams { streams: lines.into_values().map(stream).collect() }
    }

    fn attempts_of(&self, payload: &Payload) -> &[Attempt] {
        self.attempts.get(&payload.name).map_or(&[], Vec::as_slice)
    }

    fn verdict(&self, payload: &Payload) -> Verdict {
        let attempts = self.attempts_of(payload);
        let earlier = self.input.payloads.iter().rev().skip_while(|other| other.name != payload.name).skip(1);
        let earlier = earlier.filter(|other| line(other) == line(payload)).map(|other| self.attempts_of(other));
        let roles = Roles::new(&self.policy, payload, attempts, earlier);

        let mut reasons = vec![];
        for runs in &self.runs {
            let history = runs.history;
            let in_stream = || history.runs.iter().any(|run| *run.stream == payload.stream);
            let own = runs.of(payload);
            if own.is_empty() && history.release != payload.release && (payload.release.is_some() || !in_stream()) {
                continue;
            }
            let mut carried = vec![];
            for incident_runs in self.incidents.iter().filter(|incident_runs| history.holds(incident_runs.incident)) {
                let (incident, standing) = (incident_runs.incident, carry::standing(incident_runs, payload));
                reasons.extend(carry::reason(incident_runs, payload, standing, || {
                    roles.can_block(incident_runs, history)
                }));
                carried.extend((standing.is_carried() && !policy::is_doubtful(incident)).then_some(incident));
            }
            reasons.extend(own::reasons(runs, own, &carried, &roles));
            let signs = self.signs.iter().filter(|sign| history.holds(sign.incident));
            reasons.extend(signs.filter_map(|sign| carry::weak_sign(sign, payload)));
        }
        let (jobs, gaps) = missing::check(payload, attempts, &roles);
        reasons.extend(gaps);
        Verdict::new(payload, reasons, jobs)
    }
}

/// The key of a payload's line of succession: its stream, or its release if it has no stream.
fn line(payload: &Payload) -> (&str, Option<&str>) {
    (&payload.stream, payload.release.as_deref().filter(|_| payload.stream.is_empty()))
}
