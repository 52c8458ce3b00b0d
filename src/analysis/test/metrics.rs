//! A test's metrics, by variant and on the two sides of a moment.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Curves, Outcome, Question, alone, curves, recent, split, trend};
use crate::analysis::estimate::{Comparison, Estimate};
use crate::analysis::levels::{Level, rounded};
use crate::model::{Better, History, Measured, MetricRule, Scope};

#[derive(Serialize, JsonSchema)]
pub struct MetricStanding {
    pub metric: String,
    pub unit: Option<String>,
    pub better: Better,
    /// All jobs, then each variant, the most worrying first. Empty if it has no value in either window.
    pub variants: Vec<MetricTrend>,
    pub split: Option<MetricSplit>,
    #[serde(skip)]
    pub curves: Curves,
}

#[derive(Serialize, JsonSchema)]
pub struct MetricTrend {
    /// Empty for all jobs.
    pub scope: Scope,
    #[serde(flatten)]
    pub level: Level,
}

/// In the same mix of jobs, if any has a value on both sides.
#[derive(Serialize, JsonSchema)]
pub struct MetricSplit {
    pub runs_before: usize,
    pub runs_after: usize,
    pub median: Comparison,
    pub mean: Comparison,
}

pub(super) fn standing(
    question: &Question,
    history: &History,
    by: &[String],
    series: &Measured,
    rule: MetricRule,
) -> Result<MetricStanding> {
    let mut outcomes = Vec::from_iter(series.readings.iter().map(|reading| {
        let run = &history.runs[reading.run];
        Outcome {
            index: reading.run,
            run,
            job: history.job_of(run),
            failure: None,
            value: Some(rounded(reading.value)),
        }
    }));
    outcomes.sort_by_key(|seen| seen.run.started_at);
    let (window, recent) = (question.window, recent(&outcomes, history, question.window));
    let trend = |scope: Scope| {
        let own = recent
            .iter()
            .filter(|seen| scope.contains(seen.job))
            .filter_map(|it| Some((it.run.started_at, it.run.job, it.value?)));
        MetricTrend { level: Level::of(&Vec::from_iter(own), None, history.as_of, window), scope }
    };
    let mut variants =
        Vec::from_iter(trend::trends(&alone(history, recent), window, by, None)?.into_iter().map(|it| trend(it.scope)));
    if let Some((_, parts)) = variants.split_first_mut() {
        parts.sort_by(|a, b| a.level.by_concern(&b.level, rule.better));
    }
    let split = question.cut.as_ref().map(|cut| {
        let sides = split::values(&split::sides(&outcomes, cut, window));
        MetricSplit {
            runs_before: sides[0].len(),
            runs_after: sides[1].len(),
            median: Comparison::new(sides.clone().map(Estimate::median)),
            mean: Comparison::new(sides.map(Estimate::mean)),
        }
    });
    let scopes = variants.iter().map(|it| &it.scope);
    let curves = question.charts.then(|| curves::curves(&alone(history, &outcomes), &outcomes, scopes, window));
    let curves = curves.transpose()?.unwrap_or_default();
    Ok(MetricStanding { metric: series.metric.clone(), unit: rule.unit, better: rule.better, variants, split, curves })
}
