//! A run's results: its JUnit reports, and a row for the run as a whole.

use anyhow::{Context, Error, Result};

use super::{Record, Tree};
use crate::model::{Batch, Merge, OVERALL, Run, Status, TestResult};
use crate::source::report::{Dialect, Gathered, Report};

pub struct Results {
    pub batch: Batch,
    pub reports: usize,
    pub warnings: Vec<String>,
}

/// Why a run cannot be read whole.
pub enum Fault {
    /// A file could not be fetched. Trying again later may work.
    Unfetched(Error),
    Damaged(Error),
}

impl Tree {
    /// Reads the run's results. The tree must be a single run, and only a finished run has any.
    pub fn results(&self, Record { run, ending }: Record) -> Result<Results, Fault> {
        let (mut all, mut warnings) = (Gathered::default(), Vec::new());
        let Some(ending) = ending else {
            return Ok(Results { batch: all.into_batch(run, false), reports: 0, warnings });
        };
        let reports = self.matching("*junit*.{xml,xml.gz}", Some("**junit**")).map_err(Fault::Unfetched)?;
        for artifact in &reports {
            let name = || artifact.name.clone();
            let entry = artifact.open().with_context(name).map_err(Fault::Unfetched)?;
            let mut report = Report::default();
            match Dialect::Junit.read(&entry, &mut report) {
                Ok(()) => {
                    warnings.extend(report.warnings.iter().map(|warning| format!("{}: {warning}", name())));
                    // Steps repeat each other's checks, and a step's folder is no part of a test's name in OpenShift.
                    all.add("", report).with_context(name).map_err(Fault::Damaged)?;
                }
                Err(cause) if holds_nothing(&cause) => warnings.push(format!("{}: {cause}", name())),
                Err(cause) => return Err(Fault::Damaged(cause.context(name()))),
            }
        }
        // These are all of the run's reports, so they replace what a summary such as TestGrid's said.
        let run = Run { length_s: ending.duration_s, ..run };
        let mut batch = Batch { merge: Merge::Replace, ..all.into_batch(run, ending.status == Status::Pass) };
        let (test, seen) = (batch.tests.len() as u32, &mut batch.runs[0]);
        seen.run.failure.take_if(|_| ending.status == Status::Pass);
        batch.tests.push(OVERALL.to_owned());
        seen.messages.extend(ending.message.map(|message| (test, message)));
        seen.results.push(TestResult { test, status: ending.status, duration_s: ending.duration_s });
        Ok(Results { batch, reports: reports.len(), warnings })
    }
}

/// A step that ran no test leaves such a report, and no result is lost with it.
fn holds_nothing(cause: &Error) -> bool {
    cause.to_string() == "the report is empty"
}
