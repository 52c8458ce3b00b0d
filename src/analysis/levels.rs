//! A metric's median and percentiles in windows of time, and the result of `onset rates --metric`.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::estimate::{Comparison, Direction, Estimate, in_one_mix};
use super::rates::{Question, dimensions};
use super::selection::{check_known, meant_by};
use super::{Context, Selection, against};
use crate::history::{self, View};
use crate::model::metric::{DURATION, significant};
use crate::model::stats::quantile;
use crate::model::{Better, History, JobIndex, Reading, Scope, Statistic, Time, UNKNOWN, Variants, words};

/// The most windows of one row.
const MOST_WINDOWS: i64 = 1000;

/// A metric's values in some runs. The figures are null if there are none.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Spread {
    pub runs: usize,
    pub p5: Option<f64>,
    pub p25: Option<f64>,
    pub median: Option<f64>,
    pub p75: Option<f64>,
    pub p95: Option<f64>,
    pub mean: Option<f64>,
}

impl Spread {
    fn of(mut values: Vec<f64>) -> Spread {
        let [p5, p25, p75, p95] = [0.05, 0.25, 0.75, 0.95].map(|share| quantile(&mut values, share));
        let [median, mean] = [Statistic::Median, Statistic::Mean].map(|it| it.of(&mut values).map(rounded));
        Spread { runs: values.len(), p5, p25, median, p75, p95, mean }
    }
}

/// The runs that started after `start`, up to and including `end`, beside those that they are compared with.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Level {
    pub start: Time,
    pub end: Time,
    pub current: Spread,
    /// The window before, or with `--against` the other jobs in the same window.
    pub other: Spread,
    /// `before` is of the other runs.
    pub median: Comparison,
    /// It tells more of a count that is usually zero.
    pub mean: Comparison,
}

/// A run's start, its job and its value.
type Sample = (Time, JobIndex, f64);

impl Level {
    /// Both lists have the oldest first. Without `others`, the window before stands in.
    pub(super) fn of(own: &[Sample], others: Option<&[Sample]>, end: Time, length: i64) -> Level {
        let within = |all: &[Sample], end: Time| {
            let [from, to] = [end - length, end].map(|edge| all.partition_point(|it| it.0 <= edge));
            Vec::from_iter(all[from..to].iter().rev().map(|&(_, job, value)| (job, value)))
        };
        let sides = [others.map_or_else(|| within(own, end - length), |others| within(others, end)), within(own, end)];
        let whole = sides.clone().map(|side| Vec::from_iter(side.into_iter().map(|it| it.1)));
        let compared = if others.is_some() { whole.clone() } else { in_one_mix(sides) };
        let [median, mean] =
            [Estimate::median, Estimate::mean].map(|figure| Comparison::new(compared.clone().map(figure)));
        let [other, current] = whole.map(Spread::of);
        Level { start: end - length, end, current, other, median, mean }
    }

    /// Orders the more clearly worse first.
    pub(super) fn by_concern(&self, other: &Level, better: Better) -> Ordering {
        let [own, other] = [self, other].map(|level| level.concern(better));
        other.0.cmp(&own.0).then(other.1.total_cmp(&own.1))
    }

    /// Higher for what is more clearly worse.
    fn concern(&self, better: Better) -> (i8, f64) {
        let (worse, sign) = if better == Better::Lower { (Direction::Rose, 1.0) } else { (Direction::Fell, -1.0) };
        let share = self
            .mean
            .change
            .zip(self.mean.before)
            .map_or(0.0, |(by, from)| sign * by.value / from.value.abs().max(1e-300));
        (
            i8::from([self.median.direction, self.mean.direction].contains(&worse)) - i8::from(self.current.runs == 0),
            share,
        )
    }
}

/// A reading's value without the digits that 32 bits add to it.
pub(super) fn rounded(value: impl Into<f64>) -> f64 {
    significant(value.into(), 7)
}

#[derive(Serialize, JsonSchema)]
pub struct MetricRates {
    pub metric: String,
    pub unit: Option<String>,
    pub better: Better,
    /// The length of a window.
    pub window_s: i64,
    pub by: Vec<String>,
    /// The jobs of `--against`.
    pub against: Option<Scope>,
    /// The most clearly worse first.
    pub levels: Vec<Row>,
    /// How many more there are beyond `--limit`.
    pub omitted: usize,
    pub notes: Vec<String>,
    /// For this many of `levels`, people are shown every window and not only the newest.
    #[serde(skip)]
    pub detailed: usize,
}

/// One test's metric in the jobs that share these variants.
#[derive(Serialize, JsonSchema)]
pub struct Row {
    pub release: Option<String>,
    pub presubmits: bool,
    pub test: String,
    pub variants: Variants,
    /// Oldest first. Without `--test`, only the newest.
    pub windows: Vec<Level>,
}

impl Row {
    /// Every row has a window.
    fn newest(&self) -> &Level {
        &self.windows[self.windows.len() - 1]
    }
}

