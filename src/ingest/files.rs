//! Files, folders and archives.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::work::Work;
use crate::source::{self, Format, Found};

const FORMATS: &str = "a table of results (job, run_id, started_at, test, status), a table of changes \
    (payload, created_at), a test report (JUnit, TRX, NUnit, xUnit.net, go test -json, TAP), a TestGrid table or a release controller's payload";

pub fn ingest(work: &mut Work, path: &Path) -> Result<()> {
    let before = work.judged();
    work.reports.enter(&path.display().to_string());
    source::walk(path, work.lake.path(), &mut |found| take(work, found))?;
    // A test command that failed may have left no report.
    let has_failed = work.options.run.as_ref().is_some_and(|run| run.exit_code.is_some_and(|code| code != 0));
    if work.judged() == before && !has_failed {
        work.refuse(&path.display().to_string(), anyhow!("nothing in it is {FORMATS}"));
    }
    Ok(())
}

pub fn take(work: &mut Work, found: Found) -> Result<()> {
    match found {
        Found::Other => work.outcome.files_passed_over += 1,
        Found::Unreadable { name, cause } => {
            work.reports.unreadable(&name, &cause, true);
            work.refuse(&name, cause);
        }
        Found::File { entry, named } => match (work.reports.measure(&entry), source::sniff(&entry)) {
            (true, Ok(None)) => {}
            (_, Ok(Some(Format::Report(dialect)))) => work.reports.read(&entry, dialect),
            (_, Ok(Some(format))) => work.unit(&entry.name, |reader, emit| reader.read(&entry, format, emit))?,
            (_, Ok(None)) if named => work.refuse(&entry.name, anyhow!("it is not {FORMATS}")),
            (_, Ok(None)) => work.outcome.files_passed_over += 1,
            (_, Err(cause)) => {
                work.reports.unreadable(&entry.name, &cause, entry.name.ends_with(".zip"));
                work.refuse(&entry.name, cause);
            }
        },
    }
    Ok(())
}
