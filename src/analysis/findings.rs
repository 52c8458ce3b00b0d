//! Everything that the detector found in a lake. It changes only when the lake or the settings do, so it can be stored.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::improvements::Improvement;
use crate::config::Config;
use crate::facts::cost;
use crate::facts::same_incident::Announced;
use crate::history::Loaded;
use crate::model::metric::DURATION;
use crate::model::{Announcement, Cost, DetectSettings, Finding, History, Job, PayloadJob, Time};
use crate::{detect, gate};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Findings {
    /// The findings with enough evidence to be incidents.
    pub firm: Vec<Finding>,
    pub weak: Vec<Finding>,
    pub survey: Survey,
}

/// What was searched.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Survey {
    histories: Vec<Searched>,
    pub silent_jobs: Vec<SilentJob>,
    /// Metrics before durations, and then the newest first.
    pub improvements: Vec<Improvement>,
    /// The start of the newest run in view.
    pub newest_run: Time,
    /// Whether slowdowns were looked for.
    pub timed: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Searched {
    release: Option<String>,
    presubmits: bool,
    as_of: Time,
    jobs: Vec<Job>,
    /// See [`gate::listed_jobs`].
    listed_jobs: Vec<PayloadJob>,
}

/// A job that has stopped reporting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SilentJob {
    pub release: Option<String>,
    pub job: String,
    pub last_run: Time,
}

impl Findings {
    /// `survey` is that of the `histories`.
    pub fn detect(
        histories: &[History],
        mut survey: Survey,
        base: Option<&str>,
        settings: &DetectSettings,
        announced: &[Announced],
    ) -> Result<Findings> {
        let base = base.map(|base| {
            let found = histories.iter().find(|it| !it.presubmits && it.release.as_deref() == Some(base));
            found.with_context(|| format!("--base-release: the lake has no runs of release {base:?}"))
        });
        let base = base.transpose()?;
        let (mut firm, mut weak) = (vec![], vec![]);
        for history in histories {
            let History { release, presubmits, .. } = history;
            let base = base.filter(|base| !presubmits && base.release != *release);
            let found = detect::detect(history, base, settings, announced)?;
            firm.extend(found.incidents);
            weak.extend(found.watching);
            survey.improvements.extend(found.improvements.into_iter().filter_map(Improvement::of));
            for (job, last_run) in found.silent_jobs {
                survey.silent_jobs.push(SilentJob { release: release.clone(), job, last_run });
            }
        }
        survey.improvements.sort_by_key(|it| (it.metric.name == DURATION, std::cmp::Reverse(it.onset.estimate)));
        Ok(Findings { firm, weak, survey })
    }

    /// The firm findings, then the weak ones.
    pub fn all(&self) -> impl Iterator<Item = &Finding> {
        self.firm.iter().chain(&self.weak)
    }
}

impl Survey {
    /// `timed` says whether the histories were read with their durations.
    pub fn of(Loaded { histories, payloads, .. }: &Loaded, timed: bool) -> Survey {
        let searched = |history: &History| Searched {
            release: history.release.clone(),
            presubmits: history.presubmits,
            as_of: history.as_of,
            jobs: history.jobs.raw.clone(),
            listed_jobs: gate::listed_jobs(history, payloads),
        };
        let newest_run = histories.iter().filter_map(History::newest_start).max().unwrap_or_default();
        Survey {
            histories: histories.iter().map(searched).collect(),
            silent_jobs: vec![],
            improvements: vec![],
            newest_run,
            timed,
        }
    }

    /// The release and the as-of time of the history that now has an incident which was `told` of in `release`. That is
    /// another one only if the rules for variants have moved its jobs.
    pub fn home(&self, release: Option<&str>, told: &Announcement) -> Option<(Option<String>, Time)> {
        let all = || self.histories.iter().filter(|it| it.presubmits == told.presubmits);
        let has_it = |it: &&Searched| it.jobs.iter().any(|job| told.jobs.binary_search(&job.name).is_ok());
        let own = all().find(|it| it.release.as_deref() == release);
        // A job that runs in several releases says nothing about where its incident went.
        let mut with_jobs = all().filter(has_it);
        let moved = || with_jobs.next().filter(|_| with_jobs.next().is_none());
        own.filter(has_it).or_else(moved).or(own).map(|it| (it.release.clone(), it.as_of))
    }

    /// Whether no run was in view.
    pub fn is_blank(&self) -> bool {
        self.histories.is_empty()
    }

    /// The [`History::as_of`] of the history that a finding was made in.
    pub fn as_of(&self, finding: &Finding) -> Time {
        self.place_of(finding).map_or(self.newest_run, |place| self.histories[place].as_of)
    }

    /// Gives a finding's cost under the present `[gate]` settings.
    pub fn costs<'a>(&'a self, config: &'a Config) -> Result<impl Fn(&Finding) -> Cost + Sync + 'a> {
        let blocking = |it: &'a Searched| gate::blocking_jobs(&it.jobs, &it.listed_jobs, &config.gate, &config.detect);
        let blocking = self.histories.iter().map(blocking).collect::<Result<Vec<_>>>()?;
        Ok(move |finding: &Finding| {
            let own = self
                .place_of(finding)
                .filter(|_| !finding.presubmits && finding.kinds().any(|kind| config.gate.kinds.contains(&kind)));
            cost::of(finding, self.as_of(finding), |job| own.is_some_and(|own| blocking[own].contains(job)))
        })
    }

    fn place_of(&self, finding: &Finding) -> Option<usize> {
        self.histories.iter().position(|it| it.release == finding.release && it.presubmits == finding.presubmits)
    }
}
