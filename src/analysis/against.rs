//! The result of `onset rates --against`: the selected jobs' pass rates beside those of other jobs, in the same windows.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail, ensure};
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::rates::{Figures, Question, dimensions, tests};
use super::{Context, Selection};
use crate::facts::run_outcome;
use crate::history::rates::{Series, Tally, Window, sliding};
use crate::history::{self, View};
use crate::model::{Counts, History, Scope, Time, Variants};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RateComparison")]
pub struct Comparison {
    /// The length of a window.
    pub window_s: i64,
    /// The dimensions that split each test.
    pub by: Vec<String>,
    /// The jobs that `--variant` selects.
    pub selected: Scope,
    /// The jobs that they are compared with.
    pub against: Scope,
    /// Whole runs in the newest window, for each release and its PRs.
    pub releases: Vec<ComparedRuns>,
    /// First the tests that are most clearly worse in the selected jobs, and last those that the others did not run.
    pub rates: Vec<ComparedRate>,
    /// How many more there are beyond `--limit`.
    pub omitted: usize,
    pub notes: Vec<String>,
    /// For this many of `rates`, people are shown every window and not only the newest.
    #[serde(skip)]
    pub detailed: usize,
}

/// How many runs passed as a whole, as `onset jobs` counts them. Flakes are not counted.
#[derive(Serialize, JsonSchema)]
pub struct ComparedRuns {
    pub release: Option<String>,
    pub presubmits: bool,
    #[serde(flatten)]
    pub window: ComparedWindow,
}

/// One test in the selected jobs that share these variants.
#[derive(Serialize, JsonSchema)]
pub struct ComparedRate {
    pub release: Option<String>,
    /// Whether the runs test pull requests.
    pub presubmits: bool,
    pub test: String,
    pub variants: Variants,
    /// Oldest first. Without `--test`, only the newest.
    pub windows: Vec<ComparedWindow>,
}

/// The runs that started after `start`, up to and including `end`.
#[derive(Serialize, JsonSchema)]
pub struct ComparedWindow {
    pub start: Time,
    pub end: Time,
    #[serde(flatten)]
    pub tally: Tally,
    pub pass_rate: Option<f64>,
    /// The ends of the pass rate's 95% Wilson interval.
    pub low: f64,
    pub high: f64,
    /// The other jobs in the same window.
    pub against: Tally,
    /// The pass rate minus that of the other jobs.
    pub difference: Option<f64>,
    /// Fisher's two-sided test of the difference.
    pub p_value: Option<f64>,
}

impl From<&Window> for ComparedWindow {
    /// The window has the other jobs in the place of the previous window, so that both are weighed in the same way.
    fn from(window: &Window) -> ComparedWindow {
        let Figures { start, end, tally, pass_rate, low, high, previous, change, p_value } = window.into();
        ComparedWindow { start, end, tally, pass_rate, low, high, against: previous, difference: change, p_value }
    }
}

/// `against` has the dimensions and values of `--against`, and is not empty.
pub fn compare(
    context: &Context,
    selection: &Selection,
    against: &[(String, String)],
    question: &Question,
) -> Result<Comparison> {
    let Question { test, window, limit, .. } = *question;
    let variants = other_side(&selection.variants, against)?;
    let (selected, other) = (Scope::of(&selection.variants), Scope::of(&variants));
    let (snapshot, view) = (context.snapshot()?, View { bare_verdicts: true, ..selection.view() });
    let ours = context.histories(&snapshot, &view)?;
    let theirs = history::load(&snapshot, &context.config, &View { variants, ..view }).context("--against")?;
    let counterpart = |own: &History| counterpart(&theirs, own);
    check_sides(&ours, &theirs, &selected, &other)?;

    let by = dimensions(question.by, &ours)?;
    let shared_by = shared_dimensions(&by, against);
    let windows = question.windows();
    let (mut releases, mut found) = (vec![], vec![]);
    for (own, chosen) in
        ours.iter().zip(super::rates::owned(tests(test, &ours)?, &ours, selection, &snapshot, context)?)
    {
        let Some(other) = counterpart(own) else { continue };
        let its_tests = Vec::from_iter(chosen.iter().filter_map(|&test| other.test_index(&own.tests[test])));
        let others = sliding(other, &its_tests, &shared_by, windows)?;
        let others: FxHashMap<_, _> =
            others.iter().map(|it| ((&other.tests[it.test], Vec::from_iter(&it.values)), it)).collect();
        for mut series in sliding(own, &chosen, &by, windows)? {
            let values = series.values.iter().zip(&by).filter(|it| shared_by.contains(it.1)).map(|it| it.0).collect();
            let other = others.get(&(&own.tests[series.test], values)).map(|it| tallies(it)).unwrap_or_default();
            let mut other = other.into_iter();
            for window in [&mut series.newest].into_iter().chain(series.earlier.iter_mut().rev()) {
                window.previous = other.next().unwrap_or_default();
            }
            found.extend((test.is_some() || series.newest.tally.counts.runs > 0).then_some((own, series)));
        }
        releases.push(ComparedRuns::of(own, other, window));
    }
    let order = |window: &Window| (window.change().is_none(), -window.concern());
    found.sort_by(|(_, a), (_, b)| {
        let (a, b) = (order(&a.newest), order(&b.newest));
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
    });

    let alone: BTreeSet<_> = ours.iter().filter(|own| counterpart(own).is_none()).map(describe).collect();
    let mut notes = selection.age_notes(ours.iter().filter(|own| counterpart(own).is_some()));
    notes.extend(alone.iter().map(|runs| format!("The runs of {runs} are left out, since none of them has {other}.")));
    Ok(Comparison {
        window_s: window / 1000,
        selected,
        against: other,
        releases,
        omitted: found.len().saturating_sub(limit),
        rates: found.into_iter().take(limit).map(|(history, series)| ComparedRate::of(history, series, &by)).collect(),
        by,
        notes,
        detailed: if test.is_some() { question.detailed } else { 0 },
    })
}

