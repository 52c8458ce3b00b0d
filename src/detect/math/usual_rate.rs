//! Estimates each job's usual rate of hits. A test has a *level*, its typical rate across jobs, and each job's own
//! rate is expected to lie near that.

use std::array::from_fn;

use once_cell::sync::{Lazy, OnceCell};
use rustc_hash::FxHashMap;

use super::bayes::{ByRate, GRID, MISS, Tally, over_severities, scaled};
use super::log_product::Product;
use crate::detect::params::math::{
    LEAST_TAIL_SHARE, LEVELS, MOST_TAIL_SHARE, RATE_DEVIATION, RATES, SEVERITIES, TAIL_FLAT_BELOW, TAIL_SLOPE,
};
use crate::detect::params::numeric::{CACHED_COUNTS, TOO_SMALL};
use crate::model::PerJob;
use crate::model::stats::log_sum;

type ByLevel = [f64; LEVELS.len()];

/// For each level, the prior on a job's rate: near the level, with a heavy tail for the job that is simply worse.
static RATE_PRIOR: Lazy<[ByRate; LEVELS.len()]> = Lazy::new(|| {
    let logit = |p: f64| (p / (1.0 - p)).ln();
    let normalised = |weights: ByRate| weights.map(|weight| weight / weights.iter().sum::<f64>());
    LEVELS.map(|(level, _)| {
        let tail_share = (LEAST_TAIL_SHARE + level.sqrt()).min(MOST_TAIL_SHARE);
        let near = normalised(RATES.map(|rate| (-0.5 * ((logit(rate) - logit(level)) / RATE_DEVIATION).powi(2)).exp()));
        let tail = normalised(RATES.map(|rate| rate.max(TAIL_FLAT_BELOW).powf(-TAIL_SLOPE)));
        from_fn(|k| (1.0 - tail_share) * near[k] + tail_share * tail[k])
    })
});

/// The log likelihood of each level, over many jobs.
#[derive(Clone, Copy)]
struct Levels {
    /// One for each level, and a last one that is below them all, as [`Product::times`] requires.
    products: Product<{ LEVELS.len() + 1 }>,
    log_scale: f64,
}

impl Levels {
    const FLAT: Levels = Levels { products: Product::ONE, log_scale: 0.0 };

    /// One job's likelihood of each level and the log of their scale, from its log likelihood of each rate.
    fn of(logs: &ByRate) -> (ByLevel, f64) {
        let ((likelihood, top), prior) = (scaled(logs, TOO_SMALL), &*RATE_PRIOR);
        let mut levels = ByLevel::default();
        for (k, likelihood) in likelihood.into_iter().enumerate().filter(|&(_, likelihood)| likelihood > 0.0) {
            levels = from_fn(|level| levels[level] + prior[level][k] * likelihood);
        }
        (levels, top)
    }

    /// The same from a job's counts. Small counts are cached, since they recur.
    fn of_counts(hits: u32, misses: u32) -> (ByLevel, f64) {
        static KNOWN: Lazy<Vec<OnceCell<(ByLevel, f64)>>> =
            Lazy::new(|| vec![OnceCell::new(); CACHED_COUNTS.0 * CACHED_COUNTS.1]);
        let work_out = || Levels::of(&GRID.log_likelihood(hits, misses));
        let known = KNOWN
            .get(hits as usize * CACHED_COUNTS.1 + misses as usize)
            .filter(|_| (misses as usize) < CACHED_COUNTS.1);
        known.map_or_else(work_out, |known| *known.get_or_init(work_out))
    }

    fn add(&mut self, (levels, log_scale): (ByLevel, f64)) {
        let least = levels.iter().fold(1.0, |least, &level| if level < least { level } else { least });
        self.products.times(from_fn(|level| levels.get(level).copied().unwrap_or(least)));
        self.log_scale += log_scale;
    }

    /// The log likelihood of each level, plus its log prior.
    fn logs(&self) -> ByLevel {
        let logs = self.products.logs();
        from_fn(|level| LEVELS[level].1.ln() + logs[level] + self.log_scale)
    }
}

fn add<const N: usize>(total: &mut [f64; N], part: [f64; N]) {
    total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
}

