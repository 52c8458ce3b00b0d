//! The payloads of an incident's onset window, and the changes that first arrived in them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Weights;
use super::index::Entry;
use crate::facts::coverage::before_recovery;
use crate::model::stats::log_sum;
use crate::model::words::{list, span};
use crate::model::{Catalog, Change, Finding, Payload, PayloadOdds, Suspect, Time};

const HINT: &str = "To get them, give `onset ingest` a git repository, a release controller or a table of changes.";
/// How many payloads a note names before it counts the rest.
const NAMED_PAYLOADS: usize = 3;
/// How many lags from merge to run are tried, besides a lag of zero.
const LAG_STEPS: i64 = 12;

pub struct Window {
    /// Every payload of the incident's streams, oldest first.
    pub streams: BTreeMap<String, Vec<Payload>>,
    /// The longest time from a merge to the runs that have it. It is used when no payload links the two.
    pub max_lag: i64,
    /// True if no run names a payload, so that changes are matched to runs by time.
    by_time: bool,
    /// The payloads of the window, likeliest first, each with the chance that it was the first to have the cause.
    payloads: Vec<(Payload, f64)>,
    /// The PRs that are in no payload, and merged at a time when they could be the cause.
    merged: Vec<Change>,
    /// The chances of `payloads` come from bisecting.
    is_narrowed: bool,
}

impl Window {
    /// `None` if the incident has no onset.
    pub fn of(finding: &Finding, catalog: &Catalog, max_lag: i64) -> Option<Window> {
        let onset = finding.onset?;
        let by_time = finding.trace.observations.iter().all(|seen| seen.payload.is_none());
        let lag = if by_time { max_lag } else { 0 };
        let mut payloads: Vec<(Payload, f64)> = vec![];
        let streams = streams(finding, catalog);
        for in_stream in streams.values() {
            let carries =
                if streams.len() > 1 { chance_to_carry(finding, in_stream) } else { vec![1.0; in_stream.len()] };
            for (position, payload) in in_stream.iter().enumerate() {
                if onset.earliest < payload.created_at + lag && payload.created_at <= onset.latest {
                    let previous =
                        position.checked_sub(1).map_or(Time(i64::MIN), |position| in_stream[position].created_at);
                    let first = |(lag, chance): (i64, f64)| {
                        chance * onset_between(finding, previous + lag, payload.created_at + lag)
                    };
                    payloads.push((payload.clone(), lags(lag).map(first).sum::<f64>() * carries[position]));
                }
            }
        }
        sort(&mut payloads);
        let in_time = |merged: Time| onset.earliest < merged + max_lag && merged <= onset.latest;
        let merged = catalog.merged.iter().filter(|pr| pr.merged_at.is_some_and(in_time)).cloned().collect();
        Some(Window { streams, max_lag, by_time, payloads, merged, is_narrowed: false })
    }

    /// With the chances that bisecting gives its payloads, where that knows them all. Tries also choose the payloads.
    pub fn weighed(mut self, Weights { by_history, candidates, is_tried, .. }: Weights) -> Window {
        let known: FxHashMap<&str, &Payload> = self.streams.values().flatten().map(|it| (&*it.name, it)).collect();
        let payload = |it: &PayloadOdds| Some(((*known.get(&*it.name)?).clone(), it.probability));
        let weighed = FxHashSet::from_iter(by_history.iter().map(|it| &it.name));
        if is_tried && !candidates.is_empty() {
            (self.payloads, self.merged) = (candidates.iter().filter_map(payload).collect(), vec![]);
            self.is_narrowed = true;
        } else if self.streams.len() == 1 && self.payloads.iter().all(|it| weighed.contains(&it.0.name)) {
            let wanted = self.payloads.iter().map(|it| &it.0.name).chain(candidates.iter().map(|it| &it.name));
            let wanted = FxHashSet::from_iter(wanted);
            self.payloads = by_history.iter().filter(|it| wanted.contains(&it.name)).filter_map(payload).collect();
            sort(&mut self.payloads);
        }
        self
    }

    /// The chance that bisecting gives the payload that brought a change.
    pub fn bisected(&self, entry: &Entry) -> Option<f64> {
        let is_its = |payload: &Payload| entry.payloads.iter().any(|it| it.name == payload.name);
        self.is_narrowed.then(|| self.payloads.iter().find(|it| is_its(&it.0)).map(|it| it.1))?
    }

