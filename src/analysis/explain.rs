//! Says of each failure in one run whether it is a known incident, a known flake or new.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::subject::{Request, Subject};
use crate::analysis::report;
use crate::analysis::{Analysis, Context, Selection};
use crate::config::Config;
use crate::facts::coverage::{self, Coverage};
use crate::facts::flaky::{self, ENOUGH_RUNS, Record, Records, WINDOW_DAYS};
use crate::facts::test_name::differ_only_by_suite;
use crate::model::{History, Incident, JobIndex, Kind, PerJob, TestIndex, Time, mask, words};

/// After this many runs of a job that all failed a test, one more failure is not new. Judged.
const ALWAYS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    New,
    Incident,
    /// Also a test that has always failed in this job.
    Flake,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Explained {
    pub test: String,
    pub verdict: Category,
    /// The id of the incident that covers it.
    pub incident: Option<String>,
    /// For a flake: the share of earlier runs that failed or needed a retry.
    pub rate: Option<f64>,
    pub reason: String,
    pub message: String,
}

/// The result of `onset explain`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Explanation {
    /// Its id, or the file's name.
    pub run: String,
    pub job: Option<String>,
    pub url: Option<String>,
    pub started_at: Time,
    pub pr: Option<String>,
    /// The release whose periodic runs it is judged against.
    pub release: Option<String>,
    /// How many tests it ran, and how many of them passed only on a retry.
    pub tests: usize,
    pub retried: usize,
    /// New ones first.
    pub failures: Vec<Explained>,
    /// Failed rows for the job and its CI steps, which only echo the failed tests.
    pub echoes: Vec<String>,
    pub notes: Vec<String>,
}

impl Explanation {
    pub fn count(&self, category: Category) -> usize {
        self.failures.iter().filter(|failure| failure.verdict == category).count()
    }
}

pub fn explain(context: &Context, request: Request) -> Result<Explanation> {
    let reports = request.reports(context.lake_dir())?;
    let selection = Selection { as_of: request.as_of, release: request.release.clone(), variants: vec![] };
    context.inquire(&selection, None, |inquiry| {
        let analysis = inquiry.reusing()?;
        explain_subject(request.subject(reports, &analysis, inquiry)?, &analysis, inquiry.config)
    })
}

fn explain_subject(subject: Subject, analysis: &Analysis, config: &Config) -> Result<Explanation> {
    let mut notes = subject.warnings.clone();
    if !subject.informing.is_empty() {
        let (count, first) = (words::count(subject.informing.len(), "informing test"), &subject.informing[0]);
        notes.push(format!("{count} failed too, such as {first:?}; such tests do not gate."));
    }
    let history = baseline(&subject, analysis, &mut notes);
    let steps = config.detect.steps()?;
    let any_test = !subject.informing.is_empty() || subject.failures.iter().any(|(test, _)| !steps.is_match(test));
    let (echoes, own): (Vec<_>, Vec<_>) =
        subject.failures.iter().partition(|(test, _)| any_test && steps.is_match(test));
    let masked = |text: &str| mask::credentials(text).into_owned();
    let before_it = |history: &History| history.as_of.min(subject.started_at - 1);
    let records = history.map(|history| Records::new(history, &steps, before_it(history)));
    let judge = Judge { subject: &subject, analysis, records };
    let explained = own.into_iter().map(|(test, message)| {
        let (verdict, incident, rate, reason) = judge.judge(test);
        Explained { test: masked(test), verdict, incident, rate, reason, message: masked(message) }
    });
    let mut failures: Vec<Explained> = explained.collect();
    failures.sort_by(|a, b| (a.verdict, &a.incident, &a.test).cmp(&(b.verdict, &b.incident, &b.test)));
    Ok(Explanation {
        run: masked(&subject.name),
        job: Some(masked(&subject.job.name)).filter(|name| !name.is_empty()),
        url: subject.url.as_deref().map(masked),
        started_at: subject.started_at,
        pr: subject.pr.clone(),
        release: history.and_then(|history| history.release.clone()),
        tests: subject.tests,
        retried: subject.retried,
        failures,
        echoes: echoes.into_iter().map(|(test, _)| masked(test)).collect(),
        notes: notes.iter().map(|note| masked(note)).collect(),
    })
}

/// The periodic runs of its release, or of the newest if it names none.
fn baseline<'a>(subject: &Subject, analysis: &'a Analysis, notes: &mut Vec<String>) -> Option<&'a History> {
    let periodic = || analysis.histories.iter().filter(|history| !history.presubmits);
    let own = periodic().find(|history| history.release == subject.release);
    let Some(history) = own.or_else(|| periodic().next_back().filter(|_| subject.release.is_none())) else {
        notes.push("The lake has no periodic runs of its release to judge it against.".into());
        return None;
    };
    if let (None, Some(release), true) = (own, &history.release, periodic().count() > 1) {
        notes.push(format!("It names no release, so it is judged against {release}; --release chooses another."));
    }
    let gap = subject.started_at - history.as_of;
    notes.extend(
        (gap > History::OLD).then(|| format!("The lake's newest run is {} older than this one.", words::span(gap))),
    );
    Some(history)
}