/// The prior on a job's rate. The test's level comes from the runs outside the window only, so that the regression
/// cannot raise it.
pub fn log_rate_prior(tallies: &[Tally]) -> ByRate {
    let mut levels = Levels::FLAT;
    for tally in tallies.iter().filter(|tally| !tally.is_empty()) {
        levels.add(Levels::of_counts(tally.hits_out, tally.misses_out));
    }
    let levels = levels.logs();
    let total = log_sum(&levels);
    let levels = levels.map(|level| (level - total).exp());
    from_fn(|k| levels.iter().zip(&*RATE_PRIOR).map(|(weight, prior)| weight * prior[k]).sum::<f64>().ln())
}

/// Each job's expected rate, from the runs outside the window.
pub fn usual_rates(tallies: &PerJob<Tally>) -> PerJob<f64> {
    let log_prior = log_rate_prior(&tallies.raw);
    let expected = |tally: &Tally| {
        let mut logs = GRID.log_likelihood(tally.hits_out, tally.misses_out);
        add(&mut logs, log_prior);
        let (weights, _) = scaled(&logs, TOO_SMALL);
        weights.iter().zip(RATES).map(|(weight, rate)| weight * rate).sum::<f64>() / weights.iter().sum::<f64>()
    };
    let mut known = FxHashMap::default();
    let rate = |tally: &Tally| *known.entry((tally.hits_out, tally.misses_out)).or_insert_with(|| expected(tally));
    tallies.iter().map(rate).collect()
}

/// The log Bayes factor for one window, with the test's level summed out on both sides. It is slower and stricter
/// than a `WindowFactors`, because here "no change" may explain the hits by the test being worse than it had seemed.
pub fn strict_factor(tallies: &[Tally]) -> f64 {
    // The jobs with no hit inside the window say the same about the level either way.
    let (struck, spared): (Vec<&Tally>, _) = tallies.iter().filter(|it| !it.is_empty()).partition(|it| it.hits_in > 0);
    let mut unchanged = Levels::FLAT;
    for tally in spared {
        unchanged.add(match tally.hits() {
            0 => Levels::of_counts(0, tally.misses()),
            hits => Levels::of(&tally.grid().log_likelihood(hits, tally.misses())),
        });
    }
    let mut changed = [unchanged; SEVERITIES.len()];
    for tally in struck {
        let grid = tally.grid();
        let logs = grid.log_likelihood(tally.hits(), tally.misses());
        unchanged.add(Levels::of(&logs));
        for (levels, lift) in changed.iter_mut().zip(&grid.lift) {
            levels.add(Levels::of(&from_fn(|k| logs[k] + f64::from(tally.hits_in) * lift[k])));
        }
    }
    let misses = f64::from(tallies.iter().map(|tally| tally.misses_in).sum::<u32>());
    over_severities(&from_fn(|q| log_sum(&changed[q].logs()) + misses * MISS[q])) - log_sum(&unchanged.logs())
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn tally(hits_out: u32, misses_out: u32, hits_in: u32, misses_in: u32) -> Tally {
        Tally { hits_in, misses_in, hits_out, misses_out }
    }

    #[test]
    fn an_unchanged_rate_is_no_evidence_however_many_runs_there_are() {
        for hits in [1, 12, 33, 48, 77] {
            let steady = tally(hits * 90, (100 - hits) * 90, hits * 10, (100 - hits) * 10);
            assert!(strict_factor(&[steady]) < 0.0, "{hits}%");
        }
    }

    #[test]
    fn three_hits_count_for_more_in_a_clean_job_than_in_a_flaky_one() {
        let (clean, flaky) = (strict_factor(&[tally(0, 30, 3, 0)]), strict_factor(&[tally(10, 20, 3, 0)]));
        assert!(clean > 9.0 && flaky < 3.0, "{clean} {flaky}");
    }

    /// A Bayes factor has a mean of 1 when nothing changed, which is what keeps false alarms in check.
    #[test]
    fn the_factor_averages_one_over_all_outcomes_of_an_unchanged_job() {
        let chance = |hits: u32, misses: u32| {
            let mut levels = Levels::FLAT;
            levels.add(Levels::of_counts(hits, misses));
            log_sum(&levels.logs()).exp()
        };
        let outcomes = (0..64u32).map(|bits| {
            tally(
                (bits >> 2).count_ones(),
                4 - (bits >> 2).count_ones(),
                (bits & 3).count_ones(),
                2 - (bits & 3).count_ones(),
            )
        });
        let mean: f64 = outcomes.map(|seen| chance(seen.hits(), seen.misses()) * strict_factor(&[seen]).exp()).sum();
        assert!((mean - 1.0).abs() < 0.05, "{mean}");
    }
}
