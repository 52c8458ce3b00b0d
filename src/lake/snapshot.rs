//! The lake at one moment, which no write changes while it is held.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, bail};
use rayon::prelude::*;
use twox_hash::XxHash3_64;

use super::layout::{self, DataFile, Day, Table};
use super::payloads::{self, Changes};
use super::store::Contents;
use super::{Lake, Names, StoredRun, TestSets, bucket, locked, read, runs, sets};
use crate::facts::test_name::Naming;
use crate::model::{Catalog, Payload, Time};

pub struct Snapshot {
    pub(super) lake: Lake,
    pub(super) files: Vec<DataFile>,
    pub(super) format: u32,
    has_results: bool,
    pub(super) missing: Vec<String>,
    /// Says which files the lake has lost.
    pub(super) loss: Option<anyhow::Error>,
    /// The names that its tests go by, which `history` works out once.
    pub(crate) naming: OnceLock<Arc<Naming>>,
    _lock: Option<File>,
}

impl Snapshot {
    pub(super) fn new(lake: &Lake, Contents { files, format, has_results, missing, loss, lock }: Contents) -> Snapshot {
        Snapshot { lake: lake.clone(), files, format, has_results, missing, loss, naming: OnceLock::new(), _lock: lock }
    }

    pub fn has_runs(&self) -> bool {
        self.table(Table::Runs).next().is_some()
    }

    /// Whether the lake has neither runs nor payloads.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Whether the lake has runs but not their full results.
    #[cfg(feature = "sql-system")]
    pub fn is_summary(&self) -> bool {
        self.table(Table::Runs).next().is_some() && self.table(Table::Results).next().is_none()
    }

    /// Whether onset wrote every file. If so, their checksums show that the tables agree with each other.
    pub fn is_sealed(&self) -> bool {
        self.files.iter().all(|file| file.seal.is_some())
    }

    /// Whether its names, messages and signatures were masked when they were written.
    pub fn is_masked(&self) -> bool {
        self.format > 1 && self.is_sealed()
    }

    /// Every run, finished or not, by start, job and id.
    pub fn runs(&self) -> Result<Vec<StoredRun>> {
        self.runs_since(None)
    }

    /// As [`Snapshot::runs`], but it need not read the days before that of `since`.
    pub fn runs_since(&self, since: Option<Time>) -> Result<Vec<StoredRun>> {
        self.ensure_whole(self.daily_tables())?;
        let files = self.fetched(Table::Runs, |file| file.day.is_none() || file.day >= since.map(Day::of))?;
        let known = runs::KnownVariants::default();
        let in_order = |file| {
            let mut runs = runs::read(file, &known)?;
            runs.sort_unstable_by(StoredRun::by_start);
            Ok(runs)
        };
        let parts = files.into_par_iter().map(in_order).collect::<Result<Vec<_>>>()?;
        let mut all = Vec::with_capacity(parts.iter().map(Vec::len).sum());
        parts.into_iter().for_each(|part| all.extend(part));
        // With one file for each day they are in order already, which the sort notices.
        all.par_sort_unstable_by(StoredRun::by_start);
        Ok(all)
    }

    /// The payloads created up to `as_of`, each with the changes that first arrived in it.
    pub fn catalog(&self, as_of: Option<Time>) -> Result<Catalog> {
        let mut payloads = self.read_payloads(&Table::CATALOG, as_of)?;
        let nameless = payloads.extract_if(.., |payload| payload.is_nameless());
        let mut merged: Vec<_> = nameless.flat_map(|payload| payload.changes).flatten().collect();
        merged.retain(|pr| pr.merged_at.is_some_and(|merged_at| merged_at.in_view(as_of)));
        Ok(Catalog::new(payloads, merged))
    }

    /// Every payload, oldest first. Their changes are not read.
    pub(crate) fn bare_payloads(&self) -> Result<Vec<Payload>> {
        self.read_payloads(&[Table::Payloads], None)
    }

    /// Every set of tests, with only the tests that `keep` accepts.
    pub(crate) fn test_sets(&self, keep: fn(&str) -> bool) -> Result<TestSets> {
        self.sets_in(Table::TestSets, keep)
    }

    /// Every set of skipped tests, with only the tests that `keep` accepts.
    pub(crate) fn skip_sets(&self, keep: impl Fn(&str) -> bool + Sync) -> Result<TestSets> {
        self.sets_in(Table::SkipSets, keep)
    }

