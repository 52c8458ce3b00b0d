//! A test's pass rate and duration on the two sides of a moment.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::Outcome;
use crate::model::stats::{median, wilson};
use crate::model::{Counts, Time};

/// A side reaches beyond its window until it has this many runs.
const LEAST_RUNS: usize = 20;

/// The moment that divides before from after.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Cut {
    pub at: Time,
    /// The payload created at that moment, if one was named. Then a run's side depends on its payload's time, not its
    /// start.
    pub payload: Option<String>,
}

/// A figure, with its 95% interval if there are enough runs for one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Estimate {
    pub value: f64,
    pub interval: Option<(f64, f64)>,
}

impl Estimate {
    /// The pass rate, with Wilson's interval.
    fn rate(counts: Counts) -> Option<Estimate> {
        Some(Estimate { value: counts.rate()?, interval: Some(wilson(counts)) })
    }

    /// The median, with an interval between two order statistics. That assumes no distribution, and needs six values.
    pub(super) fn median(mut values: Vec<f64>) -> Option<Estimate> {
        let value = median(&mut values)?;
        values.sort_by(f64::total_cmp);
        let below = Binomial::new(0.5, values.len() as u64).ok()?;
        let outside = (0..values.len()).take_while(|&rank| below.cdf(rank as u64) <= 0.025).last();
        Some(Estimate { value, interval: outside.map(|rank| (values[rank], values[values.len() - 1 - rank])) })
    }

    /// `self` minus `before`. The two margins of error are added in quadrature, as in Newcombe's interval for rates.
    fn less(self, before: Estimate) -> Estimate {
        let value = self.value - before.value;
        let interval = self.interval.zip(before.interval).map(|((low, high), (was_low, was_high))| {
            let down = (self.value - low).hypot(was_high - before.value);
            (value - down, value + (high - self.value).hypot(before.value - was_low))
        });
        Estimate { value, interval }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    Rose,
    Fell,
    /// The change's interval includes zero.
    NoClearChange,
    TooFewRuns,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Comparison {
    pub before: Option<Estimate>,
    pub after: Option<Estimate>,
    /// After minus before.
    pub change: Option<Estimate>,
    pub direction: Direction,
}

impl Comparison {
    fn new([before, after]: [Option<Estimate>; 2]) -> Comparison {
        let change = after.zip(before).map(|(after, before)| after.less(before));
        let direction = match change.and_then(|change| change.interval) {
            None => Direction::TooFewRuns,
            Some((low, _)) if low > 0.0 => Direction::Rose,
            Some((_, high)) if high < 0.0 => Direction::Fell,
            Some(_) => Direction::NoClearChange,
        };
        Comparison { before, after, change, direction }
    }
}

/// The runs on one side.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Side {
    #[serde(flatten)]
    pub counts: Counts,
    pub flakes: u32,
    /// The clean passes that have a duration.
    pub timed: usize,
    pub first_run: Option<Time>,
    pub last_run: Option<Time>,
}

impl Side {
    fn of(runs: &[&Outcome]) -> Side {
        let (tally, starts) = (super::tally(runs.iter().copied()), runs.iter().map(|seen| seen.run.started_at));
        Side {
            counts: tally.counts,
            flakes: tally.flakes,
            timed: runs.iter().filter(|seen| seen.seconds.is_some()).count(),
            first_run: starts.clone().min(),
            last_run: starts.max(),
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Split {
    #[serde(flatten)]
    pub cut: Cut,
    pub before: Side,
    pub after: Side,
    pub pass_rate: Comparison,
    /// The share of runs that passed without a retry.
    pub first_try_rate: Comparison,
    /// The median of clean passes.
    pub duration_s: Comparison,
    /// How many jobs ran on one side only. They are left out, since a different mix of jobs can look like a change.
    pub jobs_left_out: usize,
    /// No job ran on both sides, so different jobs are compared.
    pub different_jobs: bool,
}

/// The runs before the cut and after it, the nearest first.
pub(super) fn sides<'a>(outcomes: &'a [Outcome], cut: &Cut, window: i64) -> [Vec<&'a Outcome<'a>>; 2] {
    let offset = |seen: &Outcome| (if cut.payload.is_some() { seen.run.at } else { seen.run.started_at }) - cut.at;
    [false, true].map(|after| {
        let mut side: Vec<&Outcome> = outcomes.iter().filter(|seen| (offset(seen) >= 0) == after).collect();
        side.sort_by_key(|seen| offset(seen).abs());
        side.truncate(side.partition_point(|seen| offset(seen).abs() <= window).max(LEAST_RUNS));
        side
    })
}

pub(super) fn split(outcomes: &[Outcome], cut: &Cut, window: i64) -> Split {
    let mut sides = sides(outcomes, cut, window);
    let [early, late] = sides.each_ref().map(|side| side.iter().map(|seen| seen.run.job).collect::<BTreeSet<_>>());
    let shared = &early & &late;
    let mut jobs_left_out = 0;
    if !shared.is_empty() {
        sides.iter_mut().for_each(|side| side.retain(|seen| shared.contains(&seen.run.job)));
        jobs_left_out = early.symmetric_difference(&late).count();
    }
    let seconds = sides.each_ref().map(|side| Estimate::median(side.iter().filter_map(|seen| seen.seconds).collect()));
    let [before, after] = sides.map(|side| Side::of(&side));
    let first_try = |side: Side| Counts { passes: side.counts.passes - side.flakes, ..side.counts };
    Split {
        cut: cut.clone(),
        before,
        after,
        pass_rate: Comparison::new([before, after].map(|side| Estimate::rate(side.counts))),
        first_try_rate: Comparison::new([before, after].map(|side| Estimate::rate(first_try(side)))),
        duration_s: Comparison::new(seconds),
        jobs_left_out,
        different_jobs: shared.is_empty() && !early.is_empty() && !late.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_medians_interval_has_the_ranks_of_the_sign_test() {
        let interval = |count: u32| Estimate::median((1..=count).map(f64::from).collect()).unwrap().interval;
        assert_eq!([5, 6, 20, 100].map(interval), [None, Some((1.0, 6.0)), Some((6.0, 15.0)), Some((40.0, 61.0))]);
    }

    #[test]
    fn a_change_of_rate_has_newcombes_interval() {
        let rate = |passes, runs| Estimate::rate(Counts { runs, passes }).unwrap();
        let (low, high) = rate(56, 70).less(rate(48, 80)).interval.unwrap();
        assert!((low - 0.0524).abs() < 1e-4 && (high - 0.3339).abs() < 1e-4, "{low} {high}");
    }

    #[test]
    fn skewed_noise_seldom_passes_for_a_change_of_duration() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut side = || Estimate::median((0..20).map(|_| -random.f64().ln()).collect());
        let alarms = (0..400).filter(|_| Comparison::new([side(), side()]).direction != Direction::NoClearChange);
        assert!(alarms.count() <= 20);
    }
}
