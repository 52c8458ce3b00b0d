//! Test tools' reports. A reader lists the cases that a report holds, and decides nothing about repeated names unless
//! its tool says that they are retries. `docs/junit.md` has the rules.

mod case;
mod dialect;
mod dotnet;
mod gather;
mod gotest;
mod held;
mod junit;
mod lines;
mod message;
mod nunit;
mod tap;
#[cfg(test)]
mod testing;
mod trx;
mod unreadable;
pub mod xml;
mod xunit;

use anyhow::{Result, ensure};

pub use self::dialect::Dialect;
pub use self::gather::{Gathered, Test};
pub use self::message::append;
use crate::model::words::thousands;
use crate::model::{Status, Time, mask};

const MAX_CASES: usize = 1_000_000;
/// The most bytes of names and messages that one report, or one run's reports together, may hold.
const MAX_TEXT: usize = 256 << 20;
/// Roughly what a property takes in memory beside its texts.
const PROPERTY_BYTES: usize = 64;
/// The year 2000. Tools write 1970 or the year 1 when they have no time.
const EARLIEST: Time = Time(946_684_800_000);

/// One execution of one test, or all of its tries if the tool says that they are retries.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// Its suites and its own name, joined by dots.
    pub name: String,
    /// [`Status::Flake`] only if the tool says that it passed on a retry.
    pub status: Status,
    pub duration_s: Option<f64>,
    /// Only a failure or a flake has one.
    pub message: Option<String>,
    /// The source file of the test.
    pub file: Option<String>,
    /// What else may tell it from a case of the same name, such as a browser or an assembly.
    pub project: Option<String>,
    /// The tool says that its failure must not gate.
    pub informing: bool,
    /// Its tool writes each try as a case of its own.
    pub repeats_are_tries: bool,
    /// The names and values of its properties that may be numbers.
    pub properties: Vec<(String, String)>,
}

impl Case {
    pub fn new(name: String, status: Status) -> Case {
        let (duration_s, message, file, project, properties) = Default::default();
        Case {
            name,
            status,
            duration_s,
            message,
            file,
            project,
            properties,
            informing: false,
            repeats_are_tries: false,
        }
    }

    fn text_len(&self) -> usize {
        self.name.len()
            + self.properties.iter().map(|(name, value)| name.len() + value.len() + PROPERTY_BYTES).sum::<usize>()
            + [&self.message, &self.file, &self.project].into_iter().flatten().map(String::len).sum::<usize>()
    }
}

/// What one file says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    cases: Vec<Case>,
    /// The times at which its suites started.
    timestamps: Vec<Time>,
    /// The properties of its suites, each as the only content of a case with the suite's name.
    suites: Vec<Case>,
    /// Why the tool calls the run failed, if no failing case explains that.
    pub failure: Option<String>,
    pub warnings: Vec<String>,
    text_len: usize,
}

impl Report {
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    pub(super) fn case_mut(&mut self, place: usize) -> Option<&mut Case> {
        self.cases.get_mut(place)
    }

    /// The name of its first case, masked.
    pub fn first_test(&self) -> Option<String> {
        self.cases.first().map(|case| mask::name(&case.name).into_owned())
    }

    /// Fails if the report has grown past its limits.
    pub fn add(&mut self, case: Case) -> Result<()> {
        self.text_len += case.text_len();
        self.cases.push(case);
        check_size(self.cases.len(), self.text_len)
    }

    /// Notes a property of the suite with this name.
    pub(super) fn add_property(&mut self, suite: String, property: (String, String)) -> Result<()> {
        self.text_len +=
            self.suites.push_mut(Case { properties: vec![property], ..Case::new(suite, Status::Skip) }).text_len();
        check_size(self.suites.len(), self.text_len)
    }

    /// Notes a time at which tests started.
    pub fn date(&mut self, time: Time) {
        self.timestamps.extend((time >= EARLIEST).then_some(time));
    }
}

fn check_size(cases: usize, text_len: usize) -> Result<()> {
    ensure!(cases <= MAX_CASES, "a run may have {} tests at most", thousands(MAX_CASES));
    ensure!(text_len <= MAX_TEXT, "a run's test names and messages may take {} MiB at most", MAX_TEXT >> 20);
    Ok(())
}

/// Joins the parts of a name, without the empty ones.
pub fn dotted(parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join(".")
}
