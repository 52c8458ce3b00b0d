//! The same two questions for metrics: how often a shuffled history raises an alarm, and which planted shifts are found.

use anyhow::Result;
use fastrand::Rng;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::plant::{DropPeriod, MIN_RUNS_AFTER, MIN_RUNS_BEFORE};
use super::rewrite::{shuffled, until};
use super::trial::{LOOKS, is_alarm};
use super::{FalseAlarms, MOST_PLANTS_AT_ONCE, Plan, TESTS_PER_PLANT};
use crate::detect::detect;
use crate::model::metric::label;
use crate::model::stats::median;
use crate::model::{History, Measured, PerTest, State, Time};

/// The shares by which a planted shift makes a metric worse.
const SHIFTS: [f64; 4] = [0.5, 0.2, 0.1, 0.05];

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct MetricScore {
    /// Each metric of each test counts once.
    pub series: usize,
    pub shuffles: u32,
    pub false_alarms: FalseAlarms,
    /// Empty if no series has enough values other than zero.
    pub shifts: Vec<ShiftScore>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct ShiftScore {
    pub shift: f64,
    pub planted: usize,
    pub found: usize,
    /// How many values had the shift when it was first reported.
    pub median_runs: Option<f64>,
}

/// `None` if the history has no metrics, or is too short.
pub fn measure(history: &History, plan: &Plan) -> Result<Option<MetricScore>> {
    let Some(period) = DropPeriod::of(history).filter(|_| !history.metrics.is_empty()) else { return Ok(None) };
    let history = &History { timings: PerTest::new(), failures: history.per_test(vec![]), ..history.clone() };
    let has_room = |series: &Measured| {
        let (before, after) = series.readings.split_at(series.readings.partition_point(|it| it.run < period.start));
        let is_mostly_zero = 2 * series.readings.iter().filter(|it| it.value == 0.0).count() >= series.readings.len();
        before.len() >= MIN_RUNS_BEFORE && after.len() >= MIN_RUNS_AFTER && !is_mostly_zero
    };
    let fit = Vec::from_iter((0..history.metrics.len()).filter(|&place| has_room(&history.metrics[place])));
    let mut root = Rng::with_seed(plan.seed);
    let night = |mut rng: Rng| {
        let history = shuffled(history, &mut rng);
        let found = detect(&history, None, &plan.settings, &[])?.incidents;
        Ok(found.iter().filter(|it| it.kind.is_measured() && is_alarm(it, &history)).count() as u32)
    };
    let nights = Vec::from_iter((0..plan.shuffles(history)).map(|_| root.fork()));
    let nights = nights.into_par_iter().map(night).collect::<Result<Vec<u32>>>()?;

    let shifts = SHIFTS.repeat(if fit.is_empty() { 0 } else { plan.plants });
    let trials = shifts.chunks((fit.len() / TESTS_PER_PLANT).clamp(1, MOST_PLANTS_AT_ONCE)).map(|it| (it, root.fork()));
    let trial = |(shifts, rng)| plant_and_replay(history, plan, &period, &fit, shifts, rng);
    let outcomes = Vec::from_iter(trials).into_par_iter().map(trial).collect::<Result<Vec<_>>>()?.concat();
    let score = |&shift: &f64| {
        let own = Vec::from_iter(shifts.iter().zip(&outcomes).filter(|it| *it.0 == shift).map(|it| *it.1));
        let mut runs = Vec::from_iter(own.iter().flatten().map(|&runs| runs as f64));
        (!own.is_empty()).then(|| ShiftScore {
            shift,
            planted: own.len(),
            found: runs.len(),
            median_runs: median(&mut runs),
        })
    };
    Ok(Some(MetricScore {
        series: history.metrics.len(),
        shuffles: nights.len() as u32,
        false_alarms: FalseAlarms::new(nights.into_iter()),
        shifts: SHIFTS.iter().filter_map(score).collect(),
    }))
}

/// Plants each shift in another of the `fit` series, in all its jobs, when the period begins. Gives for each how many of
/// its values had it when it was found.
fn plant_and_replay(
    history: &History,
    plan: &Plan,
    period: &DropPeriod,
    fit: &[usize],
    shifts: &[f64],
    mut rng: Rng,
) -> Result<Vec<Option<usize>>> {
    let mut history = shuffled(history, &mut rng);
    let places = rng.choose_multiple(fit.iter().copied(), shifts.len());
    for (&place, shift) in places.iter().zip(shifts) {
        let series = &mut history.metrics[place];
        let by = (shift * plan.settings.metrics.of(&series.metric).sign()) as f32;
        series.readings.iter_mut().filter(|it| it.run >= period.start).for_each(|it| it.value += by * it.value.abs());
    }
    let (from, mut found): (Time, _) = (history.runs[period.start].at, vec![None; shifts.len()]);
    for time in (1..=LOOKS).map(|look| from + (history.as_of - from) * look / LOOKS) {
        if found.iter().all(Option::is_some) {
            break;
        }
        let incidents = detect(&until(&history, time), None, &plan.settings, &[])?.incidents;
        for (series, found) in places.iter().map(|&place| &history.metrics[place]).zip(&mut found) {
            let (label, open) =
                (label(&series.test, &series.metric), incidents.iter().filter(|it| it.state == State::Open));
            let shifted =
                series.readings.iter().filter(|it| it.run >= period.start && history.runs[it.run].started_at <= time);
            *found = found.or(open.flat_map(|it| &it.tests).any(|test| test.id() == label).then(|| shifted.count()));
        }
    }
    Ok(found)
}
