//! The test reports that `onset explain` is asked about, read as an ingest would read them.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::facts::test_name::Naming;
use crate::facts::{namesakes, repeats};
use crate::model::{History, JobIndex, Status, mask};
use crate::source::report::{Gathered, Report, Test};
use crate::source::{self, Format, Found};

/// Reads the reports in a file, an archive or a folder. An unreadable one is an error, since it may hide a failure.
pub fn read(path: &Path, lake: &Path, job_failed: bool) -> Result<Gathered> {
    let mut all = Gathered::default();
    source::walk(path, lake, &mut |found| match found {
        Found::File { entry, .. } => {
            let mut read = || {
                let (Some(Format::Report(dialect)), mut report) = (source::sniff(&entry)?, Report::default()) else {
                    return Ok(());
                };
                dialect.read(&entry, &mut report)?;
                all.add(&entry.name.replace('\\', "/"), report)
            };
            read().with_context(|| format!("cannot read {}", entry.name))
        }
        Found::Other => Ok(()),
        Found::Unreadable { name, cause } => Err(cause.context(format!("cannot read {name}"))),
    })?;
    let says_something = all.has_cases() || all.failure().is_some() || job_failed;
    ensure!(says_something, "{} holds no test report with a test case", path.display());
    Ok(all)
}

/// The tests under their present names. A failed case beside a passing one stays a flake only if `history` shows that
/// it was a retry. The rows for [`namesakes`] that fail together come last.
pub fn tests(reports: &Gathered, job: &str, job_passed: bool, history: Option<&History>, naming: &Naming) -> Vec<Test> {
    let has_job = history.is_some_and(|history| history.jobs.iter().any(|it| it.name == job));
    let is_own = |history: &History, other: JobIndex| !has_job || history.jobs[other].name == job;
    let (mut tests, mut rows) = (reports.tests(job_passed), vec![]);
    let mut numbering = mask::Numbering::default();
    for test in &mut tests {
        test.name = naming.present(&test.name).into_owned();
        if test.name.contains(mask::MARK) {
            test.name = numbering.next_name(&test.name);
        }
        let Some(cases) = test.detail.cases.filter(|cases| cases.failed > 0) else { continue };
        let is_retry = |history: &History| {
            let known = history.test_index(&test.name);
            known.is_some_and(|it| repeats::is_retry(history, it, cases.passed, |run| is_own(history, run.job)))
        };
        if test.status == Status::Flake && history.is_some_and(is_retry) {
            continue;
        }
        test.status = Status::Fail;
        let names = history.map(|it| namesakes::failed_rows(it, &test.name, cases.failed, |job| is_own(it, job)));
        rows.extend(names.into_iter().flatten().map(|name| Test { name, message: None, ..test.clone() }));
    }
    tests.extend(rows);
    tests
}
