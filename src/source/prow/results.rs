//! A run's results: its JUnit reports, and a row for the run as a whole.

use anyhow::{Context, Error, Result, ensure};

use super::{Artifact, Record, Tree};
use crate::model::{Batch, Merge, OVERALL, Run, Status, TestResult, Unread, mask};
use crate::source::metrics::Gauge;
use crate::source::report::{Dialect, Gathered, Report};
use crate::source::{Entry, text};

pub struct Results {
    pub batch: Batch,
    pub reports: usize,
    pub warnings: Vec<String>,
    /// Why some files are left out. The run lists the reports among them as unread.
    pub faults: Vec<Fault>,
}

/// Why a file of a run cannot be read.
pub enum Fault {
    /// A file could not be fetched. Trying again later may work.
    Unfetched(Error),
    Damaged(Error),
}

impl Fault {
    pub fn cause(&self) -> &Error {
        let (Fault::Unfetched(cause) | Fault::Damaged(cause)) = self;
        cause
    }
}

impl Tree {
    /// Reads the run's results. The tree must be a single run, and only a finished run has any.
    pub fn results(&self, Record { mut run, ending, fault }: Record, mut gauge: Gauge) -> Result<Results, Fault> {
        let (mut all, mut warnings, mut faults) = (Gathered::default(), Vec::new(), Vec::from_iter(fault));
        let Some(ending) = ending else {
            return Ok(Results { batch: all.into_batch(run, false, &mut gauge), reports: 0, warnings, faults });
        };
        let mut add = |artifact: &Artifact| {
            let name = &artifact.name;
            let entry = artifact.open().with_context(|| name.clone()).map_err(Fault::Unfetched)?;
            let damaged = |cause: Error| Fault::Damaged(cause.context(name.clone()));
            let report = read(&entry, name, ending.status).map_err(damaged)?;
            warnings.extend(report.warnings.iter().map(|warning| format!("{name}: {warning}")));
            // Steps repeat each other's checks, and a step's folder is no part of a test's name in OpenShift.
            all.add("", report).map_err(damaged)
        };
        // The files of disruption lie in a folder of reports.
        let files = self.matching("*", (!gauge.has_log_rules()).then_some("**junit**")).map_err(Fault::Unfetched)?;
        for artifact in files {
            faults.extend(measure(&artifact, &mut gauge).err());
            if !(artifact.name.contains("junit") && artifact.name.trim_end_matches(".gz").ends_with(".xml")) {
                continue;
            }
            match add(&artifact) {
                Ok(()) => run.sound_reports.push((artifact.name, None)),
                Err(fault) => {
                    let cause = mask::credentials(&format!("{:#}", fault.cause())).into_owned();
                    // Its path tells it from the run's other reports.
                    run.unread.push(Unread { file: artifact.name, first_test: None, cause });
                    faults.push(fault);
                }
            }
        }
        let reports = run.sound_reports.len();
        // These are all of the run's reports, so they replace what a summary such as TestGrid's said.
        let run = Run { length_s: ending.duration_s, ..run };
        let mut batch =
            Batch { merge: Merge::Replace, ..all.into_batch(run, ending.status == Status::Pass, &mut gauge) };
        warnings.append(&mut gauge.warnings);
        let (test, seen) = (batch.tests.len() as u32, &mut batch.runs[0]);
        seen.run.failure.take_if(|_| ending.status == Status::Pass);
        batch.tests.push(OVERALL.to_owned());
        seen.messages.extend(ending.message.map(|message| (seen.results.len() as u32, message)));
        seen.results.push(TestResult { test, status: ending.status, duration_s: ending.duration_s });
        Ok(Results { batch, reports, warnings, faults })
    }
}

/// Gives the file to the `gauge`, if that wants it.
fn measure(artifact: &Artifact, gauge: &mut Gauge) -> Result<(), Fault> {
    let name = &artifact.name;
    if !gauge.reads(name) {
        return Ok(());
    }
    let entry = artifact.open().inspect_err(|cause| gauge.lose(name, cause));
    gauge.take(name, &entry.with_context(|| name.clone()).map_err(Fault::Unfetched)?);
    Ok(())
}

/// One file of a run that ended with `status`.
fn read(entry: &Entry, name: &str, status: Status) -> Result<Report> {
    let (head, mut report) = (text::head(entry)?, Report::default());
    // A step that ran no test leaves an empty file. So does one that crashed, but then the job fails.
    if head.trim().is_empty() && status == Status::Pass && text::document(entry)?.trim().is_empty() {
        report.warnings.push("the report is empty".into());
        return Ok(report);
    }
    Dialect::Junit.read(entry, &mut report)?;
    // Other XML may lie in a folder of reports, so only the file's own name promises one.
    let is_promised = name.rsplit('/').next().is_some_and(|file| file.contains("junit"));
    let is_report = !report.cases().is_empty() || Dialect::of(&head, "xml") == Some(Dialect::Junit);
    ensure!(is_report || !is_promised, "it is not a JUnit report");
    Ok(report)
}
