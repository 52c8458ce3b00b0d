//! Weighs a stretch against the innocent explanations, and says how much evidence makes an incident.

use std::f64::consts::LN_10;

use super::fit::Fit;
use super::screen::Window;
use crate::detect::index::Index;
use crate::detect::index::run_set::span;
use crate::detect::index::series::{Counted, Point, Series, difference};
use crate::detect::index::signal::Signal;
use crate::detect::math::bayes::Tally;
use crate::detect::math::contrast;
use crate::detect::math::usual_rate::strict_factor;
use crate::model::{DetectSettings, HOUR, Kind, PerJob, RunIndex, Sensitivity, Time};

/// The most evidence that too few hits can have: worth watching, but no incident.
const TOO_FEW: f64 = -1.0;
const MIN_HITS: u32 = 3;
/// Among presubmits, a pull request counts once, and it takes this many.
const MIN_PULL_REQUESTS: u32 = 5;
/// The log odds that every incident needs, and what set-up and flake incidents need on top.
const BAR: f64 = 0.4;
const LESSER_KIND: f64 = 3.0;
/// Added to the number of tests searched, so that a small project gets fewer false alarms than a large one.
const FEWEST_FAILING: usize = 200;
const FEWEST_TIMED: usize = 10;
/// Searching costs at least this, even where many scopes and times fit alike.
const LEAST_SEARCH_COST: f64 = -2.0;
/// The prior on rates may add this much to the evidence of the plain contrast, and this share of the rest.
const PRIOR_SLACK: f64 = 1.5;
const PRIOR_SHARE: f64 = 0.3;
/// The rate of a test that often fails wanders, so it needs these log odds more for each unit of its usual rate.
const WANDER: f64 = 5.0;
/// This many hits within an hour are a burst.
const BURST: usize = 3;

/// What an episode must show to be an incident.
#[derive(Clone, Copy)]
pub struct Bar {
    pub log_odds: f64,
    pub min_drop: f64,
}

impl Bar {
    pub fn new(index: &Index, signal: &Signal, settings: &DetectSettings) -> Bar {
        // The more tests there are to search, the more often chance alone makes one look broken.
        let history = index.history;
        let searched = match signal.kind {
            Kind::Duration => history.timings.iter().filter(|timings| !timings.is_empty()).count() + FEWEST_TIMED,
            _ => {
                history.failures.iter().filter(|failures| failures.len() >= MIN_HITS as usize).count() + FEWEST_FAILING
            }
        };
        let chosen = match settings.sensitivity {
            Sensitivity::Low => LN_10,
            Sensitivity::Normal => 0.0,
            Sensitivity::High => -LN_10,
        };
        // A failing test is the commonest and the most urgent thing to find, so it gets most of the false alarms.
        let kind = if signal.setup || signal.kind == Kind::FlakeRate { LESSER_KIND } else { 0.0 };
        Bar { log_odds: BAR + 0.5 * (searched as f64).ln() + chosen + kind, min_drop: settings.min_drop }
    }
}

/// Each job's runs as they count for evidence: later runs may not stand in for earlier ones, a job that never passed
/// before proves nothing, and `repeats` are left out.
pub fn weighed_runs(
    index: &Index,
    Counted { series, by_job }: &Counted,
    ordinary: &Series,
    window: Window,
    points: &[Point],
    repeats: &[RunIndex],
) -> PerJob<Tally> {
    let earlier = difference(by_job, &series.by_job(index, span(window.start..index.end())));
    let (meanwhile, inside) = (series.by_job(index, span(window.range())), index.jobs_in(window.scope));
    let outside =
        ordinary.by_job(index, span(RunIndex::FIRST..window.start)).into_iter_enumerated().map(|(job, mut counts)| {
            counts += earlier[job];
            if !inside.has(job) {
                counts += meanwhile[job];
            }
            Tally { hits_out: counts.failures(), misses_out: counts.passes, ..Tally::default() }
        });
    let mut tallies: PerJob<Tally> = outside.collect();
    for point in points.iter().filter(|point| earlier[point.job].passes > 0) {
        if !point.hit || repeats.binary_search(&point.run).is_err() {
            tallies[point.job].add(true, point.hit);
        }
    }
    tallies
}

/// The log odds beyond the bar.
pub fn weigh(
    index: &Index,
    tallies: &PerJob<Tally>,
    fit: &Fit,
    points: &[Point],
    usual: &PerJob<f64>,
    bar: Bar,
) -> f64 {
    let (mut hits, mut runs, mut expected) = (0.0, 0.0, 0.0);
    for point in points.iter().filter(|point| tallies[point.job].hits_in + tallies[point.job].misses_in > 0) {
        hits += f64::from(u8::from(point.hit));
        expected += usual[point.job];
        runs += 1.0;
    }
    let counted: u32 = tallies.iter().map(|tally| tally.hits_in).sum();
    if counted == 0 || (hits - expected) / runs < bar.min_drop {
        return f64::NEG_INFINITY;
    }
    let strict = strict_factor(&tallies.raw);
    let cautious = strict.min(contrast::log_factor(&tallies.raw) + PRIOR_SLACK);
    let evidence = cautious + PRIOR_SHARE * (strict - cautious) + fit.search_cost.min(LEAST_SEARCH_COST) - bar.log_odds;
    let evidence = evidence - WANDER * expected / runs;
    let needed = if index.history.presubmits { MIN_PULL_REQUESTS } else { MIN_HITS };
    if counted < needed { evidence.min(TOO_FEW) } else { evidence }
}

/// The hits that only repeat another, ascending: all but the first of each pull request's, or of the worst hour's.
pub fn repeats(index: &Index, points: &[Point]) -> Vec<RunIndex> {
    let run = |point: &Point| &index.history.runs[point.run];
    let mut hits: Vec<&Point> = points.iter().filter(|point| point.hit).collect();
    let mut repeats: Vec<RunIndex> = if index.history.presubmits {
        hits.sort_by_key(|&point| &run(point).pr);
        hits.chunk_by(|a, b| run(a).pr == run(b).pr).flat_map(|same| &same[1..]).map(|point| point.run).collect()
    } else {
        let moment = |point: &Point| -> (Option<&str>, Time) {
            let run = &index.history.runs[point.run];
            (run.payload.as_deref(), run.started_at)
        };
        hits.sort_by_key(|&point| moment(point));
        let burst = |first: usize| {
            let (payload, start) = moment(hits[first]);
            &hits[first..hits.partition_point(|&point| moment(point) < (payload, start + HOUR))]
        };
        let worst = (0..hits.len()).map(burst).max_by_key(|burst| burst.len());
        let worst = worst.filter(|burst| burst.len() >= BURST);
        worst.into_iter().flat_map(|burst| &burst[1..]).map(|point| point.run).collect()
    };
    repeats.sort_unstable();
    repeats
}
