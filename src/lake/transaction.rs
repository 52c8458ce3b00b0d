//! One write, which happens whole or not at all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use super::layout::{self, DataFile, Day, Seal, Table};
use super::store::{Change, Purpose, Write};
use super::{Lake, locked};

/// Dropping it uncommitted leaves the lake as it was.
pub struct Transaction {
    root: PathBuf,
    write: Box<dyn Write>,
    change: Mutex<Change>,
    /// The files that are removed without being read.
    dropped: BTreeSet<PathBuf>,
}

impl Transaction {
    pub fn begin(lake: &Lake, purpose: Purpose) -> Result<Transaction> {
        let write = lake.store.begin(purpose)?;
        Ok(Transaction { root: lake.root.clone(), write, change: Mutex::default(), dropped: BTreeSet::new() })
    }

    /// The lake's format before this write.
    pub fn format(&self) -> u32 {
        self.write.format()
    }

    /// The files of some tables before this write, in one day or in all, by table and path.
    pub fn list(&self, tables: &[Table], day: Option<Day>) -> Result<Vec<DataFile>> {
        self.write.list(tables, day)
    }

    /// The days that had runs before this write.
    pub fn days(&self) -> Result<BTreeSet<Day>> {
        self.write.days()
    }

    /// Stages files that belong together. In a folder, their names depend on their bytes alone.
    pub fn add(&self, day: Option<Day>, files: &[(Table, Vec<u8>)]) -> Result<()> {
        let checksums: Vec<u64> = files.iter().map(|(_, bytes)| layout::hash(bytes)).collect();
        let parts = checksums.iter().copied().chain(self.write.salt());
        let segment = layout::hash(&parts.flat_map(u64::to_le_bytes).collect::<Vec<_>>());
        for ((table, bytes), checksum) in files.iter().zip(checksums) {
            let target = Path::new(&table.folder(day)).join(Seal { segment, checksum }.file_name());
            self.write.stage(&target, bytes)?;
            locked(&self.change).add.insert(target);
        }
        Ok(())
    }

    pub fn remove(&self, file: &DataFile) {
        locked(&self.change).remove.insert(file.within(&self.root).to_owned());
    }

    /// Removes a file that cannot be used, so that a rewrite does not read it.
    pub fn drop_unread(&mut self, file: &DataFile) {
        self.remove(file);
        self.dropped.insert(file.path.clone());
    }

    pub fn is_dropped(&self, file: &DataFile) -> bool {
        self.dropped.contains(&file.path)
    }

    pub fn commit(self) -> Result<()> {
        let mut change = std::mem::take(&mut *locked(&self.change));
        // A file that comes back with the same bytes has the same name, and must not be deleted.
        change.remove.retain(|path| !change.add.contains(path));
        self.write.commit(change)
    }
}
