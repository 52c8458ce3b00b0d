//! What the detector found in a lake, before anything that changes while the lake does not: ids, triage and the clock.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::detect;
use crate::lake::Lake;
use crate::model::{DetectSettings, History, Incident, Time};
use crate::tracking::Ledger;

const LEDGER: &str = "incidents.json";

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Findings {
    pub incidents: Vec<Incident>,
    pub watching: Vec<Incident>,
    pub silent_jobs: Vec<SilentJob>,
    /// The release, whether of presubmits, and [`History::as_of`] of each history.
    judged: Vec<(Option<String>, bool, Time)>,
    /// The start of the newest run in view.
    pub newest_run: Time,
    /// Slowdowns were looked for.
    pub timed: bool,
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
        let newest_run = histories.iter().flat_map(|history| &history.runs).map(|run| run.started_at).max();
        let mut all = Findings { newest_run: newest_run.unwrap_or_default(), timed, ..Findings::default() };
        for history in histories {
            let base = base.filter(|base| !history.presubmits && base.release != history.release);
            let found = detect::detect(history, base, settings)?;
            all.incidents.extend(found.incidents);
            all.watching.extend(found.watching);
            let silent = |(job, last_run)| SilentJob { release: history.release.clone(), job, last_run };
            all.silent_jobs.extend(found.silent_jobs.into_iter().map(silent));
            all.judged.push((history.release.clone(), history.presubmits, history.as_of));
        }
        detect::note_other_releases(&mut all.incidents);
        Ok(all)
    }

    /// No run was in view.
    pub fn is_blank(&self) -> bool {
        self.judged.is_empty()
    }

    /// The moment at which an incident's history was judged.
    pub fn as_of(&self, incident: &Incident) -> Time {
        let own = self.judged.iter().find(|it| (&it.0, it.1) == (&incident.release, incident.presubmits));
        own.map_or(self.newest_run, |&(.., as_of)| as_of)
    }

    /// The incidents, then the signs.
    pub fn all(&mut self) -> impl Iterator<Item = &mut Incident> {
        self.incidents.iter_mut().chain(&mut self.watching)
    }

    pub fn retain(&mut self, keep: impl Fn(&Incident) -> bool) {
        self.incidents.retain(&keep);
        self.watching.retain(&keep);
    }

    /// Open, stale, recovered; then by most excess failed runs. Signs go by their evidence.
    pub fn sort(&mut self) {
        self.incidents.sort_by(|a, b| {
            let worse = b.excess_failed_runs.total_cmp(&a.excess_failed_runs);
            a.state.cmp(&b.state).then(worse).then_with(|| a.id.cmp(&b.id))
        });
        self.watching.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
    }

    /// Gives the incidents their ids. Looking at the past, or at a lake that cannot be written, leaves the ledger as it is.
    pub fn identify(&mut self, lake: &Lake, as_of: Option<Time>) -> Result<()> {
        let (mut incidents, mut watching) = (std::mem::take(&mut self.incidents), std::mem::take(&mut self.watching));
        let mut update = |stored: Option<Vec<u8>>| {
            let old = stored.map(|bytes| serde_json::from_slice::<Ledger>(&bytes)).transpose().with_context(|| {
                let path = lake.path().join("state").join(LEDGER);
                format!("{} is damaged; restore it, or delete it and the incidents get new ids", path.display())
            })?;
            let old = old.unwrap_or_default();
            let mut ledger = old.clone();
            let now = |incident: &Incident| self.as_of(incident);
            ledger.recall(&mut incidents, &mut watching, now);
            ledger.identify(&mut incidents, now);
            ledger.updated = old.updated.max(self.newest_run);
            let keep = ledger != old && as_of.is_none_or(|as_of| as_of >= old.updated);
            Ok(keep.then(|| serde_json::to_vec(&ledger)).transpose()?)
        };
        if lake.is_writable() && !self.is_blank() {
            lake.update_state(LEDGER, update)?;
        } else {
            update(lake.read_state(LEDGER)?)?;
        }
        (self.incidents, self.watching) = (incidents, watching);
        Ok(())
    }
}
