//! Everything that a lake knows about one test.

mod curves;
mod failures;
mod lookup;
mod metrics;
pub(super) mod name;
mod split;
mod trend;
pub(super) mod verdict;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::curves::Curves;
pub use self::failures::Failures;
pub use self::lookup::{Lookup, Request, look_up};
pub use self::metrics::MetricStanding;
pub use self::split::{Cut, Side, Split};
pub(super) use self::trend::differs;
pub use self::trend::{Durations, Trend};
pub use self::verdict::Health;
use crate::analysis::{Inquiry, TestIncidents};
use crate::facts::flaky::Records;
use crate::facts::timeline::Timeline;
use crate::history;
use crate::history::rates::{Tally, Windows, sliding};
use crate::model::{
    DetectSettings, Failure, History, HistoryRun, Incident, Job, Measured, RunIndex, Scope, TestIndex, Time,
};

/// The index of the only test in a history that [`alone`] made.
const ALONE: &[TestIndex] = &[TestIndex::from_raw_unchecked(0)];

/// So few variants are all shown, whether or not they differ.
const FEW_VARIANTS: usize = 4;

struct Question<'a> {
    /// The test's whole name.
    test: &'a str,
    /// The jobs that were asked for.
    wanted: Scope,
    /// The length of a window in milliseconds.
    window: i64,
    /// The dimensions to split by together.
    by: &'a [String],
    cut: Option<Cut>,
    /// Whether to compute the charts' curves, which needs the durations of the whole history.
    charts: bool,
}

/// The result of `onset test` for one test.
#[derive(Serialize, JsonSchema)]
pub struct Dossier {
    pub test: String,
    /// May be empty.
    pub owners: Vec<String>,
    /// The length of a window.
    pub window_s: i64,
    /// Each release that ran the test. The most relevant is first: one in which it regressed, or else the newest.
    pub releases: Vec<Standing>,
    pub notes: Vec<String>,
}

/// The test in one release.
#[derive(Serialize, JsonSchema)]
pub struct Standing {
    pub release: Option<String>,
    pub presubmits: bool,
    /// The end of the newest window.
    pub as_of: Time,
    pub last_run: Option<Time>,
    pub verdict: Health,
    pub reason: String,
    /// All jobs, then the variants that differ, then the others, each the most worrying first. Empty if it ran in neither window.
    pub variants: Vec<Trend>,
    pub duration: Option<Durations>,
    pub split: Option<Split>,
    /// By name.
    pub metrics: Vec<MetricStanding>,
    /// Its incidents of any age, open ones first.
    pub incidents: Vec<Incident>,
    pub failures: Failures,
    #[serde(skip)]
    pub curves: Curves,
    /// Set if one job alone has run it.
    #[serde(skip)]
    pub only_job: Option<String>,
    /// How many of `variants` are worth a row or a line.
    #[serde(skip)]
    pub shown: usize,
}

/// The result of `onset test` for a name that fits several.
#[derive(Serialize, JsonSchema)]
pub struct Matches {
    pub typed: String,
    pub window_s: i64,
    /// The most worrying first.
    pub matches: Vec<Match>,
}

/// A test's newest window, in the newest release that ran it then.
#[derive(Serialize, JsonSchema)]
pub struct Match {
    pub test: String,
    pub current: Tally,
}

