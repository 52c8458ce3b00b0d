//! How well "the runs that have this change are broken" fits an incident's runs, stream by stream.

use std::collections::BTreeMap;

use super::known::Entry;
use super::window::{Window, lags};
use crate::model::stats::log_sum;
use crate::model::{Incident, Observation, Payload, Time};

const NEVER: Time = Time(i64::MAX);

/// Some runs, those of them that show the symptom, and their log odds for having the cause.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub runs: usize,
    pub hits: usize,
    pub log_odds: f64,
}

impl Tally {
    fn plus(self, other: Tally) -> Tally {
        Tally { runs: self.runs + other.runs, hits: self.hits + other.hits, log_odds: self.log_odds + other.log_odds }
    }

    fn minus(self, other: Tally) -> Tally {
        Tally { runs: self.runs - other.runs, hits: self.hits - other.hits, log_odds: self.log_odds - other.log_odds }
    }
}

/// The runs of one stream up to the recovery.
struct Line<'a> {
    /// Empty where changelogs cannot say what the runs have.
    payloads: &'a [Payload],
    times: Vec<Time>,
    /// The tally of the runs before each one, and last of all.
    before: Vec<Tally>,
}

impl Line<'_> {
    fn between(&self, from: Time, to: Time) -> Tally {
        let before = |time: Time| self.before[self.times.partition_point(|&at| at < time)];
        before(to.max(from)).minus(before(from))
    }
}

/// What the runs say of one change.
#[derive(Default)]
pub struct Fit {
    pub log_odds: f64,
    pub with: Tally,
    pub without: Tally,
}

pub struct Timing<'a> {
    lines: Vec<Line<'a>>,
    window: &'a Window,
}

impl<'a> Timing<'a> {
    pub fn new(incident: &Incident, window: &'a Window) -> Timing<'a> {
        let mut lines: BTreeMap<Option<&str>, Line> = BTreeMap::new();
        let unrecovered = |seen: &&Observation| incident.recovery.is_none_or(|recovery| seen.at <= recovery.earliest);
        for seen in incident.trace.observations.iter().filter(unrecovered) {
            let stream = seen.payload.is_some().then_some(&*seen.stream);
            let line = lines.entry(stream).or_insert_with(|| {
                let payloads = stream.and_then(|stream| window.streams.get(stream));
                let logged = payloads.filter(|payloads| payloads.iter().any(|payload| payload.changes.is_some()));
                Line { payloads: logged.map_or(&[], Vec::as_slice), times: vec![], before: vec![Tally::default()] }
            });
            let run = Tally { runs: 1, hits: seen.hit.into(), log_odds: incident.trace.log_odds(seen) };
            line.before.push(line.before[line.times.len()].plus(run));
            line.times.push(seen.at);
        }
        Timing { lines: lines.into_values().collect(), window }
    }

    pub fn fit(&self, entry: &Entry) -> Fit {
        let mut fit = Fit::default();
        for line in &self.lines {
            let arrivals = self.arrivals(entry, line);
            let weigh = |&(time, chance): &(Time, f64)| line.between(time, NEVER).log_odds + chance.ln();
            let likeliest = arrivals.iter().max_by(|a, b| weigh(a).total_cmp(&weigh(b))).map_or(NEVER, |it| it.0);
            fit.log_odds += log_sum(&Vec::from_iter(arrivals.iter().map(weigh)));
            fit.with = fit.with.plus(line.between(likeliest, NEVER));
            fit.without = fit.without.plus(line.between(Time(i64::MIN), likeliest));
        }
        fit
    }

    /// The runs that surely have a revert, and surely lack the change that undid the revert.
    pub fn after(&self, revert: &Entry, undone_by: Option<&Entry>) -> Tally {
        let tally = |line: &Line| {
            let times = |entry: &Entry| self.listed(entry, line).into_iter().map(|(time, _)| time);
            let until = undone_by.and_then(|entry| times(entry).min());
            line.between(times(revert).max().unwrap_or(NEVER), until.unwrap_or(NEVER))
        };
        self.lines.iter().map(tally).fold(Tally::default(), Tally::plus)
    }

    /// The moments at which a change may have reached a line, with their chances. If no changelog of the stream has
    /// it, it came in a payload that has none, or never.
    fn arrivals(&self, entry: &Entry, line: &Line) -> Vec<(Time, f64)> {
        let listed = self.listed(entry, line);
        if !listed.is_empty() {
            return listed;
        }
        let blind = line.payloads.iter().filter(|payload| payload.changes.is_none());
        evenly(blind.map(|payload| payload.created_at).filter(|&time| time >= entry.merged).chain([NEVER]).collect())
    }

    fn listed(&self, entry: &Entry, line: &Line) -> Vec<(Time, f64)> {
        let Some(first) = line.payloads.first().filter(|_| !entry.payloads.is_empty()) else {
            return lags(self.window.max_lag).map(|(lag, chance)| (entry.merged + lag, chance)).collect();
        };
        let here = entry.payloads.iter().filter(|payload| payload.stream == first.stream);
        let possible = here.flat_map(|payload| super::window::covered_by(payload, line.payloads).chain([*payload]));
        evenly(possible.map(|payload| payload.created_at).collect())
    }
}

fn evenly(times: Vec<Time>) -> Vec<(Time, f64)> {
    times.iter().map(|&time| (time, 1.0 / times.len() as f64)).collect()
}
