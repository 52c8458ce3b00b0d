//! The `[metrics]` tables: how each metric is judged, and where its values come from.

use std::collections::BTreeMap;

use globset::{Glob, GlobMatcher};
use regex::Regex;
use serde::Deserialize;

use super::file::Mistake;
use super::rule;
use crate::model::metric::{DURATION, SECONDS};
use crate::model::{Better, MetricRule, MetricRules};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct MetricSettings {
    better: Option<Better>,
    unit: Option<String>,
    min_change: Option<f64>,
    floor: Option<f64>,
    property: Option<String>,
    files: Option<String>,
    capture: Option<String>,
    from: Option<String>,
    to: Option<String>,
    count: Option<String>,
    combine: Option<Combine>,
    test: Option<String>,
}

/// How a run's several values become one.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Combine {
    Sum,
    Max,
    Min,
    Median,
}

/// What a rule takes from a log. A count gives one value for each file, and the others one for each match.
#[derive(Clone, Debug)]
pub enum Take {
    /// The group `value`, or else the first that is not `test`.
    Number(Regex, usize),
    Between(Regex, Regex),
    Count(Regex),
}

#[derive(Clone, Debug)]
pub struct LogRule {
    pub metric: String,
    /// Unless a group of that name says otherwise.
    pub test: String,
    pub files: GlobMatcher,
    pub take: Take,
    pub combine: Combine,
}

/// Where an ingest finds metrics, beside the columns of tables.
#[derive(Clone, Debug, Default)]
pub struct MetricSources {
    /// The metric that each JUnit property is, by the property's name.
    pub properties: BTreeMap<String, String>,
    pub logs: Vec<LogRule>,
    /// By metric, where one is stated.
    pub units: BTreeMap<String, String>,
}

pub(super) type Metrics = BTreeMap<String, MetricSettings>;

pub(super) fn rules(all: &Metrics) -> MetricRules {
    let rule = |(name, stated): (&String, &MetricSettings)| {
        let usual = MetricRule::usual_for(name);
        let rule = MetricRule {
            better: stated.better.unwrap_or(usual.better),
            unit: stated
                .unit
                .clone()
                .or(stated.from.as_ref().map(|_| SECONDS.into()))
                .or(usual.unit)
                .filter(|it| !it.is_empty()),
            min_change: stated.min_change.unwrap_or(usual.min_change),
            floor: stated.floor.unwrap_or(usual.floor),
        };
        (name.to_lowercase(), rule)
    };
    MetricRules(all.iter().map(rule).collect())
}

/// It also checks the settings.
pub(super) fn sources(all: &Metrics) -> Result<MetricSources, Mistake> {
    let mut sources = MetricSources::default();
    for (name, stated) in all {
        let at = |key: &str, cause: &str| Mistake::at(&["metrics", name, key], cause);
        for (key, value) in [("min_change", stated.min_change), ("floor", stated.floor)] {
            if value.is_some_and(|value| !(value.is_finite() && value >= 0.0)) {
                return Err(at(key, &format!("`{key}` must be a number from 0 on")));
            }
        }
        if stated.min_change.is_some_and(|share| share > 1.0) {
            return Err(at("min_change", "`min_change` is a share from 0 to 1: 0.05 is five percent"));
        }
        let log = stated.log_rule(name).map_err(|(key, cause)| at(key, &cause))?;
        let is_fixed = log.is_some() || stated.property.is_some() || stated.better.is_some() || stated.unit.is_some();
        if name.eq_ignore_ascii_case(DURATION) && is_fixed {
            return Err(at("", "`duration` is the tests' own time, and takes only `min_change` and `floor`"));
        }
        sources.units.extend(stated.unit.clone().filter(|it| !it.is_empty()).map(|unit| (name.clone(), unit)));
        match log {
            Some(rule) => sources.logs.push(rule),
            None if name.eq_ignore_ascii_case(DURATION) => {}
            None => _ = sources.properties.insert(stated.property.as_ref().unwrap_or(name).clone(), name.clone()),
        }
    }
    Ok(sources)
}

impl MetricSettings {
    /// An error has its key.
    fn log_rule(&self, name: &str) -> Result<Option<LogRule>, (&'static str, String)> {
        let compile = |key, pattern: &String| rule::compile(pattern).map_err(|cause| (key, cause));
        let (take, combine) = match (&self.capture, &self.from, &self.to, &self.count) {
            (None, None, None, None) if self.files.is_none() && self.combine.is_none() && self.test.is_none() => {
                return Ok(None);
            }
            (Some(pattern), None, None, None) => {
                let pattern = compile("capture", pattern)?;
                let groups = || pattern.capture_names().enumerate().skip(1);
                let group =
                    groups().find(|it| it.1 == Some("value")).or_else(|| groups().find(|it| it.1 != Some("test")));
                let group =
                    group.ok_or(("capture", "`capture` needs a group in parentheses around the number".into()))?.0;
                (Take::Number(pattern, group), Combine::Max)
            }
            (None, Some(from), Some(to), None) => {
                (Take::Between(compile("from", from)?, compile("to", to)?), Combine::Max)
            }
            (None, None, None, Some(pattern)) => (Take::Count(compile("count", pattern)?), Combine::Sum),
            _ => {
                let cause = "a rule for logs needs just one of `capture`, `count`, and `from` with `to`; `files`, `combine` \
                             and `test` belong to such a rule";
                return Err(("", cause.into()));
            }
        };
        if self.property.is_some() {
            return Err(("property", "a metric comes from a `property` or from logs, not from both".into()));
        }
        let files = self.files.as_ref().ok_or(("", "a rule for logs needs `files`, such as \"*.log\"".into()))?;
        let combine =
            if combine == Combine::Max && self.better == Some(Better::Higher) { Combine::Min } else { combine };
        Ok(Some(LogRule {
            metric: name.into(),
            test: self.test.as_deref().unwrap_or(name).into(),
            files: Glob::new(files).map_err(|cause| ("files", cause.to_string()))?.compile_matcher(),
            combine: self.combine.unwrap_or(combine),
            take,
        }))
    }
}
