//! One ingest in progress. Each unit of input is kept or refused whole.

use std::sync::Arc;

use anyhow::{Error, Result, anyhow};

use super::progress::Progress;
use super::reports::Reports;
use super::{Options, Outcome, Refusal};
use crate::lake::{Lake, Stage};
use crate::source::http::Client;
use crate::source::{Emit, Reader};

pub struct Work<'a> {
    pub lake: &'a Lake,
    pub options: &'a Options,
    pub outcome: Outcome,
    /// Clone it to use it on other threads, or within a unit.
    pub http: Arc<Client>,
    pub reports: Reports,
    stage: Stage,
    reader: Reader,
    progress: Progress,
}

impl<'a> Work<'a> {
    pub fn new(lake: &'a Lake, options: &'a Options) -> Result<Work<'a>> {
        let (stage, progress) = (lake.stage()?, Progress::new(options.quiet));
        let http = Arc::new(Client::new(&options.http));
        Ok(Work {
            lake,
            options,
            http,
            outcome: Outcome::default(),
            reports: Reports::new(options),
            stage,
            reader: Reader::default(),
            progress,
        })
    }

    /// Keeps what `read` emits and the warnings that it returns, or refuses it all. An error is the lake's.
    pub fn unit(&mut self, name: &str, read: impl FnOnce(&mut Reader, Emit) -> Result<Vec<String>>) -> Result<()> {
        self.progress.reading(name);
        let mut lake_error = None;
        let read = read(&mut self.reader, &mut |mut batch| {
            batch.runs.retain(|seen| self.options.horizon.is_none_or(|horizon| seen.run.started_at >= horizon));
            self.progress.add(batch.runs.iter().map(|run| run.results.len()).sum());
            self.stage.add(batch).map_err(|error| {
                lake_error = Some(error);
                anyhow!("the lake failed")
            })
        });
        if let Some(error) = lake_error {
            return Err(error.context(format!("cannot store {name}")));
        }
        match read {
            Ok(warnings) => {
                self.stage.checkpoint();
                self.outcome.files_read += 1;
                self.outcome.warnings.extend(warnings.iter().map(|warning| format!("{name}: {warning}")));
            }
            Err(cause) => {
                self.stage.rollback();
                self.refuse(name, cause);
            }
        }
        Ok(())
    }

    pub fn refuse(&mut self, source: &str, cause: Error) {
        self.outcome.refused.push(Refusal { source: source.to_owned(), cause: format!("{cause:#}") });
    }

    pub fn commit(mut self) -> Result<Outcome> {
        if let Some(batch) = self.reports.finish(&mut self.outcome.warnings) {
            self.stage.add(batch)?;
        }
        self.progress.writing();
        Ok(Outcome { tally: self.stage.commit()?, ..self.outcome })
    }
}
