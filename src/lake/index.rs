//! The `index` table lists the day of each run and the ids of the stored sets of tests, so that a small write need not
//! open the whole lake. The days are only hints, so an outdated entry does no harm.

use std::collections::BTreeSet;
use std::sync::Mutex;

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::layout::{self, DataFile, Day, Table};
use super::read;
use super::segment::{self, Segment};
use super::sets::{self, NewSets};
use super::transaction::Transaction;
use super::write::{self, optional, required};
use crate::model::Run;

/// A file of this size is not merged again.
const FULL_FILE_BYTES: u64 = 1 << 20;

/// A run's [`key`] and its day, or a set's id and no day.
pub type Entry = (u64, Option<Day>);

pub fn key(run: &Run) -> u64 {
    key_of(&run.job, &run.id)
}

pub fn key_of(job: &str, id: &str) -> u64 {
    layout::hash([job, "\0", id].concat().as_bytes())
}

pub fn read(file: &DataFile, mut visit: impl FnMut(Entry)) -> Result<()> {
    read::scan(file, &["key", "day_number"], |rows| {
        let (keys, days) = (rows.integers("key")?, rows.integers("day_number")?);
        keys.values().iter().zip(&days).for_each(|(&key, day)| visit((key as u64, day.map(Day))));
        Ok(())
    })
}

#[derive(Default)]
pub struct Index {
    files: Vec<DataFile>,
    /// Entries that are in none of `files`.
    unsaved: Vec<Entry>,
    /// The days that may hold the runs that were looked up.
    pub days: BTreeSet<Day>,
}

impl Index {
    /// Looks up the runs with these keys, and learns which sets are stored. Rebuilds a lost or damaged index.
    pub fn open(to: &Transaction, keys: &FxHashSet<u64>) -> Result<(Index, NewSets)> {
        let files = to.list(&[Table::Index], None)?;
        let (mut days, mut stored_sets) = (BTreeSet::new(), FxHashSet::default());
        let mut visit = |(key, day): Entry| match day {
            Some(day) => days.extend(keys.contains(&key).then_some(day)),
            None => stored_sets.extend([key]),
        };
        if !files.is_empty() && files.iter().try_for_each(|file| read(file, &mut visit)).is_ok() {
            return Ok((Index { files, unsaved: Vec::new(), days }, NewSets::new(stored_sets)));
        }
        files.iter().for_each(|file| to.remove(file));
        let (unsaved, sets) = rebuild(to)?;
        let days = unsaved.iter().filter(|(key, _)| keys.contains(key)).filter_map(|&(_, day)| day).collect();
        Ok((Index { files: Vec::new(), unsaved, days }, sets))
    }

    /// Stages the unsaved entries and the `fresh` ones.
    pub fn write(self, to: &Transaction, fresh: impl Iterator<Item = Entry>) -> Result<()> {
        let mut entries = self.unsaved;
        entries.extend(fresh);
        if entries.is_empty() {
            return Ok(());
        }
        for file in layout::small_files_to_absorb(&self.files, FULL_FILE_BYTES)? {
            read(file, |entry| entries.push(entry))?;
            to.remove(file);
        }
        entries.sort_unstable_by_key(|&(key, day)| (day, key));
        entries.dedup();
        let columns = vec![
            required("key", write::integers(entries.iter().map(|&(key, _)| Some(key as i64)))),
            optional("day_number", write::integers(entries.iter().map(|(_, day)| day.map(|day| day.0)))),
        ];
        to.add(None, &[(Table::Index, write::encode([columns])?)])
    }
}

/// Makes the entries for everything stored.
fn rebuild(to: &Transaction) -> Result<(Vec<Entry>, NewSets)> {
    let files = to.list(&[Table::Results, Table::Runs, Table::TestSets, Table::SkipSets], None)?;
    segment::refuse_foreign(&files)?;
    let set_files: Vec<_> =
        files.iter().filter(|file| [Table::TestSets, Table::SkipSets].contains(&file.table)).collect();
    let stored = sets::read(&set_files, &Mutex::default(), |_| false)?;
    let stored: FxHashSet<u64> = stored.keys().filter_map(|id| sets::id_in_text(id)).collect();
    let mut entries: Vec<Entry> = stored.iter().map(|&id| (id, None)).collect();
    for day in files.iter().filter_map(|file| file.day).collect::<BTreeSet<_>>() {
        for segment in Segment::list(to, day)? {
            entries.extend(segment.runs.iter().map(|stored| (key(&stored.run), Some(day))));
        }
    }
    Ok((entries, NewSets::new(stored)))
}
