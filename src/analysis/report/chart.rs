//! The series behind an incident's chart: its lead test, inside and outside its scope.

use std::collections::BTreeMap;

use regex::RegexSet;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::facts::run_outcome::with_failed_tests;
use crate::facts::run_size::step_rows;
use crate::model::metric::significant;
use crate::model::{DAY, HOUR, History, Incident, Kind, PerRun, Reading, RunIndex, Statistic, Time};

/// The most steps in a series, and the most payloads that are marked.
const STEPS: i64 = 90;
const MARKS: usize = 40;
/// How much is shown before the onset and after the end.
const MARGIN: i64 = 14 * DAY;
/// A window lasts a day at least, and long enough to hold about this many runs in scope.
const RUNS_IN_WINDOW: i64 = 8;
const RUNS_FOR_A_TAIL: i64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    PassRate,
    /// The share of passes that needed no retry.
    FirstTryRate,
    /// The median seconds of clean passes.
    Duration,
    /// The statistic of the first test's `metric`.
    Metric,
}

/// The value in the window that ends at `at`. A window without runs has no point.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Point {
    pub at: Time,
    /// A share from 0 to 1, seconds, or a metric's value.
    pub value: f64,
    pub runs: u32,
}

/// A payload of the onset window.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Mark {
    pub payload: String,
    pub at: Time,
    /// The chance that it was the first to carry the cause.
    pub probability: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Chart {
    pub test: String,
    pub measure: Measure,
    pub window_hours: i64,
    pub step_hours: i64,
    /// Oldest first.
    pub inside: Vec<Point>,
    /// Empty where no other job runs the test.
    pub outside: Vec<Point>,
    /// The payloads most likely to have brought the cause, oldest first.
    pub payloads: Vec<Mark>,
}

/// Draws the charts of one history.
pub(super) struct Charts<'a> {
    history: &'a History,
    first_start: Time,
    runs_of_rosters: Vec<Vec<RunIndex>>,
    has_failed_test: PerRun<bool>,
}

impl<'a> Charts<'a> {
    pub fn new(history: &'a History, steps: &RegexSet) -> Charts<'a> {
        let mut runs_of_rosters = vec![vec![]; history.rosters.len()];
        history.runs.iter_enumerated().for_each(|(index, run)| runs_of_rosters[run.roster as usize].push(index));
        Charts {
            history,
            first_start: history.runs.iter().map(|run| run.started_at).min().unwrap_or_default(),
            runs_of_rosters,
            has_failed_test: with_failed_tests(history, &step_rows(history, steps)),
        }
    }

    /// `created` gives a payload's time.
    pub fn of(&self, incident: &Incident, created: &BTreeMap<&str, Time>) -> Option<Chart> {
        let (history, first) = (self.history, self.first_start);
        let level = incident.tests.first()?.level();
        let from = incident.began().map_or(first, |onset| first.max(onset.earliest - MARGIN));
        let to = incident.ended().map_or(history.as_of, |ended| ended + MARGIN);
        let shown = from..=to.min(history.as_of);
        let measure = match incident.kind {
            Kind::Duration => Measure::Duration,
            Kind::Metric => Measure::Metric,
            Kind::FlakeRate => Measure::FirstTryRate,
            _ => Measure::PassRate,
        };
        let mut in_scope = FxHashMap::default();
        let (mut outside, mut inside) = (vec![], vec![]);
        for (run, value) in self.values(incident, measure)? {
            let run = &history.runs[run];
            let is_inside = *in_scope.entry(run.job).or_insert_with(|| incident.scope.contains(history.job_of(run)));
            if is_inside { &mut inside } else { &mut outside }.push((run.started_at, value));
        }
        let runs = inside.iter().filter(|(start, _)| shown.contains(start));
        let span = *shown.end() - from;
        let step = (span / STEPS / HOUR + 1) * HOUR;
        let statistic = level.as_ref().map_or(Statistic::Mean, |it| it.statistic);
        let wanted = if level.is_some() && statistic != Statistic::Median { RUNS_FOR_A_TAIL } else { RUNS_IN_WINDOW };
        let length = (DAY.max(span * wanted / (runs.count() as i64).max(wanted)) + step - 1) / step * step;

        let ends = (0..=span / step).rev().map(|age| *shown.end() - age * step);
        let [outside, inside] = [outside, inside].map(|values| points(values, ends.clone(), length, statistic));
        let marks = incident.payloads.iter().take(MARKS).filter_map(|odds| {
            Some(Mark { payload: odds.name.clone(), at: *created.get(&*odds.name)?, probability: odds.probability })
        });
        let mut payloads: Vec<Mark> = marks.collect();
        payloads.sort_by_key(|mark| mark.at);
        let (window_hours, step_hours) = (length / HOUR, step / HOUR);
        Some(Chart { test: incident.lead().into(), measure, window_hours, step_hours, inside, outside, payloads })
    }

    /// The lead's value in each run: its metric, its seconds, or else 1 for a pass and 0 for a failure, as its
    /// incident counts them.
    fn values(&self, incident: &Incident, measure: Measure) -> Option<Vec<(RunIndex, f64)>> {
        let (history, lead) = (self.history, incident.tests.first()?);
        let all = |readings: &Vec<Reading>| readings.iter().map(|it| (it.run, it.value.into())).collect();
        if let Some(metric) = &lead.metric {
            return history
                .metrics
                .iter()
                .find(|it| it.test == lead.name && it.metric == metric.name)
                .map(|it| all(&it.readings));
        }
        let test = history.test_index(&lead.name)?;
        if measure == Measure::Duration {
            return Some(history.timings.get(test).map(all).unwrap_or_default());
        }
        let value = |run: RunIndex| {
            let passed = match (history.failure(run, test), measure) {
                (Some(failure), Measure::FirstTryRate) => failure.flake.then_some(false)?,
                (Some(failure), _) => failure.flake || (incident.setup && self.has_failed_test[run]),
                (None, _) => true,
            };
            Some((run, f64::from(u8::from(passed))))
        };
        let rosters =
            history.rosters.iter().zip(&self.runs_of_rosters).filter(|(it, _)| it.binary_search(&test).is_ok());
        Some(rosters.flat_map(|(_, runs)| runs).copied().filter_map(value).collect())
    }
}

/// A point for each window of `length` that has values. Those are given with their runs' starts.
fn points(
    mut values: Vec<(Time, f64)>,
    ends: impl Iterator<Item = Time>,
    length: i64,
    statistic: Statistic,
) -> Vec<Point> {
    values.sort_unstable_by_key(|&(start, _)| start);
    let point = |at: Time| {
        let [from, to] = [at - length, at].map(|edge| values.partition_point(|&(start, _)| start <= edge));
        let mut own = Vec::from_iter(values[from..to].iter().map(|&(_, value)| value));
        Some(Point { at, value: significant(statistic.of(&mut own)?, 4), runs: own.len() as u32 })
    };
    ends.filter_map(point).collect()
}
