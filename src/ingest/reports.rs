//! Gathers an ingest's JUnit reports, which are all of one run.

use anyhow::{Error, Result, ensure};

use super::ci::Ci;
use super::{Options, RunFacts};
use crate::model::{Batch, Time, words};
use crate::source::Entry;
use crate::source::junit::{self, Report};

pub struct Reports {
    facts: RunFacts,
    branch_warning: Option<String>,
    in_ci: bool,
    /// The input is the configuration's sources, which do not belong to a single run.
    pulling: bool,
    /// A flag describes the run, so a report is expected.
    expected: bool,
    /// A report was found, whether readable or not.
    seen: bool,
    folded: Report,
    /// The first refused file that is a report or may hold some, and the cause.
    lost: Option<String>,
}

impl Reports {
    pub fn new(options: &Options) -> Reports {
        let ci = options.run.as_ref().and_then(|_| Ci::detect());
        let stated = options.run.clone().unwrap_or_default();
        let (in_ci, expected) = (ci.is_some(), stated != RunFacts::default());
        let (facts, branch_warning) = stated.completed(ci);
        let pulling = options.run.is_none();
        Reports { facts, branch_warning, in_ci, pulling, expected, seen: false, folded: Report::default(), lost: None }
    }

    /// Folds a report into the run, or refuses it whole. Returns warnings.
    pub fn read(&mut self, entry: &Entry) -> Result<Vec<String>> {
        self.seen = true;
        self.fold(entry).inspect_err(|cause| self.lose(&entry.name, cause))
    }

    /// Records a file so damaged that its format is unknown. `archive` is set if it may hold other files.
    pub fn unreadable(&mut self, name: &str, cause: &Error, archive: bool) {
        let lower = name.to_lowercase();
        let named_xml = [".xml", ".xml.gz", ".xml.xz"].iter().any(|end| lower.ends_with(end));
        self.seen |= named_xml;
        if named_xml || archive {
            self.lose(name, cause);
        }
    }

    /// The run's batch, if there were reports and the run could be identified.
    pub fn finish(self, warnings: &mut Vec<String>) -> Option<Batch> {
        let Reports { facts, mut folded, .. } = self;
        if !self.seen {
            let unused = "the flags that describe a run apply only to JUnit reports, and none was found";
            warnings.extend(self.expected.then(|| unused.to_owned()));
            return None;
        }
        // Each report has already been refused for the same cause.
        let run = facts.run(folded.timestamp.unwrap_or_else(Time::now)).ok()?;
        warnings.extend(self.branch_warning);
        if run.start_is_guess && folded.timestamp.is_none() && !self.in_ci && !folded.tests.is_empty() {
            warnings.push("no report says when it ran, so a new run is dated now; --started-at gives the time".into());
        }
        if let Some(cause) = self.lost {
            folded.mark_incomplete(cause);
            warnings.push(format!(
                "run {:?} of {:?} lacks a report; so that it does not look clean, onset adds the failing test {:?}",
                run.id,
                run.job,
                crate::model::LOST
            ));
        }
        Some(folded.into_batch(run))
    }

    fn fold(&mut self, entry: &Entry) -> Result<Vec<String>> {
        ensure!(
            !self.pulling,
            "a JUnit report names no run, so a source in the configuration cannot read it, even inside CI; \
             move it out of the source, and give each run's reports to `onset ingest`"
        );
        let mut report = junit::read(entry)?;
        self.facts.run(Time::default())?;
        let mut warnings = std::mem::take(&mut report.warnings);
        if let clashes @ [first, ..] = &self.folded.clashes(&report)[..] {
            warnings.push(format!(
                "it and another report disagree on {}, such as {first:?}, and a fail with a pass counts as a flake; \
                 if these are different runs, ingest each with its own --run-id or --variant",
                words::count(clashes.len(), "test")
            ));
        }
        self.folded.absorb(report)?;
        Ok(warnings)
    }

    fn lose(&mut self, name: &str, cause: &Error) {
        self.lost.get_or_insert_with(|| format!("refused {name}: {cause:#}"));
    }
}
