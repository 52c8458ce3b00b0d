//! What a user can tune in the analysis.

use anyhow::{Context, Result};
use regex::RegexSet;
use serde::{Deserialize, Serialize};

use super::{Kind, MetricRules, Scope};

/// How much evidence makes an incident. Each step is a factor of about ten in the odds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sensitivity {
    Low,
    #[default]
    Normal,
    High,
}

/// The `[detect]` table of the configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DetectSettings {
    pub sensitivity: Sensitivity,
    /// The smallest fall in a pass rate that is an incident, from 0 to 1.
    pub min_drop: f64,
    /// Count a test that passed only on retry as failed.
    pub flakes_fail: bool,
    /// Regular expressions for rows that stand for a whole job or CI step, and so fail whenever a test does.
    pub step_patterns: Vec<String>,
    /// From the `[metrics]` tables.
    #[serde(skip_deserializing)]
    pub metrics: MetricRules,
}

impl DetectSettings {
    /// Matches the rows that stand for a whole job or CI step.
    pub fn steps(&self) -> Result<RegexSet> {
        RegexSet::new(&self.step_patterns).context("detect.step_patterns")
    }
}

impl Default for DetectSettings {
    fn default() -> DetectSettings {
        DetectSettings {
            sensitivity: Sensitivity::Normal,
            min_drop: 0.05,
            flakes_fail: false,
            metrics: MetricRules::default(),
            step_patterns: [
                r"^(Overall|Pod)$",
                r"^(operator|job|step graph)\.",
                r"(^|\.)Run (multi-stage test|template) ",
            ]
            .map(String::from)
            .into(),
        }
    }
}

/// The `[gate]` table of the configuration.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GateSettings {
    /// Regular expressions for the jobs that can block. With none, the release controller's blocking jobs, else all.
    pub jobs: Vec<String>,
    /// Only jobs with these variants can block.
    pub variants: Scope,
    /// The kinds of incident that can block.
    pub kinds: Vec<Kind>,
    /// Regular expressions for tests that only warn.
    pub informing_tests: Vec<String>,
    /// The jobs that a payload must have run, if not the usual ones.
    pub required: Option<Vec<String>>,
    /// The finished runs that each required job needs.
    pub min_runs: usize,
}

impl Default for GateSettings {
    fn default() -> GateSettings {
        GateSettings {
            jobs: vec![],
            variants: Scope::default(),
            kinds: vec![Kind::PassRate, Kind::NewTest, Kind::BelowBaseline],
            informing_tests: vec![],
            required: None,
            min_runs: 1,
        }
    }
}
