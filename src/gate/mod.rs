//! Decides whether a payload can ship, from the incidents that it carries, its own runs and the runs that it lacks.
//!
//! Everything here is pure: no I/O and no clock. `docs/gate.md` describes the rules.

mod attempt;
mod baseline;
mod carry;
mod course;
mod coverage;
mod own;
mod policy;
mod runs;
mod verdict;

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;

use self::attempt::Attempt;
use self::course::Course;
use self::policy::{Policy, Roles};
use self::runs::Runs;
pub use self::verdict::{Cause, Decision, Effect, JobRuns, Reason, Stream, Streams, Verdict};
use crate::model::{DetectSettings, GateSettings, History, Incident, Job, Payload, Run, words};

/// A run that is in no history: it is pending, was aborted, or is known only by a release controller's word.
pub struct Unread {
    pub run: Run,
    pub job: Job,
    pub passed: bool,
}

/// What verdicts are drawn from.
pub struct Input<'a> {
    /// Oldest first, with those that only runs name.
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
    incidents: Vec<Course<'a>>,
    signs: Vec<Course<'a>>,
    /// By payload.
    attempts: BTreeMap<String, Vec<Attempt>>,
}

impl<'a> Gate<'a> {
    pub fn new(input: Input<'a>) -> Result<Gate<'a>> {
        let policy = Policy::new(input.settings, input.detect)?;
        let histories = input.histories.iter().filter(|history| !history.presubmits);
        let runs: Vec<Runs> = histories.map(|history| Runs::new(history, input.incidents, &policy)).collect();
        let attempts = runs::attempts(&runs, &input.unread, &policy);
        let [incidents, signs] = [input.incidents, input.watching].map(|all| all.iter().map(Course::new).collect());
        Ok(Gate { input, policy, runs, incidents, signs, attempts })
    }

    /// The verdict on the payload with this name, or on the only commit that begins so.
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
            for course in self.incidents.iter().filter(|course| history.holds(course.incident)) {
                let (incident, standing) = (course.incident, carry::standing(course, payload));
                reasons.extend(carry::reason(course, payload, standing, || roles.can_block(course, history)));
                carried.extend((standing.is_carried() && !policy::is_doubtful(incident)).then_some(incident));
            }
            reasons.extend(own::reasons(runs, own, &carried, &roles));
            let signs = self.signs.iter().filter(|sign| history.holds(sign.incident));
            reasons.extend(signs.filter_map(|sign| carry::weak_sign(sign, payload)));
        }
        let (jobs, gaps) = coverage::check(payload, attempts, &roles);
        reasons.extend(gaps);
        Verdict::new(payload, reasons, jobs)
    }
}

/// What the payloads that follow one another have in common.
fn line(payload: &Payload) -> (&str, Option<&str>) {
    (&payload.stream, payload.release.as_deref().filter(|_| payload.stream.is_empty()))
}
