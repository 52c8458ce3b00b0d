//! Gathers the test reports and the logs of one run.

use std::collections::BTreeSet;

use anyhow::{Error, Result, anyhow, bail, ensure};

use super::{Outcome, Refusal, RunFacts, folders};
use crate::facts::misdated;
use crate::model::{Batch, Payload, Run, Status, TestResult, Time, Unread, mask, words};
use crate::source::Entry;
use crate::source::metrics::Gauge;
use crate::source::report::{Dialect, Gathered, Report};

const EACH_FOLDER: &str = "if each of its folders is a run, use `onset ingest --each-folder` with --job NAME";

/// A run cannot be older than what it tested. If its reports say so, they all came from a cache.
pub fn date_after_payload(batch: &mut Batch, payloads: &[Payload]) {
    for run in batch.runs.iter_mut().map(|seen| &mut seen.run).filter(|run| run.start_is_guess) {
        if let Some(Ok(Some(payload))) = run.payload.as_deref().map(|name| Payload::find(payloads, name)) {
            run.started_at = run.started_at.max(payload.created_at.min(Time::now()));
        }
    }
}

pub struct Reports {
    /// `None` if the input is the configuration's sources, which do not belong to a single run.
    facts: Option<RunFacts>,
    /// The file, folder or address that is being read, and the first one that held a report.
    source: String,
    first_source: Option<String>,
    /// How many reports were found, readable or not.
    pub found: usize,
    /// The folders just below a source that hold reports, and the commits in their names.
    folders: BTreeSet<String>,
    commits: BTreeSet<String>,
    gathered: Gathered,
    gauge: Gauge,
    unread: Vec<Unread>,
    outcome: Outcome,
}

impl Reports {
    pub fn new(facts: Option<RunFacts>, gauge: Gauge) -> Reports {
        let (source, first_source, folders, commits, gathered, unread, outcome) = Default::default();
        Reports { facts, source, first_source, found: 0, folders, commits, gathered, gauge, unread, outcome }
    }

    /// Says which source the next files come from.
    pub fn enter(&mut self, source: &str) {
        self.source = source.replace('\\', "/");
    }

    /// Takes a report into the run, or refuses it whole.
    pub fn read(&mut self, entry: &Entry, dialect: Dialect) {
        self.note(&entry.name);
        // The cause is the same for every report, so `finish` states it once.
        if self.run(Time::default()).is_err() {
            return;
        }
        let (path, mut report) = (entry.name.replace('\\', "/"), Report::default());
        let read = dialect.read(entry, &mut report);
        let (first_test, warnings) = (report.first_test(), std::mem::take(&mut report.warnings));
        match read.and_then(|()| self.gathered.add(&path, report)) {
            Ok(()) => {
                self.outcome.files_read += 1;
                self.outcome.warnings.extend(warnings.iter().map(|warning| format!("{}: {warning}", entry.name)));
            }
            Err(cause) => {
                self.lose(&entry.name, first_test, &cause);
                self.outcome.refused.push(Refusal::new(&entry.name, &cause));
            }
        }
    }

    /// Takes the run's metrics from a log, and says whether a rule wanted it.
    pub fn measure(&mut self, entry: &Entry) -> bool {
        let path = entry.name.replace('\\', "/");
        let is_wanted = self.facts.is_some() && self.gauge.reads(&path);
        if is_wanted {
            self.note(&entry.name);
            self.gauge.take(&path, entry);
            self.outcome.files_read += 1;
        }
        is_wanted
    }

    /// Records a file so damaged that its format is unknown. `archive` is set if it may hold other files.
    pub fn unreadable(&mut self, name: &str, cause: &Error, archive: bool) {
        self.gauge.lose(&name.replace('\\', "/"), cause);
        let lower = name.to_lowercase();
        let plain = lower.trim_end_matches(".gz").trim_end_matches(".xz");
        let named_report = [".xml", ".trx", ".tap", "-result.json"].iter().any(|end| plain.ends_with(end));
        if named_report {
            self.note(name);
        }
        if named_report || archive {
            self.lose(name, None, cause);
        }
    }

