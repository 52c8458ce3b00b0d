//! Weighs a window against chance, and says how much evidence makes an incident.

use super::fit::Fit;
use super::screen::Window;
use crate::detect::index::Index;
use crate::detect::index::run_set::span;
use crate::detect::index::series::{Counted, Point, Series, difference};
use crate::detect::index::signal::Signal;
use crate::detect::math::bayes::Tally;
use crate::detect::math::contrast;
use crate::detect::math::usual_rate::strict_factor;
use crate::detect::params::evidence::{
    ADDED_FAILING_TESTS, BASE_THRESHOLD, BURST_HITS, BURST_LENGTH, FEWEST_HITS, FEWEST_PULL_REQUESTS,
    FLAKE_DROP_FACTOR, LEAST_SEARCH_COST, LESS_URGENT_KIND, PER_LOG_TESTS, PER_USUAL_RATE, PRIOR_ALLOWANCE,
    PRIOR_SHARE, SENSITIVITY_STEP, TOO_FEW_HITS,
};
use crate::model::{DetectSettings, Kind, PerJob, RunIndex, Sensitivity, Time};

/// What an episode must show to be an incident.
#[derive(Clone, Copy)]
pub struct Threshold {
    pub log_odds: f64,
    pub min_drop: f64,
}

impl Threshold {
    pub fn new(index: &Index, signal: &Signal, settings: &DetectSettings) -> Threshold {
        // The more tests there are to search, the more often chance alone makes one look broken.
        let (searched, chosen) = (index.failing_tests + ADDED_FAILING_TESTS, by_sensitivity(settings));
        // A failing test is the most urgent thing to find, so it has the lowest threshold.
        let kind = if signal.setup || signal.kind == Kind::FlakeRate { LESS_URGENT_KIND } else { 0.0 };
        Threshold {
            log_odds: BASE_THRESHOLD + PER_LOG_TESTS * (searched as f64).ln() + chosen + kind,
            min_drop: settings.min_drop * if signal.kind == Kind::FlakeRate { FLAKE_DROP_FACTOR } else { 1.0 },
        }
    }
}

/// What the chosen sensitivity adds to a threshold.
pub fn by_sensitivity(settings: &DetectSettings) -> f64 {
    match settings.sensitivity {
        Sensitivity::Low => SENSITIVITY_STEP,
        Sensitivity::Normal => 0.0,
        Sensitivity::High => -SENSITIVITY_STEP,
    }
}

/// Each job's runs as they count for evidence. Runs after the window are left out, and so are the `repeats`, and the
/// window's runs in any job that had never passed before it.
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

/// The evidence for a fitted window, in log odds beyond the threshold.
pub fn weigh(
    index: &Index,
    tallies: &PerJob<Tally>,
    fit: &Fit,
    points: &[Point],
    usual: &PerJob<f64>,
    threshold: Threshold,
) -> f64 {
    let (mut hits, mut runs, mut expected) = (0.0, 0.0, 0.0);
    for point in points.iter().filter(|point| tallies[point.job].hits_in + tallies[point.job].misses_in > 0) {
        hits += f64::from(u8::from(point.hit));
        expected += usual[point.job];
        runs += 1.0;
    }
    let counted: u32 = tallies.iter().map(|tally| tally.hits_in).sum();
    if counted == 0 || (hits - expected) / runs < threshold.min_drop {
        return f64::NEG_INFINITY;
    }
    let strict = strict_factor(&tallies.raw);
    let cautious = strict.min(contrast::log_factor(&tallies.raw) + PRIOR_ALLOWANCE);
    let evidence =
        cautious + PRIOR_SHARE * (strict - cautious) + fit.search_cost.min(LEAST_SEARCH_COST) - threshold.log_odds;
    let evidence = evidence - PER_USUAL_RATE * expected / runs;
    let needed = if index.history.presubmits { FEWEST_PULL_REQUESTS } else { FEWEST_HITS };
    if counted < needed { evidence.min(TOO_FEW_HITS) } else { evidence }
}

/// The hits that are not independent, ascending. For presubmits, those are all but the first of each pull request.
/// Otherwise they are all but the first of the largest burst.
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
            &hits[first..hits.partition_point(|&point| moment(point) < (payload, start + BURST_LENGTH))]
        };
        let worst = (0..hits.len()).map(burst).max_by_key(|burst| burst.len());
        let worst = worst.filter(|burst| burst.len() >= BURST_HITS);
        worst.into_iter().flat_map(|burst| &burst[1..]).map(|point| point.run).collect()
    };
    repeats.sort_unstable();
    repeats
}
