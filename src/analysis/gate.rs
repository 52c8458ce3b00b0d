//! Gathers what the gate judges by.

use anyhow::Result;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Analysis;
use crate::config::Config;
use crate::gate::{Input, Unread};
use crate::history;
use crate::lake::{Snapshot, StoredRun};
use crate::model::{Job, Payload, Time};

/// The runs of main in view that name a payload, by start, job and id.
pub(super) fn payload_runs(
    mut runs: Vec<StoredRun>,
    trials: &FxHashSet<String>,
    as_of: Option<Time>,
) -> Vec<StoredRun> {
    let has_landed = |name: &String| !trials.contains(name);
    runs.retain(|StoredRun { run, .. }| {
        run.payload.as_ref().is_some_and(has_landed) && run.pr.is_none() && run.started_at.in_view(as_of)
    });
    runs.sort_by(StoredRun::by_start);
    runs.shrink_to_fit();
    runs
}

impl Analysis {
    /// What the gate judges the payloads in view by.
    pub fn gate_input<'a>(&'a self, snapshot: &Snapshot, config: &'a Config) -> Result<Input<'a>> {
        let mut payloads = self.payloads.clone();
        let mut known: FxHashSet<&String> = self.payloads.iter().map(|payload| &payload.name).collect();
        let in_history = self.histories.iter().flat_map(|history| {
            history.runs.iter().filter(|run| run.payload.is_some()).map(|run| (&*history.job_of(run).name, &*run.id))
        });
        let mut read = FxHashSet::with_capacity_and_hasher(self.payload_runs.len(), FxBuildHasher);
        read.extend(in_history);
        let mut unread = vec![];
        for StoredRun { run, passes, .. } in &self.payload_runs {
            let Some(name) = &run.payload else { continue };
            let classify = || config.classify(&run.job, run.release.as_deref(), &run.variants);
            if known.insert(name) {
                payloads.push(Payload {
                    name: name.clone(),
                    stream: Payload::stream_in_tag(name).unwrap_or_default().into(),
                    release: classify().0,
                    created_at: Time::in_tag(name).unwrap_or(run.started_at),
                    ..Payload::default()
                });
            }
            if !read.contains(&(&*run.job, &*run.id)) {
                let job = Job { name: run.job.clone(), variants: classify().1 };
                unread.push(Unread { job, passed: *passes > 0, run: run.clone() });
            }
        }
        payloads.retain(|payload| payload.created_at.in_view(self.as_of));
        payloads.sort_by_key(|payload| payload.created_at);
        history::read_ways(snapshot, config, &self.histories)?;
        let records = super::quarantine::records(config)?;
        Ok(Input {
            skips: history::skips(snapshot, &self.naming, &self.histories)?,
            quarantines: self.quarantines(&records),
            accepted: records.acceptances,
            payloads,
            trials: &self.trials,
            histories: &self.histories,
            incidents: self.upheld(),
            watching: &self.watching,
            unread,
            settings: &config.gate,
            detect: &config.detect,
        })
    }
}
