//! The tables `test_sets` and `skip_sets`: each distinct set of tests that a run ran or skipped, stored once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use arrow::array::Int64Array;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{self, DataFile, Table};
use super::merge::Outcome;
use super::transaction::Transaction;
use super::write::{self, optional, required};
use super::{Names, REMEDY, StoredRun, locked, read};
use crate::model::Status;

/// A file is closed at this many rows, so that files can be read in parallel.
const FILE_ROWS: usize = 1 << 19;
/// A file of this size is not merged again.
const FULL_FILE_BYTES: u64 = 256 << 10;

pub fn id_text(id: u64) -> String {
    format!("{id:016x}")
}

pub fn id_in_text(text: &str) -> Option<u64> {
    u64::from_str_radix(text, 16).ok()
}

/// One set. Each test is a number in some [`Names`].
#[derive(Default)]
pub struct Members {
    /// In no fixed order.
    pub tests: Vec<u32>,
    /// The tests that passed as several cases of one name, each with the number of those cases.
    pub repeats: Vec<(u32, u32)>,
}

/// The sets of tests by id.
pub struct TestSets {
    pub names: Names,
    pub members: FxHashMap<String, Members>,
}

impl TestSets {
    /// The tests that a run ran.
    pub fn of(&self, StoredRun { run, test_set, .. }: &StoredRun) -> Result<&Members> {
        static NONE: Members = Members { tests: Vec::new(), repeats: Vec::new() };
        match self.members.get(test_set) {
            Some(members) => Ok(members),
            None if test_set.is_empty() => Ok(&NONE),
            None => bail!(
                "the file in test_sets with the tests of run {:?} of {:?} is missing; {}",
                run.id,
                run.job,
                REMEDY
            ),
        }
    }

    /// Takes a test out of every set, and makes its name unknown.
    pub(super) fn remove(&mut self, test: u32) {
        self.members.values_mut().for_each(|members| members.tests.retain(|&other| other != test));
        self.names.hide(test);
    }
}

/// The sets in `files`, with only the tests that `keep` accepts.
pub fn read(
    files: &[&DataFile],
    tests: &Mutex<Names>,
    keep: impl Fn(&str) -> bool + Sync,
) -> Result<FxHashMap<String, Members>> {
    let all = Mutex::new(FxHashMap::<String, Members>::default());
    files.par_iter().try_for_each(|file| {
        read::scan(file, &["test_set", "test", "cases"], |rows| {
            let (set, test) = (rows.required("test_set")?, rows.required("test")?);
            let numbers: Vec<Option<u32>> = {
                let mut tests = locked(tests);
                test.values().map(|name| keep(name).then(|| tests.intern(name))).collect()
            };
            let keeps_all = !numbers.contains(&None);
            let mut members: Vec<Members> = set.values().map(|_| Members::default()).collect();
            for stretch in read::stretches(&[&set]) {
                let tests = &mut members[set.keys()[stretch.start] as usize].tests;
                tests.reserve(if keeps_all { stretch.len() } else { 0 });
                tests.extend(test.keys()[stretch].iter().filter_map(|&key| numbers[key as usize]));
            }
            if rows.has("cases") {
                for (row, cases) in rows.integers("cases")?.iter().enumerate() {
                    let repeat = numbers[test.keys()[row] as usize].zip(cases.map(|cases| cases as u32));
                    members[set.keys()[row] as usize].repeats.extend(repeat);
                }
            }
            let mut all = locked(&all);
            for (id, members) in set.values().zip(members) {
                let join = |known: &mut Members| {
                    known.tests.extend(&members.tests);
                    known.repeats.extend(&members.repeats);
                };
                all.entry(id.to_owned()).and_modify(join).or_insert(members);
            }
            Ok(())
        })
    })?;
    Ok(std::mem::take(&mut locked(&all)))
}

/// The sets that occur in a write and are not yet in the lake.
pub struct NewSets {
    /// `None` if the write replaces all stored sets.
    stored: Option<FxHashSet<u64>>,
    fresh: Mutex<BTreeMap<u64, (Table, Members)>>,
}

impl NewSets {
    pub fn new(stored: FxHashSet<u64>) -> NewSets {
        NewSets { stored: Some(stored), fresh: Mutex::default() }
    }

    pub fn replacing_all() -> NewSets {
        NewSets { stored: None, fresh: Mutex::default() }
    }

