//! Maps the names that tests are stored under to the names that they go by today.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::config::Config;
use crate::facts::test_name::{Naming, SeenRun, Sightings};
use crate::lake::{Names, Snapshot, StoredRun, TestSets};

/// The lake's runs, oldest first, and their sets of tests.
pub fn summary(snapshot: &Snapshot) -> Result<(Vec<StoredRun>, TestSets)> {
    let (runs, sets) = rayon::join(|| snapshot.runs(), || snapshot.test_sets(|_| true));
    let (mut runs, mut sets) = (runs?, sets?);
    snapshot.upgrade_summary(&mut runs, &mut sets)?;
    Ok((runs, sets))
}

/// The names that the lake's tests go by. They depend on the whole lake, so that every view has the same ones.
pub fn naming(snapshot: &Snapshot, config: &Config) -> Result<Arc<Naming>> {
    match snapshot.naming.get() {
        Some(known) => Ok(known.clone()),
        None => summary(snapshot).and_then(|(runs, sets)| naming_from(snapshot, config, &runs, &sets)),
    }
}

/// As [`naming`], for a caller that has the [`summary`].
pub fn naming_from(snapshot: &Snapshot, config: &Config, runs: &[StoredRun], sets: &TestSets) -> Result<Arc<Naming>> {
    if let Some(known) = snapshot.naming.get() {
        return Ok(known.clone());
    }
    let names: Vec<&str> = sets.names.list().iter().map(|name| &**name).collect();
    let mut sightings =
        Sightings { names: names.len(), sets: vec![], with_skips: vec![], runs: Vec::with_capacity(runs.len()) };
    let (mut jobs, mut set_numbers) = (FxHashMap::default(), FxHashMap::default());
    for stored @ StoredRun { run, test_set, .. } in runs {
        let next = jobs.len() as u32;
        let job = *jobs.entry((&run.job, &run.variants)).or_insert(next);
        let set = *set_numbers.entry(test_set).or_insert(sightings.sets.len() as u32);
        if set as usize == sightings.sets.len() {
            sightings.sets.push(&sets.of(stored)?.tests);
        }
        sightings.runs.push(SeenRun { job, set, is_presubmit: run.pr.is_some() });
    }
    let name = |sightings: &Sightings| Naming::new(&names, sightings, config.renames(), snapshot.is_masked());
    let mut naming = name(&sightings);
    sightings.with_skips = joined_beside_skips(snapshot, runs, sets, &naming)?;
    if !sightings.with_skips.is_empty() {
        naming = name(&sightings);
    }
    Ok(snapshot.naming.get_or_init(|| Arc::new(naming)).clone())
}

/// Lists of names that `naming` joins although one run had them all, as results or as skips. Skips are many, so they are
/// read only for names that were joined.
fn joined_beside_skips(
    snapshot: &Snapshot,
    runs: &[StoredRun],
    sets: &TestSets,
    naming: &Naming,
) -> Result<Vec<Vec<u32>>> {
    let Identities { of_stored, shared, .. } = Identities::new(&sets.names, naming);
    if !shared.contains(&true) {
        return Ok(vec![]);
    }
    let is_joined = |&name: &u32| shared[of_stored[name as usize] as usize];
    let skips = snapshot.skip_sets(|name| sets.names.find(name).is_some_and(|name| is_joined(&name)))?;
    let (mut pairs, mut lists) = (FxHashSet::default(), FxHashSet::default());
    for run in runs.iter().filter(|run| pairs.insert((&run.test_set, &run.skip_set))) {
        let Some(skipped) = skips.members.get(&run.skip_set).filter(|it| !it.tests.is_empty()) else { continue };
        let skipped = skipped.tests.iter().filter_map(|&name| sets.names.find(&skips.names.list()[name as usize]));
        let mut had: Vec<u32> = sets.of(run)?.tests.iter().copied().filter(is_joined).chain(skipped).collect();
        had.sort_unstable_by_key(|&name| (of_stored[name as usize], name));
        let tests = had.chunk_by(|&a, &b| of_stored[a as usize] == of_stored[b as usize]);
        lists.extend(tests.filter(|names| names.len() > 1).map(<[u32]>::to_vec));
    }
    Ok(lists.into_iter().collect())
}

pub struct Identities {
    /// The tests' current names, ascending.
    pub names: Vec<Arc<str>>,
    /// For each stored name, its position in `names`.
    pub of_stored: Vec<u32>,
    /// For each of `names`, whether several stored names map to it. If so, one run may hold it twice.
    pub shared: Vec<bool>,
}

impl Identities {
    pub fn new(stored: &Names, naming: &Naming) -> Identities {
        let mut distinct = Names::default();
        let numbers: Vec<_> = stored.list().iter().map(|name| distinct.intern(&naming.present(name))).collect();
        let (names, ranks) = distinct.ranked(numbers.iter().copied());
        let of_stored: Vec<_> = numbers.into_iter().map(|number| ranks[number as usize]).collect();
        let mut uses = vec![0u32; names.len()];
        of_stored.iter().for_each(|&identity| uses[identity as usize] += 1);
        Identities { names, of_stored, shared: uses.into_iter().map(|uses| uses > 1).collect() }
    }

    /// The identity of each of these stored names.
    pub fn of<'a>(&'a self, stored: &'a [u32]) -> impl Iterator<Item = u32> + 'a {
        stored.iter().map(|&name| self.of_stored[name as usize])
    }
}
