//! Runs the steps from a lake to its incidents in order: load, detect, identify, name suspects.
//!
//! The public modules build the commands' results on top of that, one for each command.

pub mod against;
pub mod backtest;
pub mod base_branch;
pub mod bisect;
mod causes;
pub mod changes;
mod context;
pub mod estimate;
mod excuse;
pub mod explain;
mod findings;
pub mod flakes;
pub mod forget;
mod gate;
pub mod improvements;
mod incidents;
pub mod jobs;
pub mod levels;
mod listing;
pub mod payload_suspects;
pub mod payloads;
mod place;
pub mod pull;
pub mod quarantine;
pub mod rates;
mod records;
pub mod report;
mod reported;
pub mod retention;
pub mod search;
mod selection;
pub mod sql;
pub mod status;
mod store;
mod stored;
pub mod subject;
pub mod suspects;
mod terms;
pub mod test;
pub mod triage;

use std::sync::Arc;

use anyhow::{Context as _, Result};
use rustc_hash::FxHashSet;

pub use self::context::{Context, free_in_background};
pub use self::findings::SilentJob;
use self::findings::{Findings, Survey};
use self::improvements::Improvement;
use self::incidents::{Detail, Incidents};
pub use self::listing::{IncidentDetail, Listing, TestIncidents};
pub use self::place::{in_full as place_in_full, place};
pub use self::selection::Selection;
use self::store::Store;
pub use self::terms::Terms;
use crate::config::Config;
use crate::facts::owners::Owners;
use crate::facts::test_name::Naming;
use crate::history::{self, Loaded, View};
use crate::lake::{Lake, Snapshot, StoredRun};
use crate::model::words::did_you_mean;
use crate::model::{Catalog, Finding, History, Incident, Payload, State, Time};

/// A lake's incidents of all time, with what they were found in.
pub struct Analysis {
    /// They have timings only if the detector ran, and not if its findings came from the store.
    pub histories: Vec<History>,
    pub catalog: Catalog,
    /// In the order of [`crate::facts::cost::rank`].
    pub incidents: Vec<Incident>,
    /// Signs too weak to be incidents yet. They have no ids.
    pub watching: Vec<Incident>,
    pub improvements: Vec<Improvement>,
    pub silent_jobs: Vec<SilentJob>,
    /// The start of the newest run in view.
    pub newest_run: Time,
    pub naming: Arc<Naming>,
    /// Empty in an analysis that is only for a gate.
    pub owners: Owners,
    as_of: Option<Time>,
    /// Every payload, and the runs of main in view that name one, by start, job and id.
    payloads: Vec<Payload>,
    payload_runs: Vec<StoredRun>,
    /// See [`Loaded::trials`].
    trials: FxHashSet<String>,
}

/// What, beside the lake and the configuration, decides the incidents.
#[derive(Clone, Debug, Default, Hash)]
pub struct Question {
    pub as_of: Option<Time>,
    /// The release that the others are compared with.
    pub base_release: Option<String>,
}

/// A question put to a lake. Whenever the detector runs, its findings are stored, and every method but
/// [`Inquiry::afresh`] reuses them while they are up to date. Ids, triage and suspects are worked out each time.
pub struct Inquiry<'a> {
    pub lake: &'a Lake,
    pub snapshot: &'a Snapshot,
    pub config: &'a Config,
    pub question: Question,
}

