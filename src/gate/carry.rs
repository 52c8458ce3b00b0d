//! Whether a payload carries the cause of an incident.

use std::collections::BTreeMap;

use super::incident_runs::{IncidentRuns, Shown};
use super::lineage::PayloadIndex;
use super::params::carry::{ANCESTORS, FIXED_ODDS, LIKELY, MAYBE_FIXED_ODDS, STREAM_SPARED, UNLIKELY};
use super::runs::Runs;
use super::{Cause, Effect, Reason, set_aside};
use crate::facts::coverage::{self, Coverage};
use crate::facts::lag;
use crate::model::stats::log_sum;
use crate::model::words::{count, percent};
use crate::model::{Gap, Incident, Payload, State, Time};

/// Where a payload stands to an incident.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// It lies in the onset window, and has the cause with this chance.
    MayHaveBegun(f64),
    Carried,
    /// It lies in the recovery window, or the passes that lead up to it hint at a fix.
    MayHaveEnded,
    /// The passes that lead up to it show a fix, though the incident has not recovered yet.
    Fixed,
    /// The incident's tests had stopped running.
    Untested,
    /// Its tests were skipped or are gone on purpose, with no fix.
    Released,
}

/// What became of an incident's tests on the way to a payload that did not run them.
#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    /// Their last word in some job is a failure of the incident.
    Open,
    /// They were skipped, accepted as gone, or taken over by another job.
    Released,
    /// Their job ran, and gave no value of the metric.
    Unmeasured,
    Unknown,
}

/// A payload beside an incident.
pub struct Carrier<'a> {
    incident_runs: &'a IncidentRuns<'a>,
    payload: &'a Payload,
    pub standing: Standing,
    /// The log odds of a fix, from its own runs and the passes of its ancestors since the incident last showed.
    fix: f64,
    absence: Absence,
    /// See [`set_aside::excuse`].
    pub excuse: Option<String>,
}

impl<'a> Carrier<'a> {
    /// `None` if the payload is clear of the incident.
    pub fn new(
        incident_runs: &'a IncidentRuns<'a>,
        runs: &Runs<'a>,
        index: PayloadIndex,
        absence: impl FnOnce() -> Absence,
    ) -> Option<Carrier<'a>> {
        let (incident, payload) = (incident_runs.incident, runs.lineage.payloads[index]);
        let (trace, at) = (&incident.trace, payload.created_at);
        let too_early = match incident.onset {
            Some(onset) => at <= onset.earliest,
            None => trace.observations.first().is_none_or(|first| at < first.at),
        };
        let is_bypassed = |time: Time| runs.lineage.bypasses_time(index, time);
        let recovery = incident.recovery.filter(|it| incident.state == State::Recovered && !is_bypassed(it.estimate));
        if too_early || recovery.is_some_and(|recovery| at >= recovery.estimate.max(recovery.latest + lag::LONGEST)) {
            return None;
        }
        let (own, alone) = (incident_runs.shown_by(payload), incident_runs.is_only_in(&payload.stream));
        let stream = || incident_runs.stream_around(&payload.stream, at);
        if let Some(recovery) = recovery.filter(|recovery| at >= recovery.estimate) {
            let shown = |stream: BTreeMap<Time, f64>| {
                best_stretches(stream.range(recovery.estimate..=at).map(|(_, odds)| -odds))
                    .any(|it| it >= FIXED_ODDS.ln())
            };
            if (alone && at >= recovery.latest) || shown(stream()) {
                return None;
            }
        }
        let begun = match incident.onset {
            Some(onset) if !alone || at < onset.latest => chance_begun(&trace.onset, &stream(), at, alone),
            _ => 1.0,
        };
        let passes = passes_before(incident_runs, runs, index);
        let missed_it = passes.is_none() && own.hits == 0 && incident.onset.is_some_and(|it| is_bypassed(it.estimate));
        if begun < UNLIKELY || missed_it {
            return None;
        }
        let fix = -own.log_odds + passes.filter(|_| own.log_odds <= 0.0).unwrap_or_default();
        let absence = if own.runs == 0 { absence() } else { Absence::Unknown };
        let standing = if fix >= FIXED_ODDS.ln() {
            (incident.state != State::Recovered).then_some(Standing::Fixed)?
        } else if absence == Absence::Released {
            (incident.state == State::Open).then_some(Standing::Released)?
        } else if incident.state == State::Stale && at > incident.last_run {
            Standing::Untested
        } else if begun < LIKELY {
            Standing::MayHaveBegun(begun)
        } else if fix >= MAYBE_FIXED_ODDS.ln() || (fix >= 0.0 && recovery.is_some_and(|it| at > it.earliest)) {
            Standing::MayHaveEnded
        } else {
            Standing::Carried
        };
        Some(Carrier { incident_runs, payload, standing, fix, absence, excuse: set_aside::excuse(runs, incident) })
    }

    /// Whether its reason already holds the payload because the incident's tests have not run since they failed.
    pub fn misses_its_tests(&self) -> bool {
        self.absence == Absence::Open && self.standing != Standing::Fixed && self.excuse.is_none()
    }

    /// `can_block` gives an error that says why, if the incident can only warn.
    pub fn reason(&self, can_block: impl FnOnce() -> Result<(), &'static str>) -> Reason {
        let (incident, Shown { runs, hits, log_odds }) =
            (self.incident_runs.incident, self.incident_runs.shown_by(self.payload));
        let shown = match runs {
            0 if self.absence == Absence::Unmeasured => {
                "None of its own runs has a value: measure it again, or waive the incident".to_owned()
            }
            0 => "None of its own runs ran those tests".to_owned(),
            _ if hits == 0 && self.standing != Standing::Fixed => {
                format!("Its {} did not show it, but that may be luck", count(runs, "run"))
            }
            _ => format!("{hits} of its {} of those tests show it", count(runs, "run")),
        };
        let (effect, claim) = match self.standing {
            Standing::Carried => (Effect::Blocks, "It carries".to_owned()),
            Standing::MayHaveBegun(chance) => (Effect::Holds, format!("It may ({}) carry", percent(chance))),
            Standing::MayHaveEnded => (Effect::Holds, "It may lack the fix for".to_owned()),
            Standing::Fixed => (Effect::Notes, format!("By {FIXED_ODDS} to 1 or more, it is free of")),
            Standing::Released => (Effect::Warns, "It skips or has retired the tests of".to_owned()),
            Standing::Untested => {
                let effect = if matches!(self.absence, Absence::Open | Absence::Unmeasured) {
                    Effect::Holds
                } else {
                    Effect::Warns
                };
                (effect, "No run has shown a fix for the stale".to_owned())
            }
        };
        let text = format!("{claim} incident {} ({}). {shown}.", incident.id, summary(incident));
        let reason = Reason { incident: Some(incident.id.clone()), ..Reason::new(effect, Cause::Incident, text) };
        if effect > Effect::Holds {
            return reason;
        }
        if let Some(excuse) = self.excuse.clone().or_else(|| can_block().err().map(str::to_owned)) {
            return reason.only_warns(&excuse);
        }
        if effect == Effect::Blocks && log_odds > 0.0 {
            return reason;
        }
        let needed =
            ((FIXED_ODDS.ln() - self.fix) / -(-self.incident_runs.severity()).ln_1p()).ceil().max(1.0) as usize;
        let reason = reason.settled_by(needed, Vec::from_iter(self.incident_runs.last_struck().map(String::from)));
        if self.absence == Absence::Open { reason.or_accept(&self.payload.name) } else { reason }
    }
}

