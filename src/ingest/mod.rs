//! Drives the readers, and puts what they give into the lake in one write.

mod progress;

use std::path::Path;

use anyhow::{Error, Result, anyhow};
use schemars::JsonSchema;
use serde::Serialize;

use self::progress::Progress;
use crate::lake::{Lake, Stage, Tally};
use crate::source::{self, Entry, Found, Reader};

const FORMATS: &str = "a table of results (job, run_id, started_at, test, status), a table of changes \
    (payload, created_at), a TestGrid table or a release controller's payload";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Show no progress, even on a terminal.
    pub quiet: bool,
}

/// Input of which nothing went into the lake.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Refusal {
    /// A file, a folder, or `ARCHIVE/MEMBER`.
    pub source: String,
    pub cause: String,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Outcome {
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub tally: Tally,
    pub refused: Vec<Refusal>,
    pub files_read: usize,
    /// Files in folders and archives that are no input.
    pub files_passed_over: usize,
    /// About files that were read. The lake's own are in `tally`.
    pub warnings: Vec<String>,
}

/// Bad input is refused file by file, in the outcome. An error is the lake's, and then nothing went in.
pub fn ingest(lake: &Lake, sources: &[String], options: &Options) -> Result<Outcome> {
    let mut work = Work {
        stage: lake.stage()?,
        reader: Reader::default(),
        progress: Progress::new(options.quiet),
        outcome: Outcome::default(),
    };
    for source in sources {
        let before = work.files_judged();
        source::walk(Path::new(source), lake.path(), &mut |found| work.take(found))?;
        if work.files_judged() == before {
            work.refuse(source, anyhow!("nothing in it is {FORMATS}"));
        }
    }
    work.progress.writing();
    Ok(Outcome { tally: work.stage.commit()?, ..work.outcome })
}

struct Work {
    stage: Stage,
    reader: Reader,
    progress: Progress,
    outcome: Outcome,
}

impl Work {
    fn take(&mut self, found: Found) -> Result<()> {
        match found {
            Found::Other => self.outcome.files_passed_over += 1,
            Found::Unreadable { name, cause } => self.refuse(&name, cause),
            Found::File { entry, named } => match source::sniff(&entry) {
                Ok(Some(format)) => self.read(&entry, format)?,
                Ok(None) if named => self.refuse(&entry.name, anyhow!("it is not {FORMATS}")),
                Ok(None) => self.outcome.files_passed_over += 1,
                Err(cause) => self.refuse(&entry.name, cause),
            },
        }
        Ok(())
    }

    fn read(&mut self, entry: &Entry, format: source::Format) -> Result<()> {
        self.progress.reading(&entry.name);
        let mut lake_error = None;
        let read = self.reader.read(entry, format, &mut |batch| {
            self.progress.add(batch.runs.iter().map(|run| run.results.len()).sum());
            self.stage.add(batch).map_err(|error| {
                lake_error = Some(error);
                anyhow!("the lake failed")
            })
        });
        if let Some(error) = lake_error {
            return Err(error.context(format!("cannot store {}", entry.name)));
        }
        match read {
            Ok(warnings) => {
                self.stage.checkpoint();
                self.outcome.files_read += 1;
                self.outcome.warnings.extend(warnings.iter().map(|warning| format!("{}: {warning}", entry.name)));
            }
            Err(cause) => {
                self.stage.rollback();
                self.refuse(&entry.name, cause);
            }
        }
        Ok(())
    }

    fn refuse(&mut self, source: &str, cause: Error) {
        self.outcome.refused.push(Refusal { source: source.to_owned(), cause: format!("{cause:#}") });
    }

    fn files_judged(&self) -> usize {
        self.outcome.files_read + self.outcome.refused.len()
    }
}
