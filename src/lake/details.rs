//! The columns that hold a result's [`Detail`].

use anyhow::Result;
use arrow::array::{Array, Int64Array, new_null_array};

use super::merge::Outcome;
use super::read::{self, Rows, Text, cell};
use super::write::{self, Column, optional};
use crate::model::{Cases, Detail};

pub const COLUMNS: [&str; 4] = ["file", "cases", "failed_cases", "informing"];

pub fn columns(outcomes: &[&Outcome]) -> [Column; 4] {
    // Results from tables have no details, and columns of nulls can be made without a pass over the rows.
    let has_none = outcomes.iter().all(|outcome| outcome.detail.is_none());
    let details = || outcomes.iter().take(if has_none { 0 } else { usize::MAX }).map(|it| it.detail.as_deref());
    let cases = || details().map(|detail| detail?.cases);
    let columns = [
        optional("file", write::text(details().map(|detail| detail?.file.as_ref()))),
        optional("cases", write::integers(cases().map(|cases| Some(cases?.total().into())))),
        optional("failed_cases", write::integers(cases().map(|cases| Some(cases?.failed.into())))),
        optional("informing", write::flags(details().map(|detail| detail.is_some_and(|it| it.informing)))),
    ];
    if has_none {
        return columns.map(|(name, values, _)| optional(name, new_null_array(values.data_type(), outcomes.len())));
    }
    columns
}

/// Reads details from a batch of rows. A column that was not asked for reads as nulls.
pub struct Reader(Option<(Text, [Int64Array; 3])>);

impl Reader {
    pub fn new(rows: &Rows) -> Result<Reader> {
        if !COLUMNS.iter().any(|name| rows.has(name)) {
            return Ok(Reader(None));
        }
        let numbers = read::each(["cases", "failed_cases", "informing"], |name| rows.integers(name))?;
        Ok(Reader(Some((rows.text("file")?, numbers))))
    }

    pub fn get(&self, row: usize) -> Option<Detail> {
        let (file, numbers) = self.0.as_ref()?;
        let [cases, failed, informing] = numbers.each_ref().map(|column| cell(column, row).unwrap_or(0) as u32);
        let cases = (cases > 1).then(|| Cases { passed: cases.saturating_sub(failed), failed });
        Some(Detail { file: file.owned(row), cases, informing: informing != 0 }).filter(|it| *it != Detail::default())
    }
}
