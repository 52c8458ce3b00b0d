//! Gives histories their metrics.

use std::sync::Mutex;

use anyhow::Result;

use super::assemble::Assembly;
use crate::facts::test_name::Naming;
use crate::lake::{Lookup, Names, Snapshot, locked};
use crate::model::{Measured, Reading, RunIndex, Time};

/// `runs` are as for a [`Lookup`], and `homes` gives the history and the index there of each run's number.
pub fn add(
    snapshot: &Snapshot,
    naming: &Naming,
    runs: &[(u32, &str, &str, Time)],
    homes: &[(usize, u32)],
    assemblies: &mut [Assembly],
) -> Result<()> {
    let names = Mutex::<Names>::default();
    let number = |stored: &str| {
        let present = naming.present(stored);
        Some(locked(&names).intern(&present))
    };
    for ((test, metric), mut all) in snapshot.metrics(&Lookup::new(runs.iter().copied(), &number))? {
        // A test that ran under two names has the higher value, as it has the longer duration.
        all.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        all.dedup_by_key(|&mut (run, _)| run);
        for own in all.chunk_by(|a, b| homes[a.0 as usize].0 == homes[b.0 as usize].0) {
            let reading =
                |&(run, value): &(u32, f32)| Reading { run: RunIndex::from_raw(homes[run as usize].1), value };
            assemblies[homes[own[0].0 as usize].0].history.metrics.push(Measured {
                test: locked(&names).list()[test as usize].to_string(),
                metric: metric.to_string(),
                readings: own.iter().map(reading).collect(),
            });
        }
    }
    for assembly in assemblies {
        assembly.history.metrics.sort_unstable_by(|a, b| (&a.test, &a.metric).cmp(&(&b.test, &b.metric)));
    }
    Ok(())
}
