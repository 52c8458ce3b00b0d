//! Tables that give each job's Bayes factor for any window.

use std::array::from_fn;
use std::cell::OnceCell;

use super::bayes::{ByRate, BySeverity, MISS, Tally, scaled};
use super::usual_rate::log_rate_prior;
use crate::detect::params::numeric::{OUT_OF_REACH, STRIDE};
use crate::model::{JobIndex, PerJob};

/// Built for one series. A job's table is filled when it is first needed.
pub struct WindowFactors {
    tallies: PerJob<Tally>,
    log_prior: ByRate,
    /// For each job and number of hits in a window: `ln E[(1 + q(1-p)/p)^hits]` when nothing changed.
    gains: PerJob<OnceCell<Vec<BySeverity>>>,
}

impl WindowFactors {
    pub fn new(tallies: PerJob<Tally>) -> WindowFactors {
        WindowFactors {
            log_prior: log_rate_prior(&tallies.raw),
            gains: vec![OnceCell::new(); tallies.len()].into(),
            tallies,
        }
    }

    /// One job's log Bayes factors for a window with these counts, against no change.
    pub fn factor(&self, job: JobIndex, hits: u32, misses: u32) -> BySeverity {
        let gain = if hits == 0 { BySeverity::default() } else { self.gains(job)[hits as usize] };
        from_fn(|q| gain[q] + f64::from(misses) * MISS[q])
    }

    /// What a window's `nth` hit in one job adds to that job's log Bayes factors.
    pub fn step(&self, job: JobIndex, nth: u32) -> BySeverity {
        let gains = self.gains(job);
        from_fn(|q| gains[nth as usize][q] - gains[nth as usize - 1][q])
    }

    fn gains(&self, job: JobIndex) -> &[BySeverity] {
        self.gains[job].get_or_init(|| gains(&self.tallies[job], &self.log_prior))
    }
}

fn gains(tally: &Tally, log_prior: &ByRate) -> Vec<BySeverity> {
    let grid = tally.grid();
    let likelihood = grid.log_likelihood(tally.hits(), tally.misses());
    let logs: ByRate = from_fn(|k| likelihood[k] + log_prior[k]);
    let plain = scaled(&logs, OUT_OF_REACH);
    let total = plain.1 + plain.0.iter().sum::<f64>().ln();
    let mut table = vec![BySeverity::default(); tally.hits() as usize + 1];
    for (q, (ratio, lift)) in grid.ratio.iter().zip(&grid.lift).enumerate() {
        let (mut now, mut top) = plain;
        for hits in 1..=tally.hits() {
            now = from_fn(|k| now[k] * ratio[k]);
            if hits % STRIDE == 0 {
                (now, top) = scaled(&from_fn(|k| logs[k] + f64::from(hits) * lift[k]), OUT_OF_REACH);
            }
            table[hits as usize][q] = top + now.iter().sum::<f64>().ln() - total;
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::stats::log_sum;

    #[test]
    fn the_tables_equal_the_plain_sums_however_many_hits_a_job_has() {
        for (hits_in, misses_out) in [(1, 0), (3, 200), (40, 9000), (900, 100), (900, 0)] {
            let tally = Tally { hits_in, misses_out, ..Tally::default() };
            let (window_factors, grid) = (WindowFactors::new(vec![tally].into()), tally.grid());
            let likelihood = grid.log_likelihood(hits_in, misses_out);
            let sum = |hits: u32, q: usize| {
                let term = |k: usize| likelihood[k] + window_factors.log_prior[k] + f64::from(hits) * grid.lift[q][k];
                log_sum(&from_fn::<_, 17, _>(term))
            };
            for hits in 0..=hits_in {
                for (q, factor) in window_factors.factor(JobIndex::new(0), hits, 0).into_iter().enumerate() {
                    assert!((factor - (sum(hits, q) - sum(0, q))).abs() < 1e-9, "{hits} of {tally:?}");
                }
            }
        }
    }
}
