//! The model's arithmetic. Each job has its own usual rate `p` of hits; a regression of severity `q` raises it to
//! `1 - (1-p)(1-q)`. Both are summed over grids.

use std::array::from_fn;

use once_cell::sync::Lazy;

use crate::model::stats::log_sum;

pub const SEVERITIES: [f64; 8] = [0.07, 0.13, 0.22, 0.35, 0.55, 0.75, 0.92, 0.99];
/// A log Bayes factor for each severity.
pub type BySeverity = [f64; SEVERITIES.len()];

const RATES: [f64; 17] =
    [0.00003, 0.0002, 0.001, 0.003, 0.008, 0.02, 0.045, 0.09, 0.16, 0.26, 0.4, 0.55, 0.7, 0.83, 0.93, 0.98, 0.999];
type ByRate = [f64; RATES.len()];

/// What a test's usual rate across jobs can be, and the share of tests that have each.
const LEVELS: [(f64, f64); 9] = [
    (0.00005, 0.35),
    (0.0004, 0.22),
    (0.002, 0.16),
    (0.008, 0.11),
    (0.03, 0.07),
    (0.1, 0.04),
    (0.3, 0.02),
    (0.65, 0.015),
    (0.97, 0.015),
];
type ByLevel = [f64; LEVELS.len()];

/// How far most jobs' rates lie from the level, in logits.
const SPREAD: f64 = 1.3;
/// The least share of jobs whose rate ignores the level, and the power by which high rates are rarer among them.
const TAIL_SHARE: f64 = 0.03;
const TAIL_SLOPE: f64 = 0.4;

/// `ln(1-q)`: what one miss says.
pub static MISS: Lazy<BySeverity> = Lazy::new(|| SEVERITIES.map(|q| (-q).ln_1p()));

