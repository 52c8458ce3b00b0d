//! Fetches how long one test took in chosen runs, which costs far less than a history's timings.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::Result;

use crate::config::Config;
use crate::lake::{Lookup, Snapshot, locked};
use crate::model::{History, RunIndex};

/// The seconds of the test's timed passes in `runs`, by run: the longest, if it ran under two names.
pub fn timings(
    snapshot: &Snapshot,
    config: &Config,
    history: &History,
    test: &str,
    runs: impl Iterator<Item = RunIndex>,
) -> Result<BTreeMap<RunIndex, f32>> {
    let timed = runs.map(|index| (index, &history.runs[index])).filter(|(_, run)| run.timed);
    let keys = timed.map(|(index, run)| (index.raw(), &*history.job_of(run).name, &*run.id, run.started_at));
    let naming = super::naming(snapshot, config)?;
    let is_it = |name: &str| (naming.present(name) == test).then_some(0);
    let mut lookup = Lookup::new(keys, &is_it);
    lookup.sparse = true;
    let found = Mutex::new(BTreeMap::<RunIndex, f32>::new());
    snapshot.durations(&lookup, |passes| {
        let mut found = locked(&found);
        for &(run, _, seconds) in passes {
            found
                .entry(RunIndex::from_raw(run))
                .and_modify(|longest| *longest = longest.max(seconds))
                .or_insert(seconds);
        }
    })?;
    Ok(std::mem::take(&mut locked(&found)))
}