    fn sets_in(&self, table: Table, keep: impl Fn(&str) -> bool + Sync) -> Result<TestSets> {
        let names = Mutex::default();
        let members = sets::read(&self.fetched(table, |_| true)?, &names, keep)?;
        Ok(TestSets { names: std::mem::take(&mut locked(&names)), members })
    }

    /// The tests that some run skipped. Format 1 has no record of them in its summary.
    pub(crate) fn skipped_tests(&self) -> Result<Names> {
        let names = Mutex::<Names>::default();
        self.fetched(Table::SkipSets, |_| true)?.into_par_iter().try_for_each(|file| {
            read::scan(file, &["test"], |rows| {
                let (test, mut names) = (rows.required("test")?, locked(&names));
                let mut is_used = vec![false; test.values().count()];
                test.keys().iter().for_each(|&key| is_used[key as usize] = true);
                test.values().zip(is_used).filter(|it| it.1).for_each(|(name, _)| _ = names.intern(name));
                Ok(())
            })
        })?;
        Ok(std::mem::take(&mut locked(&names)))
    }

    /// Paths on this machine to the Parquet files of the table with this folder name, such as `results`.
    #[cfg(feature = "sql-system")]
    pub fn local_files(&self, table: &str) -> Result<Vec<PathBuf>> {
        let Some(table) = Table::ALL.into_iter().find(|it| it.name() == table) else { return Ok(vec![]) };
        let local = |file: &DataFile| match &file.object {
            Some(object) => read::verified_bytes(file).map(|_| object.copy()),
            None => Ok(std::path::absolute(&file.path)?),
        };
        self.fetched(table, |_| true)?.into_iter().map(local).collect()
    }

    /// The checksum of each file that has one, by its path from the lake.
    pub fn checksums(&self) -> BTreeMap<PathBuf, Option<u64>> {
        let entry = |file: &DataFile| (file.within(&self.lake.root).to_owned(), file.seal.map(|seal| seal.checksum));
        self.files.iter().map(entry).collect()
    }

    /// A hash that changes whenever the data does.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = XxHash3_64::new();
        for file in self.files.iter().filter(|file| file.table != Table::Index) {
            file.within(&self.lake.root).hash(&mut hasher);
            match &file.object {
                Some(object) => object.stamp.hash(&mut hasher),
                None if file.seal.is_none() => fs::metadata(&file.path).ok().map(|meta| stamp(&meta)).hash(&mut hasher),
                None => {}
            }
        }
        hasher.finish()
    }

    pub(super) fn table(&self, table: Table) -> impl Iterator<Item = &DataFile> {
        self.files.iter().filter(move |file| file.table == table)
    }

    /// The `wanted` files of a table, ready to be read.
    pub(super) fn fetched(&self, table: Table, wanted: impl Fn(&DataFile) -> bool) -> Result<Vec<&DataFile>> {
        let files: Vec<_> = self.table(table).filter(|file| wanted(file)).collect();
        bucket::prefetch(&files)?;
        Ok(files)
    }

    /// The tables that each segment should have. A lake with no results is a summary.
    pub(super) fn daily_tables(&self) -> &'static [Table] {
        if self.has_results { &Table::DAILY } else { &[Table::Runs, Table::Failures] }
    }

    fn ensure_whole(&self, tables: &[Table]) -> Result<()> {
        match layout::gaps(&self.files, tables).pop() {
            Some(gap) => bail!(gap),
            None => Ok(()),
        }
    }

    fn read_payloads(&self, tables: &[Table], as_of: Option<Time>) -> Result<Vec<Payload>> {
        self.ensure_whole(&Table::CATALOG)?;
        let files = self.files.iter().filter(|file| tables.contains(&file.table));
        let mut payloads = payloads::read(files, Changes::FirstArrivals)?;
        payloads.retain(|payload| payload.created_at.in_view(as_of));
        Ok(payloads)
    }
}

/// Metadata that changes with a file's content. A copy can keep the size and the modification time, so the time at
/// which the file was created or its inode changed is included.
fn stamp(meta: &Metadata) -> impl Hash + use<> {
    #[cfg(unix)]
    let made = {
        use std::os::unix::fs::MetadataExt;
        (meta.ino(), meta.ctime(), meta.ctime_nsec())
    };
    #[cfg(not(unix))]
    let made = meta.created().ok();
    (meta.len(), meta.modified().ok(), made)
}