/// For each level, the prior on a job's rate: near the level, with a heavy tail for the job that is simply worse.
static RATE_PRIOR: Lazy<[ByRate; LEVELS.len()]> = Lazy::new(|| {
    let logit = |p: f64| (p / (1.0 - p)).ln();
    let normalised = |weights: ByRate| weights.map(|weight| weight / weights.iter().sum::<f64>());
    LEVELS.map(|(level, _)| {
        let tail_share = (TAIL_SHARE + level.sqrt()).min(0.3);
        let near = normalised(RATES.map(|rate| (-0.5 * ((logit(rate) - logit(level)) / SPREAD).powi(2)).exp()));
        let tail = normalised(RATES.map(|rate| rate.max(0.01).powf(-TAIL_SLOPE)));
        from_fn(|k| (1.0 - tail_share) * near[k] + tail_share * tail[k])
    })
});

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

    fn misses(&self) -> u32 {
        self.misses_in + self.misses_out
    }

    fn is_empty(&self) -> bool {
        self.hits() + self.misses() == 0
    }

    /// The grid, with its nearest point moved onto this job's overall rate. Without that, a busy job whose rate
    /// lies between two points would fit "some change" better than "none".
    fn grid(&self) -> Grid {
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

/// The logarithms that every sum over rates needs.
#[derive(Clone, Copy, Default)]
struct Grid {
    hit: ByRate,
    miss: ByRate,
    /// For each severity, `ln(1 + q(1-p)/p)`: how much likelier it makes a hit.
    lift: [ByRate; SEVERITIES.len()],
}

static GRID: Lazy<Grid> = Lazy::new(|| {
    let mut grid = Grid::default();
    RATES.iter().enumerate().for_each(|(k, &rate)| grid.set(k, rate));
    grid
});

impl Grid {
    fn set(&mut self, k: usize, rate: f64) {
        (self.hit[k], self.miss[k]) = (rate.ln(), (-rate).ln_1p());
        for (lifts, q) in self.lift.iter_mut().zip(SEVERITIES) {
            lifts[k] = lift(q, rate);
        }
    }

    fn log_likelihood(&self, hits: u32, misses: u32) -> ByRate {
        from_fn(|k| f64::from(hits) * self.hit[k] + f64::from(misses) * self.miss[k])
    }
}

/// The log of how much likelier severity `q` makes a hit whose usual chance is `p`.
pub fn lift(q: f64, p: f64) -> f64 {
    (q * (1.0 - p) / p).ln_1p()
}

/// The log of the mean over severities.
pub fn over_severities(logs: &BySeverity) -> f64 {
    log_sum(logs) - (SEVERITIES.len() as f64).ln()
}

/// `exp(log - top)` for each, and `top`.
fn scaled(logs: &ByRate) -> (ByRate, f64) {
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    (logs.map(|log| if log > top - 30.0 { (log - top).exp() } else { 0.0 }), top)
}

fn by_level(log_likelihood: &ByRate) -> ByLevel {
    let (likelihood, top) = scaled(log_likelihood);
    RATE_PRIOR.map(|prior| top + prior.iter().zip(&likelihood).map(|(a, b)| a * b).sum::<f64>().ln())
}

fn add<const N: usize>(total: &mut [f64; N], part: [f64; N]) {
    total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
}

/// The prior on a job's rate. The test's level comes from the runs outside the window only, so that the regression
/// cannot raise it.
fn log_rate_prior(tallies: &[Tally]) -> ByRate {
    let mut levels = LEVELS.map(|(_, share)| share.ln());
    for tally in tallies.iter().filter(|tally| !tally.is_empty()) {
        add(&mut levels, by_level(&GRID.log_likelihood(tally.hits_out, tally.misses_out)));
    }
    let total = log_sum(&levels);
    let levels = levels.map(|level| (level - total).exp());
    from_fn(|k| levels.iter().zip(&*RATE_PRIOR).map(|(weight, prior)| weight * prior[k]).sum::<f64>().ln())
}

/// For each job, its expected rate by the runs outside the window.
pub fn usual_rates(tallies: &[Tally]) -> Vec<f64> {
    let log_prior = log_rate_prior(tallies);
    let expected = |tally: &Tally| {
        let mut logs = GRID.log_likelihood(tally.hits_out, tally.misses_out);
        add(&mut logs, log_prior);
        let (weights, _) = scaled(&logs);
        weights.iter().zip(RATES).map(|(weight, rate)| weight * rate).sum::<f64>() / weights.iter().sum::<f64>()
    };
    let unseen = expected(&Tally::default());
    tallies.iter().map(|tally| if tally.is_empty() { unseen } else { expected(tally) }).collect()
}

/// Tables that give each job's Bayes factor for any window.
pub struct Baseline {
    /// For each job and number of hits in a window: `ln E[(1 + q(1-p)/p)^hits]` when nothing changed.
    gains: Vec<Vec<BySeverity>>,
}

impl Baseline {
    pub fn new(tallies: &[Tally]) -> Baseline {
        let log_prior = log_rate_prior(tallies);
        let gains = |tally: &Tally| {
            let mut table = vec![BySeverity::default()];
            if tally.hits() > 0 {
                let grid = tally.grid();
                let mut logs = grid.log_likelihood(tally.hits(), tally.misses());
                add(&mut logs, log_prior);
                let total = log_sum(&logs);
                let lifted = |hits: u32, lift: &ByRate| -> ByRate { from_fn(|k| logs[k] + f64::from(hits) * lift[k]) };
                table.extend(
                    (1..=tally.hits())
                        .map(|hits| grid.lift.each_ref().map(|lift| log_sum(&lifted(hits, lift)) - total)),
                );
            }
            table
        };
        Baseline { gains: tallies.iter().map(gains).collect() }
    }

    /// One job's log Bayes factors for a window with these counts, against no change.
    pub fn factor(&self, job: u32, hits: u32, misses: u32) -> BySeverity {
        let gain = &self.gains[job as usize][hits as usize];
        from_fn(|q| gain[q] + f64::from(misses) * MISS[q])
    }

    /// What a window's `nth` hit in one job adds to them.
    pub fn step(&self, job: u32, nth: u32) -> BySeverity {
        let gains = &self.gains[job as usize];
        from_fn(|q| gains[nth as usize][q] - gains[nth as usize - 1][q])
    }
}

/// The log Bayes factor for one window, with the test's level summed out on both sides. It is slower and stricter
/// than [`Baseline`], because here "no change" may explain the hits by the test being worse than it had seemed.
pub fn strict_factor(tallies: &[Tally]) -> f64 {
    let mut unchanged = LEVELS.map(|(_, share)| share.ln());
    let mut changed = [unchanged; SEVERITIES.len()];
    for tally in tallies.iter().filter(|tally| !tally.is_empty()) {
        let grid = tally.grid();
        let logs = grid.log_likelihood(tally.hits(), tally.misses());
        let plain = by_level(&logs);
        add(&mut unchanged, plain);
        for (q, levels) in changed.iter_mut().enumerate() {
            let lifted = match tally.hits_in {
                0 => plain,
                hits => by_level(&from_fn(|k| logs[k] + f64::from(hits) * grid.lift[q][k])),
            };
            add(levels, lifted.map(|level| level + f64::from(tally.misses_in) * MISS[q]));
        }
    }
    over_severities(&changed.map(|levels| log_sum(&levels))) - log_sum(&unchanged)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(hits_out: u32, misses_out: u32, hits_in: u32, misses_in: u32) -> Tally {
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
            let levels = by_level(&GRID.log_likelihood(hits, misses));
            levels.iter().zip(LEVELS).map(|(log, (_, share))| share * log.exp()).sum::<f64>()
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