    pub fn odds(&self) -> Vec<PayloadOdds> {
        let total = self.payloads.iter().map(|(_, chance)| chance).sum::<f64>().max(1.0);
        let odds = |(payload, chance): &(Payload, f64)| PayloadOdds {
            name: payload.name.clone(),
            probability: (chance / total * 1e4).round() / 1e4,
        };
        self.payloads.iter().map(odds).collect()
    }

    /// The changes of the window, each once. If a payload of the window has no changelog, this adds the changes of a
    /// later payload whose changelog includes it.
    pub fn changes(&self) -> Vec<&Change> {
        let inside = |payload: &Payload| self.payloads.iter().any(|(it, _)| it.name == payload.name);
        let later = self.streams.values().flat_map(|in_stream| {
            in_stream.iter().filter(move |payload| included_in_changelog(payload, in_stream).any(inside))
        });
        let payloads = self.payloads.iter().map(|(payload, _)| payload).chain(later);
        let mut seen = FxHashSet::default();
        payloads
            .flat_map(|payload| payload.changes.iter().flatten())
            .chain(&self.merged)
            .filter(|it| seen.insert(it.key()))
            .collect()
    }

    /// The payloads of the incident's streams that brought a change.
    pub fn arrivals(&self, entry: &Entry) -> Vec<String> {
        let here = entry.payloads.iter().filter(|payload| self.streams.contains_key(&payload.stream));
        here.map(|payload| payload.name.clone()).collect()
    }

    /// Notes for the reader on why the list of suspects may be incomplete.
    pub fn notes(&self, suspects: &[Suspect]) -> Vec<String> {
        let unlogged = self.payloads.iter().filter(|(payload, _)| payload.changes.is_none());
        let mut unlogged: Vec<&str> = unlogged.map(|(payload, _)| &*payload.name).collect();
        unlogged.sort_unstable();
        let missing = match (suspects.is_empty(), &unlogged[..]) {
            (true, _) if self.payloads.is_empty() => {
                Some(format!("The lake has no commits or payloads for the onset window, so there are no changes to list. {HINT}"))
            }
            (true, []) => Some(
                "Nothing changed in the onset window, so look outside the code: at the tests, the CI system or a service."
                    .into(),
            ),
            (false, []) => None,
            (_, unlogged) => {
                let rest = (unlogged.len() > NAMED_PAYLOADS + 1).then(|| format!("{} more", unlogged.len() - NAMED_PAYLOADS));
                let named = unlogged.iter().take(if rest.is_some() { NAMED_PAYLOADS } else { unlogged.len() });
                let names = list(named.map(|name| Payload::short_name(name).to_owned()).chain(rest), "and");
                Some(format!("The lake has no changelog for {names}, so changes may be missing. {HINT}"))
            }
        };
        let all_cleared = (!suspects.is_empty() && suspects.iter().all(|suspect| suspect.cleared))
            .then(|| "Every change in the onset window was reverted to no effect.".to_owned());
        let by_time = (self.by_time && !suspects.is_empty() || !self.merged.is_empty()).then(|| {
            format!(
                "Where nothing ties a change to the runs, suspects go by time, allowing up to {} from merge to run.",
                span(self.max_lag)
            )
        });
        let known = FxHashSet::from_iter(self.streams.values().flatten().map(|it| &it.name));
        let cut_off = self
            .payloads
            .iter()
            .find_map(|(it, _)| Some((&it.name, it.base.as_ref().filter(|base| !known.contains(base))?)));
        let gap = cut_off.map(|(name, base)| {
            let [name, base] = [name, base].map(|name| Payload::short_name(name));
            format!("The changelog of {name} counts from {base}, which is not in the lake, so changes may be missing.")
        });
        [missing, gap, all_cleared, by_time].into_iter().flatten().collect()
    }
}

fn sort(payloads: &mut [(Payload, f64)]) {
    payloads.sort_by(|a, b| b.1.total_cmp(&a.1).then((a.0.created_at, &a.0.name).cmp(&(b.0.created_at, &b.0.name))));
}

