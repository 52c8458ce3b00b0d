//! Keeps runs that only a release controller reported from being mistaken for runs that were cut short.

use rustc_hash::FxHashSet;

use crate::lake::StoredRun;
use crate::model::{RunState, Time};

/// Leaves out the bare verdicts of each job that has fuller runs.
pub fn without_bare(mut stored: Vec<StoredRun>, as_of: Option<Time>) -> Vec<StoredRun> {
    let judged = stored.iter().filter(|stored| stored.is_bare_verdict());
    let mut fuller: FxHashSet<&str> = FxHashSet::default();
    let judged: FxHashSet<&str> = judged.map(|stored| stored.run.job.as_str()).collect();
    for stored @ StoredRun { run, .. } in stored.iter().filter(|stored| judged.contains(stored.run.job.as_str())) {
        let in_view = run.state == RunState::Finished && as_of.is_none_or(|as_of| run.started_at <= as_of);
        if in_view && stored.passes + stored.failures + stored.flakes > 1 {
            fuller.insert(&run.job);
        }
    }
    let fuller: FxHashSet<String> = fuller.into_iter().map(str::to_owned).collect();
    stored.retain(|stored| !(stored.is_bare_verdict() && fuller.contains(&stored.run.job)));
    stored
}
