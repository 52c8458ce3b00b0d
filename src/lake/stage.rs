//! Gathers what an ingest reads, until it is committed as one write.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use once_cell::sync::OnceCell;
use rustc_hash::{FxHashMap, FxHashSet};

use super::forgotten::Forgotten;
use super::layout::Day;
use super::merge::{self, Sightings};
use super::spool::{Label, Spool};
use super::{Lake, Names, Tally, commit, locked};
use crate::model::{Batch, Payload, Run, RunResults};

/// The years 1 to 9999, which a day's folder can name.
const STORABLE_MILLIS: Range<i64> = -62_135_596_800_000..253_402_300_800_000;

pub(super) struct StagedRun {
    pub run: Run,
    /// The day under which the spool keeps the run's results: its start day when it was first added.
    bucket: Day,
    /// An upper bound on the number of its results and metric values.
    pub rows: u64,
}

/// A write that is not yet committed. Dropping it leaves the lake as it was.
pub struct Stage {
    pub(super) lake: Lake,
    pub(super) tests: Mutex<Names>,
    /// A run's index in this list is called its slot.
    pub(super) runs: Vec<StagedRun>,
    pub(super) payloads: Vec<Payload>,
    pub(super) spool: Spool,
    /// By job, then run id. Runs with one id have a slot each if they differ in payload or variant.
    slots: FxHashMap<String, FxHashMap<String, Vec<u32>>>,
    attempt: Attempt,
    dropped_attempts: FxHashSet<u32>,
    forgotten: OnceCell<Forgotten>,
}

/// What it takes to undo everything since the last checkpoint.
#[derive(Default)]
struct Attempt {
    number: u32,
    runs_before: usize,
    payloads_before: usize,
    overwritten: FxHashMap<u32, Run>,
}

impl Stage {
    pub(super) fn new(lake: Lake) -> Stage {
        Stage {
            lake,
            tests: Mutex::default(),
            runs: Vec::new(),
            payloads: Vec::new(),
            spool: Spool::new(),
            slots: FxHashMap::default(),
            attempt: Attempt::default(),
            dropped_attempts: FxHashSet::default(),
            forgotten: OnceCell::new(),
        }
    }

    /// After an error, part of the batch may be staged: call [`Stage::rollback`].
    pub fn add(&mut self, batch: Batch) -> Result<()> {
        let forgotten = self.forgotten.get_or_try_init(|| Forgotten::read(&self.lake))?;
        let batch = forgotten.blank(batch).masked();
        let tests: Vec<u32> = {
            let mut names = locked(&self.tests);
            batch.tests.iter().map(|test| names.intern(test)).collect()
        };
        for seen in &batch.runs {
            check(seen, tests.len())?;
            let slot = self.note(&seen.run);
            let staged = &mut self.runs[slot as usize];
            staged.rows += (seen.results.len() + seen.measurements.len()) as u64;
            let label = Label { attempt: self.attempt.number, slot, merge: batch.merge };
            self.spool.push(staged.bucket, label, seen, &tests)?;
        }
        self.payloads.extend(batch.payloads);
        Ok(())
    }

    /// Keeps what has been added, whatever is rolled back later.
    pub fn checkpoint(&mut self) {
        self.attempt = Attempt {
            number: self.attempt.number + 1,
            runs_before: self.runs.len(),
            payloads_before: self.payloads.len(),
            overwritten: FxHashMap::default(),
        };
    }

    /// Drops what has been added since the last checkpoint.
    pub fn rollback(&mut self) {
        for StagedRun { run, .. } in self.runs.drain(self.attempt.runs_before..) {
            self.slots.entry(run.job).or_default().entry(run.id).or_default().pop();
        }
        for (slot, run) in self.attempt.overwritten.drain() {
            self.runs[slot as usize].run = run;
        }
        self.payloads.truncate(self.attempt.payloads_before);
        self.dropped_attempts.insert(self.attempt.number);
        self.checkpoint();
    }

    /// Stores all that was added and not rolled back, or nothing. Waits for other writers and for live snapshots.
    pub fn commit(self) -> Result<Tally> {
        commit::commit(&self)
    }

    fn slot_of(&self, run: &Run) -> Option<u32> {
        let mut slots = self.slots.get(&run.job)?.get(&run.id)?.iter().copied();
        slots.find(|&slot| !self.runs[slot as usize].run.differs_from(run))
    }

    /// The staged results of each of these runs.
    pub(super) fn sightings(&self, slots: &[u32]) -> Result<Vec<Sightings>> {
        let places: FxHashMap<u32, usize> = slots.iter().copied().zip(0..).collect();
        let (mut all, mut attempts) = (vec![Sightings::default(); slots.len()], vec![None; slots.len()]);
        for bucket in slots.iter().map(|&slot| self.runs[slot as usize].bucket).collect::<BTreeSet<_>>() {
            self.spool.replay(bucket, |label, record| {
                let Some(&place) = places.get(&label.slot) else { return };
                if self.dropped_attempts.contains(&label.attempt) {
                    return;
                }
                let Sightings { results, measurements } = &mut all[place];
                let is_same_file = attempts[place].replace(label.attempt) == Some(label.attempt);
                match results.last_mut() {
                    Some((merge, outcomes)) if *merge == label.merge && is_same_file => {
                        record.unpack_into(outcomes, measurements)
                    }
                    _ => record.unpack_into(&mut results.push_mut((label.merge, Vec::new())).1, measurements),
                }
            })?;
        }
        Ok(all)
    }

    /// Records what `run` states, and returns its slot.
    fn note(&mut self, run: &Run) -> u32 {
        let Some(slot) = self.slot_of(run) else {
            let slot = self.runs.len() as u32;
            self.slots.entry(run.job.clone()).or_default().entry(run.id.clone()).or_default().push(slot);
            self.runs.push(StagedRun { run: run.clone(), bucket: Day::of(run.started_at), rows: 0 });
            return slot;
        };
        let known = &mut self.runs[slot as usize].run;
        if known != run {
            if (slot as usize) < self.attempt.runs_before {
                self.attempt.overwritten.entry(slot).or_insert_with(|| known.clone());
            }
            merge::update_run(known, run);
            known.sound_reports.extend_from_slice(&run.sound_reports);
        }
        slot
    }
}

fn check(RunResults { run, results, messages, measurements, .. }: &RunResults, tests: usize) -> Result<()> {
    let Run { job, id, started_at, .. } = run;
    ensure!(STORABLE_MILLIS.contains(&started_at.0), "run {id:?} of {job:?} starts outside the years 1 to 9999");
    ensure!(
        results.iter().map(|it| it.test).chain(measurements.iter().map(|it| it.test)).all(|it| (it as usize) < tests),
        "run {id:?} of {job:?} has a result for a test with no name"
    );
    ensure!(
        messages.is_sorted_by(|a, b| a.0 < b.0) && messages.last().is_none_or(|last| (last.0 as usize) < results.len()),
        "the messages of run {id:?} of {job:?} do not match its results"
    );
    Ok(())
}
