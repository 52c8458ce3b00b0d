//! Numbers that runs yield, such as CPU time or a count of reboots. A test's duration is one of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stats::{median, quantile};
use super::{RunIndex, words};

/// The name of the metric that every timed test has.
pub const DURATION: &str = "duration";
/// For how long one of OpenShift's backends did not answer. It is sampled once a second.
pub const DISRUPTION: &str = "disruption";
/// The unit whose values are shown as times.
pub const SECONDS: &str = "s";

/// A metric's value in one run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub run: RunIndex,
    pub value: f32,
}

/// One metric of one test. A number of the whole run has the metric's name for its test.
#[derive(Clone, Debug, PartialEq)]
pub struct Measured {
    pub test: String,
    pub metric: String,
    /// Sorted by run.
    pub readings: Vec<Reading>,
}

/// A metric's value as a source states it.
#[derive(Clone, Debug, PartialEq)]
pub struct Measurement {
    /// An index into [`super::Batch::tests`], or a number in a write's names.
    pub test: u32,
    pub metric: Arc<str>,
    pub value: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

/// How a metric's changes are judged and shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MetricRule {
    pub better: Better,
    pub unit: Option<String>,
    /// The smallest change that counts, as a share of the value before.
    pub min_change: f64,
    /// The same in the metric's unit. A change needs both.
    pub floor: f64,
}

impl MetricRule {
    pub fn usual_for(metric: &str) -> MetricRule {
        let (unit, min_change, floor) = match metric {
            DURATION => (Some(SECONDS), 0.15, 1.0),
            DISRUPTION => (Some(SECONDS), 0.02, 1.0),
            _ if metric.ends_with("_s") || metric.ends_with("_seconds") => (Some(SECONDS), 0.02, 0.0),
            _ => (None, 0.02, 0.0),
        };
        MetricRule { better: Better::Lower, unit: unit.map(String::from), min_change, floor }
    }

    /// The smallest change from `value` that counts.
    pub fn least_change(&self, value: f64) -> f64 {
        self.floor.max(self.min_change * value.abs())
    }

    /// 1 or -1. A value times this is higher when it is worse.
    pub fn sign(&self) -> f64 {
        if self.better == Better::Lower { 1.0 } else { -1.0 }
    }
}

/// The rules that the configuration states, by the metric's name in lower case.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct MetricRules(pub BTreeMap<String, MetricRule>);

impl MetricRules {
    pub fn of(&self, metric: &str) -> MetricRule {
        self.0.get(&metric.to_lowercase()).cloned().unwrap_or_else(|| MetricRule::usual_for(metric))
    }
}

/// What stands for a metric's values in some runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Statistic {
    #[default]
    Median,
    /// The bad tail, where lower is better.
    P95,
    /// The bad tail, where higher is better.
    P5,
    /// For what is too rare to show in a percentile.
    Mean,
}

impl Statistic {
    /// Reorders `values`.
    pub fn of(self, values: &mut [f64]) -> Option<f64> {
        match self {
            Statistic::Median => median(values),
            Statistic::P95 => quantile(values, 0.95),
            Statistic::P5 => quantile(values, 0.05),
            Statistic::Mean => (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Statistic::Median => "median",
            Statistic::P95 => "P95",
            Statistic::P5 => "P5",
            Statistic::Mean => "mean",
        }
    }
}

/// A metric's level before a change, after it, and since it went back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetricChange {
    /// The metric's.
    pub name: String,
    /// The test's name and the metric's, which together tell it from all others.
    pub label: String,
    pub unit: Option<String>,
    pub statistic: Statistic,
    pub before: f64,
    pub after: f64,
    pub recovered: Option<f64>,
}

impl MetricChange {
    /// The size of the change as a share of the smaller level. It is infinite from zero.
    pub fn share(&self) -> f64 {
        (self.after - self.before).abs() / self.before.abs().min(self.after.abs()).max(f64::MIN_POSITIVE)
    }

    pub fn amount(&self, value: f64) -> String {
        amount(value, self.unit.as_deref())
    }

    /// Such as `5.2 s → 0.35 s`, or `P95 0 → 2`. Levels that would read alike get more digits.
    pub fn in_words(&self) -> String {
        let statistic = (self.statistic != Statistic::Median).then(|| format!("{} ", self.statistic.name()));
        let [before, after] = self.levels();
        format!("{}{before} → {after}", statistic.unwrap_or_default())
    }

    pub fn levels(&self) -> [String; 2] {
        let [before, after] = [self.before, self.after].map(|value| self.amount(value));
        let exact = |value: f64| format!("{value} {}", self.unit.as_deref().unwrap_or_default()).trim_end().to_owned();
        let is_coarse = before == after || (self.unit.as_deref() == Some(SECONDS) && self.share() < 0.1);
        if is_coarse { [self.before, self.after].map(|value| exact(significant(value, 4))) } else { [before, after] }
    }
}

/// What tells one test's metric from all others. A duration, or a number of the whole run, needs only the one name.
pub fn label(test: &str, metric: &str) -> String {
    if metric == DURATION || metric == test { test.to_owned() } else { format!("{test} · {metric}") }
}

/// A value with its unit, to three digits.
pub fn amount(value: f64, unit: Option<&str>) -> String {
    let number = match value.abs() {
        1e15.. => format!("{value:.2e}"),
        1000.0.. => format!("{}{}", if value < 0.0 { "-" } else { "" }, words::thousands(value.abs().round() as u64)),
        size if size > 0.0 && size < 1e-4 => format!("{value:.2e}"),
        _ => significant(value, 3).to_string(),
    };
    match unit {
        Some(SECONDS) if (0.1..1e9).contains(&value) => words::seconds(value),
        Some(unit) => format!("{number} {unit}"),
        None => number,
    }
}

/// `value` rounded to this many digits.
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse::<f64>().unwrap_or(value) + 0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_keep_three_digits_at_any_size() {
        let shown = [0.0, -0.0, 0.012345, 12.345, -123456.7, 2e-9, 3e20].map(|value| amount(value, None));
        assert_eq!(shown, ["0", "0", "0.0123", "12.3", "-123,457", "2.00e-9", "3.00e20"]);
        assert_eq!([0.004, 5.208, 300.0].map(|value| amount(value, Some("s"))), ["0.004 s", "5.2 s", "5 min"]);
    }
}
