//! Incidents: what broke, where and since when.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Change, Job, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Open,
    /// Its tests stopped running while it was open.
    Stale,
    Recovered,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            State::Open => "open",
            State::Stale => "stale",
            State::Recovered => "recovered",
        }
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
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::PassRate => "pass-rate",
            Kind::FlakeRate => "flake-rate",
            Kind::Duration => "duration",
            Kind::BelowBaseline => "below-baseline",
            Kind::NewTest => "new-test",
        }
    }
}

/// The jobs that have one of the listed values in every listed dimension. Empty means all jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Scope(pub BTreeMap<String, Vec<String>>);

impl Scope {
    /// The dimension whose values are job names.
    pub const JOB: &str = "job";

    /// From dimensions and values. The values of one dimension are alternatives.
    pub fn of(variants: &[(String, String)]) -> Scope {
        let mut scope = Scope::default();
        for (dimension, value) in variants {
            scope.0.entry(dimension.clone()).or_default().push(value.clone());
        }
        scope
    }

    pub fn contains(&self, job: &Job) -> bool {
        self.0.iter().all(|(dimension, values)| {
            let value = if dimension == Scope::JOB { Some(&job.name) } else { job.variants.get(dimension) };
            value.is_some_and(|value| values.contains(value))
        })
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> =
            self.0.iter().map(|(dimension, values)| format!("{dimension}={}", values.join(","))).collect();
        if parts.is_empty() { f.write_str("all jobs") } else { f.write_str(&parts.join(" ")) }
    }
}

/// A 95% interval for a moment: after `earliest`, up to and including `latest`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    pub earliest: Time,
    pub estimate: Time,
    pub latest: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub runs: u32,
    pub passes: u32,
}

impl Counts {
    pub fn add(&mut self, passed: bool) {
        self.runs += 1;
        self.passes += u32::from(passed);
    }

    pub fn failures(self) -> u32 {
        self.runs - self.passes
    }

    /// The share that passed, if any ran.
    pub fn rate(self) -> Option<f64> {
        (self.runs > 0).then(|| f64::from(self.passes) / f64::from(self.runs))
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.runs += other.runs;
        self.passes += other.passes;
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Counts>>(parts: I) -> Counts {
        let mut total = Counts::default();
        parts.for_each(|part| total += part);
        total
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
/// in a `duration` incident only a pass at the usual speed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestChange {
    pub name: String,
    pub before: Counts,
    /// From the onset to the recovery, if there is one.
    pub after: Counts,
    /// One-sided Fisher test of `before` against `after`. For reading only: it decides nothing.
    pub p_value: f64,
    pub duration: Option<Slowdown>,
    /// A row for a whole job or CI step.
    pub step: bool,
}

/// A payload of the onset window, and the chance that it was the first to carry the cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PayloadOdds {
    pub name: String,
    pub probability: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suspect {
    #[serde(flatten)]
    pub change: Change,
    /// The payloads in which it first arrived, one for each stream.
    pub payloads: Vec<String>,
    /// The other packages of the same source, which changed with it.
    #[serde(default)]
    pub subpackages: Vec<String>,
    /// The change that reverted it.
    pub reverted_by: Option<String>,
    /// It was reverted, and the incident went on.
    #[serde(default)]
    pub cleared: bool,
    /// The weightiest first.
    pub reasons: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Relevance {
    Matters,
    /// The tests never ran with the other values, so those say nothing.
    OnlyRunsThere,
    DoesNotMatter,
    TooFewRuns,
}

/// The runs since the onset that have one value of a dimension and fit the rest of the scope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ValueCounts {
    pub value: String,
    pub before: Counts,
    pub after: Counts,
    /// Null when there are too few runs to tell.
    pub affected: Option<bool>,
}

/// Whether one variant dimension has a bearing on an incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DimensionFinding {
    pub dimension: String,
    pub relevance: Relevance,
    /// The finding in plain words.
    pub text: String,
    pub values: Vec<ValueCounts>,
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

/// A failure message that is common in an incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub signature: String,
    /// The whole message of `example`.
    pub text: String,
    pub count: u32,
    /// None of the incident's tests failed this way before the onset.
    pub new: bool,
    pub example: Example,
}

/// The chance that a moment lies after `from`, up to and including `to`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub from: Time,
    pub to: Time,
    pub chance: f64,
}

/// A run as incidents know it. Their traces share it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ObservedRun {
    pub job: String,
    pub run_id: String,
    pub started_at: Time,
    /// See [`super::HistoryRun::at`].
    pub at: Time,
    pub payload: Option<Arc<str>>,
    pub stream: Arc<str>,
}

