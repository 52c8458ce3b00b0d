//! Notices the columns of numbers that mean nothing to onset, since each may be meant as a metric.

use std::collections::BTreeMap;

use super::layout::{Kind, Row, squeeze};
use super::values;
use crate::model::words::list_first;

/// The start of the warning. An ingest gives each such warning once, however many files have the column.
pub const IGNORED: &str = "ignored the numbers in ";
/// How many rows are looked at, and how many columns are named.
const SAMPLED_ROWS: usize = 200;
const NAMED: usize = 5;
/// A data frame's index, and the columns of the lake's own results.
const NO_METRICS: [&str; 9] =
    ["", "index", "unnamed0", "indexlevel0", "cases", "failedcases", "exitcode", "attempt", "lengths"];

#[derive(Default)]
pub struct Ignored {
    rows: usize,
    /// Whether each column that has a value has had only numbers.
    pub columns: BTreeMap<String, bool>,
}

impl Ignored {
    pub fn sample(&mut self, row: &Row) {
        self.rows += 1;
        if self.rows > SAMPLED_ROWS || row.layout.kind != Kind::Results {
            return;
        }
        for column in row.layout.unused() {
            let value = row.cell(column).and_then(|text| values::metric(text.trim()));
            if !matches!(value, Ok(None)) {
                *self.columns.entry(row.layout.name(column).into()).or_insert(true) &= value.is_ok();
            }
        }
    }

    pub fn warning(&self) -> Option<String> {
        let is_metric =
            |(name, are_numbers): &(&String, &bool)| **are_numbers && !NO_METRICS.contains(&&*squeeze(name));
        let names = Vec::from_iter(self.columns.iter().filter(is_metric).map(|it| it.0.clone()));
        let (first, all) = (names.first()?, list_first(&names, NAMED));
        Some(format!("{IGNORED}{all}; to track a column as a metric, name it like metric_{first}"))
    }
}
