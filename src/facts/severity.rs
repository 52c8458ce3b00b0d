//! The share of runs that a cause strikes, where runs are few enough that it must stay in doubt.

use std::array::from_fn;

use crate::model::stats::log_sum;
use crate::model::{Observation, run_log_odds};

/// The severities that are summed over. Probabilities; judged.
pub const SEVERITIES: BySeverity = [0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 0.92, 0.997];
/// The share of causes that strike every run. The others are spread evenly. Judged.
const HARD: f64 = 0.45;

pub type BySeverity = [f64; 11];

/// How likely each of [`SEVERITIES`] is before any run is seen.
pub fn prior() -> BySeverity {
    let milder = SEVERITIES.len() - 1;
    from_fn(|place| if place < milder { (1.0 - HARD) / milder as f64 } else { HARD })
}

/// For each of the runs, and then for none, the log odds that it and those after it have the cause and no earlier one has.
pub fn log_odds_from(runs: &[&Observation]) -> Vec<BySeverity> {
    let miss = SEVERITIES.map(|severity| run_log_odds(severity, 0.0, false));
    let mut all = vec![BySeverity::default(); runs.len() + 1];
    for (place, seen) in runs.iter().enumerate().rev() {
        let own = if seen.hit { SEVERITIES.map(|severity| run_log_odds(severity, seen.usual, true)) } else { miss };
        all[place] = from_fn(|q| all[place + 1][q] + own[q]);
    }
    all
}

/// [`log_sum`] at each severity.
pub fn log_sums(logs: &[BySeverity]) -> BySeverity {
    from_fn(|q| log_sum(&Vec::from_iter(logs.iter().map(|logs| logs[q]))))
}

/// The log of the mean over the [`prior`].
pub fn log_mean(logs: &BySeverity) -> f64 {
    let (prior, top) = (prior(), logs.iter().copied().fold(f64::MIN, f64::max));
    top + logs.iter().zip(prior).map(|(log, chance)| chance * (log - top).exp()).sum::<f64>().ln()
}
