//! Builds histories from the lake's summary.

use std::sync::Mutex;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::View;
use super::assemble::{Assembly, Origins};
use super::identities::Identities;
use super::select::select;
use crate::config::Config;
use crate::lake::{Lookup, Snapshot, StoredFailure, locked};
use crate::model::{History, RunState, Timing};

/// The finished runs in view: a history for each release, in the order of versions, with its presubmits after it.
pub fn load(snapshot: &Snapshot, config: &Config, view: &View) -> Result<Vec<History>> {
    let keep = view.tests.matcher();
    let (stored, sets) =
        rayon::join(|| snapshot.runs(), || snapshot.test_sets(&|name| keep(config.test_identity(name))));
    let (mut stored, sets) = (stored?, sets?);
    if !view.bare_verdicts && stored.iter().any(|run| run.is_bare_verdict()) {
        let full = stored.iter().filter(|run| !run.is_bare_verdict() && run.run.state == RunState::Finished);
        let with_results: FxHashSet<String> = full.map(|stored| stored.run.job.clone()).collect();
        stored.retain(|run| !run.is_bare_verdict() || !with_results.contains(&run.run.job));
    }
    let identities = Identities::new(&sets.names, config, &keep);
    let origins = Origins::new(&stored, &snapshot.bare_payloads(view.as_of)?);
    let selections = select(&stored, config, view)?.into_iter();
    let assemble = |selection| Assembly::new(selection, &stored, &origins, &sets, &identities);
    let mut assemblies = selections.map(assemble).collect::<Result<Vec<_>>>()?;

    // The lake knows a run by its position in `homes`, which gives its history and its position there.
    let mut homes: Vec<(usize, u32)> = Vec::new();
    let (mut all, mut timed) = (Vec::new(), Vec::new());
    for (index, assembly) in assemblies.iter().enumerate() {
        for (place, run) in (0..).zip(assembly.stored.iter().copied()) {
            let key = (homes.len() as u32, &*run.run.job, &*run.run.id, run.run.started_at);
            all.push(key);
            timed.extend(run.has_durations.then_some(key));
            homes.push((index, place));
        }
    }
    let identity_of = |name: &str| identities.of_stored[sets.names.find(name)? as usize];

    let (failures, signatures) = snapshot.failures(&Lookup::new(all.into_iter(), &identity_of))?;
    let mut by_history = vec![Vec::new(); assemblies.len()];
    for failure in failures {
        let (index, run) = homes[failure.run as usize];
        by_history[index].push(StoredFailure { run, ..failure });
    }
    for (assembly, failures) in assemblies.iter_mut().zip(by_history) {
        assembly.set_failures(failures, &signatures, config.detect.flakes_fail)?;
    }
    if view.durations {
        add_timings(snapshot, &Lookup::new(timed.into_iter(), &identity_of), &homes, &mut assemblies)?;
    }
    Ok(assemblies.into_iter().map(|assembly| assembly.history).collect())
}

fn add_timings(snapshot: &Snapshot, timed: &Lookup, homes: &[(usize, u32)], assemblies: &mut [Assembly]) -> Result<()> {
    for Assembly { history, .. } in assemblies.iter_mut() {
        history.timings = vec![Vec::new(); history.tests.len()];
    }
    let assemblies = Mutex::new(assemblies);
    snapshot.durations(timed, |passes| {
        let mut assemblies = locked(&assemblies);
        for &(run, identity, seconds) in passes {
            let (index, run) = homes[run as usize];
            assemblies[index].add_timing(identity, Timing { run, seconds });
        }
    })?;
    locked(&assemblies).iter_mut().for_each(Assembly::settle_timings);
    Ok(())
}
