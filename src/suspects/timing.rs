//! How well "the runs that have this change are broken" fits an incident's runs, stream by stream.

use std::collections::BTreeMap;

use super::index::Entry;
use super::window::{Window, lags};
use crate::facts::coverage::before_recovery;
use crate::model::stats::log_sum;
use crate::model::{Finding, Observation, Payload, Time, Trace, run_log_odds};

const NEVER: Time = Time(i64::MAX);
/// The runs with a revert show at these odds whether it helped. Many innocent changes may be tried, so they are high.
pub const CLEARING_ODDS: f64 = 100.0;
/// Fewer hits than this clear no change.
const CLEARING_HITS: usize = 2;

/// Totals over some runs: how many there are, how many show the problem, and the log odds that they have the cause.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub runs: usize,
    pub hits: usize,
    pub log_odds: f64,
}

/// How many runs with a revert show that it helped if they all pass, and can show that it did not.
pub fn runs_to_judge(trace: &Trace) -> u32 {
    (CLEARING_ODDS.ln() / -run_log_odds(trace.severity, 0.0, false)).ceil().max(CLEARING_HITS as f64) as u32
}

impl Tally {
    pub fn of(seen: &Observation, trace: &Trace) -> Tally {
        Tally { runs: 1, hits: seen.hit.into(), log_odds: trace.log_odds(seen) }
    }

    pub fn is_still_broken(&self) -> bool {
        self.hits >= CLEARING_HITS && self.log_odds >= CLEARING_ODDS.ln()
    }

    pub fn is_mended(&self) -> bool {
        self.log_odds <= -CLEARING_ODDS.ln()
    }

    pub fn plus(self, other: Tally) -> Tally {
        Tally { runs: self.runs + other.runs, hits: self.hits + other.hits, log_odds: self.log_odds + other.log_odds }
    }

    fn minus(self, other: Tally) -> Tally {
        Tally { runs: self.runs - other.runs, hits: self.hits - other.hits, log_odds: self.log_odds - other.log_odds }
    }
}

/// The runs of one stream up to the recovery.
struct StreamRuns<'a> {
    /// The stream's payloads. Empty if the runs name no payload, or no payload has a changelog.
    payloads: &'a [Payload],
    times: Vec<Time>,
    /// Running totals: `before[i]` is the tally of the first `i` runs. It is one longer than `times`.
    before: Vec<Tally>,
}

impl StreamRuns<'_> {
    fn between(&self, from: Time, to: Time) -> Tally {
        let before = |time: Time| self.before[self.times.partition_point(|&at| at < time)];
        before(to.max(from)).minus(before(from))
    }
}

/// How well one change's arrival explains the runs, with the tallies of the runs that have it and those that do not.
#[derive(Default)]
pub struct Fit {
    pub log_odds: f64,
    pub with: Tally,
    pub without: Tally,
}

pub struct Timing<'a> {
    streams: Vec<StreamRuns<'a>>,
    window: &'a Window,
}

impl<'a> Timing<'a> {
    pub fn new(finding: &Finding, window: &'a Window) -> Timing<'a> {
        let mut streams: BTreeMap<Option<&str>, StreamRuns> = BTreeMap::new();
        for seen in before_recovery(finding) {
            let stream = seen.payload.is_some().then_some(&*seen.stream);
            let runs = streams.entry(stream).or_insert_with(|| {
                let payloads = stream.and_then(|stream| window.streams.get(stream));
                let logged = payloads.filter(|payloads| payloads.iter().any(|payload| payload.changes.is_some()));
                StreamRuns {
                    payloads: logged.map_or(&[], Vec::as_slice),
                    times: vec![],
                    before: vec![Tally::default()],
                }
            });
            runs.before.push(runs.before[runs.times.len()].plus(Tally::of(seen, &finding.trace)));
            runs.times.push(seen.at);
        }
        Timing { streams: streams.into_values().collect(), window }
    }

    pub fn fit(&self, entry: &Entry) -> Fit {
        let mut fit = Fit::default();
        for runs in &self.streams {
            let arrivals = self.arrivals(entry, runs);
            let weigh = |&(time, chance): &(Time, f64)| runs.between(time, NEVER).log_odds + chance.ln();
            let likeliest = arrivals.iter().max_by(|a, b| weigh(a).total_cmp(&weigh(b))).map_or(NEVER, |it| it.0);
            fit.log_odds += log_sum(&Vec::from_iter(arrivals.iter().map(weigh)));
            fit.with = fit.with.plus(runs.between(likeliest, NEVER));
            fit.without = fit.without.plus(runs.between(Time(i64::MIN), likeliest));
        }
        fit
    }

    /// The tally of the runs that certainly have `revert`, and certainly do not have the change that undid it.
    pub fn after(&self, revert: &Entry, undone_by: Option<&Entry>) -> Tally {
        let tally = |runs: &StreamRuns| {
            let times = |entry: &Entry| self.listed_arrivals(entry, runs).into_iter().map(|(time, _)| time);
            let until = undone_by.and_then(|entry| times(entry).min());
            runs.between(times(revert).max().unwrap_or(NEVER), until.unwrap_or(NEVER))
        };
        self.streams.iter().map(tally).fold(Tally::default(), Tally::plus)
    }

    /// The times at which a change may have reached a stream, each with its chance. If no changelog of the stream lists
    /// the change, it either came in a payload without a changelog or never arrived.
    fn arrivals(&self, entry: &Entry, runs: &StreamRuns) -> Vec<(Time, f64)> {
        let listed = self.listed_arrivals(entry, runs);
        if !listed.is_empty() {
            return listed;
        }
        let unlogged = runs.payloads.iter().filter(|payload| payload.changes.is_none());
        with_equal_chances(
            unlogged.map(|payload| payload.created_at).filter(|&time| time >= entry.merged).chain([NEVER]).collect(),
        )
    }

    /// The possible arrival times according to the stream's changelogs. If the stream has no changelog or the change is
    /// in no payload, they are the merge time plus each possible lag.
    fn listed_arrivals(&self, entry: &Entry, runs: &StreamRuns) -> Vec<(Time, f64)> {
        let Some(first) = runs.payloads.first().filter(|_| !entry.payloads.is_empty()) else {
            return lags(self.window.max_lag).map(|(lag, chance)| (entry.merged + lag, chance)).collect();
        };
        let here = entry.payloads.iter().filter(|payload| payload.stream == first.stream);
        let possible =
            here.flat_map(|payload| super::window::included_in_changelog(payload, runs.payloads).chain([*payload]));
        with_equal_chances(possible.map(|payload| payload.created_at).collect())
    }
}

fn with_equal_chances(times: Vec<Time>) -> Vec<(Time, f64)> {
    times.iter().map(|&time| (time, 1.0 / times.len() as f64)).collect()
}