/// One run in an incident's scope that ran its tests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub run: Arc<ObservedRun>,
    /// The run shows the symptom.
    pub hit: bool,
    /// The chance that this job shows the symptom without the cause.
    pub usual: f64,
}

impl Deref for Observation {
    type Target = ObservedRun;

    fn deref(&self) -> &ObservedRun {
        &self.run
    }
}

/// The runs behind an incident, for the steps that reason further about it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// By `at`, from some way before the onset to the newest run. Other incidents of the same tests are left out.
    pub observations: Vec<Observation>,
    /// The chance that the cause strikes a run that has it.
    pub severity: f64,
    /// When the cause first arrived, in order of time.
    pub onset: Vec<Gap>,
}

impl Trace {
    /// The log odds that one run gives for "it has the cause" against "it has not".
    pub fn log_odds(&self, seen: &Observation) -> f64 {
        run_log_odds(self.severity, seen.usual, seen.hit)
    }
}

/// What one run says for a cause of this `severity`, where a hit has the `usual` chance without it.
pub fn run_log_odds(severity: f64, usual: f64, hit: bool) -> f64 {
    if hit { severity * (1.0 - usual) / usual } else { -severity }.ln_1p()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Incident {
    pub id: String,
    /// The ids of incidents that turned out to be this one.
    pub aliases: Vec<String>,
    /// The as-of time of the analysis that first reported it.
    pub first_seen: Option<Time>,
    pub state: State,
    pub kind: Kind,
    /// A step or install fails with no failing test under it.
    pub setup: bool,
    /// Seen across the runs of many different pull requests.
    pub presubmits: bool,
    pub release: Option<String>,
    pub scope: Scope,
    /// The jobs in scope that ran one of the tests after the onset.
    pub jobs: Vec<String>,
    /// Null only for `below-baseline` and `new-test`.
    pub onset: Option<Interval>,
    pub recovery: Option<Interval>,
    /// The start of the newest run of its tests in scope.
    pub last_run: Time,
    /// Log odds for a change against chance, beyond what an incident needs.
    pub evidence: f64,
    /// How many more runs failed than usual.
    pub excess_failed_runs: f64,
    /// The most telling first, and rows for jobs and CI steps last.
    pub tests: Vec<TestChange>,
    pub variants: Vec<DimensionFinding>,
    /// The commonest first.
    pub messages: Vec<Message>,
    /// The first and the newest runs that show it.
    pub examples: Vec<Example>,
    /// The likeliest first.
    pub payloads: Vec<PayloadOdds>,
    /// Every change in the onset window, most likely first.
    pub suspects: Vec<Suspect>,
    /// Other releases in which the same test broke at the same moment, which points outside the payload.
    pub also_in: Vec<String>,
    /// Whatever else a reader should know, a sentence each.
    pub notes: Vec<String>,
    /// What people have recorded about it, if anything.
    pub triage: Option<super::Triage>,
    #[serde(skip)]
    pub trace: Trace,
}

impl Incident {
    /// The least `evidence` of a sign that is worth watching.
    pub const WORTH_WATCHING: f64 = -2.5;

    /// As a sign that is too weak to be an incident.
    pub fn is_worth_watching(&self) -> bool {
        self.state == State::Open && self.evidence > Incident::WORTH_WATCHING
    }

    /// Those that it had before a merge, and its own.
    pub fn ids(&self) -> impl Iterator<Item = &String> {
        self.aliases.iter().chain([&self.id])
    }

    pub fn names(&self, test: &str) -> bool {
        self.tests.iter().any(|change| change.name == test)
    }

    /// Code of this age lies before the whole onset interval.
    pub fn began_after(&self, at: Time) -> bool {
        self.onset.is_some_and(|onset| at <= onset.earliest)
    }

    /// Code of this age lies after the whole recovery interval.
    pub fn was_over_by(&self, at: Time) -> bool {
        self.recovery.is_some_and(|recovery| at >= recovery.latest)
    }

    /// When it recovered or its tests stopped running.
    pub fn ended(&self) -> Option<Time> {
        match self.state {
            State::Open => None,
            State::Stale => Some(self.last_run),
            State::Recovered => self.recovery.map(|recovery| recovery.estimate),
        }
    }

    /// The runs of the trace from the likeliest onset to the likeliest recovery.
    pub fn affected_runs(&self) -> impl Iterator<Item = &Observation> {
        let all = &self.trace.observations[..];
        let later = &all[self.onset.map_or(0, |onset| all.partition_point(|seen| seen.at < onset.estimate))..];
        later[..self.recovery.map_or(later.len(), |end| later.partition_point(|seen| seen.at < end.estimate))].iter()
    }

    /// The test that tells most.
    pub fn lead(&self) -> &str {
        self.tests.first().map_or("", |test| &test.name)
    }
}
