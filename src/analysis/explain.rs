//! Says of each failure in one run whether it is new, or known from an incident, a flake, a quarantine or main.

use anyhow::Result;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::excuse::Excuses;
use super::subject::{Request, Subject};
use crate::analysis::{Analysis, Context, Inquiry, Question, Selection};
use crate::facts::outage;
use crate::gate::{Candidate, Input, Review};
use crate::model::{History, OWN_VERDICT, Time, mask, words};
use crate::source::report::Gathered;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    New,
    Incident,
    /// Also a test that has always failed in this job.
    Flake,
    /// Main has just failed it in the same way.
    Main,
    /// A person has quarantined it, and it failed in a way that this covers.
    Quarantined,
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
    /// The release whose runs of main it is judged against.
    pub release: Option<String>,
    /// How many tests it ran, and how many of them passed only on a retry.
    pub tests: usize,
    pub retried: usize,
    /// No failure is new, and there is no doubt. `--fail-on-new` exits with 0 only then.
    pub excused: bool,
    /// Why the run does not show that its tests pass, whatever its failures are.
    pub doubts: Vec<String>,
    /// New ones first.
    pub failures: Vec<Explained>,
    /// Failed rows for the job and its CI steps, which only echo the failed tests.
    pub echoes: Vec<String>,
    pub notes: Vec<String>,
}

impl Explanation {
    /// Whether a run of main may be green. An incident excuses a pull request, but it does mean that main is broken.
    pub fn is_green_on_main(&self) -> bool {
        let is_noise = |failure: &Explained| matches!(failure.verdict, Category::Flake | Category::Quarantined);
        self.failures.is_empty() || (self.excused && self.failures.iter().all(is_noise))
    }

    pub fn count(&self, category: Category) -> usize {
        self.failures.iter().filter(|failure| failure.verdict == category).count()
    }
}

pub fn explain(context: &Context, request: Request) -> Result<Explanation> {
    let reports = request.reports(context.lake_dir())?;
    let selection = Selection { as_of: request.as_of, release: request.release.clone(), ..Selection::default() };
    context.inquire(&selection, None, |inquiry| explain_in(inquiry, request, reports))
}

/// As [`explain`], but an empty lake is no error. It excuses nothing.
pub fn explain_in_any_lake(context: &Context, request: Request) -> Result<Explanation> {
    let (reports, lake) = (request.reports(context.lake_dir())?, &context.lake()?);
    let question = Question { as_of: request.as_of, base_release: None };
    explain_in(&Inquiry { lake, snapshot: &lake.snapshot()?, config: &context.config, question }, request, reports)
}

fn explain_in(inquiry: &Inquiry, request: Request, reports: Option<Gathered>) -> Result<Explanation> {
    let analysis = inquiry.reusing()?;
    let (input, accept) = (analysis.gate_input(inquiry.snapshot, inquiry.config)?, request.accept);
    explain_subject(request.subject(reports, &analysis, &input, inquiry)?, accept, &analysis, &input)
}

