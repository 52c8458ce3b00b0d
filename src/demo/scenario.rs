//! The shape of `data/demo.toml`, whose comments say what the values mean.

use std::collections::BTreeMap;

use once_cell::sync::Lazy;
use serde::{Deserialize, Deserializer};

use super::text;
use crate::model::Time;

pub(super) static SCENARIO: Lazy<Scenario> =
    Lazy::new(|| toml::from_str(include_str!("../../data/demo.toml")).expect("the scenario is valid"));

/// The owner of every repository.
pub(super) const OWNER: &str = "example";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Scenario {
    pub release: String,
    pub end: Time,
    pub streams: Vec<Stream>,
    pub steps: Steps,
    pub accidents: Accidents,
    pub tests: Vec<Tests>,
    pub regressions: Vec<Regression>,
    pub slowdown: Slowdown,
    pub innocent: Vec<Pull>,
    pub background: Background,
}

impl Scenario {
    pub(super) fn test_names(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().flat_map(|tests| &tests.names).map(String::as_str)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stream {
    pub name: String,
    pub first: Time,
    pub every_hours: i64,
    pub lag_hours: i64,
    pub jobs: Vec<Job>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Job {
    pub name: String,
    pub runs: [usize; 2],
    pub every: usize,
    pub blocking: bool,
    pub suites: Vec<String>,
}

impl Default for Job {
    fn default() -> Job {
        Job { name: String::new(), runs: [1, 1], every: 1, blocking: false, suites: Vec::new() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Steps {
    pub noise: f64,
    pub install: Step,
    pub prepare: Step,
    pub test: Step,
    pub gather: Step,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    #[serde(deserialize_with = "step_row")]
    pub name: String,
    pub minutes: f64,
}

fn step_row<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    String::deserialize(deserializer)
        .map(|step| format!("operator.Run multi-stage test e2e - e2e-{step} container test"))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Accidents {
    pub install: f64,
    pub install_message: String,
    pub outage: f64,
    pub outage_message: String,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Tests {
    pub suite: String,
    #[serde(deserialize_with = "expanded")]
    pub names: Vec<String>,
    pub fail: f64,
    pub flake: f64,
    pub message: String,
}

impl Default for Tests {
    /// Even a healthy test fails now and then.
    fn default() -> Tests {
        Tests { suite: String::new(), names: Vec::new(), fail: 0.0004, flake: 0.002, message: String::new() }
    }
}

fn expanded<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(Vec::<String>::deserialize(deserializer)?.iter().flat_map(|pattern| text::expand(pattern)).collect())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Regression {
    pub name: String,
    /// The regression affects the jobs whose names contain this text.
    pub jobs: String,
    /// The chance that it shows in a run that has the cause.
    pub chance: f64,
    pub cause: Pull,
    pub symptoms: Vec<Symptom>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Symptom {
    /// A test can fail if its name contains one of these texts.
    tests: Vec<String>,
    /// The least and the greatest number of those tests that fail in one run.
    pub count: [usize; 2],
    pub message: String,
}

impl Symptom {
    pub(super) fn can_affect(&self, test: &str) -> bool {
        self.tests.iter().any(|part| test.contains(part))
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pull {
    pub repo: String,
    pub number: u64,
    pub title: String,
    pub at: Time,
    pub revert: Option<Revert>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Revert {
    pub number: u64,
    pub title: String,
    pub at: Time,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Slowdown {
    pub minutes: f64,
    pub at: Time,
    pub package: Package,
}

/// A source package.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Package {
    /// The package's name, then the names of its sub-packages.
    pub names: Vec<String>,
    pub version: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Background {
    pub pulls_per_day: f64,
    pub rebuilds_per_day: f64,
    pub os_images_per_day: f64,
    pub packages_per_image: usize,
    #[serde(deserialize_with = "expanded")]
    pub titles: Vec<String>,
    pub packages: Vec<Package>,
    pub repos: BTreeMap<String, Vec<String>>,
}