struct Judge<'a> {
    subject: &'a Subject,
    analysis: &'a Analysis,
    /// The tests' records in the periodic runs that came before this one.
    records: Option<Records<'a>>,
}

impl Judge<'_> {
    /// The verdict, the incident's id, the flake's rate, and the reason.
    fn judge(&self, test: &str) -> (Category, Option<String>, Option<f64>, String) {
        let Subject { pr, release, .. } = self.subject;
        let mut incidents =
            self.records.as_ref().map(|it| self.analysis.incidents_of(it.history, test)).unwrap_or_default();
        let peers = self.analysis.histories.iter().filter(|it| pr.is_some() && it.presubmits && it.release == *release);
        incidents.extend(peers.flat_map(|history| self.analysis.incidents_of(history, test)));
        if let Some(incident) = incidents.iter().find(|incident| self.misfit(incident).is_none()) {
            return (Category::Incident, Some(incident.id.clone()), None, report::summary(incident));
        }
        let known = self.records.as_ref().and_then(|records| Some((records, records.history.test_index(test)?)));
        let (rate, mut reason) = match known {
            Some((records, test)) => self.record(records, test),
            None => (None, self.unknown(test)),
        };
        if rate.is_some() {
            return (Category::Flake, None, rate, reason);
        }
        let near = incidents.first().and_then(|it| Some(format!(" Incident {} {}.", it.id, self.misfit(it)?)));
        reason.extend(near);
        (Category::New, None, None, reason)
    }

    /// Says that the lake lacks a test, and names one that differs from it only by a suite in front.
    fn unknown(&self, test: &str) -> String {
        let mut known = self.records.iter().flat_map(|records| &records.history.tests);
        let near = known.find(|known| differ_only_by_suite(test, known));
        let hint = near.map(|near| format!(" If it is {near:?} under another name, join the two under [renames]."));
        format!("No periodic run has had this test.{}", hint.unwrap_or_default())
    }

    /// Why an incident of the failed test does not account for its failure in this run; `None` if it does.
    fn misfit(&self, incident: &Incident) -> Option<String> {
        let Subject { job, at, .. } = self.subject;
        match coverage::of(incident, job, *at) {
            Coverage::OtherJob => {
                let hint = if job.name.is_empty() { "; --job or --variant says where this ran" } else { "" };
                Some(format!("is only on {}{hint}", incident.scope))
            }
            Coverage::BeganLater => Some("began later".into()),
            Coverage::WasOver => Some("was over by then".into()),
            Coverage::WentStale => Some("had gone stale by then".into()),
            Coverage::Covered if incident.kind == Kind::FlakeRate => {
                Some("is of passes that need a retry, not of failures".into())
            }
            Coverage::Covered => None,
        }
    }

    /// The test's rate if it is a known flake, and its record before this run in words.
    fn record(&self, records: &Records, test: TestIndex) -> (Option<f64>, String) {
        let (history, job) = (records.history, &self.subject.job);
        let alike: PerJob<bool> = history.jobs.iter().map(|other| flaky::kind(other) == flaky::kind(job)).collect();
        let is_alike = |other: JobIndex| alike[other];
        let (mut own_runs, mut own_failures, mut alike_runs) = (0, 0, 0);
        for (run, failure) in records.results(test) {
            let run = &history.runs[run];
            alike_runs += usize::from(is_alike(run.job));
            if history.job_of(run).name == job.name {
                own_runs += 1;
                own_failures += usize::from(failure.is_some_and(|failure| !failure.flake));
            }
        }
        if own_runs >= ALWAYS && own_failures == own_runs {
            return (Some(1.0), format!("It failed in all {own_runs} earlier runs of this job."));
        }
        let narrow = alike_runs >= ENOUGH_RUNS;
        let incidents = self.analysis.incidents_of(history, &history.tests[test]);
        let record = records.of(test, &incidents, |other| !narrow || is_alike(other));
        let Record { runs, failures, retries, since_last_pass, .. } = record;
        let place = if narrow && !job.variants.is_empty() { " of jobs like this" } else { "" };
        let all = words::count(runs, "earlier run");
        if record.is_flaky() {
            let how = if retries > 0 { "failed or needed a retry" } else { "failed" };
            let share = words::percent(record.rate());
            return (Some(record.rate()), format!("It {how} in {share} ({} of {all}{place}).", failures + retries));
        }
        let mut sentences = vec![];
        if runs > 0 {
            sentences.push(format!("It passed {} of {all}{place}.", words::thousands(runs - failures)));
        }
        if since_last_pass > 0 {
            sentences.push(format!("The {} before this one failed too.", words::count(since_last_pass, "run")));
        }
        if sentences.is_empty() {
            sentences.push(format!("It has no record outside incidents in the {WINDOW_DAYS} days before."));
        }
        (None, sentences.join(" "))
    }
}
