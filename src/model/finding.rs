//! What the detector finds: which tests got worse, where and since when.

use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::metric::{DURATION, SECONDS};
use super::{Counts, DimensionFinding, MetricChange, Scope, Statistic, Time, Trace, ValueCounts};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Open,
    /// Its tests stopped running while it was open.
    Stale,
    Recovered,
    /// It was announced, and later runs explained it away.
    Withdrawn,
}

impl State {
    pub const ALL: [State; 4] = [State::Open, State::Stale, State::Recovered, State::Withdrawn];

    pub fn name(self) -> &'static str {
        match self {
            State::Open => "open",
            State::Stale => "stale",
            State::Recovered => "recovered",
            State::Withdrawn => "withdrawn",
        }
    }

    /// Whether nothing is broken any more, as far as it is known.
    pub fn is_over(self) -> bool {
        self >= State::Recovered
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    PassRate,
    FlakeRate,
    Duration,
    BelowBaseline,
    NewTest,
    Metric,
}

impl Kind {
    /// Whether its tests fail, and do not merely retry or take longer.
    pub fn fails(self) -> bool {
        self != Kind::FlakeRate && !self.is_measured()
    }

    /// Whether it is of a number, and not of passes and failures.
    pub fn is_measured(self) -> bool {
        matches!(self, Kind::Duration | Kind::Metric)
    }

    pub fn name(self) -> &'static str {
        match self {
            Kind::PassRate => "pass-rate",
            Kind::FlakeRate => "flake-rate",
            Kind::Duration => "duration",
            Kind::BelowBaseline => "below-baseline",
            Kind::NewTest => "new-test",
            Kind::Metric => "metric",
        }
    }
}

/// A 95% interval for a moment: after `earliest`, up to and including `latest`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    pub earliest: Time,
    pub estimate: Time,
    pub latest: Time,
}

impl Interval {
    /// Whether both may be the same moment.
    pub fn overlaps(self, other: Interval) -> bool {
        self.earliest < other.latest && other.earliest < self.latest
    }
}

/// Median seconds of clean passes before, during and after a slowdown.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Slowdown {
    pub before_s: f64,
    pub after_s: f64,
    pub recovered_s: Option<f64>,
}

/// One test of an incident, in the incident's jobs. In a `flake-rate` incident only a first-try pass is a pass, and
/// in a `duration` or `metric` incident only a run at the usual level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestChange {
    pub name: String,
    /// The 14 days before the onset, and at least 30 runs of each job, in the jobs that have run it since.
    pub before: Counts,
    /// From the onset to the recovery, if there is one.
    pub after: Counts,
    /// Since the recovery, if there is one.
    pub since_recovery: Option<Counts>,
    /// One-sided Fisher test of `before` against `after`. It plays no part in `evidence`. For a row that stands
    /// for a job or CI step, it decides whether the row is listed, and whether a set-up failure is reported at all.
    pub p_value: f64,
    pub duration: Option<Slowdown>,
    /// A test is listed once for each of its metrics that moved.
    pub metric: Option<MetricChange>,
    /// A row for a whole job or CI step.
    pub step: bool,
}

impl TestChange {
    /// Its name, with its metric's if it has one.
    pub fn id(&self) -> &str {
        self.metric.as_ref().map_or(&self.name, |metric| &metric.label)
    }

    /// The change in its duration or in its metric.
    pub fn level(&self) -> Option<MetricChange> {
        let of_duration = |Slowdown { before_s, after_s, recovered_s }| MetricChange {
            name: DURATION.into(),
            label: self.name.clone(),
            unit: Some(SECONDS.into()),
            statistic: Statistic::Median,
            before: before_s,
            after: after_s,
            recovered: recovered_s,
        };
        self.metric.clone().or_else(|| self.duration.map(of_duration))
    }

    /// By how much its pass rate fell. `None` unless it ran both before and after.
    pub fn drop(&self) -> Option<f64> {
        Some(self.before.rate()? - self.after.rate()?)
    }
}

/// One result that shows an incident.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    pub job: String,
    pub run_id: String,
    pub started_at: Time,
    pub test: String,
    pub url: Option<String>,
}

/// A failure message that is common in a finding, with its changing parts masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub signature: String,
    pub count: u32,
    /// None of the finding's tests failed this way before the onset.
    pub new: bool,
    pub example: Example,
}