impl Inquiry<'_> {
    pub fn afresh(&self) -> Result<Analysis> {
        self.in_full(self.detect(&Store::of(self), true)?)
    }

    /// As [`Inquiry::afresh`], but from the stored findings if they are up to date.
    pub fn reusing(&self) -> Result<Analysis> {
        self.in_full(self.recall(true)?)
    }

    /// Only what a gate reads: no catalog, messages or suspects, and no slowdowns unless they can block or
    /// the lake has metrics, which they may move with.
    pub fn for_gate(&self) -> Result<Analysis> {
        let timed = self.config.gate.kinds.iter().any(|kind| kind.is_measured());
        let timed = timed || self.snapshot.has_metrics();
        let (loaded, mut findings) = self.recall(timed)?;
        for list in [&mut findings.firm, &mut findings.weak] {
            list.retain(|finding| timed || !finding.kind.is_measured());
        }
        let incidents = self.incidents(findings, &Catalog::default(), Detail::Brief, |_| true)?;
        Ok(self.analysis(loaded, incidents, Catalog::default()))
    }

    /// Only the incidents and signs that name one test. With stored findings, this loads no history.
    pub fn for_test(&self, test: &str) -> Result<TestIncidents> {
        let store = Store::of(self);
        let findings = match store.read().filter(|stored| stored.survey.timed) {
            Some(stored) => stored,
            None => self.detect(&store, true)?.1,
        };
        let is_named = findings.all().any(|finding| finding.names(test));
        let catalog = if is_named { self.snapshot.catalog(self.question.as_of)? } else { Catalog::default() };
        Ok(TestIncidents(self.incidents(findings, &catalog, Detail::Full, |finding| finding.names(test))?))
    }

    fn in_full(&self, (loaded, findings): (Loaded, Findings)) -> Result<Analysis> {
        let catalog = self.snapshot.catalog(self.question.as_of)?;
        let incidents = self.incidents(findings, &catalog, Detail::Full, |_| true)?;
        Ok(self.analysis(loaded, incidents, catalog))
    }

    fn load(&self, durations: bool) -> Result<Loaded> {
        let view = View { as_of: self.question.as_of, durations, metrics: durations, ..View::default() };
        history::load_with_sources(self.snapshot, self.config, &view)
    }

    /// Looks for slowdowns only if `timed`, since that costs a scan of all results.
    fn detect(&self, store: &Store, timed: bool) -> Result<(Loaded, Findings)> {
        let (loaded, base) = (self.load(timed)?, self.question.base_release.as_deref());
        let timed = timed || !(self.snapshot.has_metrics() || loaded.runs.iter().any(|run| run.has_durations));
        let survey = Survey::of(&loaded, timed);
        let stored = self.lake.read_state(incidents::LEDGER)?;
        let stored = if survey.is_blank() { stored } else { store.first_ledger(stored) };
        let ledger = self.ledger(stored, &loaded.naming, &survey)?;
        let findings = Findings::detect(&loaded.histories, survey, base, &self.config.detect, &ledger.announced())?;
        store.write(&findings);
        Ok((loaded, findings))
    }

    fn recall(&self, timed: bool) -> Result<(Loaded, Findings)> {
        let store = Store::of(self);
        match store.read().filter(|stored| stored.survey.timed || !timed) {
            Some(stored) => Ok((self.load(false)?, stored)),
            None => self.detect(&store, timed),
        }
    }

    fn analysis(
        &self,
        Loaded { histories, runs, payloads, trials, naming }: Loaded,
        found: Incidents,
        catalog: Catalog,
    ) -> Analysis {
        let Incidents { incidents, watching, survey, owners } = found;
        let (silent_jobs, newest_run, as_of) = (survey.silent_jobs, survey.newest_run, self.question.as_of);
        let payload_runs = gate::payload_runs(runs, &trials, as_of);
        Analysis {
            histories,
            catalog,
            incidents,
            watching,
            improvements: survey.improvements,
            silent_jobs,
            newest_run,
            naming,
            owners,
            as_of,
            payloads,
            payload_runs,
            trials,
        }
    }
}

/// The history that an incident was found in.
pub fn history_of<'a>(histories: &'a [History], incident: &Finding) -> Option<&'a History> {
    histories.iter().find(|history| history.holds(incident))
}

impl Analysis {
    /// The incidents that were not withdrawn. Only they say anything about a test or a payload.
    pub fn upheld(&self) -> &[Incident] {
        &self.incidents[..self.incidents.partition_point(|incident| incident.state != State::Withdrawn)]
    }

    /// The incident that has this id, or had it before a merge.
    pub fn incident(&self, id: &str) -> Result<&Incident> {
        let named = |incident: &&Incident| incident.ids().any(|known| known.eq_ignore_ascii_case(id));
        self.incidents.iter().find(named).with_context(|| {
            let hint = did_you_mean(id, self.incidents.iter().map(|incident| &*incident.id));
            format!("there is no incident {id} (`onset detect --all` lists them){hint}")
        })
    }
}
