//! The result of `onset rates`: pass rates over sliding windows.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;

use super::selection::{self, check_known};
use super::{Context, Selection};
use crate::history::View;
use crate::history::rates::{Series, Tally, Window, Windows, sliding};
use crate::lake::Snapshot;
use crate::model::stats::wilson;
use crate::model::{DAY, History, TestIndex, Time, Variants, words};

pub struct Question<'a> {
    /// A test's name or a part of it. Without one, the result has only the newest window of every test.
    pub test: Option<&'a str>,
    /// The dimensions to split by.
    pub by: &'a [String],
    /// The length of a window, in milliseconds.
    pub window: i64,
    /// The milliseconds from one window to the next. The default is a day, or the window if that is shorter.
    pub step: Option<i64>,
    /// The most rates to keep.
    pub limit: usize,
    /// For how many rates people are shown every window, if a test is named.
    pub detailed: usize,
}

impl Question<'_> {
    pub(super) fn windows(&self) -> Windows {
        Windows { length: self.window, step: self.test.map(|_| self.step.unwrap_or(self.window.min(DAY))) }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Rates {
    /// The length of a window.
    pub window_s: i64,
    /// The dimensions that split each test.
    pub by: Vec<String>,
    /// The biggest drops first.
    pub rates: Vec<Rate>,
    /// How many more there are beyond `--limit`.
    pub omitted: usize,
    pub notes: Vec<String>,
    /// For this many of `rates`, people are shown every window and not only the newest.
    #[serde(skip)]
    pub detailed: usize,
}

/// One test in the jobs that share these variants.
#[derive(Serialize, JsonSchema)]
pub struct Rate {
    pub release: Option<String>,
    /// Whether the runs test pull requests.
    pub presubmits: bool,
    pub test: String,
    pub variants: Variants,
    /// Oldest first. Without `--test`, only the newest.
    pub windows: Vec<Figures>,
}

/// The runs that started after `start`, up to and including `end`.
#[derive(Serialize, JsonSchema)]
pub struct Figures {
    pub start: Time,
    pub end: Time,
    #[serde(flatten)]
    pub tally: Tally,
    pub pass_rate: Option<f64>,
    /// The ends of the pass rate's 95% Wilson interval.
    pub low: f64,
    pub high: f64,
    /// The window that ends at `start`.
    pub previous: Tally,
    /// The pass rate minus the previous window's.
    pub change: Option<f64>,
    /// Fisher's two-sided test of the change.
    pub p_value: Option<f64>,
}

impl From<&Window> for Figures {
    fn from(window: &Window) -> Figures {
        let Window { start, end, tally, previous } = *window;
        let (low, high) = wilson(tally.counts);
        let (change, p_value) = (window.change(), window.p_value());
        Figures { start, end, tally, pass_rate: tally.counts.rate(), low, high, previous, change, p_value }
    }
}

pub fn rates(context: &Context, selection: &Selection, question: &Question) -> Result<Rates> {
    let Question { test, window, limit, .. } = *question;
    let snapshot = context.snapshot()?;
    let histories = context.histories(&snapshot, &View { bare_verdicts: true, ..selection.view() })?;
    let by = dimensions(question.by, &histories)?;
    let chosen = owned(tests(test, &histories)?, &histories, selection, &snapshot, context)?;
    drop(snapshot);

    let mut found: Vec<(&History, Series)> = Vec::new();
    for (history, tests) in histories.iter().zip(&chosen) {
        let series = sliding(history, tests, &by, question.windows())?;
        found.extend(series.into_iter().map(|series| (history, series)));
    }
    found.sort_by(|(_, a), (_, b)| a.newest.concern().total_cmp(&b.newest.concern()).reverse());

    Ok(Rates {
        window_s: window / 1000,
        omitted: found.len().saturating_sub(limit),
        rates: found.into_iter().take(limit).map(|(history, series)| rate(history, series, &by)).collect(),
        by,
        notes: selection.age_notes(&histories),
        detailed: if test.is_some() { question.detailed } else { 0 },
    })
}

fn rate(history: &History, series: Series, by: &[String]) -> Rate {
    Rate {
        release: history.release.clone(),
        presubmits: history.presubmits,
        test: history.tests[series.test].clone(),
        variants: by.iter().cloned().zip(series.values).collect(),
        windows: series.earlier.iter().chain([&series.newest]).map(Figures::from).collect(),
    }
}

/// Checks the asked dimensions and drops repeats. It also drops `release`, since rates are always split by release.
pub(super) fn dimensions(asked: &[String], histories: &[History]) -> Result<Vec<String>> {
    let known = selection::dimensions(histories);
    let mut by = Vec::new();
    for dimension in asked.iter().map(|dimension| dimension.trim().to_owned()) {
        if dimension != "release" && !by.contains(&dimension) {
            check_known("dimension", &dimension, &known)?;
            by.push(dimension);
        }
    }
    Ok(by)
}

/// For each history, the tests that `asked` selects: the one of exactly that name, or else those whose names contain
/// it, ignoring case. `None` selects all.
pub(super) fn tests(asked: Option<&str>, histories: &[History]) -> Result<Vec<Vec<TestIndex>>> {
    let is_known = asked.is_some_and(|name| histories.iter().any(|history| history.test_index(name).is_some()));
    let fits = selection::meant_by(asked.unwrap_or_default(), is_known);
    let fitting =
        |history: &History| history.tests.iter_enumerated().filter(|(_, name)| fits(name)).map(|it| it.0).collect();
    let chosen: Vec<Vec<TestIndex>> = histories.iter().map(fitting).collect();
    if let Some(asked) = asked.filter(|_| chosen.iter().all(Vec::is_empty)) {
        let names = histories.iter().flat_map(|history| &history.tests).map(String::as_str);
        bail!("no test's name contains {asked:?}{}", words::did_you_mean(asked, names));
    }
    Ok(chosen)
}

/// Those of each history's `tests` that the selection's owner has, or all if it names none.
pub(super) fn owned(
    mut tests: Vec<Vec<TestIndex>>,
    histories: &[History],
    selection: &Selection,
    snapshot: &Snapshot,
    context: &Context,
) -> Result<Vec<Vec<TestIndex>>> {
    let is_owned = selection.owner_filter(snapshot, &context.config, histories)?;
    for (tests, history) in tests.iter_mut().zip(histories) {
        tests.retain(|&test| is_owned(&history.tests[test]));
    }
    Ok(tests)
}
