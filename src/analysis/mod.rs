//! Runs the steps from a lake to its incidents in order: load, detect, identify, name suspects.

pub mod explain;
mod findings;
mod flakes;
mod gate;
mod listing;
mod packing;
pub mod report;
pub mod retention;
pub mod search;
mod store;
pub mod subject;
pub mod test;

use anyhow::{Context, Result};

use self::findings::Findings;
pub use self::findings::SilentJob;
pub use self::flakes::{FLAKE_DAYS, Flake, Noise};
pub use self::listing::{Listing, TestFindings};
use self::store::Store;
use crate::config::Config;
use crate::history::{self, Loaded, View};
use crate::lake::{Lake, Snapshot, StoredRun};
use crate::model::words::did_you_mean;
use crate::model::{Catalog, Example, History, Incident, Kind, Payload, Time};
use crate::{suspects, tracking};

/// A lake's incidents of all time, with what they were found in.
pub struct Analysis {
    /// With timings only if it was made afresh.
    pub histories: Vec<History>,
    pub catalog: Catalog,
    /// Open, stale, recovered; then by most excess failed runs.
    pub incidents: Vec<Incident>,
    /// Signs too weak to be incidents yet. They have no ids.
    pub watching: Vec<Incident>,
    pub silent_jobs: Vec<SilentJob>,
    /// The start of the newest run in view.
    pub newest_run: Time,
    as_of: Option<Time>,
    /// Every payload, and the periodic runs in view that name one, by start, job and id.
    payloads: Vec<Payload>,
    payload_runs: Vec<StoredRun>,
}

/// What, beside the lake and the configuration, decides the incidents.
#[derive(Clone, Debug, Default, Hash)]
pub struct Question {
    pub as_of: Option<Time>,
    /// The release that the others are compared with.
    pub base_release: Option<String>,
}

/// A question put to a lake. Each way of answering it stores what the detector finds, and all but
/// [`Inquiry::afresh`] take that from the store while it is good. Ids, triage and suspects are never stored.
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

    /// The same incidents, sooner.
    pub fn reusing(&self) -> Result<Analysis> {
        self.in_full(self.recall(true)?)
    }

    /// Only what a gate reads: no catalog, messages or suspects, and no slowdowns unless they can block.
    pub fn for_gate(&self) -> Result<Analysis> {
        let timed = self.config.gate.kinds.contains(&Kind::Duration);
        let (loaded, mut findings) = self.recall(timed)?;
        findings.retain(|incident| timed || incident.kind != Kind::Duration);
        self.track(&mut findings, &Catalog::default())?;
        Ok(self.analysis(loaded, findings, Catalog::default()))
    }

    /// Only what names one test, for which stored findings need no history.
    pub fn for_test(&self, test: &str) -> Result<TestFindings> {
        let (store, names_it) = (Store::of(self), |incident: &Incident| incident.names(test));
        let mut findings = match store.read(names_it).filter(|stored| stored.timed) {
            Some(stored) => stored,
            None => self.detect(&store, true)?.1,
        };
        let is_named = findings.all().any(|incident| names_it(incident));
        let catalog = if is_named { self.snapshot.catalog(self.question.as_of)? } else { Catalog::default() };
        self.track(&mut findings, &catalog)?;
        findings.retain(names_it);
        self.describe(&mut findings, &catalog)?;
        Ok(TestFindings(findings))
    }

    fn in_full(&self, (loaded, mut findings): (Loaded, Findings)) -> Result<Analysis> {
        let catalog = self.snapshot.catalog(self.question.as_of)?;
        self.track(&mut findings, &catalog)?;
        self.describe(&mut findings, &catalog)?;
        Ok(self.analysis(loaded, findings, catalog))
    }

    fn load(&self, durations: bool) -> Result<Loaded> {
        let view = View { as_of: self.question.as_of, durations, ..View::default() };
        history::load_with_sources(self.snapshot, self.config, &view)
    }

    /// Only if `timed` does it look for slowdowns, which costs a scan of the results.
    fn detect(&self, store: &Store, timed: bool) -> Result<(Loaded, Findings)> {
        let (loaded, base) = (self.load(timed)?, self.question.base_release.as_deref());
        let timed = timed || !loaded.runs.iter().any(|run| run.has_durations);
        let mut findings = Findings::detect(&loaded.histories, timed, base, &self.config.detect)?;
        store.write(&mut findings);
        Ok((loaded, findings))
    }

    fn recall(&self, timed: bool) -> Result<(Loaded, Findings)> {
        let store = Store::of(self);
        match store.read(|_| true).filter(|stored| stored.timed || !timed) {
            Some(stored) => Ok((self.load(false)?, stored)),
            None => self.detect(&store, timed),
        }
    }

    /// Adds ids and triage, and puts the worst first.
    fn track(&self, findings: &mut Findings, catalog: &Catalog) -> Result<()> {
        let (config, as_of) = (self.config, self.question.as_of);
        findings.identify(self.lake, as_of)?;
        let records = config.triage.as_deref().map(tracking::read_records).transpose()?.unwrap_or_default();
        tracking::attach(&mut findings.incidents, &records, catalog, config, as_of.unwrap_or_else(Time::now));
        findings.sort();
        Ok(())
    }

    /// Adds the messages' texts, and then the suspects.
    fn describe(&self, findings: &mut Findings, catalog: &Catalog) -> Result<()> {
        let messages: Vec<_> = findings.all().flat_map(|incident| &mut incident.messages).collect();
        let examples: Vec<Example> = messages.iter().map(|message| message.example.clone()).collect();
        for (message, text) in messages.into_iter().zip(history::messages(self.snapshot, self.config, &examples)?) {
            message.text = text;
        }
        suspects::attach(&mut findings.incidents, catalog, &self.config.suspects);
        Ok(())
    }

    fn analysis(&self, Loaded { histories, runs, payloads }: Loaded, findings: Findings, catalog: Catalog) -> Analysis {
        let (Findings { incidents, watching, silent_jobs, newest_run, .. }, as_of) = (findings, self.question.as_of);
        let payload_runs = gate::payload_runs(runs, as_of);
        Analysis { histories, catalog, incidents, watching, silent_jobs, newest_run, as_of, payloads, payload_runs }
    }
}

/// The history that an incident was found in.
pub fn history_of<'a>(histories: &'a [History], incident: &Incident) -> Option<&'a History> {
    histories.iter().find(|history| history.holds(incident))
}

impl Analysis {
    /// By its id, or by one that it had before a merge.
    pub fn incident(&self, id: &str) -> Result<&Incident> {
        let named = |incident: &&Incident| incident.ids().any(|known| known.eq_ignore_ascii_case(id));
        self.incidents.iter().find(named).with_context(|| {
            let hint = did_you_mean(id, self.incidents.iter().map(|incident| &*incident.id));
            format!("there is no incident {id} (`onset detect --all` lists them){hint}")
        })
    }
}
