//! The `test_sets` table: each distinct set of tests that a run ran, stored once.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, bail};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::journal::Transaction;
use super::layout::{self, DataFile, Table};
use super::write::{self, required};
use super::{Names, StoredRun, locked, read};

/// A file is closed at this many rows, so that files can be read in parallel.
const FILE_ROWS: usize = 1 << 19;
/// A file of this size is not merged again.
const FULL_FILE_BYTES: u64 = 256 << 10;

/// The id of the set whose tests' names have these hashes, in any order. The empty set has none.
pub fn id(name_hashes: impl Iterator<Item = u64>) -> Option<u64> {
    name_hashes.reduce(u64::wrapping_add)
}

pub fn id_text(id: u64) -> String {
    format!("{id:016x}")
}

pub fn id_in_text(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

/// The sets of tests by id. Each test is a number in `names`.
pub struct TestSets {
    pub names: Names,
    pub members: FxHashMap<String, Vec<u32>>,
}

impl TestSets {
    /// The tests that a run ran, in no fixed order.
    pub fn of(&self, StoredRun { run, test_set, .. }: &StoredRun) -> Result<&[u32]> {
        match self.members.get(test_set) {
            Some(members) => Ok(members),
            None if test_set.is_empty() => Ok(&[]),
            None => bail!(
                "the file in test_sets with the tests of run {:?} of {:?} is missing; restore it from a backup, \
                 or delete the folder index, and the next ingest rebuilds both from the results",
                run.id,
                run.job
            ),
        }
    }
}

/// The sets in `files`, with only the tests that `keep` accepts.
pub fn read(files: &[&DataFile], tests: &Mutex<Names>, keep: fn(&str) -> bool) -> Result<FxHashMap<String, Vec<u32>>> {
    let all = Mutex::new(FxHashMap::<String, Vec<u32>>::default());
    files.par_iter().try_for_each(|file| {
        read::scan(file, &["test_set", "test"], |rows| {
            let (set, test) = (rows.required("test_set")?, rows.required("test")?);
            let numbers: Vec<Option<u32>> = {
                let mut tests = locked(tests);
                test.values().map(|name| keep(name).then(|| tests.intern(name))).collect()
            };
            let keeps_all = !numbers.contains(&None);
            let mut members: Vec<Vec<u32>> = set.values().map(|_| Vec::new()).collect();
            for stretch in read::stretches(&[&set]) {
                let members = &mut members[set.keys()[stretch.start] as usize];
                members.reserve(if keeps_all { stretch.len() } else { 0 });
                members.extend(test.keys()[stretch].iter().filter_map(|&key| numbers[key as usize]));
            }
            let mut all = locked(&all);
            for (id, members) in set.values().zip(members) {
                all.entry(id.to_owned()).and_modify(|known| known.extend(&members)).or_insert(members);
            }
            Ok(())
        })
    })?;
    Ok(std::mem::take(&mut locked(&all)))
}

/// The sets that occur in a write and are not yet in the lake.
pub struct NewSets {
    stored: FxHashSet<u64>,
    fresh: Mutex<BTreeMap<u64, Vec<u32>>>,
}

impl NewSets {
    pub fn new(stored: FxHashSet<u64>) -> NewSets {
        NewSets { stored, fresh: Mutex::default() }
    }

    pub fn lacks(&self, id: u64) -> bool {
        !self.stored.contains(&id) && !locked(&self.fresh).contains_key(&id)
    }

    pub fn offer(&self, id: u64, members: impl Iterator<Item = u32>) {
        if self.lacks(id) {
            let members = members.collect();
            locked(&self.fresh).insert(id, members);
        }
    }

    /// Stages the new sets and returns their ids. If there are too many small files, some are merged with them.
    pub fn write(self, to: &Transaction, tests: &Mutex<Names>) -> Result<Vec<u64>> {
        let fresh = std::mem::take(&mut *locked(&self.fresh));
        let ids: Vec<u64> = fresh.keys().copied().collect();
        if ids.is_empty() {
            return Ok(ids);
        }
        let mut sets: Vec<_> = fresh.into_iter().map(|(id, members)| (id_text(id), members)).collect();
        let stored = layout::list(to.root(), &[Table::TestSets], None)?;
        let absorbed = layout::small_files_to_absorb(&stored, FULL_FILE_BYTES)?;
        sets.extend(read(&absorbed, tests, |_| true)?);
        absorbed.into_iter().for_each(|file| to.remove(file));

        let (names, ranks) = locked(tests).ranked(sets.iter().flat_map(|(_, members)| members).copied());
        sets.iter_mut().flat_map(|(_, members)| members).for_each(|test| *test = ranks[*test as usize]);
        // Similar sets side by side compress better.
        sets.sort_unstable_by(|a, b| a.1.cmp(&b.1));
        let names = write::text(names.iter().map(Some));
        let counts: Vec<usize> = sets.iter().map(|(_, members)| members.len()).collect();
        write::split(&counts, FILE_ROWS).into_par_iter().try_for_each(|range| {
            let (sets, counts) = (&sets[range.clone()], &counts[range]);
            let ids = write::repeated(&write::text(sets.iter().map(|(id, _)| Some(id))), counts);
            let keys: Vec<i32> = sets.iter().flat_map(|(_, members)| members).map(|&test| test as i32).collect();
            let columns = vec![required("test_set", ids), required("test", write::coded(keys, &names))];
            to.add(None, &[(Table::TestSets, write::encode([columns])?)])
        })?;
        Ok(ids)
    }
}
