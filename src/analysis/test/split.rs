//! A test's pass rate and duration on the two sides of a moment.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::Outcome;
use crate::analysis::estimate::{Comparison, Estimate, in_one_mix};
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
            timed: runs.iter().filter(|seen| seen.value.is_some()).count(),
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

pub(super) fn values(sides: &[Vec<&Outcome>; 2]) -> [Vec<f64>; 2] {
    in_one_mix(sides.each_ref().map(|side| side.iter().filter_map(|it| Some((it.run.job, it.value?))).collect()))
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
    let seconds = values(&sides).map(Estimate::median);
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