    /// Adds what happened to `outcome`, and returns the run's batch if there is one. `undated` gives the start of a run
    /// that nothing else dates.
    pub fn finish(mut self, outcome: &mut Outcome, undated: impl FnOnce(&mut Outcome) -> Time) -> Option<Batch> {
        if self.found == 0 && self.facts.as_ref().is_none_or(|facts| facts.exit_code.is_none()) {
            return None;
        }
        let source = self.first_source.take().unwrap_or_else(|| self.source.clone());
        outcome.refused.append(&mut self.outcome.refused);
        let run = match self.complete_run(|| undated(outcome)) {
            Ok(run) => run,
            Err(cause) => {
                outcome.refused.push(Refusal::new(&source, &cause));
                return None;
            }
        };
        outcome.files_read += self.outcome.files_read;
        outcome.warnings.append(&mut self.outcome.warnings);
        if !run.unread.is_empty() {
            outcome.warnings.push(format!(
                "run {:?} of {:?} lacks {}, so it will not look clean until that is ingested",
                run.id,
                run.job,
                words::count(run.unread.len(), "report")
            ));
        }
        if self.repeats_tests_in_folders() {
            outcome
                .warnings
                .push(format!("the folders of {source} hold the same tests, and were read as one run; {EACH_FOLDER}"));
        }
        let job_passed = run.exit_code == Some(0);
        let mut batch = self.gathered.into_batch(run, job_passed, &mut self.gauge);
        outcome.warnings.append(&mut self.gauge.warnings);
        // A job that only measures has passed if its command did, and the gate must see that.
        if job_passed && batch.runs[0].results.is_empty() {
            let passed = |test| TestResult { test, status: Status::Pass, duration_s: None };
            batch.runs[0].results.extend((0..batch.tests.len() as u32).map(passed));
        }
        Some(batch)
    }

    fn run(&self, guess: Time) -> Result<Run> {
        let Some(facts) = &self.facts else {
            bail!(
                "a test report names no run, so a source in the configuration cannot read it, even inside CI; \
                 move it out of the source, and give each run's reports to `onset ingest`"
            );
        };
        ensure!(
            self.commits.len() < 2 || facts.is_saved,
            "its folders are named after different commits; {EACH_FOLDER}"
        );
        facts.run(guess).map_err(|cause| if self.folders.len() > 1 { anyhow!("{cause}; {EACH_FOLDER}") } else { cause })
    }

    fn complete_run(&self, undated: impl FnOnce() -> Time) -> Result<Run> {
        let (now, mut run) = (Time::now(), self.run(Time::default())?);
        let says_something = self.gathered.has_cases() || self.gathered.failure().is_some() || !self.gauge.is_empty();
        ensure!(
            says_something || !self.unread.is_empty() || run.own_failure(false).is_some(),
            "its reports have no test case{}",
            self.gauge
                .warnings
                .first()
                .map(|warning| format!(", and its logs no value: {warning}"))
                .unwrap_or_default()
        );
        if run.start_is_guess {
            let is_live = self.facts.as_ref().is_some_and(|facts| facts.is_live);
            run.started_at = if is_live { now } else { self.gathered.start(now).unwrap_or_else(undated) };
        }
        ensure!(
            !misdated::is_in_the_future(run.started_at, now),
            "the run starts at {} UTC, which is in the future; --started-at gives the right time",
            run.started_at
        );
        let sound_reports =
            self.gathered.reports().map(|(path, report)| (path.to_owned(), report.first_test())).collect();
        Ok(Run { unread: self.unread.clone(), sound_reports, ..run })
    }

    /// Whether the reports look like those of several runs: in three folders or more, and with one first test.
    fn repeats_tests_in_folders(&self) -> bool {
        let firsts: Vec<_> = self.gathered.reports().filter_map(|(_, report)| report.first_test()).collect();
        self.folders.len() > 2 && firsts.iter().filter(|&first| *first == firsts[0]).count() >= self.folders.len()
    }

    /// A file's path within the source, or its name if it is the source.
    fn within(&self, name: &str) -> String {
        let name = name.replace('\\', "/");
        let below = name.strip_prefix(self.source.trim_end_matches('/')).and_then(|rest| rest.strip_prefix('/'));
        below
            .filter(|rest| !rest.is_empty())
            .or(name.trim_end_matches('/').rsplit('/').next())
            .unwrap_or_default()
            .to_owned()
    }

    fn note(&mut self, name: &str) {
        self.found += 1;
        self.first_source.get_or_insert_with(|| self.source.clone());
        if let Some((folder, _)) = self.within(name).split_once('/') {
            self.commits.extend(folders::hashes_in(folder).find(|hash| hash.len() >= 40).map(str::to_owned));
            self.folders.insert(folder.to_owned());
        }
    }

    fn lose(&mut self, name: &str, first_test: Option<String>, cause: &Error) {
        let (mut file, path) = (self.within(name), name.replace('\\', "/"));
        // With no test to know it by, only its folder tells it from another shard's report.
        if first_test.is_none() {
            let above = path.strip_suffix(&file).and_then(|above| above.trim_end_matches('/').rsplit('/').next());
            file = above
                .filter(|folder| !["", ".", ".."].contains(folder))
                .map_or(file.clone(), |it| format!("{it}/{file}"));
        }
        let cause = mask::credentials(&format!("{file}: {cause:#}")).into_owned();
        self.unread.push(Unread { file: mask::credentials(&file).into_owned(), first_test, cause });
    }
}