impl Matches {
    /// `names` must be sorted.
    fn new(typed: &str, names: &[&str], histories: &[History], window: i64) -> Result<Matches> {
        let mut found: Vec<_> = names.iter().map(|&name| (f64::MIN, name, Tally::default())).collect();
        let (presubmits, others): (Vec<_>, Vec<_>) = histories.iter().partition(|history| history.presubmits);
        for history in presubmits.into_iter().chain(others) {
            let tests: Vec<TestIndex> = names.iter().filter_map(|name| history.test_index(name)).collect();
            for series in sliding(history, &tests, &[], Windows { length: window, step: None })? {
                let place = names.partition_point(|&name| name < history.tests[series.test].as_str());
                found[place] = (series.newest.concern(), names[place], series.newest.tally);
            }
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let matches = found.into_iter().map(|(_, name, current)| Match { test: name.into(), current }).collect();
        Ok(Matches { typed: typed.into(), window_s: window / 1000, matches })
    }
}

/// `histories` are those that were asked for, with every test and no durations.
fn dossier(question: &Question, histories: &[History], inquiry: &Inquiry) -> Result<Dossier> {
    let Inquiry { snapshot, config, .. } = *inquiry;
    let found = inquiry.for_test(question.test)?;
    let mut releases = Vec::new();
    for history in histories.iter().rev() {
        let Some(test) = history.test_index(question.test) else { continue };
        let mut outcomes = outcomes(history, test);
        let passes = shown(question, history, &outcomes).filter(|seen| seen.failure.is_none()).map(|seen| seen.index);
        let timings = history::timings(snapshot, config, history, question.test, passes)?;
        for seen in &mut outcomes {
            // Rounded, or 5.2 in 32 bits would print as 5.199999809.
            seen.value = timings.get(&seen.index).map(|&seconds| (f64::from(seconds) * 1e4).round() / 1e4);
        }
        let mut standing = standing(question, (history, histories), test, &outcomes, &found, &config.detect)?;
        let groups = &mut standing.failures.messages;
        let examples: Vec<_> = groups.iter().map(|group| group.example.clone()).collect();
        groups.iter_mut().zip(history::messages(snapshot, config, &examples)?).for_each(|(it, text)| it.text = text);
        releases.push(standing);
    }
    releases.sort_by_key(|it| {
        let is_uncut = it.split.as_ref().is_some_and(|split| split.pass_rate.change.is_none())
            && it.metrics.iter().all(|it| it.split.as_ref().is_some_and(|split| split.median.change.is_none()));
        (is_uncut, it.verdict != Health::Regressed, it.presubmits, it.variants.is_empty())
    });
    let owners = found.0.owners.of_test(question.test);
    Ok(Dossier { test: question.test.into(), owners, window_s: question.window / 1000, releases, notes: vec![] })
}

/// The outcomes of the last two windows.
fn recent<'a>(outcomes: &'a [Outcome], history: &History, window: i64) -> &'a [Outcome<'a>] {
    &outcomes[outcomes.partition_point(|seen| seen.run.started_at <= history.as_of - 2 * window)..]
}

/// The outcomes whose durations the result uses.
fn shown<'a>(question: &Question, history: &History, all: &'a [Outcome]) -> impl Iterator<Item = &'a Outcome<'a>> {
    let plotted = if question.charts { all } else { recent(all, history, question.window) };
    let sides = question.cut.as_ref().map(|cut| split::sides(all, cut, question.window));
    plotted.iter().chain(sides.into_iter().flatten().flatten())
}