/// The variants of the other side. Where `against` replaces a selected value, the rest of the selection holds for both
/// sides, so that like is compared with like.
pub(super) fn other_side(selected: &[(String, String)], against: &[(String, String)]) -> Result<Vec<(String, String)>> {
    ensure!(
        !selected.is_empty(),
        "--against needs --variant to select what is compared with it, as in \
         `--variant featureset=techpreview --against featureset=default`"
    );
    let (replaced, kept): (Vec<_>, Vec<_>) = selected.iter().partition(|own| against.iter().any(|it| it.0 == own.0));
    Ok(kept.into_iter().filter(|_| !replaced.is_empty()).chain(against).cloned().collect())
}

/// Fails unless the two sides can be compared.
pub(super) fn check_sides(ours: &[History], theirs: &[History], selected: &Scope, other: &Scope) -> Result<()> {
    let counterpart = |own: &History| counterpart(theirs, own);
    ensure!(!theirs.is_empty(), "--against: no finished run in view has {other}");
    ensure!(
        ours.iter().any(|own| counterpart(own).is_some()),
        "--against: no release has runs both with {selected} and with {other}; releases and PRs are compared apart"
    );
    if let Some(job) = ours.iter().find_map(|own| shared_job(own, counterpart(own)?)) {
        bail!(
            "the job {job} is on both sides, {selected} and {other}; give --variant and --against different values \
             of one dimension"
        );
    }

    Ok(())
}

/// A history ends at the same moment whichever of its jobs are in view, so both sides have the same windows.
pub(super) fn counterpart<'a>(theirs: &'a [History], own: &History) -> Option<&'a History> {
    theirs.iter().find(|it| it.release == own.release && it.presubmits == own.presubmits)
}

/// The sides share no job, nor as a rule a value that --against names, so those split only the selected jobs.
pub(super) fn shared_dimensions(by: &[String], against: &[(String, String)]) -> Vec<String> {
    by.iter()
        .filter(|&dimension| dimension != Scope::JOB && against.iter().all(|it| it.0 != *dimension))
        .cloned()
        .collect()
}

/// The name of a job that both histories have.
fn shared_job<'a>(own: &'a History, other: &History) -> Option<&'a str> {
    let others: FxHashSet<_> = other.jobs.iter().map(|job| (&job.name, &job.variants)).collect();
    own.jobs.iter().find(|job| others.contains(&(&job.name, &job.variants))).map(|job| &*job.name)
}

/// Newest first.
fn tallies(series: &Series) -> Vec<Tally> {
    [&series.newest].into_iter().chain(series.earlier.iter().rev()).map(|window| window.tally).collect()
}

/// `4.14`, `PRs to 4.14` or `main`.
fn describe(history: &History) -> String {
    let release = history.release.as_deref().unwrap_or("main");
    if history.presubmits { format!("PRs to {release}") } else { release.into() }
}

impl ComparedRuns {
    fn of(own: &History, other: &History, length: i64) -> ComparedRuns {
        let (start, end) = (own.as_of - length, own.as_of);
        let tally = |history: &History| {
            let mut counts = Counts::default();
            for (run, passed) in history.runs.iter().zip(run_outcome::passed(history)) {
                if start < run.started_at && run.started_at <= end {
                    counts.add(passed);
                }
            }
            Tally { counts, flakes: 0 }
        };
        let window = ComparedWindow::from(&Window { start, end, tally: tally(own), previous: tally(other) });
        ComparedRuns { release: own.release.clone(), presubmits: own.presubmits, window }
    }
}

impl ComparedRate {
    fn of(history: &History, series: Series, by: &[String]) -> ComparedRate {
        ComparedRate {
            release: history.release.clone(),
            presubmits: history.presubmits,
            test: history.tests[series.test].clone(),
            variants: by.iter().cloned().zip(series.values).collect(),
            windows: series.earlier.iter().chain([&series.newest]).map(ComparedWindow::from).collect(),
        }
    }
}
