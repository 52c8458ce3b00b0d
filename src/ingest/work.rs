//! One ingest in progress. Each unit of input is kept or refused whole, and what is kept is stored by the next save.

use std::collections::BTreeMap;
use std::mem::{replace, take};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Error, Result, anyhow, bail};

use super::ci::Ci;
use super::payload_runs::PayloadRuns;
use super::progress::Progress;
use super::reports::{Reports, date_after_payload};
use super::{Options, Outcome, Refusal, RunFacts, hashes};
use crate::facts::misdated;
use crate::lake::{Lake, Stage, Tally};
use crate::model::{Batch, Run, Time};
use crate::source::http::Client;
use crate::source::metrics::Gauge;
use crate::source::{Emit, IGNORED, Reader};

/// A pull saves once it has fetched for this many times as long as its last save took.
const FETCHING_FOR_A_SAVE: u32 = 2;

pub struct Work<'a> {
    pub lake: &'a Lake,
    pub options: &'a Options,
    pub outcome: Outcome,
    /// Clone it to use it on other threads, or within a unit.
    pub http: Arc<Client>,
    pub reports: Reports,
    branch_warning: Option<String>,
    /// What was not fetched, because the lake has it.
    pub up_to_date: Tally,
    payload_runs: PayloadRuns,
    pub hashes: hashes::Hashes,
    /// State files, by name.
    notes: BTreeMap<String, Vec<u8>>,
    stage: Stage,
    next_save: Instant,
    reader: Reader,
    progress: Progress,
}

