//! The run that `onset explain` is asked about: one in the lake, or test reports that are not.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::{Analysis, Inquiry, reported};
use crate::config::Config;
use crate::gate::Input;
use crate::history;
use crate::ingest::RunFacts;
use crate::lake::Snapshot;
use crate::model::{
    Example, History, HistoryRun, Job, OWN_VERDICT, PayloadJob, Run, RunIndex, Status, Time, UNKNOWN, mask, words,
};
use crate::source::report::Gathered;

/// How many of the jobs that share a run id an error names.
const NAMED_JOBS: usize = 5;

/// The run to explain, as the user describes it.
pub struct Request {
    /// A run's id or link, or the path of test reports.
    pub run: String,
    pub job: Option<String>,
    /// The release to judge it against.
    pub release: Option<String>,
    pub as_of: Option<Time>,
    /// The tests that it lacks are gone on purpose.
    pub accept: bool,
    /// What else is known of the run of test reports. It is refused for a stored run.
    pub facts: RunFacts,
}

impl Request {
    /// Reads the test reports, if `run` is a path that exists.
    pub(super) fn reports(&self, lake: &Path) -> Result<Option<Gathered>> {
        let path = Path::new(&self.run);
        if path.exists() {
            return reported::read(path, lake, self.facts.exit_code.is_some_and(|code| code != 0)).map(Some);
        }
        ensure!(
            self.facts == RunFacts::default(),
            "--variant, --started-at, --payload and --exit-code describe a test report, and RUN names no file"
        );
        Ok(None)
    }

    /// The run of `reports`, or without them the stored run that this names.
    pub(super) fn subject(
        self,
        reports: Option<Gathered>,
        analysis: &Analysis,
        input: &Input,
        inquiry: &Inquiry,
    ) -> Result<Subject> {
        let Request { run, job, release, as_of, facts, .. } = self;
        let Some(reports) = reports else {
            let stored = Subject::stored(&run, job.as_deref(), input, inquiry.snapshot, inquiry.config)?;
            return Ok(Subject { release: release.or(stored.release), ..stored });
        };
        let facts = RunFacts { job, release, ..facts };
        Subject::reported(run, reports, facts, analysis, inquiry.config, as_of.unwrap_or_else(Time::now))
    }
}

pub(super) struct Subject {
    pub name: String,
    /// The job's name is empty if it is not known.
    pub job: Job,
    pub release: Option<String>,
    pub url: Option<String>,
    pub pr: Option<String>,
    pub started_at: Time,
    /// See [`HistoryRun::at`].
    pub at: Time,
    pub tests: usize,
    pub retried: usize,
    /// It is in the lake as a run of main.
    pub is_of_main: bool,
    /// The rows that have a result, and the tests that it skipped. Of a stored run, only skips that have ever failed.
    pub ran: Vec<String>,
    pub skipped: Vec<String>,
    /// Each failed test and its message.
    pub failures: Vec<(String, String)>,
    /// The failed tests that their tool says must not gate. They are not among `failures`.
    pub informing: Vec<String>,
    pub warnings: Vec<String>,
}

impl Subject {
    /// The finished run with this id or link, in `job` if that is given.
    fn stored(typed: &str, job: Option<&str>, input: &Input, snapshot: &Snapshot, config: &Config) -> Result<Subject> {
        let (history, index, run) = find(typed, job, input)?;
        let job = history.job_of(run).clone();
        let (mut examples, mut retried) = (vec![], 0);
        for (test, failures) in history.tests.iter().zip(&history.failures) {
            match failures.binary_search_by_key(&index, |failure| failure.run) {
                Ok(at) if failures[at].flake => retried += 1,
                Ok(_) => examples.push(Example {
                    job: job.name.clone(),
                    run_id: run.id.clone(),
                    started_at: run.started_at,
                    test: test.clone(),
                    url: None,
                }),
                Err(_) => {}
            }
        }
        if let Some(cause) = &run.unread {
            bail!("a report of run {:?} could not be read, so failures may be hidden ({cause})", run.id);
        }
        let informing = examples.extract_if(.., |it| history.informing.contains(&it.test)).map(|it| it.test).collect();
        let messages = history::messages(snapshot, config, &examples)?;
        Ok(Subject {
            name: run.id.clone(),
            job,
            release: history.release.clone(),
            url: run.url.clone(),
            pr: run.pr.clone(),
            started_at: run.started_at,
            at: run.at,
            tests: history.rosters[run.roster as usize].len(),
            retried,
            is_of_main: !history.presubmits,
            ran: history.rosters[run.roster as usize].iter().map(|&test| history.tests[test].clone()).collect(),
            skipped: run.skip_set.and_then(|set| input.skips.get(&set)).cloned().unwrap_or_default(),
            failures: examples.into_iter().map(|example| example.test).zip(messages).collect(),
            informing,
            warnings: vec![],
        })
    }

