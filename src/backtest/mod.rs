//! Measures the detector on shuffled copies of the user's history, with and without synthetic drops in pass rate.
//!
//! Everything here is pure, and a seed fixes the result. `docs/accuracy.md` describes the method.

mod metrics;
mod plant;
mod rewrite;
mod score;
mod sippy;
#[cfg(test)]
mod tests;
mod trial;

use anyhow::Result;
use fastrand::Rng;
use rayon::prelude::*;

pub use self::metrics::MetricScore;
use self::plant::DropPeriod;
pub use self::plant::{MIN_RUNS_AFTER, MIN_RUNS_BEFORE};
pub use self::score::{Backtest, DropScore, FalseAlarms, MIN_PLANTS, Measured, Rating, ReleaseScore};
use self::trial::Trials;
use crate::model::{DetectSettings, History, PerTest};

/// The shares of a test's passes that a planted drop turns into failures.
const DROPS: [f64; 4] = [1.0, 0.5, 0.25, 0.1];
/// Drops in one history make each other easier to find. So a history gets at most one drop for this many runs, and one
/// for this many tests.
const RUNS_PER_PLANT: usize = 200;
const TESTS_PER_PLANT: usize = 20;
const MOST_PLANTS_AT_ONCE: usize = 40;
/// By default the shuffles of a history add up to about this many runs.
const SHUFFLED_RUNS: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    /// How many drops to plant of each size.
    pub plants: usize,
    /// How many shuffled histories to count false alarms in. `None` chooses from 10 for a large history to 100 for a
    /// small one.
    pub shuffles: Option<usize>,
    pub settings: DetectSettings,
}

impl Plan {
    /// How many times [`backtest`] will report progress on this history.
    pub fn steps(&self, history: &History) -> usize {
        self.shuffles(history) + self.trials(history).len()
    }

    fn shuffles(&self, history: &History) -> usize {
        self.shuffles.unwrap_or((SHUFFLED_RUNS / history.runs.len().max(1)).clamp(10, 100))
    }

    /// The sizes of the drops to plant in each shuffled history.
    fn trials(&self, history: &History) -> Vec<Vec<f64>> {
        DROPS.repeat(self.plants).chunks(plants_at_once(history)).map(<[f64]>::to_vec).collect()
    }
}

fn plants_at_once(history: &History) -> usize {
    (history.runs.len() / RUNS_PER_PLANT).min(history.tests.len() / TESTS_PER_PLANT).clamp(1, MOST_PLANTS_AT_ONCE)
}

/// Scores each history on its own, calling `step` as it goes.
pub fn backtest(histories: &[History], plan: &Plan, step: &(dyn Fn() + Sync)) -> Result<Backtest> {
    let score =
        |history| Ok(ReleaseScore::new(history, measure(history, plan, step)?, metrics::measure(history, plan)?));
    Ok(Backtest::new(plan, histories.iter().map(score).collect::<Result<_>>()?))
}

/// `None` if the history has no room for enough drops.
fn measure(history: &History, plan: &Plan, step: &(dyn Fn() + Sync)) -> Result<Option<Measured>> {
    let Some(period) = DropPeriod::of(history) else { return Ok(None) };
    let patterns = plan.settings.steps()?;
    let is_step: PerTest<bool> = history.tests.iter().map(|test| patterns.is_match(test)).collect();
    let one_at_a_time = plants_at_once(history) == 1;
    let trials = Trials { history, settings: &plan.settings, is_step: &is_step, period: &period, one_at_a_time };

    // Each task gets its own random generator in advance, so that the result does not depend on the threads.
    let mut root = Rng::with_seed(plan.seed);
    let (mut for_trials, mut for_shuffles) = (root.fork(), root.fork());
    let drop_sets: Vec<_> = plan.trials(history).into_iter().map(|drops| (drops, for_trials.fork())).collect();
    let shuffles: Vec<_> = (0..plan.shuffles(history)).map(|_| for_shuffles.fork()).collect();

    let outcomes =
        drop_sets.into_par_iter().map(|(drops, rng)| trials.plant_and_replay(&drops, rng).inspect(|_| step()));
    let outcomes = outcomes.collect::<Result<Vec<_>>>()?.concat();
    let drops: Vec<_> = DROPS.iter().map(|&drop| DropScore::new(drop, &outcomes)).collect();
    if drops.iter().any(|drop| drop.planted < MIN_PLANTS) {
        return Ok(None);
    }
    let nights = shuffles.into_par_iter().map(|rng| trials.count_false_alarms(rng).inspect(|_| step()));
    let nights = nights.collect::<Result<Vec<_>>>()?;
    Ok(Some(Measured {
        shuffles: nights.len() as u32,
        onset: FalseAlarms::new(nights.iter().map(|night| night.onset)),
        sippy: FalseAlarms::new(nights.iter().map(|night| night.sippy)),
        sippy_has_base: sippy::has_base(history),
        planted_from: history.runs[period.start].at,
        hours_between_looks: (!one_at_a_time).then(|| trials.hours_between_looks()),
        drops,
    }))
}
