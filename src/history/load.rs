//! Builds histories from the lake's summary.

use std::iter::once;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::assemble::{Assembly, Origins};
use super::identities::{self, Identities};
use super::select::select;
use super::{View, landed, metrics, verdicts};
use crate::config::Config;
use crate::facts::test_name::Naming;
use crate::facts::{implied_passes, namesakes};
use crate::lake::{Lookup, Names, Snapshot, StoredFailure, StoredRun, locked};
use crate::model::{History, Payload, Reading, RunIndex, RunState};
use crate::suspects::trials;

/// Histories, and what they were picked from.
pub struct Loaded {
    pub histories: Vec<History>,
    /// Every run of the lake, in no fixed order.
    pub runs: Vec<StoredRun>,
    /// Every payload of the lake, oldest first, without its changes, apart from the `trials`.
    pub payloads: Vec<Payload>,
    /// The names of the trial builds whose runs the histories lack.
    pub trials: FxHashSet<String>,
    pub naming: Arc<Naming>,
}

/// The finished runs in view: a history for each release, in the order of versions, with its presubmits after it.
pub fn load(snapshot: &Snapshot, config: &Config, view: &View) -> Result<Vec<History>> {
    let Loaded { histories, runs, .. } = load_with_sources(snapshot, config, view)?;
    rayon::spawn(|| drop(runs));
    Ok(histories)
}

pub fn load_with_sources(snapshot: &Snapshot, config: &Config, view: &View) -> Result<Loaded> {
    let (mut stored, sets) = identities::summary(snapshot)?;
    let naming = identities::naming_from(snapshot, config, &stored, &sets)?;
    let mut aside = Vec::new();
    if !view.bare_verdicts && stored.iter().any(|run| run.is_bare_verdict()) {
        let full = stored.iter().filter(|run| !run.is_bare_verdict() && run.run.state == RunState::Finished);
        let with_results: FxHashSet<String> = full.map(|stored| stored.run.job.clone()).collect();
        aside.extend(stored.extract_if(.., |run| run.is_bare_verdict() && with_results.contains(&run.run.job)));
    }
    let mut payloads = snapshot.bare_payloads()?;
    let mut trials = FxHashSet::default();
    if !view.trials && payloads.iter().any(|it| it.stream != payloads[0].stream) {
        trials.extend(trials::all(&snapshot.catalog(view.as_of)?).iter().map(|it| it.payload.name.clone()));
        payloads.retain(|it| !trials.contains(&it.name));
        aside.extend(stored.extract_if(.., |it| it.run.payload.as_ref().is_some_and(|name| trials.contains(name))));
    }
    let in_view = payloads.partition_point(|payload| payload.created_at.in_view(view.as_of));
    landed::adopt(&mut stored, &payloads[..in_view], snapshot)?;
    let names = || (Identities::new(&sets.names, &naming), Origins::new(&stored, &payloads[..in_view]));
    let (selections, (identities, origins)) = rayon::join(|| select(&stored, config, view), names);
    let selections = selections?.into_iter();
    let assemble = |selection| Assembly::new(selection, &stored, &origins, &sets, &identities);
    let mut assemblies = selections.map(assemble).collect::<Result<Vec<_>>>()?;

    // A run's number for the lake is its index in `homes`. That entry gives its history, and its index in that history.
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
    let identity_of = |name: &str| Some(identities.of_stored[sets.names.find(name)? as usize]);

    let (mut parts, signatures) = snapshot.failures(&Lookup::new(all.iter().copied(), &identity_of))?;
    // The first history's runs have the same numbers in `homes`, so its failures need not be moved.
    let mut later = vec![Vec::new(); assemblies.len().saturating_sub(1)];
    let first_runs = assemblies.first().map_or(0, |first| first.stored.len() as u32);
    for failure in parts.iter_mut().flat_map(|part| part.extract_if(.., |failure| failure.run >= first_runs)) {
        let (index, run) = homes[failure.run as usize];
        later[index - 1].push(StoredFailure { run, ..failure });
    }
    let by_history = once(parts).chain(later.into_iter().map(|failures| vec![failures]));
    for (assembly, parts) in assemblies.iter_mut().zip(by_history) {
        if !snapshot.is_sealed() {
            parts.iter().try_for_each(|failures| assembly.check(failures))?;
        }
        assembly.set_failures(parts, &signatures, config.detect.flakes_fail)?;
    }
    if view.metrics && snapshot.has_metrics() {
        metrics::add(snapshot, &naming, &all, &homes, &mut assemblies)?;
    }
    drop(all);
    if view.durations {
        add_timings(snapshot, &Lookup::new(timed.into_iter(), &identity_of), &homes, &mut assemblies)?;
    }
    let steps = config.detect.steps()?;
    let mut rows: Vec<_> = assemblies.iter().map(|it| implied_passes::find(&it.history, &steps)).collect();
    let skipped = if rows.iter().all(Vec::is_empty) { Names::default() } else { snapshot.skipped_tests()? };
    let skipped: FxHashSet<_> = skipped.list().iter().map(|name| naming.present(name)).collect();
    let mut histories = vec![];
    for (Assembly { mut history, stored, namesakes, .. }, rows) in assemblies.into_iter().zip(&mut rows) {
        rows.retain(|it| !skipped.contains(&*history.tests[it.row]));
        implied_passes::add(&mut history, rows);
        namesakes::add(&mut history, namesakes);
        verdicts::add(&mut history, &stored);
        histories.push(history);
    }
    drop(skipped);
    stored.append(&mut aside);
    Ok(Loaded { histories, runs: stored, payloads, trials, naming })
}

fn add_timings(snapshot: &Snapshot, timed: &Lookup, homes: &[(usize, u32)], assemblies: &mut [Assembly]) -> Result<()> {
    assemblies.iter_mut().for_each(Assembly::expect_timings);
    let assemblies = Mutex::new(assemblies);
    snapshot.durations(timed, |passes| {
        let mut assemblies = locked(&assemblies);
        for &(run, identity, seconds) in passes {
            let (index, run) = homes[run as usize];
            assemblies[index].add_timing(identity, Reading { run: RunIndex::from_raw(run), value: seconds });
        }
    })?;
    locked(&assemblies).iter_mut().for_each(Assembly::settle_timings);
    Ok(())
}
