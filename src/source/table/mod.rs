//! The two flat tables, results and changes, in any of their file formats.

mod changes;
pub mod delimited;
pub mod json;
mod layout;
pub mod parquet;
mod results;
#[cfg(test)]
mod tests;
mod values;

use anyhow::Result;

use self::changes::Changes;
pub use self::layout::Kind;
use self::layout::Row;
use self::results::{Outlet, Results};
use super::Emit;

/// Takes a table row by row.
struct Rows<'a> {
    kind: Kind,
    results: Results,
    changes: Changes,
    outlet: Outlet<'a>,
    any: bool,
}

impl<'a> Rows<'a> {
    fn new(kind: Kind, emit: Emit<'a>) -> Rows<'a> {
        Rows { kind, results: Results::default(), changes: Changes::default(), outlet: Outlet::new(emit), any: false }
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        if row.is_blank() {
            return Ok(());
        }
        self.any = true;
        match self.kind {
            Kind::Changes => self.changes.add(row)?,
            Kind::Results => self.results.add(row)?,
        }
        if self.results.is_full() {
            self.outlet.send(std::mem::take(&mut self.results))?;
        }
        Ok(())
    }

    /// Returns warnings.
    fn finish(mut self) -> Result<Vec<String>> {
        self.outlet.send(self.results)?;
        let emit = self.outlet.finish()?;
        self.changes.finish(emit)?;
        Ok(if self.any { Vec::new() } else { vec!["the table has no rows".to_owned()] })
    }
}
