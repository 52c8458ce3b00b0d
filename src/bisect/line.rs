//! The payloads that may have brought an incident, and what its history says of each.

use std::array::from_fn;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::belief::{entropy, running_sums};
use super::params::{LEFT_OUT, OTHER_STRAYS, SETTLED, SPARE, STRAYS, SURE};
use crate::facts::clock::{Accounts, PRIOR_ODDS};
use crate::facts::coverage::{before_recovery, likeliest_runs};
use crate::facts::severity::{self, BySeverity, log_odds_from, log_sums};
use crate::model::stats::log_sum;
use crate::model::{Bisection, Catalog, Counts, Culprit, Finding, Observation, Payload, PayloadOdds, Progress};

pub struct Line<'a> {
    pub(super) finding: &'a Finding,
    pub payloads: Vec<&'a Payload>,
    /// The runs of these payloads and of those around them.
    pub(super) runs: Vec<&'a Observation>,
    /// Runs of the test alone pass on bad code too, so they are not among `runs`.
    pub(super) is_fine_alone: bool,
    /// By the history alone, the chance of each place with each severity. They add up to 1.
    pub(super) weights: Vec<BySeverity>,
}

impl<'a> Line<'a> {
    /// In the stream whose runs have narrowed it most. `None` if the lake has no payloads around the onset.
    pub fn in_lake(finding: &'a Finding, catalog: &'a Catalog) -> Option<Line<'a>> {
        let struck = before_recovery(finding).iter().filter(|seen| seen.hit && seen.payload.is_some());
        let (oldest, newest) = (before_recovery(finding).first()?.at, before_recovery(finding).last()?.at);
        let all = &catalog.payloads[catalog.payloads.partition_point(|it| it.created_at < oldest)..];
        let all = &all[..all.partition_point(|it| it.created_at <= newest)];
        let is_on_it = |it: &&Payload| {
            !it.is_dropped() && (it.release.is_none() || finding.release.is_none() || it.release == finding.release)
        };
        let of_stream =
            |stream: &str| Line::of(finding, all.iter().filter(is_on_it).filter(|it| it.stream == stream).collect());
        let lines = BTreeSet::from_iter(struck.map(|seen| &*seen.stream)).into_iter().filter_map(of_stream);
        lines.min_by(|a, b| entropy(&a.chances()).total_cmp(&entropy(&b.chances())))
    }

    /// Among `all` the payloads of one branch, oldest first. `None` unless runs of it show the problem, and passes before it.
    pub fn of(finding: &'a Finding, all: Vec<&'a Payload>) -> Option<Line<'a>> {
        let onset = finding.onset?;
        let places: FxHashMap<&str, usize> = all.iter().enumerate().map(|(place, it)| (&*it.name, place)).collect();
        let mut by_place = BTreeMap::<usize, Vec<&Observation>>::new();
        let is_fine_alone = is_fine_alone(finding);
        for seen in before_recovery(finding).iter().filter(|seen| !(is_fine_alone && seen.is_spot_check)) {
            if let Some(&place) = seen.payload.as_deref().and_then(|name| places.get(name)) {
                by_place.entry(place).or_default().push(seen);
            }
        }
        let (&first, &last) = (by_place.keys().next()?, by_place.keys().next_back()?);
        let runs = Vec::from_iter(by_place.values().flatten().copied());
        let has_good_code = finding.by_clock.is_some() || runs.iter().any(|it| !it.hit && it.at <= onset.earliest);
        if !has_good_code || !runs.iter().any(|seen| seen.hit) {
            return None;
        }
        let (from, mut earlier) = (log_odds_from(&runs), 0);
        let logs = Vec::from_iter((first..=last).map(|place| {
            let own = from[earlier];
            earlier += by_place.get(&place).map_or(0, Vec::len);
            own
        }));
        let in_code = normalised(&logs);
        let reached = running_sums(in_code.iter().map(|weights| weights.iter().sum()));
        let start = reached.partition_point(|&chance| chance < LEFT_OUT).saturating_sub(SPARE);
        let end = (reached.partition_point(|&chance| chance < 1.0 - LEFT_OUT) + 1 + SPARE).min(logs.len());

        let factors = Accounts::of(finding).map(|accounts| accounts.log_factors()).unwrap_or_default();
        let (in_any, mut logs) = (log_sums(&logs), logs[start..end].to_vec());
        logs[0] = log_sums(&[logs[0], from_fn(|q| in_any[q] + factors[q] + PRIOR_ODDS.ln())]);
        let payloads = all[first + start..first + end].to_vec();
        Some(Line { finding, payloads, runs, is_fine_alone, weights: normalised(&logs) })
    }

    /// The chance of each place, by the history alone.
    pub(super) fn chances(&self) -> Vec<f64> {
        self.weights.iter().map(|weights| weights.iter().sum()).collect()
    }

    /// The chance of each severity.
    pub(super) fn severities(&self) -> BySeverity {
        from_fn(|q| self.weights.iter().map(|weights| weights[q]).sum())
    }

    /// [`STRAYS`], with the chances that the runs before the onset leave them.
    pub(super) fn strays(&self) -> [(f64, f64); 6] {
        let good = self.runs.iter().filter(|seen| self.finding.onset.is_some_and(|onset| seen.at <= onset.earliest));
        let is_early =
            |seen: &&&Observation| self.finding.by_clock.is_none_or(|onset| seen.started_at <= onset.earliest);
        let good = good.filter(is_early);
        let logs = STRAYS.map(|(rate, chance)| {
            chance.ln() + good.clone().map(|seen| if seen.hit { rate } else { 1.0 - rate }.ln()).sum::<f64>()
        });
        let whole = log_sum(&logs);
        from_fn(|n| (STRAYS[n].0, OTHER_STRAYS * STRAYS[n].1 + (1.0 - OTHER_STRAYS) * (logs[n] - whole).exp()))
    }

    /// By the history alone, each payload's chance if the cause is in any of them.
    pub fn odds(&self) -> Vec<PayloadOdds> {
        let chances = self.chances();
        let in_code = chances[1..].iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let odds =
            |(it, chance): (&&Payload, f64)| PayloadOdds { name: it.name.clone(), probability: chance / in_code };
        self.payloads.iter().zip(chances).skip(1).map(odds).collect()
    }

    /// What these `chances` of its places prove.
    pub(super) fn conclude(&self, chances: &[f64]) -> Bisection {
        let rounded = |chance: f64| (chance * 1e4).floor().min(9999.0) / 1e4;
        let mut places = Vec::from_iter(1..chances.len());
        places.sort_by(|&a, &b| chances[b].total_cmp(&chances[a]));
        let held = running_sums(places.iter().map(|&place| chances[place]));
        places.truncate(held.partition_point(|&held| held < SURE * (1.0 - chances[0])) + 1);
        let odds = |&place: &usize| PayloadOdds {
            name: self.payloads[place].name.clone(),
            probability: rounded(chances[place]),
        };
        let culprit = places.first().filter(|&&place| chances[place] >= SURE).map(|&place| Culprit {
            payload: self.payloads[place].name.clone(),
            probability: rounded(chances[place]),
            changes: self.payloads[place].changes.clone().unwrap_or_default(),
        });
        let progress = match culprit {
            Some(_) => Progress::Found,
            None if chances[0] >= SURE => Progress::OutsideTheCode,
            None => Progress::Searching,
        };
        let candidates = if progress == Progress::OutsideTheCode { vec![] } else { places.iter().map(odds).collect() };
        Bisection { progress, culprit, candidates, chance_outside: rounded(chances[0]), ..Bisection::default() }
    }
}

