//! A reader for each outside format.
//!
//! [`walk`] opens folders and archives and yields named [`Entry`] values, [`sniff`] tells an entry's [`Format`] from
//! its content, and a [`Reader`] turns it into batches.

mod allowance;
mod blob;
pub mod comments;
mod container;
mod entry;
pub mod gcs;
pub mod git;
pub mod github;
pub mod http;
mod links;
pub mod metrics;
#[cfg(test)]
mod properties;
pub mod prow;
mod release;
pub mod report;
pub mod shell;
mod since;
mod sniff;
mod stop;
mod table;
mod testgrid;
#[cfg(test)]
mod testing;
pub(crate) mod text;
mod time;

use anyhow::{Result, bail};

pub use container::{Found, walk, walk_entry};
pub use entry::Entry;
pub use links::{Dashboard, Stream};
pub use release::{Details, bare_payload};
pub use since::{Since, parse_since};
pub use sniff::{Format, sniff};
pub use stop::Stop;
pub use table::IGNORED;
pub use time::parse_time;

use crate::model::Batch;

/// About how many results a batch holds at most.
const BATCH_RESULTS: usize = 1 << 20;

/// Takes each batch as it is read. An error ends the reading.
pub type Emit<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

/// Reads the entries of one ingest.
#[derive(Default)]
pub struct Reader {
    testgrid: testgrid::Tables,
}

impl Reader {
    /// Returns warnings. After an error, the batches that the entry has already given must be dropped.
    pub fn read(&mut self, entry: &Entry, format: Format, emit: Emit) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let more = match format {
            Format::TestGrid => self.testgrid.read(&text::document_and_warn(entry, &mut warnings)?, emit),
            Format::Release => release::read(&text::document_and_warn(entry, &mut warnings)?, emit),
            Format::Delimited(dialect) => {
                table::delimited::read(text::open_and_warn(entry, &mut warnings)?, dialect, emit)
            }
            Format::JsonLines => table::json::read_lines(text::open_and_warn(entry, &mut warnings)?, emit),
            Format::JsonArray => table::json::read_array(&text::document_and_warn(entry, &mut warnings)?, emit),
            Format::Report(_) => bail!("a test report does not say which run it is of"),
            Format::Parquet => table::parquet::read(entry, emit),
        };
        warnings.extend(more?);
        Ok(warnings)
    }
}
