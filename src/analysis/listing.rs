//! The incidents that `detect` shows: the current ones, narrowed to what was asked for.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::improvements::Improvement;
use super::incidents::Incidents;
use super::{Analysis, Context, Selection, SilentJob, free_in_background, history_of};
use crate::model::stats::median;
use crate::model::{DAY, History, Incident, Job, Scope, State, Time, words};

/// How long an incident stays listed after it ended.
const LISTED_FOR: i64 = 14 * DAY;
/// One whose end showed later than this is listed as if it had ended this long before that.
const LATE_NEWS: i64 = 7 * DAY;
/// An ended incident also stays listed for at least this many runs, since a rare job takes weeks to show the end.
const LISTED_RUNS: i64 = 5;
/// At least one job needs this many runs before "no incidents" means anything.
const ENOUGH_RUNS: usize = 10;

/// How much data one release was judged on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Coverage {
    pub release: Option<String>,
    pub presubmits: bool,
    pub as_of: Time,
    pub newest_run: Time,
    pub jobs: usize,
    pub runs: usize,
    pub tests: usize,
    /// No job that was asked for has run often enough for the lack of incidents to mean anything.
    pub too_little_history: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Listing {
    /// `--as-of`, else the start of the newest run. Null for an empty lake.
    pub as_of: Option<Time>,
    pub incidents: Vec<Incident>,
    /// Signs too weak to be incidents yet. They have no ids.
    pub watching: Vec<Incident>,
    /// The numbers that got better in the last 14 days, and stayed so.
    pub improvements: Vec<Improvement>,
    pub releases: Vec<Coverage>,
    pub silent_jobs: Vec<SilentJob>,
    pub warnings: Vec<String>,
}

impl Listing {
    /// The selection only filters the incidents. They are found on all jobs, so that their ids and scopes do not
    /// depend on it. `all_time` also lists those that ended long ago.
    pub fn new(analysis: &Analysis, selection: &Selection, all_time: bool) -> Listing {
        let (release, wanted) = (selection.release.as_deref(), Scope::of(&selection.variants));
        let chosen = |history: &&History| release.is_none() || history.release.as_deref() == release;
        let listed = |incident: &&Incident| {
            history_of(&analysis.histories, incident).filter(chosen).is_some_and(|history| {
                (all_time || is_current(incident, history.as_of))
                    && selection.lists(&incident.owners)
                    && strikes(incident, history, &wanted)
            })
        };
        let releases: Vec<Coverage> =
            analysis.histories.iter().filter(chosen).map(|history| Coverage::of(history, &wanted)).collect();
        let asked_for = |silent: &&SilentJob| {
            let histories =
                analysis.histories.iter().filter(chosen).filter(|history| history.release == silent.release);
            histories.flat_map(|history| &history.jobs).any(|job| job.name == silent.job && wanted.contains(job))
        };
        let is_wanted = |it: &&Improvement| {
            let histories = analysis.histories.iter().filter(chosen).filter(|history| history.release == it.release);
            histories.flat_map(|history| &history.jobs).any(|job| it.jobs.contains(&job.name) && wanted.contains(job))
                && selection.lists(&analysis.owners.of_test(&it.test))
        };
        let mut warnings = selection.age_notes(analysis.histories.iter().filter(chosen));
        warnings.extend(analysis.histories.iter().filter(chosen).filter_map(unread_reports));
        warnings.extend(super::status::idle_renames(&analysis.naming));
        if releases.is_empty() {
            warnings.push("No run has finished by then, which is too little history to judge.".into());
        }
        Listing {
            as_of: releases.iter().map(|release| release.as_of).max().or(selection.as_of),
            incidents: analysis.incidents.iter().filter(listed).cloned().collect(),
            watching: analysis
                .watching
                .iter()
                .filter(|sign| sign.is_worth_watching())
                .filter(listed)
                .cloned()
                .collect(),
            improvements: analysis.improvements.iter().filter(is_wanted).cloned().collect(),
            silent_jobs: analysis.silent_jobs.iter().filter(asked_for).cloned().collect(),
            warnings,
            releases,
        }
    }

