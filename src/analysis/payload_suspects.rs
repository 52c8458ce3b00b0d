//! The result of `onset suspects PAYLOAD`.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Context, Selection};
use crate::facts::{coverage, run_outcome, run_size};
use crate::history::{self, View};
use crate::model::{
    Catalog, History, Incident, JobIndex, JobState, Message, Payload, PayloadJob, RunIndex, Suspect, Time, words,
};
use crate::suspects::streak::{Streak, Streaks};
use crate::suspects::{Ranker, Weights, trials};

/// One payload's failed jobs, and the changes that may be behind them.
#[derive(Serialize, JsonSchema)]
pub struct PayloadLineup {
    pub payload: String,
    /// How many jobs have finished on it.
    pub jobs: usize,
    /// Blocking jobs first, and then the youngest failures. A job is listed once for each last pass that its tests had.
    pub failures: Vec<JobFailure>,
    /// The changes of all `failures` in one order. Each job has one vote, and only blocking jobs vote if any has suspects.
    pub suspects: Vec<Suspect>,
    pub notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct JobFailure {
    pub job: String,
    /// The release controller's name for the job.
    pub name: Option<String>,
    /// Whether the release controller rejects a payload for it. Null if no controller lists it.
    pub blocking: Option<bool>,
    pub run_id: String,
    pub url: Option<String>,
    /// Rows for the job and its steps stand here only if no test failed.
    pub tests: Vec<String>,
    /// The first payload after `last_pass` on which it failed in this way.
    pub since: String,
    /// On how many payloads the job has run from that one on.
    pub payloads: usize,
    /// The last payload on which these tests passed in this job. Null if the lake has none.
    pub last_pass: Option<String>,
    /// The changes since then, most likely first.
    pub suspects: Vec<Suspect>,
}

/// `None` if the lake has no such payload.
pub fn lineup(context: &Context, typed: &str, as_of: Option<Time>) -> Result<Option<PayloadLineup>> {
    let (snapshot, config) = (&context.snapshot()?, &context.config);
    let catalog = snapshot.catalog(as_of)?;
    let is_tested = || anyhow::Ok(snapshot.runs()?.iter().any(|it| it.run.payload.as_deref() == Some(typed)));
    let payload = match catalog.find(typed)? {
        Some(payload) => payload.clone(),
        None if is_tested()? => Payload { name: typed.into(), ..Payload::default() },
        None => return Ok(None),
    };
    let histories =
        history::load(snapshot, config, &View { as_of, bare_verdicts: true, trials: true, ..View::default() })?;
    let (ranker, owners) = (Ranker::new(&catalog, &config.suspects), history::owners(snapshot, config)?);
    let incidents = match snapshot.has_runs() {
        true => context.inquire(&Selection::up_to(as_of), None, |inquiry| inquiry.reusing())?.upheld().to_vec(),
        false => vec![],
    };
    let (mut jobs, mut failures, mut notes) = (0, vec![], vec![]);
    for history in histories.iter().filter(|history| !history.presubmits) {
        let of_jobs = runs_up_to(history, &payload.name, &catalog);
        jobs += of_jobs.len();
        let is_step = run_size::step_rows(history, &config.detect.steps()?);
        let streaks = Streaks { history, is_step, passed: run_outcome::passed(history) };
        let all = Vec::from_iter(of_jobs.values().flat_map(|runs| streaks.of(runs)));
        let examples = Vec::from_iter(all.iter().flat_map(|it| &it.finding.signatures).map(|it| it.example.clone()));
        let mut texts = history::messages(snapshot, config, &examples)?.into_iter();
        for Streak { since, newest, last_pass, payloads, mut finding } in all {
            let run = &history.runs[newest];
            let listed = payload.jobs.iter().find(|it| it.job.as_ref() == Some(&history.job_of(run).name));
            // The short name lacks the words that all jobs share.
            listed.inspect(|it| finding.jobs = vec![it.name.clone()]);
            let messages =
                Vec::from_iter(finding.signatures.iter().cloned().zip(&mut texts).map(|it| Message::new(it.0, it.1)));
            let weights =
                Weights { trial_runs: &trials::runs(&finding, history, &ranker.trials), ..Weights::default() };
            let mut found = ranker.suspects(&finding, &messages, weights).unwrap_or_default();
            let is_its = |it: &&Incident| {
                history.holds(it)
                    && coverage::covers(it, history.job_of(run), run)
                    && (it.by_clock.is_some() || it.onset.is_some_and(|onset| history.runs[since].at <= onset.latest))
                    && finding.tests.iter().any(|test| it.names(&test.name))
            };
            for incident in incidents.iter().filter(is_its) {
                notes.extend(
                    incident.outside_the_code.as_ref().map(|why| format!("{why} See incident {}.", incident.id)),
                );
                put_first(&mut found.ranked, incident);
            }
            found.ranked.iter_mut().for_each(|suspect| suspect.owners = owners.of_change(&suspect.change));
            notes.extend(found.notes);
            let had_passed = last_pass.is_some_and(|pass| history.runs[pass].payload == run.payload);
            notes.extend(
                had_passed
                    .then(|| "What had passed on this very code is flaky, or broke by a cause outside it.".into()),
            );
            let name_of = |run: RunIndex| history.runs[run].payload.as_deref().unwrap_or_default().to_owned();
            failures.push(JobFailure {
                job: history.job_of(run).name.clone(),
                name: listed.map(|it| it.name.clone()),
                blocking: listed.map(|it| it.blocking),
                run_id: run.id.clone(),
                url: run.url.clone(),
                tests: finding.tests.into_iter().map(|test| test.name).collect(),
                since: name_of(since),
                last_pass: last_pass.map(name_of),
                suspects: found.ranked,
                payloads,
            });
        }
    }
    failures.sort_by_key(|it| (it.blocking != Some(true), it.last_pass.is_none(), it.payloads));
    let is_unread =
        |it: &&PayloadJob| it.state == JobState::Failed && failures.iter().all(|own| Some(&own.job) != it.job.as_ref());
    let unread = Vec::from_iter(payload.jobs.iter().filter(is_unread).map(|it| it.name.clone()));
    let unread = words::list_first(&unread, 5);
    notes.extend(
        (!unread.is_empty())
            .then(|| format!("The release controller failed {unread}, but the lake has no failed run of that.")),
    );
    let mut said = FxHashSet::default();
    notes.retain(|note| said.insert(note.clone()));
    Ok(Some(PayloadLineup { payload: payload.name, jobs, suspects: together(&failures), failures, notes }))
}

/// Moves up the changes of the payload that bisecting has proved for an incident. The others stay, since a failure may have
/// several causes.
fn put_first(suspects: &mut [Suspect], incident: &Incident) {
    let proven = incident.bisect.as_ref().filter(|it| it.has_shown_it()).and_then(|it| it.culprit.as_ref());
    let Some(culprit) = proven else { return };
    let is_proven = |it: &Suspect| it.payloads.contains(&culprit.payload) && !it.cleared;
    suspects.sort_by_key(|it| !is_proven(it));
    let reason = format!("bisecting {} gives it {}", incident.id, words::percent(culprit.probability));
    suspects.iter_mut().filter(|it| is_proven(it)).for_each(|it| it.reasons.insert(0, reason.clone()));
}

/// For each job that ran the payload, its runs of that and of the earlier payloads of its branch.
fn runs_up_to(history: &History, payload: &str, catalog: &Catalog) -> BTreeMap<JobIndex, Vec<RunIndex>> {
    let dropped = FxHashSet::from_iter(catalog.payloads.iter().filter(|it| it.is_dropped()).map(|it| &*it.name));
    let up_to = |mut runs: Vec<RunIndex>| {
        runs.truncate(runs.iter().rposition(|&run| history.runs[run].payload.as_deref() == Some(payload))? + 1);
        let last = &history.runs[runs[runs.len() - 1]];
        let is_before = |name: &str| name == payload || !dropped.contains(name);
        runs.retain(|&run| {
            history.runs[run].stream == last.stream && history.runs[run].payload.as_deref().is_some_and(is_before)
        });
        Some((last.job, runs))
    };
    history.runs_of_jobs().into_iter().filter_map(up_to).collect()
}

/// One order for all. A job gives the nth of its suspects 1/n as much as the first.
fn together(failures: &[JobFailure]) -> Vec<Suspect> {
    let blocks = |it: &JobFailure| it.blocking == Some(true) && !it.suspects.is_empty();
    let (only_blocking, mut parts) = (failures.iter().any(blocks), FxHashMap::<&str, f64>::default());
    let voters = Vec::from_iter(failures.iter().filter(|it| !it.suspects.is_empty() && (blocks(it) || !only_blocking)));
    voters.iter().for_each(|it| *parts.entry(&it.job).or_default() += 1.0);
    // Each change's votes, and the failure that gave it most.
    let mut votes = BTreeMap::<String, (f64, f64, &Suspect)>::new();
    for failure in voters {
        let whole = parts[&*failure.job] * (1..=failure.suspects.len()).map(|rank| 1.0 / rank as f64).sum::<f64>();
        for (suspect, rank) in failure.suspects.iter().zip(1..) {
            let (vote, known) =
                (1.0 / f64::from(rank) / whole, votes.entry(suspect.change.key()).or_insert((0.0, 0.0, suspect)));
            *known = if vote > known.1 { (known.0 + vote, vote, suspect) } else { (known.0 + vote, known.1, known.2) };
        }
    }
    let mut votes = Vec::from_iter(votes.into_values());
    votes.sort_by(|a, b| b.0.total_cmp(&a.0));
    votes.into_iter().map(|it| it.2.clone()).collect()
}
