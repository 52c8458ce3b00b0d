//! Reads what format 1 had no column for. It stored an unreadable report as a failing test, and marked a guessed start
//! by its milliseconds. It also masked fewer credentials.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::segment::FullRun;
use super::{Lookup, Names, Snapshot, StoredRun, TestSets, locked, message};
use crate::model::{Run, Unread, mask};

pub const UNREAD_TEST: &str = "onset.every report is readable";

pub fn start_is_guess(run: &Run) -> bool {
    run.started_at.0.rem_euclid(1000) == 1 && run.is_linked_from_payload()
}

/// From that test's message: `refused FILE: CAUSE`.
fn unread(message: &str) -> Unread {
    let cause = message.strip_prefix("refused ").unwrap_or(message);
    let path = cause.split(": ").next().unwrap_or_default();
    Unread { file: path.rsplit(['/', '\\']).next().unwrap_or(path).into(), first_test: None, cause: cause.into() }
}

/// Moves the result of `unread_test`, the number of [`UNREAD_TEST`], into the run.
pub fn upgrade(full: &mut FullRun, unread_test: u32) {
    for outcome in full.outcomes.extract_if(.., |outcome| outcome.test == unread_test) {
        full.run.unread.push(unread(outcome.message.as_deref().map_or("", String::as_str)));
    }
}

/// Masks the links, messages and test names of runs.
#[derive(Default)]
pub struct Masker {
    /// For each test so far, its masked name if that differs.
    names: Mutex<Vec<Option<String>>>,
}

impl Masker {
    pub fn mask(&self, full: &mut FullRun, tests: &Mutex<Names>) {
        full.run.url.iter_mut().for_each(mask::in_place);
        for text in full.outcomes.iter_mut().flat_map(|outcome| &mut outcome.message) {
            if let Cow::Owned(masked) = message::kept(text) {
                *text = Arc::new(masked);
            }
        }
        let (mut tests, mut names) = (locked(tests), locked(&self.names));
        for name in &tests.list()[names.len()..] {
            names.push(if let Cow::Owned(masked) = mask::name(name) { Some(masked) } else { None });
        }
        full.rename(&mut tests, |test, _| names[test as usize].clone());
    }
}

impl Snapshot {
    /// Does what [`upgrade`] does, to a summary that has been read.
    pub(crate) fn upgrade_summary(&self, runs: &mut [StoredRun], sets: &mut TestSets) -> Result<()> {
        let Some(test) = sets.names.find(UNREAD_TEST) else { return Ok(()) };
        let keys = (0..).zip(&*runs).map(|(place, it)| (place, &*it.run.job, &*it.run.id, it.run.started_at));
        let messages = self.messages(&Lookup::new(keys, &|name| (name == UNREAD_TEST).then_some(0)))?;
        for (place, _, message) in messages {
            runs[place as usize].run.unread.push(unread(&message));
        }
        sets.remove(test);
        Ok(())
    }
}
