//! Everything that the detector found in a lake. It changes only when the lake or the settings do, so it can be stored.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::detect;
use crate::model::{DetectSettings, Finding, History, Time};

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
}

/// A job that has stopped reporting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SilentJob {
    pub release: Option<String>,
    pub job: String,
    pub last_run: Time,
}

impl Findings {
    /// `timed` says whether the histories were read with their durations.
    pub fn detect(
        histories: &[History],
        timed: bool,
        base: Option<&str>,
        settings: &DetectSettings,
    ) -> Result<Findings> {
        let base = base.map(|base| {
            let found = histories.iter().find(|it| !it.presubmits && it.release.as_deref() == Some(base));
            found.with_context(|| format!("--base-release: the lake has no runs of release {base:?}"))
        });
        let base = base.transpose()?;
        let newest_run = histories.iter().filter_map(History::newest_start).max();
        let mut survey = Survey { newest_run: newest_run.unwrap_or_default(), timed, ..Survey::default() };
        let (mut firm, mut weak) = (vec![], vec![]);
        for history in histories {
            let History { release, presubmits, as_of, .. } = history;
            let base = base.filter(|base| !presubmits && base.release != *release);
            let found = detect::detect(history, base, settings)?;
            firm.extend(found.incidents);
            weak.extend(found.watching);
            for (job, last_run) in found.silent_jobs {
                survey.silent_jobs.push(SilentJob { release: release.clone(), job, last_run });
            }
            survey.histories.push(Searched { release: release.clone(), presubmits: *presubmits, as_of: *as_of });
        }
        Ok(Findings { firm, weak, survey })
    }

    /// The firm findings, then the weak ones.
    pub fn all(&self) -> impl Iterator<Item = &Finding> {
        self.firm.iter().chain(&self.weak)
    }
}

impl Survey {
    /// Whether no run was in view.
    pub fn is_blank(&self) -> bool {
        self.histories.is_empty()
    }

    /// The [`History::as_of`] of the history that a finding was made in.
    pub fn as_of(&self, finding: &Finding) -> Time {
        let own = self.histories.iter().find(|it| it.release == finding.release && it.presubmits == finding.presubmits);
        own.map_or(self.newest_run, |searched| searched.as_of)
    }
}
