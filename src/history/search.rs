//! The runs of a view one by one, and a scan of their failure messages.

use std::sync::Arc;

use anyhow::Result;

use super::View;
use super::select::{Selection, select};
use crate::config::Config;
use crate::lake::{Lookup, Snapshot};
use crate::model::{Job, PerJob, Run};

/// A finished run, with the release and variants that the rules give it.
pub struct Chosen {
    pub run: Run,
    pub release: Option<String>,
    pub job: Arc<Job>,
    /// A test failed or flaked in it.
    pub has_failures: bool,
}

/// The runs in view, presubmits among them, by start, job and id.
pub fn choose(snapshot: &Snapshot, config: &Config, view: &View) -> Result<Vec<Chosen>> {
    let stored = snapshot.runs()?;
    let mut chosen = Vec::new();
    for Selection { history, runs } in select(&stored, config, view)? {
        let jobs: PerJob<_> = history.jobs.into_iter().map(Arc::new).collect();
        for (place, job) in runs {
            let (stored, job, release) = (&stored[place], jobs[job].clone(), history.release.clone());
            let has_failures = stored.failures + stored.flakes > 0;
            chosen.push((place, Chosen { run: stored.run.clone(), release, job, has_failures }));
        }
    }
    chosen.sort_unstable_by_key(|(place, _)| *place);
    Ok(chosen.into_iter().map(|(_, chosen)| chosen).collect())
}

/// Calls `sink` with each message's index in `runs`, its test, and `judge`'s result for its text, in no fixed order.
pub fn scan_messages<T>(
    snapshot: &Snapshot,
    config: &Config,
    runs: &[Chosen],
    judge: impl Fn(&str) -> T + Sync,
    sink: impl Fn(usize, &str, &T) + Sync,
) -> Result<()> {
    let keys = (0..).zip(runs).map(|(number, Chosen { run, .. })| (number, &*run.job, &*run.id, run.started_at));
    let naming = super::naming(snapshot, config)?;
    let sink = |run: u32, test: &str, judged: &T| sink(run as usize, &naming.present(test), judged);
    snapshot.scan_messages(&Lookup::new(keys, &|_| Some(0)), judge, sink)
}