fn standing(
    question: &Question,
    (history, all): (&History, &[History]),
    test: TestIndex,
    outcomes: &[Outcome],
    found: &TestIncidents,
    settings: &DetectSettings,
) -> Result<Standing> {
    let (window, wanted, steps) = (question.window, &question.wanted, &settings.steps()?);
    let measured = Vec::from_iter(history.metrics.iter().filter(|it| it.test == question.test));
    let own = found.incidents(history, wanted);
    let incidents = Vec::from_iter(own.iter().map(|&(incident, _)| incident));
    let current = own.iter().find(|(_, is_current)| *is_current).map(|&(incident, _)| incident);
    let detected = verdict::Detected { incidents: &incidents, current, watched: found.is_watched(history, wanted) };
    let recent = recent(outcomes, history, window);
    let records = Records::lately(Timeline::new(history), history, all, steps);
    let (record, timeline) = (records.anywhere(test, &incidents, |_| true), &records.timeline);
    let tracks = timeline.tracks(history, test, |_| true);
    let lately = verdict::Lately::of(history, timeline, &tracks, window, &incidents);
    let readings = measured.iter().flat_map(|it| &it.readings).map(|it| history.runs[it.run].started_at);
    let last_run = outcomes.last().map(|seen| seen.run.started_at).max(readings.clone().max());
    let (verdict, reason) = verdict::judge(&lately, &detected, &record, readings.count());
    // Split by all of the incident's dimensions together. One at a time, a variant that only overlaps its scope would
    // look like the cause.
    let scoped = current.map(|incident| Vec::from_iter(incident.scope.0.keys().cloned()));
    let by = scoped.as_deref().filter(|_| question.by.is_empty()).unwrap_or(question.by);
    let variants = trend::trends(&alone(history, recent), window, by, current.map(|it| &it.scope))?;
    let are_all_wanted = !question.by.is_empty() || variants.len() <= 1 + FEW_VARIANTS;
    let shown = if are_all_wanted { variants.len() } else { 1 + variants.iter().filter(|it| it.differs).count() };
    let curves = question.charts.then(|| {
        curves::curves(&alone(history, outcomes), outcomes, variants.iter().take(shown).map(|it| &it.scope), window)
    });
    let metric = |it: &&Measured| metrics::standing(question, history, by, it, settings.metrics.of(&it.metric));
    Ok(Standing {
        release: history.release.clone(),
        presubmits: history.presubmits,
        as_of: history.as_of,
        last_run,
        verdict,
        reason,
        curves: curves.transpose()?.unwrap_or_default(),
        variants,
        duration: trend::durations(recent, history.as_of, window),
        split: question.cut.as_ref().map(|cut| split::split(outcomes, cut, window)),
        metrics: measured.iter().map(metric).collect::<Result<_>>()?,
        incidents: incidents.into_iter().cloned().collect(),
        only_job: Some(&tracks).filter(|it| it.len() == 1).map(|it| history.jobs[it[0].job].name.clone()),
        shown,
        failures: failures::failures(history, test, outcomes, recent, steps),
    })
}

/// What the test did in one run.
struct Outcome<'a> {
    /// The run's index in its history.
    index: RunIndex,
    run: &'a HistoryRun,
    job: &'a Job,
    failure: Option<Failure>,
    /// Its seconds, or a metric.
    value: Option<f64>,
}

impl Outcome<'_> {
    fn passed(&self) -> bool {
        self.failure.is_none_or(|failure| failure.flake)
    }
}

/// The test's outcome in each run that ran it, oldest first. `value` is left empty.
fn outcomes<'a>(history: &'a History, test: TestIndex) -> Vec<Outcome<'a>> {
    let outcome = |(index, run): (RunIndex, &'a HistoryRun)| {
        let failure = history.failure(index, test).copied();
        Outcome { index, run, job: history.job_of(run), failure, value: None }
    };
    let mut outcomes: Vec<_> =
        history.runs.iter_enumerated().filter(|(_, run)| history.ran(run, test)).map(outcome).collect();
    outcomes.sort_by_key(|seen| seen.run.started_at);
    outcomes
}

/// A history with only these outcomes and one test, [`ALONE`], which makes sliding windows cheap to compute.
fn alone(history: &History, outcomes: &[Outcome]) -> History {
    let run = |seen: &Outcome| HistoryRun { job: seen.run.job, started_at: seen.run.started_at, ..Default::default() };
    let failures =
        (0..).zip(outcomes).filter_map(|(run, seen)| Some(Failure { run: RunIndex::new(run), ..seen.failure? }));
    History {
        as_of: history.as_of,
        jobs: history.jobs.clone(),
        runs: outcomes.iter().map(run).collect(),
        rosters: vec![ALONE.into()],
        failures: vec![failures.collect()].into(),
        ..History::default()
    }
}

fn tally<'a>(outcomes: impl Iterator<Item = &'a Outcome<'a>>) -> Tally {
    let mut tally = Tally::default();
    for seen in outcomes {
        tally.counts.add(seen.passed());
        tally.flakes += u32::from(seen.failure.is_some_and(|failure| failure.flake));
    }
    tally
}
