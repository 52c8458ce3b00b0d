//! Locks, and writes that happen whole or not at all.
//!
//! A writer holds `write.lock` from its first read to its last rename, and stages files where no reader looks. It
//! then takes `read.lock`, which readers share, records what it will rename and delete, and does so. Whoever holds
//! `read.lock` and still finds a journal therefore knows that its writer died, and finishes it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::files::{
    create_folder, entries, ignore_missing, list, lock_alone, open_lock, read_if_present, remove_file, replace_file,
    sync_folder, write_durably,
};
use super::manifest::{self, Manifest};
use super::{Folder, format_file};
use crate::lake::layout::{DataFile, Day, Table};
use crate::lake::store::{Change, Purpose, Write};
use crate::lake::{FORMAT, FORMAT_FILE, MANIFEST_FILE};

pub const WRITE_LOCK: &str = "write.lock";
const READ_LOCK: &str = "read.lock";
const JOURNAL: &str = "journal.json";
const STAGING: &str = "staging";
const GIVE_UP: &str = "delete journal.json, do what `onset status` then says, and repeat the last ingest";

pub struct FolderWrite {
    root: PathBuf,
    format: u32,
    purpose: Purpose,
    _lock: File,
}

impl FolderWrite {
    /// Waits for other writers, and cleans up after one that crashed.
    pub fn begin(folder: &Folder, purpose: Purpose) -> Result<FolderWrite> {
        let root = &folder.root;
        let lock = lock_alone(&root.join(WRITE_LOCK))?;
        recover(root)?;
        let staging = root.join(STAGING);
        ignore_missing(fs::remove_dir_all(&staging)).with_context(|| format!("cannot clear {}", staging.display()))?;
        let format = folder.format()?.unwrap_or(FORMAT);
        if format == FORMAT && purpose == Purpose::Use {
            manifest::required(root)?;
        }
        Ok(FolderWrite { root: root.clone(), format, purpose, _lock: lock })
    }

    /// Adds to `change` the manifest as it will be after it, and the format file, if they differ.
    fn stage_manifest(&self, change: &mut Change) -> Result<()> {
        let old = if self.purpose == Purpose::Repair { None } else { Manifest::read(&self.root)? };
        let mut manifest = old.map_or_else(|| Manifest::of_folder(&self.root), Ok)?;
        change.remove.iter().for_each(|path| manifest.remove(path));
        change.add.iter().for_each(|path| manifest.add(path));
        for (name, bytes) in [(MANIFEST_FILE, manifest.to_bytes()?), (FORMAT_FILE, format_file())] {
            if read_if_present(&self.root.join(name))?.as_ref() != Some(&bytes) {
                self.stage(name.as_ref(), &bytes)?;
                change.add.insert(name.into());
            }
        }
        Ok(())
    }
}

impl Write for FolderWrite {
    fn format(&self) -> u32 {
        self.format
    }

    fn list(&self, tables: &[Table], day: Option<Day>) -> Result<Vec<DataFile>> {
        list(&self.root, tables, day)
    }

    fn days(&self) -> Result<BTreeSet<Day>> {
        Ok(entries(&self.root.join(Table::Runs.name()))?.iter().filter_map(|name| Day::in_folder_name(name)).collect())
    }

    fn salt(&self) -> Option<u64> {
        None
    }

    fn stage(&self, target: &Path, bytes: &[u8]) -> Result<()> {
        create_folder(&self.root.join(STAGING))?;
        let path = staged(&self.root, target);
        File::create(&path)
            .and_then(|file| write_durably(&file, bytes))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn commit(self: Box<Self>, mut change: Change) -> Result<()> {
        self.stage_manifest(&mut change)?;
        if change.is_empty() {
            return Ok(());
        }
        // Creating a folder can fail on a full disk, so it is done before the journal commits the write.
        for folder in change.add.iter().filter_map(|path| path.parent()) {
            create_folder(&self.root.join(folder))?;
        }
        sync_folder(&self.root.join(STAGING))?;
        let _readers = lock_alone(&self.root.join(READ_LOCK))?;
        replace_file(&self.root, JOURNAL, &serde_json::to_vec(&change)?)?;
        change.apply(&self.root)
    }
}

impl Drop for FolderWrite {
    fn drop(&mut self) {
        if self.root.join(JOURNAL).try_exists().is_ok_and(|exists| !exists) {
            // This only frees the space early. The next writer clears it too, and reports any failure.
            fs::remove_dir_all(self.root.join(STAGING)).ok();
        }
    }
}

impl Change {
    /// Carries out a journal. It is safe to run again after an interruption at any point.
    fn apply(&self, root: &Path) -> Result<()> {
        for path in self.add.iter().chain(&self.remove) {
            let inside = path.components().all(|part| matches!(part, Component::Normal(_)));
            ensure!(inside, "{JOURNAL} names {}, which is outside the lake", path.display());
        }
        for path in &self.add {
            let source = staged(root, path);
            ensure!(source.exists() || root.join(path).exists(), "{} is missing; {GIVE_UP}", source.display());
        }
        // Deleting first means that a reader who takes no lock never counts a row twice.
        for path in self.remove.iter().map(|path| root.join(path)) {
            remove_file(&path)?;
        }
        for (source, target) in self.add.iter().map(|path| (staged(root, path), root.join(path))) {
            if source.exists() {
                create_folder(target.parent().unwrap_or(root))?;
                fs::rename(&source, &target).with_context(|| format!("cannot write {}", target.display()))?;
            }
        }
        let folders: BTreeSet<_> =
            self.add.iter().chain(&self.remove).flat_map(|path| path.ancestors().skip(1)).collect();
        for folder in folders.into_iter().rev().map(|folder| root.join(folder)) {
            // Removing fails unless the folder is now empty.
            if fs::remove_dir(&folder).is_err() {
                sync_folder(&folder)?;
            }
        }
        fs::remove_file(root.join(JOURNAL)).with_context(|| format!("cannot delete {JOURNAL} in {}", root.display()))
    }
}

fn staged(root: &Path, target: &Path) -> PathBuf {
    let parts: Vec<_> = target.iter().map(|part| part.to_string_lossy()).collect();
    root.join(STAGING).join(parts.join("_")).with_extension("staged")
}

/// Finishes the write of a process that died.
fn recover(root: &Path) -> Result<()> {
    let path = root.join(JOURNAL);
    if !path.exists() {
        return Ok(());
    }
    let finish = || {
        let _readers = lock_alone(&root.join(READ_LOCK))?;
        let Some(bytes) = read_if_present(&path)? else { return Ok(()) };
        let journal = serde_json::from_slice::<Change>(&bytes);
        journal.map_err(|cause| anyhow!("it is damaged ({cause}); {GIVE_UP}"))?.apply(root)
    };
    finish().with_context(|| format!("cannot finish the interrupted write recorded in {}", path.display()))
}

/// Keeps writers from changing the lake while the result lives. A read-only lake may have no lock to take.
pub fn lock_for_reading(root: &Path) -> Result<Option<File>> {
    let path = root.join(READ_LOCK);
    loop {
        let lock = File::open(&path).or_else(|_| open_lock(&path)).ok();
        if let Some(lock) = &lock {
            lock.lock_shared().with_context(|| format!("cannot lock {}", path.display()))?;
        }
        if !root.join(JOURNAL).exists() {
            return Ok(lock);
        }
        drop(lock);
        recover(root)?;
    }
}
