//! Decides what to do about each run, and fetches it. Nothing here changes the lake, so runs are fetched in parallel.

use std::sync::Arc;

use anyhow::Error;
use rayon::prelude::*;

use super::memory::{Memory, Note};
use crate::config::MetricSources;
use crate::model::{DAY, RunState, Time};
use crate::source::metrics::Gauge;
use crate::source::prow::{Candidate, Fault, Jobs, Results, Tree};

/// How far a run's start may be from the time in its id.
const ID_SLACK: i64 = 2 * DAY;

pub struct Pull<'a> {
    pub tree: &'a Tree,
    pub jobs: &'a Jobs,
    pub since: Option<Time>,
    pub memory: &'a Memory,
    pub metrics: &'a Arc<MetricSources>,
}

pub enum Visit {
    Known,
    OtherJob,
    Old(Time),
    /// A folder without any of Prow's files yet.
    Empty,
    Read(Results, Note),
    Failed(Error, Note),
}

impl Pull<'_> {
    /// Leaves out the runs whose ids show that they are too old. `runs` are in order of job and id.
    pub fn without_old_ids<'r>(&self, runs: &'r [Candidate]) -> Vec<&'r Candidate> {
        let Some(since) = self.since.filter(|_| self.tree.is_remote()) else { return runs.iter().collect() };
        let looks_old = |run: &Candidate| {
            run.time_in_id().is_some_and(|time| time < since - ID_SLACK) && self.memory.note(run) != Some(&Note::Open)
        };
        let of_job = |runs: &'r [Candidate]| {
            let mut newest_old = runs.iter().rev().filter(|run| looks_old(run)).take(3);
            let trusted = newest_old.find_map(|run| self.id_tells_start(run)).unwrap_or(false);
            runs.iter().filter(move |run| !(trusted && looks_old(run)))
        };
        runs.par_chunk_by(|a, b| a.job == b.job).flat_map_iter(of_job).collect()
    }

    fn id_tells_start(&self, run: &Candidate) -> Option<bool> {
        let fetch = || self.tree.enter(run).ok()?.start().ok()?.at;
        let start = self.memory.note(run).and_then(Note::start).or_else(fetch)?;
        Some((start - run.time_in_id()?).abs() <= ID_SLACK)
    }

    pub fn visit(&self, run: &Candidate) -> Visit {
        let mut start = self.memory.note(run).and_then(Note::start);
        match self.read(run, &mut start) {
            Ok(visit) => visit,
            Err(Fault::Unfetched(cause)) => Visit::Failed(cause, Note::Open),
            Err(Fault::Damaged(cause)) => Visit::Failed(cause, Note::Damaged { start }),
        }
    }

    /// Makes as few requests as it needs to decide about the run, and sets `start` once that is known.
    fn read(&self, run: &Candidate, start: &mut Option<Time>) -> Result<Visit, Fault> {
        let is_open = self.memory.note(run) == Some(&Note::Open);
        let too_old = |start: Option<Time>| start.filter(|&start| !is_open && Some(start) < self.since).map(Visit::Old);
        let is_chosen = |job: &str| self.jobs.includes(&run.job) || self.jobs.includes(job);
        if let Some(old) = too_old(*start) {
            return Ok(old);
        }
        let revision = self.tree.revision(run).map_err(Fault::Unfetched)?;
        if let Some(job) = self.memory.stored_as(run, revision) {
            return Ok(if is_chosen(job) { Visit::Known } else { Visit::OtherJob });
        }
        let folder = self.tree.enter(run).map_err(Fault::Unfetched)?;
        let record = folder.start().and_then(|stated| {
            *start = stated.at;
            if too_old(stated.at).is_some() { Ok(None) } else { folder.record(run, &stated) }
        });
        let record = match record {
            Ok(Some(record)) if is_chosen(&record.run.job) => record,
            _ if !self.jobs.includes(&run.job) => return Ok(Visit::OtherJob),
            other => return other.map(|_| too_old(*start).unwrap_or(Visit::Empty)),
        };
        let seen = record.run.clone();
        *start = Some(seen.started_at);
        if let Some(old) = too_old(*start) {
            return Ok(old);
        }
        let results = folder.results(record, Gauge::new(self.metrics))?;
        let note = match seen.state {
            _ if results.faults.iter().any(|fault| matches!(fault, Fault::Unfetched(_))) => Note::Open,
            _ if !results.faults.is_empty() => Note::Damaged { start: *start },
            RunState::Pending => Note::Open,
            state => Note::Stored { start: seen.started_at, job: seen.job, id: seen.id, state, revision },
        };
        Ok(Visit::Read(results, note))
    }
}
