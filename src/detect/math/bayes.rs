//! The model. Each job has its own usual rate `p` of hits; a regression of severity `q` raises it to
//! `1 - (1-p)(1-q)`. Both are summed over grids.

use std::array::from_fn;

use once_cell::sync::Lazy;

use crate::detect::params::math::{RATES, SEVERITIES};
use crate::model::stats::log_sum;

/// A log Bayes factor for each severity.
pub type BySeverity = [f64; SEVERITIES.len()];

/// A value for each usual rate.
pub type ByRate = [f64; RATES.len()];

/// `ln(1-q)` for each severity: the log Bayes factor of one miss.
pub static MISS: Lazy<BySeverity> = Lazy::new(|| SEVERITIES.map(|q| (-q).ln_1p()));

/// One job's runs of a test, inside a window and out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub hits_in: u32,
    pub misses_in: u32,
    pub hits_out: u32,
    pub misses_out: u32,
}

impl Tally {
    pub fn add(&mut self, inside: bool, hit: bool) {
        match (inside, hit) {
            (true, true) => self.hits_in += 1,
            (true, false) => self.misses_in += 1,
            (false, true) => self.hits_out += 1,
            (false, false) => self.misses_out += 1,
        }
    }

    pub fn hits(&self) -> u32 {
        self.hits_in + self.hits_out
    }

    pub fn misses(&self) -> u32 {
        self.misses_in + self.misses_out
    }

    pub fn is_empty(&self) -> bool {
        self.hits() + self.misses() == 0
    }

    /// The grid, with its nearest point moved onto this job's overall rate. Without that, a busy job whose rate
    /// lies between two points would fit "some change" better than "none".
    pub fn grid(&self) -> Grid {
        let mut grid = *GRID;
        if self.hits() > 0 && self.misses() > 0 {
            let rate = f64::from(self.hits()) / f64::from(self.hits() + self.misses());
            let fit = grid.log_likelihood(self.hits(), self.misses());
            let nearest = (0..RATES.len()).max_by(|&a, &b| fit[a].total_cmp(&fit[b])).unwrap_or(0);
            grid.set(nearest, rate);
        }
        grid
    }
}

/// The terms that every sum over rates needs.
#[derive(Clone, Copy, Default)]
pub struct Grid {
    hit: ByRate,
    miss: ByRate,
    /// For each severity, how much likelier it makes a hit, and the log of that.
    pub ratio: [ByRate; SEVERITIES.len()],
    pub lift: [ByRate; SEVERITIES.len()],
}

pub static GRID: Lazy<Grid> = Lazy::new(|| {
    let mut grid = Grid::default();
    RATES.iter().enumerate().for_each(|(k, &rate)| grid.set(k, rate));
    grid
});

impl Grid {
    fn set(&mut self, k: usize, rate: f64) {
        (self.hit[k], self.miss[k]) = (rate.ln(), (-rate).ln_1p());
        for (nth, q) in SEVERITIES.into_iter().enumerate() {
            self.ratio[nth][k] = ratio(q, rate);
            self.lift[nth][k] = self.ratio[nth][k].ln();
        }
    }

    pub fn log_likelihood(&self, hits: u32, misses: u32) -> ByRate {
        from_fn(|k| f64::from(hits) * self.hit[k] + f64::from(misses) * self.miss[k])
    }
}

/// How much likelier severity `q` makes a hit whose usual chance is `p`.
pub fn ratio(q: f64, p: f64) -> f64 {
    1.0 + q * ((1.0 - p) / p)
}

/// The log of [`ratio`].
pub fn lift(q: f64, p: f64) -> f64 {
    ratio(q, p).ln()
}

/// The highest value.
pub fn top<const N: usize>(logs: &[f64; N]) -> f64 {
    logs.iter().fold(f64::NEG_INFINITY, |top, &log| if log > top { log } else { top })
}

/// Returns `exp(log - top)` for each value, and `top`. A value that is `reach` or more below the top gives 0.
pub fn scaled(logs: &ByRate, reach: f64) -> (ByRate, f64) {
    let top = top(logs);
    (from_fn(|k| if logs[k] > top - reach { (logs[k] - top).exp() } else { 0.0 }), top)
}

/// The log of the mean over severities.
pub fn over_severities(logs: &BySeverity) -> f64 {
    log_sum(logs) - (SEVERITIES.len() as f64).ln()
}
