//! Says of each failure in one run whether it is a known incident, a known flake or new.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::subject::{Request, Subject};
use crate::analysis::report;
use crate::analysis::{Analysis, Context, Flake, Noise, Selection};
use crate::config::Config;
use crate::facts::coverage::{self, Coverage};
use crate::facts::test_name::differ_only_by_suite;
use crate::model::{DAY, History, HistoryRun, Incident, Kind, RunIndex, TestIndex, Time, mask, words};

/// How far back from the run a test's record is read.
const LOOK_BACK_DAYS: i64 = 28;
/// The runs that jobs like this one need for their record to stand alone.
const ENOUGH_RUNS: usize = 20;
/// A known flake has shown on this many days at least.
const FLAKY_DAYS: usize = 2;
/// The runs of a job, all failed, after which one more failure is no news.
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
    let history = baseline(&subject, analysis, &mut notes);
    let steps = config.detect.steps()?;
    let any_test = subject.failures.iter().any(|(test, _)| !steps.is_match(test));
    let (echoes, own): (Vec<_>, Vec<_>) =
        subject.failures.iter().partition(|(test, _)| any_test && steps.is_match(test));
    let masked = |text: &str| mask::credentials(text).into_owned();
    let judge = Judge { subject: &subject, analysis, noise: history.map(|history| Noise::new(analysis, history)) };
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
    /// Of the periodic runs that it is judged against.
    noise: Option<Noise<'a>>,
}

impl Judge<'_> {
    /// The verdict, the incident's id, the flake's rate, and the reason.
    fn judge(&self, test: &str) -> (Category, Option<String>, Option<f64>, String) {
        let Subject { pr, release, .. } = self.subject;
        let mut incidents =
            self.noise.as_ref().map(|it| self.analysis.incidents_of(it.history, test)).unwrap_or_default();
        let peers = self.analysis.histories.iter().filter(|it| pr.is_some() && it.presubmits && it.release == *release);
        incidents.extend(peers.flat_map(|history| self.analysis.incidents_of(history, test)));
        if let Some(incident) = incidents.iter().find(|incident| self.misfit(incident).is_none()) {
            return (Category::Incident, Some(incident.id.clone()), None, report::summary(incident));
        }
        let known = self.noise.as_ref().and_then(|noise| Some((noise, noise.history.test_index(test)?)));
        let (rate, mut reason) = match known {
            Some((noise, test)) => self.record(noise, test),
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
        let mut known = self.noise.iter().flat_map(|noise| &noise.history.tests);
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
    fn record(&self, noise: &Noise, test: TestIndex) -> (Option<f64>, String) {
        let history = noise.history;
        let Subject { job, started_at, .. } = self.subject;
        let end = (*started_at).min(history.as_of + 1);
        let earlier = |run: &HistoryRun| (1..=LOOK_BACK_DAYS * DAY).contains(&(end - run.started_at));
        let failures = &history.failures[test];
        let failed =
            |index: RunIndex| failures.binary_search_by_key(&index, |it| it.run).is_ok_and(|at| !failures[at].flake);
        let seen = history.runs.iter_enumerated().filter(|(_, run)| earlier(run) && history.ran(run, test));
        let mut seen: Vec<(&HistoryRun, bool)> = seen.map(|(index, run)| (run, failed(index))).collect();

        let own = seen.iter().filter(|(run, _)| history.job_of(run).name == job.name);
        let own: Vec<bool> = own.map(|&(_, failed)| failed).collect();
        if own.len() >= ALWAYS && !own.contains(&false) {
            return (Some(1.0), format!("It failed in all {} earlier runs of this job.", own.len()));
        }
        let alike = |run: &HistoryRun| history.job_of(run).variants == job.variants;
        let narrow = seen.iter().filter(|(run, _)| alike(run)).count() >= ENOUGH_RUNS;
        let chosen = |run: &HistoryRun| earlier(run) && (!narrow || alike(run));
        seen.retain(|(run, _)| chosen(run));
        // Failures that no pass has followed may be a fresh break, so they are no sign of a flake.
        let last_pass = seen.iter().filter(|(_, failed)| !failed).map(|(run, _)| run.started_at).max();
        let settled = |run: &HistoryRun| Some(run.started_at) <= last_pass;
        let flake = noise.of(test, |run| chosen(run) && settled(run));
        let Flake { runs, failures, retries, rate, .. } = flake;
        let place = if narrow && !job.variants.is_empty() { " of jobs like this" } else { "" };
        let all = words::count(runs, "earlier run");
        if flake.shows_on(FLAKY_DAYS) {
            let how = if retries > 0 { "failed or needed a retry" } else { "failed" };
            let share = words::percent(rate);
            return (Some(rate), format!("It {how} in {share} ({} of {all}{place}).", failures + retries));
        }
        let streak = seen.iter().filter(|(run, _)| !settled(run)).count();
        let past = (runs > 0).then(|| format!("It passed {} of {all}{place}.", words::thousands(runs - failures)));
        let lately = (streak > 0).then(|| format!("The {} before this one failed too.", words::count(streak, "run")));
        let sentences: Vec<String> = past.into_iter().chain(lately).collect();
        let none = || format!("It has no record outside incidents in the {LOOK_BACK_DAYS} days before.");
        (None, if sentences.is_empty() { none() } else { sentences.join(" ") })
    }
}
