//! Measures the detector on histories whose truth is known, made from the user's own.
//!
//! Everything here is pure, and a seed fixes the result. `docs/backtest.md` describes the method.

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

use self::plant::Stretch;
pub use self::plant::{MIN_RUNS_AFTER, MIN_RUNS_BEFORE};
pub use self::score::{Backtest, DropScore, FalseAlarms, MIN_PLANTS, Measured, ReleaseScore, Verdict};
use self::trial::Bench;
use crate::model::{DetectSettings, History, PerTest};

/// The shares of a test's passes that a planted drop turns into failures.
const DROPS: [f64; 4] = [1.0, 0.5, 0.25, 0.1];
/// Drops that share a history lend each other evidence, so each gets this many runs and tests to itself.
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
    /// `None` takes from 10 for a large history to 100 for a small one.
    pub shuffles: Option<usize>,
    pub settings: DetectSettings,
}

impl Plan {
    /// How often [`backtest`] reports progress on this history.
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
    let score = |history| Ok(ReleaseScore::new(history, measure(history, plan, step)?));
    Ok(Backtest::new(plan, histories.iter().map(score).collect::<Result<_>>()?))
}

/// `None` if the history has no room for enough drops.
fn measure(history: &History, plan: &Plan, step: &(dyn Fn() + Sync)) -> Result<Option<Measured>> {
    let Some(stretch) = Stretch::of(history) else { return Ok(None) };
    let patterns = plan.settings.steps()?;
    let is_step: PerTest<bool> = history.tests.iter().map(|test| patterns.is_match(test)).collect();
    let one_at_a_time = plants_at_once(history) == 1;
    let bench = Bench { history, settings: &plan.settings, is_step: &is_step, stretch: &stretch, one_at_a_time };

    // Each piece of work gets its generator beforehand, so that threads change nothing.
    let mut root = Rng::with_seed(plan.seed);
    let (mut for_trials, mut for_shuffles) = (root.fork(), root.fork());
    let trials: Vec<_> = plan.trials(history).into_iter().map(|drops| (drops, for_trials.fork())).collect();
    let shuffles: Vec<_> = (0..plan.shuffles(history)).map(|_| for_shuffles.fork()).collect();

    let outcomes = trials.into_par_iter().map(|(drops, rng)| bench.planted(&drops, rng).inspect(|_| step()));
    let outcomes = outcomes.collect::<Result<Vec<_>>>()?.concat();
    let drops: Vec<_> = DROPS.iter().map(|&drop| DropScore::new(drop, &outcomes)).collect();
    if drops.iter().any(|drop| drop.planted < MIN_PLANTS) {
        return Ok(None);
    }
    let nights = shuffles.into_par_iter().map(|rng| bench.quiet(rng).inspect(|_| step()));
    let nights = nights.collect::<Result<Vec<_>>>()?;
    Ok(Some(Measured {
        shuffles: nights.len() as u32,
        onset: FalseAlarms::new(nights.iter().map(|night| night.onset)),
        sippy: FalseAlarms::new(nights.iter().map(|night| night.sippy)),
        sippy_has_base: sippy::has_base(history),
        planted_from: history.runs[stretch.start].at,
        hours_between_looks: (!one_at_a_time).then(|| bench.hours_between_looks()),
        drops,
    }))
}