pub fn levels(
    context: &Context,
    selection: &Selection,
    (metric, against): (&str, &[(String, String)]),
    question: &Question,
) -> Result<MetricRates> {
    let (snapshot, config) = (context.snapshot()?, &context.config);
    let view = View { durations: metric == DURATION, metrics: metric != DURATION, ..selection.view() };
    let ours = context.histories(&snapshot, &view)?;
    let known = ours.iter().flat_map(|history| &history.metrics).map(|it| &*it.metric).chain([DURATION]);
    check_known("metric", metric, &known.collect())?;
    let variants = (!against.is_empty()).then(|| against::other_side(&selection.variants, against)).transpose()?;
    let scope = variants.as_deref().map(Scope::of);
    let theirs =
        variants.map(|variants| history::load(&snapshot, config, &View { variants, ..view }).context("--against"));
    let theirs = theirs.transpose()?;
    if let Some((theirs, scope)) = theirs.as_ref().zip(scope.as_ref()) {
        against::check_sides(&ours, theirs, &Scope::of(&selection.variants), scope)?;
    }
    let by = dimensions(question.by, &ours)?;
    let shared_by = against::shared_dimensions(&by, against);
    let names = BTreeSet::from_iter(ours.iter().flat_map(|history| series(history, metric).into_keys()));
    let fits = meant_by(question.test.unwrap_or_default(), question.test.is_some_and(|name| names.contains(name)));
    if let Some(asked) = question.test.filter(|_| !names.iter().any(|name| fits(name))) {
        bail!("no test with {metric} has {asked:?} in its name{}", words::did_you_mean(asked, names.iter().copied()));
    }
    let is_owned = selection.owner_filter(&snapshot, config, &ours)?;
    let is_chosen = |test: &str| fits(test) && is_owned(test);

    let mut rows = vec![];
    for history in &ours {
        let other = theirs.as_ref().map(|all| against::counterpart(all, history));
        let others = other.flatten().map(|other| (other, series(other, metric)));
        for (test, readings) in series(history, metric).into_iter().filter(|(test, _)| is_chosen(test)) {
            let others = others.as_ref().and_then(|(other, all)| Some(by_variant(other, all.get(test)?, &shared_by)));
            for (variants, own) in by_variant(history, readings, &by) {
                let shared = Variants::from_iter(variants.clone().into_iter().filter(|it| shared_by.contains(&it.0)));
                let others = other.map(|_| others.as_ref().and_then(|all| all.get(&shared)).map_or(&[][..], |it| it));
                let step = question.windows().step;
                let earlier = step.map_or(0, |step| (history.as_of - own[0].0).max(0) / step);
                ensure!(earlier < MOST_WINDOWS, "that is more than {MOST_WINDOWS} windows; give a longer --step");
                let ends = (0..=earlier).rev().map(|age| history.as_of - age * step.unwrap_or_default());
                let windows = Vec::from_iter(ends.map(|end| Level::of(&own, others, end, question.window)));
                if windows.iter().any(|it| it.current.runs + it.other.runs > 0) {
                    let (release, presubmits) = (history.release.clone(), history.presubmits);
                    rows.push(Row { release, presubmits, test: test.into(), variants, windows });
                }
            }
        }
    }
    let rule = config.detect.metrics.of(metric);
    rows.sort_by(|a, b| a.newest().by_concern(b.newest(), rule.better));
    let omitted = rows.len().saturating_sub(question.limit);
    rows.truncate(question.limit);
    Ok(MetricRates {
        metric: metric.into(),
        unit: rule.unit,
        better: rule.better,
        window_s: question.window / 1000,
        against: scope,
        levels: rows,
        notes: selection.age_notes(&ours),
        detailed: if question.test.is_some() { question.detailed } else { 0 },
        omitted,
        by,
    })
}

/// Each test's readings of one metric.
fn series<'a>(history: &'a History, metric: &str) -> BTreeMap<&'a str, &'a [Reading]> {
    let timed = history.tests.iter().zip(&history.timings).filter(|it| metric == DURATION && !it.1.is_empty());
    let others = history.metrics.iter().filter(|it| it.metric == metric).map(|it| (&it.test, &it.readings));
    timed.chain(others).map(|(test, readings)| (&**test, &**readings)).collect()
}

/// The starts and values for each combination of values of `by`, oldest first.
fn by_variant(history: &History, readings: &[Reading], by: &[String]) -> BTreeMap<Variants, Vec<Sample>> {
    let mut of_jobs = history.per_job(vec![]);
    readings
        .iter()
        .map(|it| (&history.runs[it.run], rounded(it.value)))
        .for_each(|(run, it)| of_jobs[run.job].push((run.started_at, run.job, it)));
    let mut all = BTreeMap::<Variants, Vec<Sample>>::new();
    for (job, values) in history.jobs.iter().zip(of_jobs).filter(|it| !it.1.is_empty()) {
        let value = |dimension: &String| match &**dimension {
            Scope::JOB => job.name.clone(),
            _ => job.variants.get(dimension).map_or(UNKNOWN, |it| it).to_owned(),
        };
        all.entry(by.iter().map(|dimension| (dimension.clone(), value(dimension))).collect())
            .or_default()
            .extend(values);
    }
    all.values_mut().for_each(|values| values.sort_by_key(|it| it.0));
    all
}
