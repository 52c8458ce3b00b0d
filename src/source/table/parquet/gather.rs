//! The hot loop: from decoded columns to results, at a few integer look-ups a row.

use anyhow::{Context, Result};
use arrow::array::Array;
use rustc_hash::FxHashMap;

use super::columns::Column;
use crate::model::{Status, TestResult};
use crate::source::table::layout::{Field, Layout, Row};
use crate::source::table::results::Results;
use crate::source::table::values;

/// Some consecutive rows.
pub struct Chunk<'a> {
    pub layout: &'a Layout,
    pub columns: Vec<Column>,
    pub first_row: usize,
    pub rows: usize,
}

impl Chunk<'_> {
    /// Looks at one row as text, which is slow.
    #[cold]
    pub fn with_row<T>(&self, row: usize, look: impl FnOnce(&Row) -> Result<T>) -> Result<T> {
        let cells = |column: usize| self.columns[column].text(row, self.layout.field(column));
        look(&Row { layout: self.layout, cells: &cells }).with_context(|| format!("row {}", self.first_row + row + 1))
    }

    fn column(&self, field: Field) -> Option<&Column> {
        self.layout.column(field).map(|column| &self.columns[column])
    }
}

/// Gathers results, and looks at the text of each distinct run, test and status only once.
#[derive(Default)]
pub struct Gatherer {
    pub results: Results,
    /// The previous chunk's columns. The caches below stay valid as long as the dictionaries stay the same.
    columns: Vec<Column>,
    /// Each run's index, keyed by the codes of the columns that describe it.
    runs: FxHashMap<Vec<u64>, usize>,
    tests: Memo<u32>,
    statuses: Memo<Status>,
}

impl Gatherer {
    pub fn add(&mut self, chunk: Chunk) -> Result<()> {
        let layout = chunk.layout;
        let stale =
            |column: usize| !self.columns.get(column).is_some_and(|last| last.shares_codes(&chunk.columns[column]));
        if layout.run_columns().any(stale) {
            self.runs.clear();
        }
        if layout.column(Field::Test).is_some_and(stale) {
            self.tests.0.clear();
        }
        if layout.column(Field::Status).is_some_and(stale) {
            self.statuses.0.clear();
        }
        let run_columns: Vec<_> = layout.run_columns().map(|column| &chunk.columns[column]).collect();
        let mut new_run = vec![false; chunk.rows];
        run_columns.iter().for_each(|column| column.mark_changes(&mut new_run));
        let (tests, statuses) = (chunk.column(Field::Test), chunk.column(Field::Status));
        let durations = chunk.column(Field::Duration);

        let (results, mut codes, mut current) = (&mut self.results, Vec::new(), None);
        for (row, &new_run) in new_run.iter().enumerate() {
            let run = match current {
                Some(run) if !new_run => run,
                _ => {
                    codes.clear();
                    codes.extend(run_columns.iter().map(|column| column.code(row)));
                    current = self.runs.get(&codes).copied();
                    if current.is_none() {
                        current = chunk.with_row(row, |row| (!row.is_blank()).then(|| results.run(row)).transpose())?;
                        self.runs.extend(current.map(|run| (codes.clone(), run)));
                    }
                    let Some(run) = current else { continue };
                    run
                }
            };
            let test = self.tests.get(tests, row, || chunk.with_row(row, |row| results.test(row)))?;
            let status = self
                .statuses
                .get(statuses, row, || chunk.with_row(row, |row| row.get(Field::Status, values::status)))?;
            let duration_s = match durations {
                None => None,
                Some(Column::Constant(text)) if text.is_empty() => None,
                Some(Column::Float(seconds, _)) => {
                    seconds.is_valid(row).then(|| seconds.value(row)).and_then(values::measured)
                }
                Some(Column::Integer(seconds)) => {
                    seconds.is_valid(row).then(|| seconds.value(row) as f64).and_then(values::measured)
                }
                Some(_) => chunk.with_row(row, |row| row.get(Field::Duration, values::duration))?,
            };
            results.push(run, TestResult { test, status, duration_s });
            for (metric, column) in &layout.metrics {
                let value = match &chunk.columns[*column] {
                    Column::Float(values, _) if !(values.value(row) as f32).is_infinite() => {
                        values.is_valid(row).then(|| values.value(row)).filter(|value| !value.is_nan())
                    }
                    Column::Integer(values) => values.is_valid(row).then(|| values.value(row) as f64),
                    Column::Constant(text) if text.is_empty() => None,
                    _ => chunk.with_row(row, |row| row.metric(*column))?,
                };
                results.measure(run, test, metric, value);
            }
            if matches!(status, Status::Fail | Status::Flake) {
                chunk.with_row(row, |row| results.explain(run, status, row))?;
            }
        }
        self.columns = chunk.columns;
        Ok(())
    }
}

/// Caches the parsed value of each entry in a column's dictionary.
struct Memo<T>(Vec<Option<T>>);

impl<T> Default for Memo<T> {
    fn default() -> Memo<T> {
        Memo(Vec::new())
    }
}

impl<T: Copy> Memo<T> {
    #[inline]
    fn get(&mut self, column: Option<&Column>, row: usize, work_out: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(column @ Column::Text { values, .. }) = column else { return work_out() };
        let code = column.code(row) as usize;
        if let Some(&Some(known)) = self.0.get(code) {
            return Ok(known);
        }
        let value = work_out()?;
        self.0.resize(values.len(), None);
        if let Some(slot) = self.0.get_mut(code) {
            *slot = Some(value);
        }
        Ok(value)
    }
}