    pub fn has(&self, release: &Option<String>) -> bool {
        self.releases.iter().any(|it| it.release == *release)
    }

    pub fn count(&self, state: State) -> usize {
        self.incidents.iter().filter(|incident| incident.state == state).count()
    }
}

/// The result of `onset detect ID`.
#[derive(Serialize, JsonSchema)]
pub struct IncidentDetail {
    pub incident: Incident,
}

impl IncidentDetail {
    pub fn find(context: &Context, selection: &Selection, base_release: Option<String>, id: &str) -> Result<Self> {
        let analysis = context.analyse(selection, base_release)?;
        let incident = analysis.incident(id)?.clone();
        free_in_background(analysis);
        Ok(IncidentDetail { incident })
    }
}

/// The incidents and signs that name one test.
pub struct TestIncidents(pub(super) Incidents);

impl TestIncidents {
    /// The incidents of any age that affect `wanted` jobs of `history`, each with whether `detect` still lists it.
    pub fn incidents(&self, history: &History, wanted: &Scope) -> Vec<(&Incident, bool)> {
        let own = self.0.incidents.iter().filter(|it| it.state != State::Withdrawn && strikes(it, history, wanted));
        own.map(|incident| (incident, is_current(incident, self.0.survey.as_of(incident)))).collect()
    }

    /// Whether those jobs show a sign that is too weak to be an incident.
    pub fn is_watched(&self, history: &History, wanted: &Scope) -> bool {
        self.0.watching.iter().any(|sign| sign.is_worth_watching() && strikes(sign, history, wanted))
    }
}

pub(super) fn strikes(incident: &Incident, history: &History, wanted: &Scope) -> bool {
    let affected =
        |job: &Job| wanted.contains(job) && incident.scope.contains(job) && incident.jobs.contains(&job.name);
    history.holds(incident) && (wanted.0.is_empty() || history.jobs.iter().any(affected))
}

pub(super) fn is_current(incident: &Incident, as_of: Time) -> bool {
    // An end may show only long after it came, and is then news.
    let ended = incident.ended().map(|ended| incident.changed_at.map_or(ended, |told| ended.max(told - LATE_NEWS)));
    ended.is_none_or(|ended| as_of - ended <= listed_for(incident))
}

fn listed_for(incident: &Incident) -> i64 {
    let mut gaps: Vec<f64> =
        incident.trace.observations.windows(2).map(|pair| (pair[1].at - pair[0].at) as f64).collect();
    LISTED_FOR.max(median(&mut gaps).unwrap_or_default() as i64 * LISTED_RUNS)
}

impl Coverage {
    fn of(history: &History, wanted: &Scope) -> Coverage {
        let mut runs = history.per_job(0);
        history.runs.iter().for_each(|run| runs[run.job] += 1);
        Coverage {
            release: history.release.clone(),
            presubmits: history.presubmits,
            as_of: history.as_of,
            newest_run: history.newest_start().unwrap_or_default(),
            jobs: history.jobs.len(),
            runs: history.runs.len(),
            tests: history.tests.len(),
            too_little_history: history
                .jobs
                .iter()
                .zip(runs)
                .all(|(job, runs)| runs < ENOUGH_RUNS || !wanted.contains(job)),
        }
    }
}

/// A warning, if recent runs may hide failures.
fn unread_reports(history: &History) -> Option<String> {
    const DAYS: i64 = 7;
    let recent = history.runs.iter().filter(|run| history.as_of - run.started_at < DAYS * DAY);
    let unread: Vec<_> = recent.filter_map(|run| Some((run, run.unread.as_ref()?))).collect();
    let (newest, cause) = unread.last().filter(|_| !history.presubmits)?;
    Some(format!(
        "{} of the last {DAYS} days had a report that could not be read, such as run {} of {} ({cause}).",
        words::count(unread.len(), "run"),
        newest.id,
        history.job_of(newest).name
    ))
}