    /// The run that produced `reports`. It began at `now` unless the facts or the reports say when.
    fn reported(
        name: String,
        reports: Gathered,
        facts: RunFacts,
        analysis: &Analysis,
        config: &Config,
        now: Time,
    ) -> Result<Subject> {
        let run = Run { failure: reports.failure(), ..facts.unstored(reports.start(Time::now()), now)? };
        let (mut release, mut variants) = config.classify(&run.job, run.release.as_deref(), &run.variants);
        // Stored runs of the job may have a release and variants that its name does not give.
        let newest = analysis.histories.iter().rev().filter(|it| release.is_none() || it.release == release);
        let mut runs =
            newest.flat_map(|history| history.runs.iter().rev().map(move |run| (history, history.job_of(run))));
        if let Some((history, job)) = runs.find(|(_, job)| job.name == run.job) {
            (release, variants) = (history.release.clone(), job.variants.clone());
        } else if run.job.is_empty() {
            // Without a job name the rules give only their defaults, which say nothing about this run.
            variants
                .iter_mut()
                .filter(|(it, _)| !run.variants.contains_key(*it))
                .for_each(|(_, it)| *it = UNKNOWN.into());
        }
        let is_failure = |status| status == Status::Fail || (status == Status::Flake && config.detect.flakes_fail);
        let mut periodic = analysis.histories.iter().rev().filter(|it| !it.presubmits);
        let past = periodic.find(|it| release.is_none() || it.release == release);
        let tests = reported::tests(&reports, &run.job, run.exit_code == Some(0), past, &analysis.naming);
        let count = |is: &dyn Fn(Status) -> bool| tests.iter().filter(|test| is(test.status)).count();
        let (informing, failed): (Vec<_>, Vec<_>) =
            tests.iter().filter(|test| is_failure(test.status)).partition(|test| test.detail.informing);
        let mut failures =
            Vec::from_iter(failed.iter().map(|it| (it.name.clone(), it.message.clone().unwrap_or_default())));
        failures.extend(
            run.own_failure(count(&|status| status == Status::Fail) > 0).map(|cause| (OWN_VERDICT.to_owned(), cause)),
        );
        let is_of_a_pr = run.pr.is_some();
        let same_payload = analysis.histories.iter().flat_map(|history| &history.runs);
        let mut same_payload =
            same_payload.filter(|it| run.payload.is_some() && it.payload.as_deref() == run.payload.as_deref());
        let created = same_payload.next().map(|it| it.at).or_else(|| Time::in_tag(run.payload.as_deref()?));
        Ok(Subject {
            name,
            job: Job { name: run.job, variants },
            release,
            url: run.url,
            pr: run.pr,
            started_at: run.started_at,
            at: created.filter(|_| !is_of_a_pr).unwrap_or(run.started_at),
            tests: count(&|status| status != Status::Skip),
            retried: count(&|status| status == Status::Flake && !is_failure(status)),
            is_of_main: false,
            ran: tests.iter().filter(|it| it.status != Status::Skip).map(|it| it.name.clone()).collect(),
            skipped: tests.iter().filter(|it| it.status == Status::Skip).map(|it| it.name.clone()).collect(),
            failures,
            informing: informing.into_iter().map(|test| test.name.clone()).collect(),
            warnings: reports.reports().flat_map(|(_, report)| report.warnings.clone()).collect(),
        })
    }
}

fn find<'a>(
    typed: &str,
    job: Option<&str>,
    Input { histories, trials, .. }: &Input<'a>,
) -> Result<(&'a History, RunIndex, &'a HistoryRun)> {
    let linked = PayloadJob::run_in(typed);
    let all = histories
        .iter()
        .flat_map(|history| history.runs.iter_enumerated().map(move |(index, run)| (history, index, run)));
    let named = all.filter(|(history, _, run)| {
        let name = &*history.job_of(run).name;
        let same_link = run.url.as_deref().is_some_and(|url| url.trim_end_matches('/') == typed.trim_end_matches('/'));
        job.is_none_or(|job| job == name) && (run.id == typed || same_link || linked == Some((name, &run.id)))
    });
    let typed = mask::credentials(typed);
    match named.collect::<Vec<_>>()[..] {
        [found] => Ok(found),
        [] => {
            let of = job.map(|job| format!(" of job {job:?}")).unwrap_or_default();
            let but = if trials.is_empty() { "" } else { ", unless of a trial build" };
            bail!("{typed:?} is no file, and no finished run{of} in the lake{but}; `onset ingest` adds a run")
        }
        ref several => {
            let jobs = several.iter().take(NAMED_JOBS).map(|(history, _, run)| &history.job_of(run).name);
            let jobs = words::list(jobs, "or");
            bail!("{} have a run {typed:?}; choose one with --job, such as {jobs}", words::count(several.len(), "job"))
        }
    }
}
