//! One run's metrics, from its logs, its reports' properties and OpenShift's files of disruption.

mod disruption;
mod logs;
mod stamp;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::disruption::is_disruption;
use super::Entry;
use crate::config::{Combine, MetricSources};
use crate::model::metric::DISRUPTION;
use crate::model::stats::median;
use crate::model::{Batch, Measurement};

/// Collects values, and makes one of each test's metric.
#[derive(Debug, Default)]
pub struct Gauge {
    sources: Arc<MetricSources>,
    /// By metric and test.
    values: BTreeMap<(String, String), (Combine, Vec<f64>)>,
    /// The metrics that lack some of their values. A part could be far from the whole, so the run gets none.
    spoilt: BTreeSet<String>,
    pub warnings: Vec<String>,
}

impl Gauge {
    pub fn new(sources: &Arc<MetricSources>) -> Gauge {
        Gauge { sources: sources.clone(), ..Gauge::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Whether it takes values from the file at this path from the run's folder.
    pub fn reads(&self, path: &str) -> bool {
        is_disruption(path) || self.sources.logs.iter().any(|rule| logs::fits(rule, path))
    }

    pub fn take(&mut self, path: &str, entry: &Entry) {
        if is_disruption(path) {
            self.disruption(path, entry);
        }
        self.log(path, entry);
    }

    /// The file cannot be read.
    pub fn lose(&mut self, path: &str, cause: &anyhow::Error) {
        let sources = self.sources.clone();
        let of_logs = sources.logs.iter().filter(|rule| logs::fits(rule, path)).map(|rule| &*rule.metric);
        for metric in of_logs.chain(is_disruption(path).then_some(DISRUPTION)) {
            self.spoil(metric, || format!("{path}: {cause:#}"));
        }
    }

    /// Takes a property of a case or a suite, if the configuration names it. A suite without a name has no `test`.
    pub fn property(&mut self, test: &str, name: &str, text: &str) {
        let Some(metric) = self.sources.properties.get(name).cloned() else { return };
        match number(text, self.sources.units.get(&metric).map(String::as_str)) {
            Some(value) => self.add(&metric, if test.is_empty() { &metric } else { test }, Combine::Median, value),
            None => self.warnings.push(format!("the property {name} of {test:?} is {text:?}, which is no number")),
        }
    }

    /// Gives the values to the batch's only run.
    pub fn add_to(&mut self, batch: &mut Batch) {
        if self.is_empty() {
            return;
        }
        let mut places = FxHashMap::from_iter(batch.tests.iter().cloned().zip(0u32..));
        for ((metric, test), (combine, mut values)) in std::mem::take(&mut self.values) {
            let value = match combine {
                Combine::Sum => Some(values.iter().sum()),
                Combine::Max => values.iter().copied().reduce(f64::max),
                Combine::Min => values.iter().copied().reduce(f64::min),
                Combine::Median => median(&mut values),
            };
            let Some(value) = value.filter(|_| !self.spoilt.contains(&metric)) else { continue };
            let test = *places.entry(test).or_insert_with_key(|name| {
                batch.tests.push(name.clone());
                batch.tests.len() as u32 - 1
            });
            batch.runs[0].measurements.push(Measurement { test, metric: metric.into(), value });
        }
    }

    fn add(&mut self, metric: &str, test: &str, combine: Combine, value: f64) {
        self.values.entry((metric.into(), test.into())).or_insert((combine, vec![])).1.push(value);
    }

    /// Leaves a metric out of the run, and says why, once.
    fn spoil(&mut self, metric: &str, cause: impl FnOnce() -> String) {
        if self.spoilt.insert(metric.into()) {
            self.warnings.push(format!("{}, so the run has no value of {metric}", cause()));
        }
    }
}

/// A plain number, or a span such as `350ms` or `1min 5.2s`. Sizes such as `512M` are not months.
fn number(text: &str, unit: Option<&str>) -> Option<f64> {
    let span = || in_unit(seconds(text.trim()).filter(|_| !text.contains('M'))?, unit);
    text.trim().parse().ok().or_else(span).filter(|&value: &f64| (value as f32).is_finite())
}

fn seconds(span: &str) -> Option<f64> {
    humantime::parse_duration(span).ok().map(|span| span.as_secs_f64())
}

/// `None` if the unit is none of time. Without one, seconds stay.
fn in_unit(span: f64, unit: Option<&str>) -> Option<f64> {
    Some(span * unit.map_or(Some(1.0), |unit| seconds(&format!("1{unit}")))?.recip())
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn numbers_and_spans() {
        let read =
            ["5.208", "-3", "1e3", "5.208s", "350ms", "1min 5.5s", "1m2s", "0s", "1h0m3s"].map(|it| number(it, None));
        assert_eq!(read, [5.208, -3.0, 1000.0, 5.208, 0.35, 65.5, 62.0, 0.0, 3603.0].map(Some));
        assert_eq!(["", "fast", "inf", "NaN", "1,5", "1e300", "512M"].map(|it| number(it, None)), [None; 7]);
        assert_eq!(["350ms", "350", "0.35s"].map(|it| number(it, Some("ms"))), [Some(350.0); 3]);
        assert_eq!(["350", "350ms"].map(|it| number(it, Some("MB"))), [Some(350.0), None]);
    }
}
