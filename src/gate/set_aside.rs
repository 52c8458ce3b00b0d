//! What quarantines mean at the gate: the failures that they cover are waived, and a payload with some gets a warning.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::lineage::PayloadIndex;
use super::runs::{Run, Runs};
use super::{Cause, Effect, Reason, cover};
use crate::facts::quarantine::Cover;
use crate::model::{Incident, TestIndex};

/// Sets `is_waived` of each failure that a quarantine covers.
pub fn mark(runs: &mut Runs) {
    let mut answers = FxHashMap::default();
    for failed in runs.all.iter_mut().flat_map(|run| &mut run.failed) {
        if let Some(cover) = runs.quarantines.get(&failed.test) {
            failed.is_waived |= *answers.entry((failed.test, failed.way)).or_insert_with(|| cover.covers(failed.way));
        }
    }
}

/// Why the incident only warns, if a person has decided so: by a waiver, or by quarantining all its tests. The failures
/// that this does not cover are then weighed like any other.
pub fn excuse(runs: &Runs, incident: &Incident) -> Option<String> {
    if let Some(waiver) = incident.waiver() {
        return Some(format!("it is waived until {} UTC ({})", waiver.expires, waiver.reason));
    }
    let in_force = |test| runs.quarantines.get(&test).filter(|cover| cover.quarantine.in_force);
    let mut tests = cover::rows(runs, incident).peekable();
    let is_set_aside = !incident.kind.is_measured() && tests.peek().is_some() && tests.all(|it| in_force(it).is_some());
    is_set_aside.then(|| "its tests are quarantined".into())
}

/// A warning for each quarantined test that failed on the payload.
pub fn warnings(runs: &Runs, payload: PayloadIndex) -> Vec<Reason> {
    let own = runs.of_payload[payload].iter().map(|&run| &runs.all[run]);
    let failures = own.flat_map(|run| run.failed.iter().map(move |failed| (run, failed)));
    let quarantined = failures.filter_map(|(run, it)| {
        let cover = runs.quarantines.get(&it.test)?;
        Some(((it.test, cover.covers(it.way)), (run, cover)))
    });
    let warning = |((test, is_covered), (run, cover)): ((TestIndex, bool), (&Run, &Cover))| {
        let how = match (is_covered, cover.quarantine.in_force) {
            (true, _) => format!("in a known way. It is {}", cover.terms()),
            (false, true) => "in a way that its quarantine does not cover".into(),
            (false, false) => format!("and its quarantine expired {} UTC", cover.quarantine.expires),
        };
        let text = format!("\"{}\" failed {how}.", runs.tests[test]);
        Reason { url: run.facts.url.clone(), ..Reason::new(Effect::Warns, Cause::Quarantine, text) }
    };
    BTreeMap::from_iter(quarantined).into_iter().map(warning).collect()
}
