//! Weighs timing, reverts, words and the kind of change into one order, with reasons.

use std::collections::BTreeMap;

use regex::Regex;

use super::known::{Entry, Known};
use super::text::{Symptoms, Vocabulary};
use super::timing::{Fit, Timing};
use super::window::Window;
use super::{nature, packages};
use crate::model::words::{count, list};
use crate::model::{Change, Incident, Ownership, Payload, Suspect, SuspectSettings};

/// The most log odds that shared words can give, and the likeness that gets half of them.
const WORDS: f64 = 6.0;
const HALF_LIKENESS: f64 = 0.7;
/// The log odds for a change that the configuration maps to the tests.
const MAPPED: f64 = 6.0;
/// A repository's share of the blame grows more slowly than its number of changes: as this power of it.
const BUSY_REPOSITORY: f64 = 0.7;
/// The odds for "still broken" that clear a reverted change, and those that are too weak to speak against a fix.
const CLEARING_ODDS: f64 = 100.0;
const WEAK_ODDS: f64 = 3.0;

/// What a revert showed, in the order of the ranking.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    RevertHelped,
    Untried,
    Cleared,
}

pub fn suspects(
    incident: &Incident,
    window: &Window,
    known: &Known,
    vocabulary: &Vocabulary,
    settings: &SuspectSettings,
) -> Vec<Suspect> {
    let changes = window.changes();
    if changes.is_empty() {
        return vec![];
    }
    let timing = Timing::new(incident, window);
    let symptoms = Symptoms::of(incident);
    let owners = owners(incident, settings);
    let candidates: Vec<(&Entry, Vec<String>, Fit)> = packages::fold(&changes)
        .into_iter()
        .filter_map(|(change, subpackages)| known.entry(change).map(|entry| (entry, subpackages, timing.fit(entry))))
        .collect();
    let best = candidates.iter().map(|(.., fit)| fit.log_odds).fold(f64::MIN, f64::max);
    let mut crowds: BTreeMap<_, f64> = BTreeMap::new();
    for (entry, ..) in &candidates {
        *crowds.entry((entry.change.kind, &entry.change.repo)).or_default() += 1.0;
    }

    let judge = |(entry, subpackages, fit): (&Entry, Vec<String>, Fit)| {
        let change = entry.change;
        let revert = known.revert_of(entry);
        let (standing, tried) = revert.map(|revert| trial(incident, &timing, known, revert)).unzip();
        let standing = standing.unwrap_or(Standing::Untried);
        let (likeness, shared) = symptoms.likeness(change, vocabulary);
        let mapped = owners.iter().find_map(|owner| owner.name_for(change));
        let nature = nature::of(change);
        let score = fit.log_odds - best
            + WORDS * likeness / (likeness + HALF_LIKENESS)
            + mapped.map_or(0.0, |_| MAPPED)
            + nature.map_or(0.0, |(_, cost)| cost)
            + (BUSY_REPOSITORY - 1.0) * crowds[&(change.kind, &change.repo)].ln();
        let payloads = window.arrivals(entry);
        let reasons = [
            tried,
            mapped.map(|name| format!("the configuration maps these tests to {name}")),
            Some(timing_reason(&fit, best)),
            shared,
            nature.map(|(what, _)| what.to_owned()),
            Some(arrival_reason(change, &payloads)),
        ];
        let suspect = Suspect {
            change: change.clone(),
            payloads,
            subpackages,
            reverted_by: revert.map(|revert| revert.change.label()),
            cleared: standing == Standing::Cleared,
            reasons: reasons.into_iter().flatten().collect(),
        };
        (standing, score, suspect)
    };
    let mut ranked: Vec<_> = candidates.into_iter().map(judge).collect();
    ranked
        .sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)).then_with(|| a.2.change.key().cmp(&b.2.change.key())));
    ranked.into_iter().map(|(.., suspect)| suspect).collect()
}

/// The configured owners of any of the incident's tests.
fn owners<'a>(incident: &Incident, settings: &'a SuspectSettings) -> Vec<&'a Ownership> {
    let fits = |pattern: Regex| incident.tests.iter().any(|test| pattern.is_match(&test.name));
    settings.map.iter().filter(|owner| Regex::new(&owner.tests).is_ok_and(fits)).collect()
}

fn trial(incident: &Incident, timing: &Timing, known: &Known, revert: &Entry) -> (Standing, String) {
    let name = revert.change.label();
    let undone_by = known.revert_of(revert);
    let since = timing.after(revert, undone_by);
    if since.hits > 1 && since.log_odds >= CLEARING_ODDS.ln() {
        let runs = count(since.runs, "run");
        return (
            Standing::Cleared,
            format!("cleared: {name} reverted it, yet {} of {runs} since show the problem", since.hits),
        );
    }
    let arrived = |entry: &Entry| entry.payloads.first().map_or(entry.merged, |payload| payload.created_at);
    let outcome = match incident.recovery {
        Some(recovery) if arrived(revert) > recovery.latest => "after the recovery",
        Some(recovery) if undone_by.is_some_and(|again| arrived(again) <= recovery.earliest) => "but it landed again",
        Some(_) if since.log_odds < WEAK_ODDS.ln() => {
            return (Standing::RevertHelped, format!("its revert, {name}, came with the recovery"));
        }
        _ => "and the runs do not yet tell whether that helped",
    };
    (Standing::Untried, format!("{name} reverted it, {outcome}"))
}

fn timing_reason(fit: &Fit, best: f64) -> String {
    let verdict = match (best - fit.log_odds).exp() {
        _ if fit.with.hits == 0 || fit.log_odds <= 0.0 => "timing does not fit",
        ..WEAK_ODDS => "timing fits",
        ..CLEARING_ODDS => "timing fits less well",
        _ => "timing fits badly",
    };
    let Fit { with, without, .. } = fit;
    format!(
        "{verdict}: seen in {} of {} with it, {} of {} without",
        with.hits,
        count(with.runs, "run"),
        without.hits,
        without.runs
    )
}

fn arrival_reason(change: &Change, payloads: &[String]) -> String {
    match change.merged_at {
        Some(merged) if payloads.is_empty() => format!("merged at {merged} UTC"),
        _ => format!("first arrived in {}", list(payloads.iter().map(|name| Payload::short_name(name)), "and")),
    }
}