/// Tests that got worse together. It depends only on its history and on what was announced; an [`super::Incident`] adds
/// what comes from elsewhere. The fields that the two share in JSON are described in `incident_json.rs`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub state: State,
    pub kind: Kind,
    pub setup: bool,
    pub outage: bool,
    pub presubmits: bool,
    pub release: Option<String>,
    pub scope: Scope,
    pub jobs: Vec<String>,
    /// By the age of the code under test.
    pub onset: Option<Interval>,
    /// The onset by the runs' starts, if they show that the cause is outside the code.
    pub by_clock: Option<Interval>,
    pub recovery: Option<Interval>,
    pub withdrawn_at: Option<Time>,
    pub last_run: Time,
    pub evidence: f64,
    pub excess_failed_runs: f64,
    pub tests: Vec<TestChange>,
    pub variants: Vec<DimensionFinding>,
    /// The commonest first.
    pub signatures: Vec<Signature>,
    pub examples: Vec<Example>,
    /// The detector's notes for the reader, a sentence each.
    pub remarks: Vec<String>,
    /// The ids of the announced incidents that it is.
    pub carries_on: Vec<String>,
    /// Stored apart, because traces share their runs.
    #[serde(skip)]
    pub trace: Trace,
}

impl Finding {
    /// The least `evidence` of a sign that is worth watching.
    pub const WORTH_WATCHING: f64 = -2.5;

    /// Whether a finding that is too weak to be an incident should be shown as a sign to watch.
    pub fn is_worth_watching(&self) -> bool {
        self.state == State::Open && self.evidence > Finding::WORTH_WATCHING
    }

    /// Its scope, or its job if it has only one.
    pub fn scope_in_words(&self) -> String {
        if let [job] = &self.jobs[..] { job.clone() } else { self.scope.to_string() }
    }

    /// Whether the counts of a value say that it is affected or, within the scope, have a hit and are too few to tell.
    pub fn shows_on(&self, dimension: &str, counts: &ValueCounts) -> bool {
        let is_inside = self.scope.0.get(dimension).is_none_or(|values| values.contains(&counts.value));
        counts.affected.unwrap_or(is_inside && counts.after.failures() > 0)
    }

    pub fn kind_in_words(&self) -> &'static str {
        match self.kind {
            _ if self.outage => "outage",
            Kind::NewTest if self.tests.first().is_some_and(|lead| lead.step) => "new step",
            _ if self.setup => "set-up",
            kind => kind.name(),
        }
    }

    /// The onset that people are told.
    pub fn began(&self) -> Option<Interval> {
        self.onset.map(|onset| self.by_clock.unwrap_or(onset))
    }

    /// Whether it has enough evidence, or was announced when it had.
    pub fn is_incident(&self) -> bool {
        self.evidence >= 0.0 || !self.carries_on.is_empty()
    }

    /// Adds those of `tests` that it lacks. Rows for jobs and steps stay last.
    pub fn add_tests(&mut self, mut tests: Vec<TestChange>) {
        let known = FxHashSet::from_iter(self.tests.iter().map(TestChange::id));
        tests.retain(|test| !known.contains(test.id()));
        self.tests.extend(tests);
        let has_step_lead = self.tests[0].step;
        self.tests.sort_by_key(|test| test.step && !has_step_lead);
    }

    /// Whether `test` is one of its tests.
    pub fn names(&self, test: &str) -> bool {
        self.tests.iter().any(|change| change.name == test)
    }

    /// Its tests, without the rows for jobs and steps that fail only because those tests do.
    pub fn own_tests(&self) -> impl Iterator<Item = &TestChange> {
        let has_only_steps = self.tests.iter().all(|test| test.step);
        self.tests.iter().filter(move |test| has_only_steps || !test.step || self.kind.is_measured())
    }

    /// Whether its tests have messages, and had failed with each of them before it.
    pub fn is_in_old_ways(&self) -> bool {
        !self.signatures.is_empty() && self.signatures.iter().all(|signature| !signature.new)
    }

    /// When it recovered, was withdrawn, or its tests stopped running.
    pub fn ended(&self) -> Option<Time> {
        match self.state {
            State::Open => None,
            State::Stale => Some(self.last_run),
            State::Recovered => self.recovery.map(|recovery| recovery.estimate),
            State::Withdrawn => self.withdrawn_at,
        }
    }

    /// The name of the test that shows it most clearly.
    pub fn lead(&self) -> &str {
        self.tests.first().map_or("", |test| &test.name)
    }

    /// The same with its metric's name, if it has one.
    pub fn lead_id(&self) -> &str {
        self.tests.first().map_or("", TestChange::id)
    }

    /// Its kind, and the other kind of number if that moved with it.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        let duration = self.tests.iter().any(|test| test.duration.is_some()).then_some(Kind::Duration);
        let metric = self.tests.iter().any(|test| test.metric.is_some()).then_some(Kind::Metric);
        [self.kind].into_iter().chain(duration).chain(metric)
    }
}
