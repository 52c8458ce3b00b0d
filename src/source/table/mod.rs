//! The two flat tables, results and changes, in any of their file formats.

mod changes;
pub mod delimited;
mod ignored;
pub mod json;
mod layout;
pub mod parquet;
mod results;
#[cfg(test)]
mod tests;
mod values;

use anyhow::{Result, ensure};

use self::changes::Changes;
pub use self::ignored::IGNORED;
use self::ignored::Ignored;
pub use self::layout::Kind;
use self::layout::Row;
use self::results::{Outlet, Results};
use super::Emit;

/// The most consecutive empty rows: twice as many as a spreadsheet can hold.
const MAX_EMPTY_ROWS: usize = 2 << 20;

/// Takes a table row by row.
struct Rows<'a> {
    kind: Kind,
    results: Results,
    changes: Changes,
    outlet: Outlet<'a>,
    ignored: Ignored,
    any: bool,
    /// How many rows have been empty since the last that was not.
    empty: usize,
}

impl<'a> Rows<'a> {
    fn new(kind: Kind, emit: Emit<'a>) -> Rows<'a> {
        let (results, changes, ignored) = Default::default();
        Rows { kind, results, changes, outlet: Outlet::new(emit), ignored, any: false, empty: 0 }
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        if row.is_blank() {
            return self.add_empty();
        }
        (self.any, self.empty) = (true, 0);
        self.ignored.sample(row);
        match self.kind {
            Kind::Changes => self.changes.add(row)?,
            Kind::Results => self.results.add(row)?,
        }
        if self.results.is_full() {
            self.outlet.send(std::mem::take(&mut self.results))?;
        }
        Ok(())
    }

    fn add_empty(&mut self) -> Result<()> {
        self.empty += 1;
        ensure!(self.empty <= MAX_EMPTY_ROWS, "more than {MAX_EMPTY_ROWS} rows on end are empty");
        Ok(())
    }

    /// Returns warnings.
    fn finish(mut self) -> Result<Vec<String>> {
        self.outlet.send(self.results)?;
        let emit = self.outlet.finish()?;
        self.changes.finish(emit)?;
        Ok(if self.any { Vec::from_iter(self.ignored.warning()) } else { vec!["the table has no rows".to_owned()] })
    }
}