    /// Notes the set of one run that belongs in `table`, and returns its id. The empty set has none. `hash_of` gives
    /// the hash of a test's name.
    pub fn offer(&self, table: Table, outcomes: &[Outcome], hash_of: impl Fn(u32) -> u64) -> Option<u64> {
        let is_skips = table == Table::SkipSets;
        let members = || outcomes.iter().filter(|outcome| (outcome.status == Status::Skip) == is_skips);
        let cases = |outcome: &Outcome| if outcome.status == Status::Pass { outcome.cases().passed } else { 1 };
        let hashes = members().map(|outcome| hash_of(outcome.test).wrapping_mul(cases(outcome).into()));
        // The two tables share the index, so the same tests must get another id in each.
        let id = hashes.reduce(u64::wrapping_add)?.wrapping_add(is_skips.into());
        if !self.stored.as_ref().is_some_and(|stored| stored.contains(&id)) && !locked(&self.fresh).contains_key(&id) {
            let tests = members().map(|outcome| outcome.test).collect();
            let repeats = members().map(|outcome| (outcome.test, cases(outcome))).filter(|it| it.1 > 1).collect();
            locked(&self.fresh).insert(id, (table, Members { tests, repeats }));
        }
        Some(id)
    }

    /// Stages the new sets and returns their ids. If there are too many small files, some are merged with them.
    pub fn write(self, to: &Transaction, tests: &Mutex<Names>) -> Result<Vec<u64>> {
        let fresh = std::mem::take(&mut *locked(&self.fresh));
        let ids: Vec<u64> = fresh.keys().copied().collect();
        let mut tables = BTreeMap::<Table, Vec<(String, Members)>>::new();
        for (id, (table, members)) in fresh {
            tables.entry(table).or_default().push((id_text(id), members));
        }
        tables.into_par_iter().try_for_each(|(table, mut sets)| {
            if self.stored.is_some() {
                let stored = to.list(&[table], None)?;
                let absorbed = layout::small_files_to_absorb(&stored, FULL_FILE_BYTES)?;
                sets.extend(read(&absorbed, tests, |_| true)?);
                absorbed.into_iter().for_each(|file| to.remove(file));
            }
            write_sets(to, table, sets, tests)
        })?;
        Ok(ids)
    }
}

fn write_sets(to: &Transaction, table: Table, mut sets: Vec<(String, Members)>, tests: &Mutex<Names>) -> Result<()> {
    let (names, ranks) = locked(tests).ranked(sets.iter().flat_map(|(_, members)| &members.tests).copied());
    for (_, Members { tests, repeats }) in &mut sets {
        tests.iter_mut().chain(repeats.iter_mut().map(|it| &mut it.0)).for_each(|test| *test = ranks[*test as usize]);
        repeats.sort_unstable();
    }
    // Similar sets side by side compress better.
    sets.sort_unstable_by(|a, b| (&a.1.tests, &a.0).cmp(&(&b.1.tests, &b.0)));
    let names = write::text(names.iter().map(Some));
    let counts: Vec<usize> = sets.iter().map(|(_, members)| members.tests.len()).collect();
    write::split(&counts, FILE_ROWS).into_par_iter().try_for_each(|range| {
        let (sets, counts) = (&sets[range.clone()], &counts[range]);
        let ids = write::repeated(&write::text(sets.iter().map(|(id, _)| Some(id))), counts);
        let keys: Vec<i32> = sets.iter().flat_map(|(_, members)| &members.tests).map(|&test| test as i32).collect();
        let mut columns = vec![required("test_set", ids), required("test", write::coded(keys, &names))];
        if table == Table::TestSets {
            columns.push(optional("cases", Arc::new(cases_column(sets, counts.iter().sum()))));
        }
        to.add(None, &[(table, write::encode([columns])?)])
    })
}

fn cases_column(sets: &[(String, Members)], rows: usize) -> Int64Array {
    if sets.iter().all(|(_, members)| members.repeats.is_empty()) {
        return Int64Array::new_null(rows);
    }
    let mut cases = Vec::with_capacity(rows);
    for (_, Members { tests, repeats }) in sets {
        let of = |test| repeats.binary_search_by_key(test, |it| it.0).ok().map(|place| i64::from(repeats[place].1));
        cases.extend(tests.iter().map(of));
    }
    cases.into()
}