/// Whether no spot check has shown the problem, although those of code that has it should have by now.
fn is_fine_alone(finding: &Finding) -> bool {
    let (mut whole, mut passes) = (Counts::default(), 0);
    for seen in likeliest_runs(finding).iter().skip_while(|seen| !seen.hit) {
        match seen.is_spot_check {
            true => passes += 1,
            false => whole.add(!seen.hit),
        }
    }
    whole.rate().is_some_and(|rate| rate.powi(passes) < 1.0 - SURE)
        && !before_recovery(finding).iter().any(|seen| seen.is_spot_check && seen.hit)
}

/// If the cause is in the code, the newest place that lacks it and the oldest that is so `sure` to have it, of those
/// that are `usable`. Failing that, those that come nearest.
pub(super) fn ends(chances: &[f64], sure: f64, usable: impl Fn(usize) -> bool) -> Option<[usize; 2]> {
    let in_code = chances[1..].iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let has_it = running_sums([0.0].into_iter().chain(chances[1..].iter().map(|chance| chance / in_code)));
    let places = || (0..chances.len()).filter(|&place| usable(place));
    let good = places().rfind(|&place| has_it[place] <= SETTLED).or(places().next())?;
    let bad = places().find(|&place| has_it[place] >= sure).or(places().next_back())?;
    (has_it[bad] > 0.5 || chances.len() == 1).then_some([good, bad])
}

/// Log odds as chances that add up to 1, with each severity's prior.
fn normalised(logs: &[BySeverity]) -> Vec<BySeverity> {
    let (whole, prior) = (severity::log_mean(&log_sums(logs)), severity::prior());
    logs.iter().map(|logs| from_fn(|q| prior[q] * (logs[q] - whole).exp())).collect()
}
