//! The series behind an incident's chart: its lead test, inside and outside its scope.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::history::rates::{Windows, sliding};
use crate::model::stats::median;
use crate::model::{Counts, DAY, HOUR, History, Incident, Kind, PerJob, TestIndex, Time};

/// The most steps in a series, and the most payloads that are marked.
const STEPS: i64 = 90;
const MARKS: usize = 40;
/// How much is shown before the onset and after the end.
const MARGIN: i64 = 14 * DAY;
/// A window lasts a day at least, and long enough to hold about this many runs in scope.
const RUNS_IN_WINDOW: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    PassRate,
    /// A pass that needed a retry counts as a failure.
    FirstTryRate,
    /// The median seconds of clean passes.
    Duration,
}

/// The value in the window that ends at `at`. A window without runs has no point.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Point {
    pub at: Time,
    /// A share from 0 to 1, or seconds.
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

impl Chart {
    /// `created` gives a payload's time.
    pub(super) fn of(incident: &Incident, history: &History, created: &BTreeMap<&str, Time>) -> Result<Option<Chart>> {
        let Some(test) = history.test_index(incident.lead()) else { return Ok(None) };
        let first = history.runs.iter().map(|run| run.started_at).min().unwrap_or_default();
        let from = incident.onset.map_or(first, |onset| first.max(onset.earliest - MARGIN));
        let to = incident.ended().map_or(history.as_of, |ended| ended + MARGIN);
        let shown = from..=to.min(history.as_of);
        let in_scope: PerJob<bool> = history.jobs.iter().map(|job| incident.scope.contains(job)).collect();
        let runs = history
            .runs
            .iter()
            .filter(|run| in_scope[run.job] && shown.contains(&run.started_at) && history.ran(run, test));
        let span = *shown.end() - from;
        let step = (span / STEPS / HOUR + 1) * HOUR;
        let length =
            (DAY.max(span * RUNS_IN_WINDOW / (runs.count() as i64).max(RUNS_IN_WINDOW)) + step - 1) / step * step;

        let measure = match incident.kind {
            Kind::Duration => Measure::Duration,
            Kind::FlakeRate => Measure::FirstTryRate,
            _ => Measure::PassRate,
        };
        let frame = Frame { history, test, shown, length, step };
        let [outside, inside] =
            if measure == Measure::Duration { frame.durations(&in_scope) } else { frame.rates(incident, measure)? };
        let marks = incident.payloads.iter().take(MARKS).filter_map(|odds| {
            Some(Mark { payload: odds.name.clone(), at: *created.get(&*odds.name)?, probability: odds.probability })
        });
        let mut payloads: Vec<Mark> = marks.collect();
        payloads.sort_by_key(|mark| mark.at);
        let (window_hours, step_hours) = (length / HOUR, step / HOUR);
        Ok(Some(Chart { test: incident.lead().into(), measure, window_hours, step_hours, inside, outside, payloads }))
    }
}

/// One test's sliding windows. The methods return two series: outside the incident's scope, then inside it.
struct Frame<'a> {
    history: &'a History,
    test: TestIndex,
    shown: RangeInclusive<Time>,
    length: i64,
    step: i64,
}

impl Frame<'_> {
    fn rates(&self, incident: &Incident, measure: Measure) -> Result<[Vec<Point>; 2]> {
        let by: Vec<String> = incident.scope.0.keys().cloned().collect();
        let mut sides = [BTreeMap::<Time, Counts>::new(), BTreeMap::new()];
        for series in sliding(self.history, &[self.test], &by, Windows { length: self.length, step: Some(self.step) })?
        {
            let inside = incident.scope.0.values().zip(&series.values).all(|(values, value)| values.contains(value));
            for window in series.earlier.iter().chain([&series.newest]).filter(|it| self.shown.contains(&it.end)) {
                let mut counts = window.tally.counts;
                counts.passes -= if measure == Measure::FirstTryRate { window.tally.flakes } else { 0 };
                *sides[usize::from(inside)].entry(window.end).or_default() += counts;
            }
        }
        let point = |(at, counts): (Time, Counts)| Some(Point::new(at, counts.rate()?, counts.runs));
        Ok(sides.map(|side| side.into_iter().filter_map(point).collect()))
    }

    fn durations(&self, in_scope: &PerJob<bool>) -> [Vec<Point>; 2] {
        let timings = self.history.timings.get(self.test).map_or(&[][..], Vec::as_slice);
        let (from, to) = (*self.shown.start(), *self.shown.end());
        [false, true].map(|inside| {
            let point = |at: Time| {
                let seen = timings.iter().filter(|timing| {
                    let run = &self.history.runs[timing.run];
                    in_scope[run.job] == inside && (0..self.length).contains(&(at - run.started_at))
                });
                let mut seconds: Vec<f64> = seen.map(|timing| timing.seconds.into()).collect();
                Some(Point::new(at, median(&mut seconds)?, seconds.len() as u32))
            };
            (0..=(to - from) / self.step).rev().filter_map(|age| point(to - age * self.step)).collect()
        })
    }
}

impl Point {
    fn new(at: Time, value: f64, runs: u32) -> Point {
        Point { at, value: (value * 1e4).round() / 1e4, runs }
    }
}