fn explain_subject(subject: Subject, accept: bool, analysis: &Analysis, input: &Input) -> Result<Explanation> {
    let mut notes = subject.warnings.clone();
    if !subject.informing.is_empty() {
        let (count, first) = (words::count(subject.informing.len(), "informing test"), &subject.informing[0]);
        notes.push(format!("{count} failed too, such as {first:?}; such tests do not gate."));
    }
    let history = baseline(&subject, analysis, &mut notes);
    let steps = input.detect.steps()?;
    let any_test = !subject.informing.is_empty() || subject.failures.iter().any(|(test, _)| !steps.is_match(test));
    let (echoes, own): (Vec<_>, Vec<_>) =
        subject.failures.iter().partition(|(test, _)| any_test && steps.is_match(test));
    let masked = |text: &str| mask::credentials(text).into_owned();

    let Subject { job, pr, started_at, at, is_of_main, ran, skipped, .. } = &subject;
    let candidate =
        Candidate { job, pr: pr.as_deref(), started_at: *started_at, at: *at, is_of_main: *is_of_main, ran, skipped };
    let review = history.map(|main| Review::new(input, main, &candidate)).transpose()?;
    let excuses = Excuses::new(&subject, analysis, history.zip(review.as_ref()), &input.quarantines, &steps);
    let explained = own.par_iter().map(|(test, message)| Explained {
        test: masked(test),
        message: masked(message),
        ..excuses.judge(test, message)
    });
    let mut failures: Vec<Explained> = explained.collect();
    failures.sort_by(|a, b| (a.verdict, &a.incident, &a.test).cmp(&(b.verdict, &b.incident, &b.test)));

    let is_test = |row: &str| row != OWN_VERDICT && !steps.is_match(row);
    let (tests, failed) =
        (ran.iter().filter(|row| is_test(row)).count(), own.iter().filter(|it| is_test(&it.0)).count());
    let flakes = failures.iter().filter(|it| it.verdict == Category::Flake && it.rate != Some(1.0)).count();
    let mut doubts = vec![];
    if failed < own.len() {
        doubts.push("Its job failed, and no failed test says why.".to_owned());
    } else if ran.is_empty() {
        doubts.push("It ran no test.".to_owned());
    } else if outage::is_wholesale(failures.iter().filter(|it| it.rate != Some(1.0)).count(), tests) {
        doubts.push("Most of its tests failed, so it shows nothing about them.".to_owned());
    } else if review.as_ref().is_some_and(|review| review.is_crowd(flakes)) {
        doubts.push(format!("{flakes} flakes failed in it at once, far more than in any recent run of main."));
    }
    if review.as_ref().is_some_and(|review| !job.name.is_empty() && !review.knows_its_job()) {
        notes.push(format!("Main has no job {:?}, so the run is held against the jobs that have its tests.", job.name));
    }
    let is_clean = subject.informing.is_empty() && failures.iter().all(|failure| failure.rate == Some(1.0));
    // A run may have stopped at a flake, and another run can show that it did not.
    let is_accepted = accept && flakes == 0 && failures.iter().all(|it| it.verdict != Category::Quarantined);
    let gap = review.as_ref().filter(|_| !is_accepted).and_then(|it| it.gap(is_clean, |test| excuses.is_flaky(test)));
    let advice = if is_clean {
        "Bring the branch up to date or, if that is gone on purpose, add --accept."
    } else {
        "It may have stopped at a failure, so run it again."
    };
    doubts.extend(gap.map(|gap| format!("{gap} {advice}")));
    Ok(Explanation {
        run: masked(&subject.name),
        job: Some(masked(&subject.job.name)).filter(|name| !name.is_empty()),
        url: subject.url.as_deref().map(masked),
        started_at: subject.started_at,
        pr: subject.pr.clone(),
        release: history.and_then(|history| history.release.clone()),
        tests: subject.tests,
        retried: subject.retried,
        excused: doubts.is_empty() && failures.iter().all(|failure| failure.verdict != Category::New),
        doubts: doubts.iter().map(|doubt| masked(doubt)).collect(),
        failures,
        echoes: echoes.into_iter().map(|(test, _)| masked(test)).collect(),
        notes: notes.iter().map(|note| masked(note)).collect(),
    })
}

/// The runs of main in its release, or of the newest if it names none.
fn baseline<'a>(subject: &Subject, analysis: &'a Analysis, notes: &mut Vec<String>) -> Option<&'a History> {
    let periodic = || analysis.histories.iter().filter(|history| !history.presubmits);
    let own = periodic().find(|history| history.release == subject.release);
    let Some(history) = own.or_else(|| periodic().next_back().filter(|_| subject.release.is_none())) else {
        notes.push("The lake has no runs of main in its release to judge it against.".into());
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