/// Evenly spaced lags from zero to `longest`, each with its chance. The chances fall linearly and sum to 1.
pub fn lags(longest: i64) -> impl Iterator<Item = (i64, f64)> {
    let total = ((LAG_STEPS + 1) * (LAG_STEPS + 2) / 2) as f64;
    (0..=LAG_STEPS).map(move |step| (longest * step / LAG_STEPS, (LAG_STEPS + 1 - step) as f64 / total))
}

/// The payloads just before `payload` that have no changelog, and whose changes its changelog therefore includes.
pub fn included_in_changelog<'a>(payload: &'a Payload, in_stream: &'a [Payload]) -> impl Iterator<Item = &'a Payload> {
    let earlier = &in_stream[..in_stream.partition_point(|other| other.created_at < payload.created_at)];
    let after_base = |other: &&Payload| payload.base.as_ref().is_some_and(|base| *base != other.name);
    earlier.iter().rev().take_while(after_base).take_while(|other| other.changes.is_none())
}

/// The payloads of each stream that the incident's runs tested, oldest first. This includes payloads that a run names
/// but the catalog lacks. If no run names a payload, it returns every stream of the release.
fn streams(finding: &Finding, catalog: &Catalog) -> BTreeMap<String, Vec<Payload>> {
    let mut tested: BTreeMap<&str, BTreeMap<&str, Time>> = BTreeMap::new();
    for same in finding.trace.observations.chunk_by(|a, b| a.payload == b.payload) {
        let seen = &same[0];
        if let Some(name) = &seen.payload {
            tested.entry(&seen.stream).or_default().insert(name, seen.at);
        }
    }
    for run in &finding.trace.onset_runs {
        if let Some((names, name)) = tested.get_mut(&*run.stream).zip(run.payload.as_ref()) {
            names.insert(name, run.at);
        }
    }
    let same_release = |payload: &Payload| {
        payload.release.is_none() || finding.release.is_none() || payload.release == finding.release
    };
    let mut streams: BTreeMap<String, Vec<Payload>> = BTreeMap::new();
    for payload in &catalog.payloads {
        let named = tested.get_mut(&*payload.stream).map(|names| names.remove(&*payload.name).is_some());
        if named == Some(true) || (same_release(payload) && (named.is_some() || tested.is_empty())) {
            streams.entry(payload.stream.clone()).or_default().push(payload.clone());
        }
    }
    for (stream, names) in tested {
        let in_stream = streams.entry(stream.to_owned()).or_default();
        in_stream.extend(names.into_iter().map(|(name, created_at)| Payload {
            name: name.into(),
            stream: stream.into(),
            created_at,
            ..Payload::default()
        }));
        in_stream.sort_by_key(|payload| payload.created_at);
    }
    streams
}

/// The chance that the onset lies after `from`, up to and including `to`.
fn onset_between(finding: &Finding, from: Time, to: Time) -> f64 {
    let share =
        |gap: &crate::model::Gap| (gap.to.min(to) - gap.from.max(from)).max(0) as f64 / (gap.to - gap.from) as f64;
    finding.trace.onset.iter().map(|gap| gap.chance * share(gap)).sum()
}

/// For each payload of one stream, the chance that it has the cause, judged only by the runs of that stream.
fn chance_to_carry(finding: &Finding, in_stream: &[Payload]) -> Vec<f64> {
    let runs = before_recovery(finding).iter().rev();
    let mut runs = runs.filter(|seen| in_stream.first().is_some_and(|first| *first.stream == *seen.stream)).peekable();
    if runs.peek().is_none() {
        return vec![1.0; in_stream.len()];
    }
    let mut total = 0.0;
    let mut first_to_carry: Vec<f64> = (in_stream.iter().rev())
        .map(|payload| {
            while let Some(seen) = runs.next_if(|seen| seen.at >= payload.created_at) {
                total += finding.trace.log_odds(seen);
            }
            total
        })
        .collect();
    first_to_carry.reverse();
    let all = log_sum(&[log_sum(&first_to_carry), 0.0]);
    let accumulate = |so_far: &mut f64, log: f64| {
        *so_far += (log - all).exp();
        Some(*so_far)
    };
    first_to_carry.into_iter().scan(0.0, accumulate).collect()
}