/// The log odds of a fix that a payload's ancestors give since the last of them that showed the incident. `None` if none
/// of them did.
fn passes_before(incident_runs: &IncidentRuns, runs: &Runs, payload: PayloadIndex) -> Option<f64> {
    let (mut sum, onset) = (0.0, incident_runs.incident.onset);
    let ancestors = runs.tested_ancestors(payload).map(|it| runs.lineage.payloads[it]);
    for (place, ancestor) in
        ancestors.take_while(|it| onset.is_none_or(|onset| it.created_at > onset.earliest)).enumerate()
    {
        let log_odds = incident_runs.shown_by(ancestor).log_odds;
        if log_odds > 0.0 || place == ANCESTORS {
            return Some(sum);
        }
        sum -= log_odds;
    }
    None
}

/// For each value, the greatest sum of a stretch that ends with it.
fn best_stretches(values: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
    values.scan(0.0, |best: &mut f64, value| {
        *best = best.max(0.0) + value;
        Some(*best)
    })
}

/// The chance that the cause had reached a stream by `at`, given the log odds of each of its payloads' runs.
fn chance_begun(onset: &[Gap], stream: &BTreeMap<Time, f64>, at: Time, alone: bool) -> f64 {
    let spared = if alone { 0.0 } else { STREAM_SPARED };
    let arrived = |time: Time| -> f64 {
        let share = |gap: &Gap| {
            let through = ((time - gap.from) as f64 / (gap.to - gap.from).max(1) as f64).clamp(0.0, 1.0);
            if alone { through } else { through * lag::chance_arrived(time - gap.to) }
        };
        onset.iter().map(|gap| gap.chance * share(gap)).sum::<f64>() * (1.0 - spared)
    };
    let mut fits: Vec<f64> = best_stretches(stream.values().rev().copied()).collect();
    fits.reverse();
    let (mut by_then, mut all, mut so_far) = (vec![], vec![], 0.0);
    for (&time, fit) in stream.keys().zip(fits) {
        let arrived = arrived(time);
        let start = (arrived - so_far).max(f64::MIN_POSITIVE).ln() + fit;
        so_far = arrived;
        all.push(start);
        by_then.extend((time <= at).then_some(start));
    }
    all.push((1.0 - so_far).max(f64::MIN_POSITIVE).ln());
    (log_sum(&by_then) - log_sum(&all)).exp()
}

/// A warning, if the payload's own runs add to a sign that is too weak to be an incident.
pub fn weak_sign(incident_runs: &IncidentRuns, payload: &Payload) -> Option<Reason> {
    let sign = incident_runs.incident;
    let shown = sign.is_worth_watching()
        && coverage::in_scope(sign, payload.created_at) == Coverage::Covered
        && incident_runs.shown_by(payload).log_odds > 0.0;
    let text = || format!("Its runs add to a sign that is too weak to be an incident ({}).", summary(sign));
    shown.then(|| Reason::new(Effect::Warns, Cause::WeakSign, text()))
}

fn summary(incident: &Incident) -> String {
    format!("{} of \"{}\" in {}", incident.kind.name(), incident.lead_id(), incident.scope_in_words())
}
