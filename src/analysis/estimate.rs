//! Figures with their intervals, and whether two of them differ.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

use crate::model::metric::significant;
use crate::model::stats::{median, wilson};
use crate::model::{Counts, JobIndex, Statistic};

/// The rounding errors of a sum lie beyond these digits.
const MEAN_DIGITS: usize = 10;

/// A figure, with its 95% interval if there are enough runs for one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Estimate {
    pub value: f64,
    pub interval: Option<(f64, f64)>,
}

impl Estimate {
    /// The pass rate, with Wilson's interval.
    pub(super) fn rate(counts: Counts) -> Option<Estimate> {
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

    /// The mean, with Student's interval from six values on.
    pub(super) fn mean(mut values: Vec<f64>) -> Option<Estimate> {
        let (value, count) = (significant(Statistic::Mean.of(&mut values)?, MEAN_DIGITS), values.len() as f64);
        let error = (values.iter().map(|it| (it - value).powi(2)).sum::<f64>() / (count - 1.0) / count).sqrt();
        let law = StudentsT::new(0.0, 1.0, count - 1.0).ok().filter(|_| values.len() >= 6);
        Some(Estimate {
            value,
            interval: law.map(|law| law.inverse_cdf(0.975) * error).map(|by| (value - by, value + by)),
        })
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
    pub(super) fn new([before, after]: [Option<Estimate>; 2]) -> Comparison {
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

/// The values of two sides with the same mix of jobs, since another mix can look like a change. Where a job has more than its
/// share, its first values stay. Sides with no job in common stay whole.
pub(super) fn in_one_mix(sides: [Vec<(JobIndex, f64)>; 2]) -> [Vec<f64>; 2] {
    let mut jobs = BTreeMap::<JobIndex, [Vec<f64>; 2]>::new();
    for (place, side) in sides.iter().enumerate() {
        side.iter().for_each(|&(job, value)| jobs.entry(job).or_default()[place].push(value));
    }
    jobs.retain(|_, own| own.iter().all(|side| !side.is_empty()));
    if jobs.is_empty() {
        return sides.map(|side| side.into_iter().map(|it| it.1).collect());
    }
    let totals = [0, 1].map(|side| jobs.values().map(|own| own[side].len()).sum::<usize>());
    [(0, 1), (1, 0)].map(|(side, other)| {
        let share = |own: &[Vec<f64>; 2]| (own[other].len() * totals[side]).div_ceil(totals[other]);
        jobs.values().flat_map(|own| own[side].iter().copied().take(share(own))).collect()
    })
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
    fn neither_another_mix_of_jobs_nor_rounding_is_a_change() {
        let job = |job, runs| (0..runs).map(move |run| (JobIndex::from_raw(job), f64::from(job * 90 + 10 + run % 3)));
        let sides = in_one_mix([(40, 80), (40, 20)].map(|(quick, slow)| job(0, quick).chain(job(1, slow)).collect()));
        assert_eq!(sides.each_ref().map(Vec::len), [80, 40]);
        assert_eq!(Comparison::new(sides.map(Estimate::mean)).direction, Direction::NoClearChange);
        let steady = [18, 42].map(|runs| Estimate::mean(vec![0.0004; runs]));
        assert_eq!(Comparison::new(steady).direction, Direction::NoClearChange);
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
