//! Reads the failures, durations and messages of chosen runs, opening only their days.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{DataFile, Day, Table};
use super::read::{self, Rows, cell};
use super::{Names, Snapshot, details, message};
use crate::model::{Detail, Status, Time, mask};

/// The runs and tests to read, and the caller's numbers for them.
pub struct Lookup<'a> {
    runs: FxHashMap<(&'a str, &'a str), u32>,
    days: FxHashSet<Day>,
    test: &'a (dyn Fn(&str) -> Option<u32> + Sync),
    /// Set if only a few of each run's tests are wanted.
    pub sparse: bool,
}

impl<'a> Lookup<'a> {
    /// `runs` gives each run's number, job, id and start.
    pub fn new(
        runs: impl Iterator<Item = (u32, &'a str, &'a str, Time)>,
        test: &'a (dyn Fn(&str) -> Option<u32> + Sync),
    ) -> Lookup<'a> {
        let (runs, days) = runs.map(|(number, job, id, start)| (((job, id), number), Day::of(start))).unzip();
        Lookup { runs, days, test, sparse: false }
    }

    /// Another engine may divide days by another time zone, so all of its files are read.
    pub(super) fn files<'s>(&self, snapshot: &'s Snapshot, table: Table) -> Result<Vec<&'s DataFile>> {
        let wanted = |file: &DataFile| match (file.seal, file.day) {
            (Some(_), Some(day)) => self.days.contains(&day),
            _ => !self.days.is_empty(),
        };
        snapshot.fetched(table, wanted)
    }

    /// Calls `visit` with the row, run and test of each wanted row.
    pub(super) fn select(&self, rows: &Rows, mut visit: impl FnMut(usize, u32, u32)) -> Result<()> {
        let [job, id, test] = read::each(["job", "run_id", "test"], |name| rows.required(name))?;
        let (tests, keys): (Vec<Option<u32>>, _) = (test.values().map(self.test).collect(), test.keys());
        for Range { start, end } in read::stretches(&[&id, &job]) {
            let Some(&run) = self.runs.get(&(job.at(start), id.at(start))) else { continue };
            for row in start..end {
                if let Some(test) = tests[keys[row] as usize] {
                    visit(row, run, test);
                }
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct StoredFailure {
    pub run: u32,
    pub test: u32,
    pub flake: bool,
    /// If cases of its name both failed and passed, and no tool says that they were tries: how many passed. Else 0.
    pub passed_cases: u16,
    /// If it stands for several cases, and no tool says that they were tries that ended in a pass: how many failed.
    pub failed_cases: u16,
    pub informing: bool,
    /// An index into the signatures that are returned with the failures.
    pub signature: u32,
}

impl Snapshot {
    /// The failures and flakes of each file, and their signatures, of which the first is the empty one.
    pub(crate) fn failures(&self, lookup: &Lookup) -> Result<(Vec<Vec<StoredFailure>>, Names)> {
        let files = lookup.files(self, Table::Failures)?;
        let parts = files.into_par_iter().map(|file| failures_in(file, lookup)).collect::<Result<Vec<_>>>()?;
        let mut signatures = Names::default();
        signatures.intern("");
        let mut of_stored = FxHashMap::default();
        let is_masked = self.is_masked();
        let renumbered = parts.into_iter().map(|(mut failures, local)| {
            let number = |stored: &Arc<str>| {
                if is_masked {
                    return signatures.intern(stored);
                }
                *of_stored.entry(stored.clone()).or_insert_with(|| signatures.intern(&mask::credentials(stored)))
            };
            let numbers: Vec<u32> = local.list().iter().map(number).collect();
            failures.iter_mut().for_each(|failure| failure.signature = numbers[failure.signature as usize]);
            failures
        });
        Ok((renumbered.collect(), signatures))
    }

    /// Hands `sink` the run, test and seconds of the timed passes, some at a time and in no fixed order.
    pub(crate) fn durations(&self, lookup: &Lookup, sink: impl Fn(&[(u32, u32, f32)]) + Sync) -> Result<()> {
        let table = if self.table(Table::Durations).next().is_some() { Table::Durations } else { Table::Results };
        lookup.files(self, table)?.into_par_iter().try_for_each(|file| {
            let columns = ["job", "run_id", "test", "status", "duration_s"];
            let visit = |rows: &Rows| {
                let (status, durations) = (rows.text("status")?, rows.floats("duration_s")?);
                let passes: Vec<bool> = status.values().map(|name| name == Status::Pass.name()).collect();
                let mut timed = Vec::new();
                lookup.select(rows, |row, run, test| {
                    if let Some(seconds) = cell(&durations, row)
                        && status.key(row).is_none_or(|key| passes[key])
                    {
                        timed.push((run, test, seconds as f32));
                    }
                })?;
                sink(&timed);
                Ok(())
            };
            if lookup.sparse {
                read::scan_tests(file, &columns, |name| (lookup.test)(name).is_some(), visit)
            } else {
                read::scan(file, &columns, visit)
            }
        })
    }

    /// The run, test and whole message of each failure that has one.
    pub(crate) fn messages(&self, lookup: &Lookup) -> Result<Vec<(u32, u32, String)>> {
        let keep = self.message_keeper();
        let messages_in = |file| {
            let mut found = Vec::new();
            read::scan(file, &["job", "run_id", "test", "message"], |rows| {
                let message = rows.text("message")?;
                let mut kept = FxHashMap::default();
                let mut masked =
                    |row| Some(kept.entry(message.key(row)?).or_insert_with(|| keep(message.at(row))).to_string());
                lookup.select(rows, |row, run, test| found.extend(masked(row).map(|text| (run, test, text))))
            })?;
            Ok(found)
        };
        let parts =
            lookup.files(self, Table::Failures)?.into_par_iter().map(messages_in).collect::<Result<Vec<_>>>()?;
        Ok(parts.into_iter().flatten().collect())
    }
}

fn failures_in(file: &DataFile, lookup: &Lookup) -> Result<(Vec<StoredFailure>, Names)> {
    let mut columns = vec!["job", "run_id", "test", "status", "signature", "cases", "failed_cases", "informing"];
    // Only another engine leaves a message without its signature.
    columns.extend(file.seal.is_none().then_some("message"));
    let (mut failures, mut signatures) = (Vec::new(), Names::default());
    read::scan(file, &columns, |rows| {
        let (status, signature, text) = (rows.required("status")?, rows.text("signature")?, rows.text("message")?);
        let statuses = status.values().map(read::variant).collect::<Result<Vec<Status>>>()?;
        let stored: Vec<u32> = signature.values().map(|signature| signatures.intern(signature)).collect();
        let details = details::Reader::new(rows)?;
        let mut signed = FxHashMap::default();
        failures.reserve(rows.len());
        lookup.select(rows, |row, run, test| {
            let status = statuses[status.keys()[row] as usize];
            if matches!(status, Status::Fail | Status::Flake) {
                let signature = signature.key(row).map(|key| stored[key]).unwrap_or_else(|| {
                    let sign = || signatures.intern(&message::signature(&message::kept(text.at(row))));
                    *signed.entry(text.key(row)).or_insert_with(sign)
                });
                let Detail { cases, informing, .. } = details.get(row).unwrap_or_default();
                let cases = cases.filter(|cases| cases.failed > 0).unwrap_or_default();
                let [passed_cases, failed_cases] =
                    [cases.passed, cases.failed].map(|n| n.try_into().unwrap_or(u16::MAX));
                let flake = status == Status::Flake;
                failures.push(StoredFailure { run, test, flake, passed_cases, failed_cases, informing, signature });
            }
        })
    })?;
    Ok((failures, signatures))
}
