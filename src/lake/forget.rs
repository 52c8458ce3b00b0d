//! Takes runs or a text out of the lake, or gives up the files that it has lost.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::forgotten::Forgotten;
use super::layout::{self, Table};
use super::segment::FullRun;
use super::store::Purpose;
use super::transaction::Transaction;
use super::{Lake, Names, locked, payloads, rewrite};
use crate::model::{Payload, Run, mask};

/// How many places hold a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Occurrences {
    /// Failure messages, which are removed whole.
    pub messages: usize,
    /// Test names, files, links and the titles of changes, in which only the text is replaced.
    pub others: usize,
}

impl Lake {
    /// Deletes the chosen runs, in one write.
    pub fn forget_runs(&self, chosen: impl Fn(&Run) -> bool + Sync) -> Result<()> {
        let transaction = self.begin_rewrite()?;
        rewrite::runs(&transaction, &|full, _| !chosen(&full.run))?;
        transaction.commit()?;
        self.clean_up(None)
    }

    /// Counts the places that hold `text`.
    pub fn find_text(&self, text: &str) -> Result<Occurrences> {
        let (snapshot, tests, found) = (self.snapshot()?, Mutex::default(), Mutex::default());
        rewrite::each_segment(snapshot.files.iter(), &tests, |_, full| {
            full.into_iter().for_each(|mut run| blank_run(&mut run, &tests, text, &found));
            Ok(())
        })?;
        let stored = Table::CATALOG.iter().flat_map(|&table| snapshot.table(table));
        for mut payload in payloads::read(stored.collect::<Vec<_>>(), payloads::Changes::AsSeen)? {
            locked(&found).others += blank_payload(&mut payload, text);
        }
        Ok(*locked(&found))
    }

    /// Takes `text` out of later ingests, out of the data in one write, and then out of the state.
    pub fn forget_text(&self, text: &str) -> Result<Occurrences> {
        Forgotten::add(self, text)?;
        let (transaction, found) = (self.begin_rewrite()?, Mutex::default());
        rewrite::runs(&transaction, &|full, tests| {
            blank_run(full, tests, text, &found);
            true
        })?;
        payloads::rewrite(&transaction, |payload| locked(&found).others += blank_payload(payload, text))?;
        transaction.commit()?;
        self.clean_up(Some(text))?;
        Ok(*locked(&found))
    }

    /// The files that the manifest lists and the lake lacks, and those that are of no use without a lost one.
    pub fn lost_files(&self) -> Result<Vec<String>> {
        let snapshot = self.snapshot_as_it_is()?;
        let orphans = layout::orphans(&snapshot.files).into_iter().map(|file| layout::entry(file.within(&self.root)));
        Ok(snapshot.missing.iter().cloned().chain(orphans).collect())
    }

    /// Makes a sound lake of what is left.
    pub fn forget_lost_files(&self) -> Result<()> {
        let mut transaction = Transaction::begin(self, Purpose::Repair)?;
        let files = transaction.list(&Table::ALL, None)?;
        layout::orphans(&files).into_iter().for_each(|file| transaction.drop_unread(file));
        rewrite::runs(&transaction, &|_, _| true)?;
        transaction.commit()?;
        self.clean_up(None)
    }

    /// Deletes all data in one write, and then the state.
    pub fn forget_all(&self) -> Result<()> {
        let transaction = Transaction::begin(self, Purpose::Repair)?;
        transaction.list(&Table::ALL, None)?.iter().for_each(|file| transaction.remove(file));
        transaction.commit()?;
        self.store.state_names()?.iter().try_for_each(|name| self.store.remove_state(name))
    }

    /// Begins to write every file again, which would hide that one is lost.
    fn begin_rewrite(&self) -> Result<Transaction> {
        let transaction = self.begin_write()?;
        self.snapshot()?;
        Ok(transaction)
    }

    /// Deletes the replaced files and the stored findings, and replaces `text` in the other state files.
    fn clean_up(&self, text: Option<&str>) -> Result<()> {
        self.store.purge()?;
        if self.is_bucket() {
            self.local().clean_up(None)?;
        }
        for name in &self.store.state_names()? {
            if !name.ends_with(".json") {
                self.store.remove_state(name)?;
            } else if let Some(text) = text {
                self.update_state(name, |old| {
                    let Some(old) = old else { return Ok(None) };
                    let mut json = serde_json::from_slice(&old)?;
                    Ok((blank_json(&mut json, text) > 0).then(|| json.to_string().into_bytes()))
                })?;
            }
        }
        Ok(())
    }
}

/// Replaces `text` in `value`. Returns 1 if it was there, and else 0.
fn blank(value: &mut String, text: &str) -> usize {
    let found = value.contains(text);
    if found {
        *value = value.replace(text, mask::MARK);
    }
    found.into()
}

fn blank_run(full: &mut FullRun, tests: &Mutex<Names>, text: &str, found: &Mutex<Occurrences>) {
    let (mut tests, mut found) = (locked(tests), locked(found));
    found.others += full.rename(&mut tests, |_, name| name.contains(text).then(|| name.replace(text, mask::MARK)));
    let FullRun { run, outcomes, measurements } = full;
    for measurement in measurements.iter_mut().filter(|it| it.metric.contains(text)) {
        (measurement.metric, found.others) = (measurement.metric.replace(text, mask::MARK).into(), found.others + 1);
    }
    for value in run.texts() {
        found.others += blank(value, text);
    }
    for outcome in outcomes {
        found.messages += usize::from(outcome.message.take_if(|message| message.contains(text)).is_some());
        if let Some(detail) = outcome.detail.as_mut().filter(|it| it.file.as_ref().is_some_and(|it| it.contains(text)))
        {
            found.others += Arc::make_mut(detail).file.as_mut().map_or(0, |file| blank(file, text));
        }
    }
}

fn blank_payload(payload: &mut Payload, text: &str) -> usize {
    payload.texts().map(|value| blank(value, text)).sum()
}

fn blank_json(json: &mut serde_json::Value, text: &str) -> usize {
    match json {
        serde_json::Value::String(value) => blank(value, text),
        serde_json::Value::Array(items) => items.iter_mut().map(|item| blank_json(item, text)).sum(),
        serde_json::Value::Object(map) => map.values_mut().map(|value| blank_json(value, text)).sum(),
        _ => 0,
    }
}
