//! Whether a payload carries the cause of an incident.

use std::collections::BTreeMap;

use super::incident_runs::{IncidentRuns, Shown};
use super::params::carry::{FIXED_ODDS, LIKELY, STREAM_SPARED, UNLIKELY};
use super::{Cause, Effect, Reason};
use crate::facts::coverage::{self, Coverage};
use crate::facts::lag;
use crate::model::stats::log_sum;
use crate::model::words::{count, percent};
use crate::model::{Gap, Incident, Payload, State, Time};

/// Where a payload stands to an incident.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// The incident began after it, or was over before it.
    Clear,
    /// It lies in the onset window, and has the cause with this chance.
    MayHaveBegun(f64),
    Carried,
    /// It lies in the recovery window.
    MayHaveEnded,
    /// Its own runs show a fix, though the incident has not recovered yet.
    Fixed,
    /// The incident's tests had stopped running.
    Untested,
}

impl Standing {
    pub fn is_carried(self) -> bool {
        self == Standing::Carried
    }
}

pub fn standing(incident_runs: &IncidentRuns, payload: &Payload) -> Standing {
    let incident = incident_runs.incident;
    let (trace, at) = (&incident.trace, payload.created_at);
    let too_early = match incident.onset {
        Some(onset) => at <= onset.earliest,
        None => trace.observations.first().is_none_or(|first| at < first.at),
    };
    let recovery = incident.recovery.filter(|_| incident.state == State::Recovered);
    if too_early || recovery.is_some_and(|recovery| at >= recovery.estimate.max(recovery.latest + lag::LONGEST)) {
        return Standing::Clear;
    }
    let (own, alone) = (incident_runs.shown_by(payload).log_odds, incident_runs.is_only_in(&payload.stream));
    let mut stream = incident_runs.stream(&payload.stream);
    stream.entry(at).or_default();
    if let Some(recovery) = recovery.filter(|recovery| at >= recovery.estimate) {
        let shown =
            best_stretches(stream.range(recovery.estimate..=at).map(|(_, odds)| -odds)).any(|it| it >= FIXED_ODDS.ln());
        if shown || (alone && at >= recovery.latest) {
            return Standing::Clear;
        }
    }
    let begun = match incident.onset {
        Some(onset) if !alone || at < onset.latest => chance_begun(&trace.onset, &stream, at, alone),
        _ => 1.0,
    };
    if begun < UNLIKELY {
        Standing::Clear
    } else if own <= -FIXED_ODDS.ln() {
        Standing::Fixed
    } else if incident.state == State::Stale && at > incident.last_run {
        Standing::Untested
    } else if begun < LIKELY {
        Standing::MayHaveBegun(begun)
    } else if own <= 0.0 && recovery.is_some_and(|recovery| at > recovery.earliest) {
        Standing::MayHaveEnded
    } else {
        Standing::Carried
    }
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

/// What an incident means for a payload. `can_block` gives an error that says why, if the incident can only warn.
pub fn reason(
    incident_runs: &IncidentRuns,
    payload: &Payload,
    standing: Standing,
    can_block: impl FnOnce() -> Result<(), &'static str>,
) -> Option<Reason> {
    if standing == Standing::Clear {
        return None;
    }
    let (incident, Shown { runs, hits, log_odds: own }) = (incident_runs.incident, incident_runs.shown_by(payload));
    let shown = match runs {
        0 => "None of its own runs ran those tests".to_owned(),
        _ => format!("{hits} of its {} of those tests show it", count(runs, "run")),
    };
    let needed = ((own + FIXED_ODDS.ln()) / -(-incident.trace.severity).ln_1p()).ceil().max(1.0) as usize;
    let (effect, claim, needed) = match standing {
        Standing::Clear => return None,
        Standing::Carried => (Effect::Blocks, "It carries".to_owned(), (own <= 0.0).then_some(needed)),
        Standing::MayHaveBegun(chance) => (Effect::Holds, format!("It may ({}) carry", percent(chance)), Some(needed)),
        Standing::MayHaveEnded => (Effect::Holds, "It may lack the fix for".to_owned(), Some(needed)),
        Standing::Fixed => (Effect::Notes, format!("By {FIXED_ODDS} to 1 or more, it is free of"), None),
        Standing::Untested => (Effect::Warns, "No run has shown a fix for the stale".to_owned(), None),
    };
    let mut text = format!("{claim} incident {} ({}). {shown}.", incident.id, summary(incident));
    let waiver =
        incident.waiver().map(|waiver| format!("it is waived until {} UTC ({})", waiver.expires, waiver.reason));
    let excuse = waiver.or(can_block().err().map(str::to_owned)).filter(|_| effect <= Effect::Holds);
    let runs_needed = needed.filter(|_| excuse.is_none());
    text.extend(excuse.iter().map(|excuse| format!(" This only warns: {excuse}.")));
    text.extend(runs_needed.map(|needed| format!(" {} would clear it.", count(needed, "more passing run"))));
    let effect = if excuse.is_some() { Effect::Warns } else { effect };
    Some(Reason { incident: Some(incident.id.clone()), runs_needed, ..Reason::new(effect, Cause::Incident, text) })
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
    format!("{} of \"{}\" in {}", incident.kind.name(), incident.lead(), incident.scope)
}
