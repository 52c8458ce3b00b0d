//! Runs the steps from a lake to its incidents in order: load, detect, identify, name suspects.

mod flakes;
mod gate;
mod listing;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::flakes::{FLAKE_DAYS, Flake, Noise};
pub use self::listing::Listing;
use crate::config::Config;
use crate::history::{self, View};
use crate::lake::{Lake, Snapshot};
use crate::model::words::did_you_mean;
use crate::model::{Catalog, Example, History, Incident, Kind, Time};
use crate::tracking::{self, Ledger};
use crate::{detect, suspects};

const LEDGER: &str = "incidents.json";

/// A lake's incidents of all time, with what they were found in.
pub struct Analysis {
    pub histories: Vec<History>,
    pub catalog: Catalog,
    /// Open, stale, recovered; then by most excess failed runs.
    pub incidents: Vec<Incident>,
    /// Signs too weak to be incidents yet. They have no ids.
    pub watching: Vec<Incident>,
    pub silent_jobs: Vec<SilentJob>,
}

/// A job that has stopped reporting.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SilentJob {
    pub release: Option<String>,
    pub job: String,
    pub last_run: Time,
}

/// What, beside the lake and the configuration, decides the incidents.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub as_of: Option<Time>,
    /// The release that the others are compared with.
    pub base_release: Option<String>,
}

pub fn analyse(lake: &Lake, snapshot: &Snapshot, config: &Config, question: &Question) -> Result<Analysis> {
    analyse_with(lake, snapshot, config, question, true)
}

/// The same, without slowdowns unless they can block, which spares a scan of the results.
pub fn analyse_for_gate(lake: &Lake, snapshot: &Snapshot, config: &Config, question: &Question) -> Result<Analysis> {
    analyse_with(lake, snapshot, config, question, config.gate.kinds.contains(&Kind::Duration))
}

fn analyse_with(
    lake: &Lake,
    snapshot: &Snapshot,
    config: &Config,
    question: &Question,
    durations: bool,
) -> Result<Analysis> {
    let as_of = question.as_of;
    let histories = history::load(snapshot, config, &View { as_of, durations, ..View::default() })?;
    let catalog = snapshot.catalog(as_of)?;
    let mut analysis = Analysis { histories, catalog, incidents: vec![], watching: vec![], silent_jobs: vec![] };
    let base = question.base_release.as_ref().map(|base| {
        let found =
            analysis.histories.iter().find(|history| !history.presubmits && history.release.as_ref() == Some(base));
        found.with_context(|| format!("--base-release: the lake has no runs of release {base:?}"))
    });
    let base = base.transpose()?;
    for history in &analysis.histories {
        let base = base.filter(|base| !history.presubmits && base.release != history.release);
        let found = detect::detect(history, base, &config.detect)?;
        analysis.incidents.extend(found.incidents);
        analysis.watching.extend(found.watching);
        let silent = found.silent_jobs.into_iter().map(|(job, last_run)| SilentJob {
            release: history.release.clone(),
            job,
            last_run,
        });
        analysis.silent_jobs.extend(silent);
    }
    detect::note_other_releases(&mut analysis.incidents);
    analysis.read_messages(snapshot, config)?;
    analysis.identify(lake, as_of)?;
    let records = config.triage.as_deref().map(tracking::read_records).transpose()?.unwrap_or_default();
    let now = as_of.unwrap_or_else(|| chrono::Utc::now().into());
    tracking::attach(&mut analysis.incidents, &records, &analysis.catalog, config, now);
    suspects::attach(&mut analysis.incidents, &analysis.catalog, &config.suspects);
    let order = |a: &Incident, b: &Incident| {
        a.state.cmp(&b.state).then(b.excess_failed_runs.total_cmp(&a.excess_failed_runs)).then_with(|| a.id.cmp(&b.id))
    };
    analysis.incidents.sort_by(order);
    analysis.watching.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
    Ok(analysis)
}

/// The history that an incident was found in.
pub fn history_of<'a>(histories: &'a [History], incident: &Incident) -> Option<&'a History> {
    histories.iter().find(|history| history.release == incident.release && history.presubmits == incident.presubmits)
}

impl Analysis {
    /// By its id, or by one that it had before a merge.
    pub fn incident(&self, id: &str) -> Result<&Incident> {
        let named = |incident: &&Incident| {
            incident.aliases.iter().chain([&incident.id]).any(|known| known.eq_ignore_ascii_case(id))
        };
        self.incidents.iter().find(named).with_context(|| {
            let hint = did_you_mean(id, self.incidents.iter().map(|incident| &*incident.id));
            format!("there is no incident {id} (`onset detect --all` lists them){hint}")
        })
    }

    fn read_messages(&mut self, snapshot: &Snapshot, config: &Config) -> Result<()> {
        let mut messages: Vec<_> =
            self.incidents.iter_mut().chain(&mut self.watching).flat_map(|incident| &mut incident.messages).collect();
        let examples: Vec<Example> = messages.iter().map(|message| message.example.clone()).collect();
        for (message, text) in messages.iter_mut().zip(history::messages(snapshot, config, &examples)?) {
            message.text = text;
        }
        Ok(())
    }

    /// Looking at the past, or at a lake that cannot be written, leaves the ledger as it is.
    fn identify(&mut self, lake: &Lake, as_of: Option<Time>) -> Result<()> {
        let Analysis { histories, incidents, watching, .. } = self;
        let newest =
            histories.iter().flat_map(|history| &history.runs).map(|run| run.started_at).max().unwrap_or_default();
        let mut update = |stored: Option<Vec<u8>>| {
            let old: Ledger = stored
                .map(|bytes| serde_json::from_slice(&bytes))
                .transpose()
                .with_context(|| {
                    format!(
                        "{} is damaged; restore it, or delete it and the incidents get new ids",
                        lake.path().join("state").join(LEDGER).display()
                    )
                })?
                .unwrap_or_default();
            let mut ledger = old.clone();
            let now = |incident: &Incident| history_of(histories, incident).map_or(newest, |history| history.as_of);
            ledger.recall(incidents, watching, now);
            ledger.identify(incidents, now);
            ledger.updated = old.updated.max(newest);
            let keep = ledger != old && as_of.is_none_or(|as_of| as_of >= old.updated);
            Ok(keep.then(|| serde_json::to_vec(&ledger)).transpose()?)
        };
        if lake.is_writable() && !histories.is_empty() {
            lake.update_state(LEDGER, update)
        } else {
            update(lake.read_state(LEDGER)?).map(drop)
        }
    }
}
