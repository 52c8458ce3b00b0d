//! A report's results, one for each test.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use crate::model::words::thousands;
use crate::model::{Batch, LOST, Merge, Run, RunResults, Status, TestResult, Time};

const MAX_TESTS: usize = 1_000_000;
/// The most bytes of identities and messages that a report may hold in all.
const MAX_TEXT: usize = 256 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub identity: String,
    pub status: Status,
    pub duration_s: Option<f64>,
    /// Only a failure or a flake has one.
    pub message: Option<String>,
}

impl Test {
    fn text_len(&self) -> usize {
        self.identity.len() + self.message.as_ref().map_or(0, String::len)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// In the order in which they first appear.
    pub tests: Vec<Test>,
    /// The earliest timestamp that a suite states.
    pub timestamp: Option<Time>,
    pub warnings: Vec<String>,
    places: FxHashMap<String, usize>,
    text_len: usize,
}

impl Report {
    pub fn get(&self, identity: &str) -> Option<&Test> {
        self.places.get(identity).map(|&place| &self.tests[place])
    }

    /// The tests that fail in one of the two reports and pass in the other, so that folding would make flakes of them.
    pub fn clashes<'a>(&self, other: &'a Report) -> Vec<&'a str> {
        let clashes = |test: &&Test| {
            let both = [test.status, self.get(&test.identity).map_or(Status::Skip, |known| known.status)];
            both.contains(&Status::Fail) && both[0].fold(both[1]) == Status::Flake
        };
        other.tests.iter().filter(clashes).map(|test| test.identity.as_str()).collect()
    }

    /// Makes [`LOST`] fail, so that the run cannot look clean.
    pub fn mark_incomplete(&mut self, cause: String) {
        let test = Test { identity: LOST.into(), status: Status::Fail, duration_s: None, message: Some(cause) };
        self.put(test, |_, lost| lost);
    }

    /// Folds in another report of the same run. After an error nothing has changed.
    pub fn absorb(&mut self, other: Report) -> Result<()> {
        let fresh = other.tests.iter().filter(|test| self.get(&test.identity).is_none()).count();
        check_size(self.tests.len() + fresh, self.text_len + other.text_len)?;
        other.timestamp.into_iter().for_each(|time| self.date(time));
        self.warnings.extend(other.warnings);
        other.tests.into_iter().try_for_each(|test| self.add(test, Status::fold))
    }

    /// Makes a batch in which these results are one of the reports of `run`.
    pub fn into_batch(self, run: Run) -> Batch {
        let (mut tests, mut seen) = (Vec::new(), RunResults { run, ..RunResults::default() });
        for (Test { identity, status, duration_s, message }, index) in self.tests.into_iter().zip(0..) {
            tests.push(identity);
            seen.results.push(TestResult { test: index, status, duration_s });
            seen.messages.extend(message.map(|message| (index, message)));
        }
        Batch { merge: Merge::Fold, tests, runs: vec![seen], payloads: Vec::new() }
    }

    pub(super) fn date(&mut self, time: Time) {
        self.timestamp = Some(self.timestamp.map_or(time, |known| known.min(time)));
    }

    /// Adds a test. If it is there already, `fold` combines the earlier status with the later one.
    pub(super) fn add(&mut self, test: Test, fold: fn(Status, Status) -> Status) -> Result<()> {
        self.put(test, fold);
        check_size(self.tests.len(), self.text_len)
    }

    fn put(&mut self, test: Test, fold: fn(Status, Status) -> Status) {
        if let Some(&place) = self.places.get(&test.identity) {
            let known = &mut self.tests[place];
            self.text_len -= known.text_len();
            known.status = fold(known.status, test.status);
            known.duration_s = known.duration_s.or(test.duration_s).filter(|_| known.status != Status::Skip);
            known.message = known.message.take().or(test.message);
            self.text_len += known.text_len();
        } else {
            self.text_len += test.text_len();
            self.places.insert(test.identity.clone(), self.tests.len());
            self.tests.push(test);
        }
    }
}

fn check_size(tests: usize, text_len: usize) -> Result<()> {
    ensure!(tests <= MAX_TESTS, "a run may have {} tests at most", thousands(MAX_TESTS));
    ensure!(text_len <= MAX_TEXT, "a run's test names and messages may take {} MiB at most", MAX_TEXT >> 20);
    Ok(())
}