impl<'a> Work<'a> {
    pub fn new(lake: &'a Lake, options: &'a Options) -> Result<Work<'a>> {
        let (stage, progress) = (lake.stage(), Progress::new(options.quiet));
        let http = Arc::new(Client::new(&options.http).until(&options.stop));
        let (up_to_date, payload_runs, notes) = Default::default();
        let completed =
            options.run.clone().filter(|_| !options.each_folder).map(|stated| stated.completed(Ci::detect()));
        let (facts, branch_warning) = completed.unzip();
        Ok(Work {
            up_to_date,
            payload_runs,
            hashes: Default::default(),
            notes,
            lake,
            options,
            http,
            outcome: Outcome::default(),
            reports: Reports::new(facts, Gauge::new(&options.metrics)),
            branch_warning: branch_warning.flatten(),
            stage,
            next_save: Instant::now(),
            reader: Reader::default(),
            progress,
        })
    }

    /// Keeps what `read` emits and the warnings that it returns. If `read` fails, all of it is refused. Returns an
    /// error only if the lake fails.
    pub fn unit(&mut self, name: &str, read: impl FnOnce(&mut Reader, Emit) -> Result<Vec<String>>) -> Result<()> {
        self.progress.reading(name);
        let (mut lake_error, mut payload_runs) = (None, PayloadRuns::default());
        let read = read(&mut self.reader, &mut |mut batch| {
            refuse_future(&batch)?;
            drop_expired(&mut batch, self.options);
            self.progress.add(batch.runs.iter().map(|run| run.results.len()).sum());
            payload_runs.note(&batch);
            self.hashes.note(&batch);
            self.stage.add(batch).map_err(|error| {
                lake_error = Some(error);
                anyhow!("the lake failed")
            })
        });
        if let Some(error) = lake_error {
            return Err(error.context(format!("cannot store {name}")));
        }
        match read {
            Ok(mut warnings) => {
                warnings.retain(|new| {
                    !new.starts_with(IGNORED) || !self.outcome.warnings.iter().any(|it| it.ends_with(new))
                });
                self.stage.checkpoint();
                self.payload_runs.absorb(payload_runs);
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

    /// How many units have been kept or refused.
    pub fn judged(&self) -> usize {
        self.outcome.files_read + self.outcome.refused.len() + self.reports.found
    }

    /// Once it is told to stop, every request fails, and that is no fault of a source.
    pub fn refuse(&mut self, source: &str, cause: Error) {
        self.outcome.refused.extend((!self.is_stopping()).then(|| Refusal::new(source, &cause)));
    }

    /// Refuses what is `left` of a source whose server has gone down.
    pub fn give_up(&mut self, source: &str, left: &str, cause: Error) {
        self.refuse(
            source,
            anyhow!("the server has stopped answering, so the pull left {left} for next time: {cause:#}"),
        );
    }

    pub fn is_stopping(&self) -> bool {
        self.options.stop.is_asked()
    }

    /// Queues a state file, to be written once the data is safely in the lake.
    pub fn remember(&mut self, name: String, content: Vec<u8>) {
        self.notes.insert(name, content);
    }

    /// Stages a batch that has been read whole.
    pub fn keep(&mut self, batch: Batch) -> Result<()> {
        self.progress.add(batch.runs.iter().map(|run| run.results.len()).sum());
        self.payload_runs.note(&batch);
        self.hashes.note(&batch);
        self.stage.add(batch)?;
        self.stage.checkpoint();
        Ok(())
    }

    fn finish_reports(&mut self) -> Result<()> {
        let reports = replace(&mut self.reports, Reports::new(None, Gauge::default()));
        let is_described =
            !self.options.each_folder && self.options.run.as_ref().is_some_and(|it| *it != RunFacts::default());
        let found = reports.found;
        let undated = |outcome: &mut Outcome| {
            let warning = "no report says when it ran, so a new run is dated now; --started-at gives the time";
            outcome.warnings.extend((outcome.refused.is_empty()).then(|| warning.to_owned()));
            Time::now()
        };
        let Some(mut batch) = reports.finish(&mut self.outcome, undated) else {
            let unused = "the flags that describe a run apply only to test reports, and none was found";
            self.outcome.warnings.extend((is_described && found == 0).then(|| unused.to_owned()));
            return Ok(());
        };
        self.outcome.warnings.extend(self.branch_warning.take());
        if batch.runs.iter().any(|seen| seen.run.start_is_guess && seen.run.payload.is_some()) {
            date_after_payload(&mut batch, &self.lake.snapshot()?.bare_payloads()?);
        }
        self.keep(batch)
    }

    /// Stores what has been kept so far, as one write.
    pub fn save(&mut self) -> Result<()> {
        let began = Instant::now();
        self.progress.writing();
        let mut payload_runs = take(&mut self.payload_runs).into_batch(self.lake)?;
        drop_expired(&mut payload_runs, self.options);
        self.hashes.note(&payload_runs);
        self.stage.add(payload_runs)?;
        self.outcome.tally += replace(&mut self.stage, self.lake.stage()).commit()?;
        for (name, content) in take(&mut self.notes) {
            if let Err(error) = self.lake.update_state(&name, |_| Ok(Some(content))) {
                self.outcome.warnings.push(format!("the next ingest will fetch more than it needs: {error:#}"));
            }
        }
        self.next_save = Instant::now() + began.elapsed() * FETCHING_FOR_A_SAVE;
        Ok(())
    }

    /// Whether to save now, so that a pull which is killed loses little and saving takes only a part of its time.
    pub fn is_save_due(&self) -> bool {
        Instant::now() >= self.next_save
    }

    pub fn commit(mut self) -> Result<Outcome> {
        if self.is_stopping() {
            self.outcome.warnings.push("told to stop; what was fetched is stored, and the next pull goes on".into());
        } else {
            self.finish_reports()?;
        }
        self.save()?;
        self.outcome.tally += self.up_to_date;
        if let Err(cause) = hashes::complete(self.lake, &self.hashes) {
            self.outcome.warnings.push(format!("cannot check the runs for short hashes of commits: {cause:#}"));
        }
        Ok(self.outcome)
    }
}

fn refuse_future(batch: &Batch) -> Result<()> {
    let now = Time::now();
    match batch.runs.iter().map(|seen| &seen.run).find(|run| misdated::is_in_the_future(run.started_at, now)) {
        Some(Run { job, id, started_at, .. }) => {
            bail!("run {id:?} of {job:?} starts at {started_at} UTC, which is in the future")
        }
        None => Ok(()),
    }
}

fn drop_expired(batch: &mut Batch, options: &Options) {
    batch.runs.retain(|seen| options.horizon.is_none_or(|horizon| seen.run.started_at >= horizon));
}
