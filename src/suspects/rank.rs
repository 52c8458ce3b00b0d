//! Ranks the changes of an onset window by timing, reverts, shared words and kind of change, and gives reasons.

use std::collections::BTreeMap;

use regex::Regex;

use super::index::{ChangeIndex, Entry};
use super::text::{IncidentTerms, Vocabulary};
use super::timing::{CLEARING_ODDS, Fit, Timing};
use super::trials::Outcomes;
use super::window::Window;
use super::{low_risk, packages};
use crate::model::words::{count, list, percent};
use crate::model::{Change, Finding, Message, Ownership, Payload, RevertResult, Suspect, SuspectSettings};

/// The most log odds that shared words can add, and the similarity at which they add half of that.
const WORDS: f64 = 6.0;
const HALF_SIMILARITY: f64 = 0.7;
/// The log odds for a change that the configuration maps to the tests.
const MAPPED: f64 = 6.0;
/// A repository with `n` changes in the window is `n` to this power times as suspect as a repository with one.
const BUSY_REPOSITORY: f64 = 0.7;
/// A revert may count as the fix if the runs after it favour "still broken" by less than this. With [`CLEARING_ODDS`], it
/// also grades how well a change's timing fits.
const WEAK_ODDS: f64 = 3.0;

/// The changes of the window as suspects, most likely first.
pub fn suspects(
    finding: &Finding,
    messages: &[Message],
    window: &Window,
    trials: &Outcomes,
    index: &ChangeIndex,
    vocabulary: &Vocabulary,
    settings: &SuspectSettings,
) -> Vec<Suspect> {
    let changes = window.changes();
    if changes.is_empty() {
        return vec![];
    }
    let timing = Timing::new(finding, window);
    let incident_terms = IncidentTerms::of(finding, messages);
    let owners = owners(finding, settings);
    let candidates: Vec<(&Entry, Vec<String>, Fit)> = packages::fold(&changes)
        .into_iter()
        .filter_map(|(change, subpackages)| index.entry(change).map(|entry| (entry, subpackages, timing.fit(entry))))
        .collect();
    let best = candidates.iter().map(|(.., fit)| fit.log_odds).fold(f64::MIN, f64::max);
    let mut changes_by_repo: BTreeMap<_, f64> = BTreeMap::new();
    for (entry, ..) in &candidates {
        *changes_by_repo.entry((entry.change.kind, &entry.change.repo)).or_default() += 1.0;
    }

    let judge = |(entry, subpackages, fit): (&Entry, Vec<String>, Fit)| {
        let change = entry.change;
        let revert = index.revert_of(entry);
        let (revert_result, revert_reason) =
            revert.map(|revert| judge_revert(finding, window, &timing, index, revert)).unzip();
        let (tried, trial_reason) = trials.of(change).unzip();
        let revert_result =
            revert_result.flatten().filter(|&it| it != RevertResult::Awaited || tried.is_none()).or(tried);
        let (similarity, shared) = incident_terms.similarity(change, vocabulary);
        let mapped = owners.iter().find_map(|owner| owner.name_for(change));
        let low_risk = low_risk::of(change);
        let bisected = window.bisected(entry);
        let score = bisected.map_or(fit.log_odds - best, |chance| chance.max(f64::MIN_POSITIVE).ln())
            + WORDS * similarity / (similarity + HALF_SIMILARITY)
            + mapped.map_or(0.0, |_| MAPPED)
            + low_risk.map_or(0.0, |(_, cost)| cost)
            + (BUSY_REPOSITORY - 1.0) * changes_by_repo[&(change.kind, &change.repo)].ln();
        let payloads = window.arrivals(entry);
        let reasons = [
            revert_reason,
            trial_reason,
            mapped.map(|name| format!("the configuration maps these tests to {name}")),
            Some(
                bisected.map_or_else(|| timing_reason(&fit, best), |it| format!("bisecting gives it {}", percent(it))),
            ),
            shared,
            low_risk.map(|(what, _)| what.to_owned()),
            Some(arrival_reason(change, &payloads)),
        ];
        let suspect = Suspect {
            change: change.clone(),
            payloads,
            subpackages,
            reverted_by: revert.map(|revert| revert.change.label()),
            cleared: revert_result == Some(RevertResult::Cleared),
            revert_result,
            reasons: reasons.into_iter().flatten().collect(),
            owners: vec![],
        };
        ((revert_result != Some(RevertResult::Helped), suspect.cleared), score, suspect)
    };
    let mut ranked: Vec<_> = candidates.into_iter().map(judge).collect();
    ranked
        .sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)).then_with(|| a.2.change.key().cmp(&b.2.change.key())));
    ranked.into_iter().map(|(.., suspect)| suspect).collect()
}

/// The configured owners of any of the incident's tests.
fn owners<'a>(finding: &Finding, settings: &'a SuspectSettings) -> Vec<&'a Ownership> {
    let fits = |pattern: Regex| finding.tests.iter().any(|test| pattern.is_match(&test.name));
    settings.map.iter().filter(|owner| Regex::new(&owner.tests).is_ok_and(fits)).collect()
}

/// What the runs since `revert` show, and a reason that says so.
fn judge_revert(
    finding: &Finding,
    window: &Window,
    timing: &Timing,
    index: &ChangeIndex,
    revert: &Entry,
) -> (Option<RevertResult>, String) {
    let name = revert.change.label();
    let undone_by = index.revert_of(revert);
    let since = timing.after(revert, undone_by);
    let shown = format!("{} of {} since show the problem", since.hits, count(since.runs, "run"));
    if since.is_still_broken() {
        return (Some(RevertResult::Cleared), format!("cleared: {name} reverted it, yet {shown}"));
    }
    let arrived = |entry: &Entry| entry.payloads.first().map_or(entry.merged, |payload| payload.created_at);
    let outcome = match finding.recovery {
        Some(recovery) if arrived(revert) > recovery.latest => "after the recovery",
        Some(recovery) if undone_by.is_some_and(|again| arrived(again) <= recovery.earliest) => "but it landed again",
        Some(_) if since.log_odds < WEAK_ODDS.ln() => {
            return (Some(RevertResult::Helped), format!("its revert, {name}, came with the recovery"));
        }
        None if since.hits == 0 && since.is_mended() => {
            return (Some(RevertResult::Helped), format!("its revert, {name}, helped: {shown}"));
        }
        _ => "and the runs do not yet tell whether that helped",
    };
    let is_in_force = undone_by.is_none() && (since.runs > 0 || !window.arrivals(revert).is_empty());
    let is_awaited = finding.recovery.is_none() && is_in_force;
    (is_awaited.then_some(RevertResult::Awaited), format!("{name} reverted it, {outcome}"))
}

fn timing_reason(fit: &Fit, best: f64) -> String {
    let summary = match (best - fit.log_odds).exp() {
        _ if fit.with.hits == 0 || fit.log_odds <= 0.0 => "timing does not fit",
        ..WEAK_ODDS => "timing fits",
        ..CLEARING_ODDS => "timing fits less well",
        _ => "timing fits badly",
    };
    let Fit { with, without, .. } = fit;
    format!(
        "{summary}: seen in {} of {} with it, {} of {} without",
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
