//! Locks, and writes that happen whole or not at all.
//!
//! A writer holds `write.lock` from its first read to its last rename, and stages files where no reader looks. It
//! then takes `read.lock`, which readers share, records what it will rename and delete, and does so. Whoever holds
//! `read.lock` and still finds a journal therefore knows that its writer died, and finishes it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::layout::{self, DataFile, Day, Seal, Table};
use super::manifest::{self, Manifest};
use super::{FORMAT_FILE, format_file, locked, read_if_present};

pub const WRITE_LOCK: &str = "write.lock";
const READ_LOCK: &str = "read.lock";
const JOURNAL: &str = "journal.json";
const STAGING: &str = "staging";
const GIVE_UP: &str = "delete journal.json, do what `onset status` then says, and repeat the last ingest";

/// Paths relative to the lake.
#[derive(Default, Serialize, Deserialize)]
struct Journal {
    add: BTreeSet<PathBuf>,
    remove: BTreeSet<PathBuf>,
}

/// One write. Dropping it uncommitted leaves the lake as it was.
pub struct Transaction {
    root: PathBuf,
    journal: Mutex<Journal>,
    /// The files that are removed without being read.
    dropped: BTreeSet<PathBuf>,
    lists_afresh: bool,
    _lock: File,
}

impl Transaction {
    /// Waits for other writers, and cleans up after one that crashed.
    pub fn begin(root: &Path) -> Result<Transaction> {
        let lock = lock_alone(&root.join(WRITE_LOCK))?;
        recover(root)?;
        let staging = root.join(STAGING);
        ignore_missing(fs::remove_dir_all(&staging)).with_context(|| format!("cannot clear {}", staging.display()))?;
        Ok(Transaction {
            root: root.to_owned(),
            journal: Mutex::default(),
            dropped: BTreeSet::new(),
            lists_afresh: false,
            _lock: lock,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Stages files that belong together, under names that depend on their bytes alone.
    pub fn add(&self, day: Option<Day>, files: &[(Table, Vec<u8>)]) -> Result<()> {
        let checksums: Vec<u64> = files.iter().map(|(_, bytes)| layout::hash(bytes)).collect();
        let segment = layout::hash(&checksums.iter().flat_map(|sum| sum.to_le_bytes()).collect::<Vec<_>>());
        for ((table, bytes), checksum) in files.iter().zip(checksums) {
            let target = Path::new(&table.folder(day)).join(Seal { segment, checksum }.file_name());
            self.stage(target, bytes)?;
        }
        Ok(())
    }

    fn stage(&self, target: PathBuf, bytes: &[u8]) -> Result<()> {
        create_folder(&self.root.join(STAGING))?;
        let path = staged(&self.root, &target);
        File::create(&path)
            .and_then(|file| write_durably(&file, bytes))
            .with_context(|| format!("cannot write {}", path.display()))?;
        locked(&self.journal).add.insert(target);
        Ok(())
    }

    /// Makes the new manifest list what is there, whatever the old one lists.
    pub fn list_files_afresh(&mut self) {
        self.lists_afresh = true;
    }

    /// Removes a file that cannot be used, so that a rewrite does not read it.
    pub fn drop_unread(&mut self, file: &DataFile) {
        self.remove(file);
        self.dropped.insert(file.path.clone());
    }

    pub fn is_dropped(&self, file: &DataFile) -> bool {
        self.dropped.contains(&file.path)
    }

    /// Stages the manifest as it will be after this write, and the format file, if they change.
    fn stage_manifest(&self) -> Result<()> {
        let old = if self.lists_afresh { None } else { Manifest::read(&self.root)? };
        let mut manifest = old.map_or_else(|| Manifest::of_folder(&self.root), Ok)?;
        {
            let journal = locked(&self.journal);
            journal.remove.iter().for_each(|path| manifest.remove(path));
            journal.add.iter().for_each(|path| manifest.add(path));
        }
        for (name, bytes) in [(manifest::FILE, manifest.to_bytes()?), (FORMAT_FILE, format_file())] {
            if read_if_present(&self.root.join(name))?.as_ref() != Some(&bytes) {
                self.stage(name.into(), &bytes)?;
            }
        }
        Ok(())
    }

    pub fn remove(&self, file: &DataFile) {
        let relative = file.path.strip_prefix(&self.root).unwrap_or(&file.path);
        locked(&self.journal).remove.insert(relative.to_owned());
    }

    pub fn commit(self) -> Result<()> {
        self.stage_manifest()?;
        let mut journal = std::mem::take(&mut *locked(&self.journal));
        // A file that comes back with the same bytes has the same name, and replaying must not delete it.
        journal.remove.retain(|path| !journal.add.contains(path));
        if journal.add.is_empty() && journal.remove.is_empty() {
            return Ok(());
        }
        // Creating a folder can fail on a full disk, so it is done before the journal commits the write.
        for folder in journal.add.iter().filter_map(|path| path.parent()) {
            create_folder(&self.root.join(folder))?;
        }
        sync_folder(&self.root.join(STAGING))?;
        let _readers = lock_alone(&self.root.join(READ_LOCK))?;
        replace_file(&self.root, JOURNAL, &serde_json::to_vec(&journal)?)?;
        journal.apply(&self.root)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.root.join(JOURNAL).try_exists().is_ok_and(|exists| !exists) {
            // This only frees the space early. The next writer clears it too, and reports any failure.
            fs::remove_dir_all(self.root.join(STAGING)).ok();
        }
    }
}

impl Journal {
    /// Carries out the journal. It is safe to run again after an interruption at any point.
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
        let journal = serde_json::from_slice::<Journal>(&bytes);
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

pub fn lock_alone(path: &Path) -> Result<File> {
    let file = open_lock(path).with_context(|| format!("cannot write {}", path.display()))?;
    file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
    Ok(file)
}

fn open_lock(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Replaces a file atomically: a crash leaves either the old content or the new.
pub fn replace_file(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let path = folder.join(name);
    let replace = || -> io::Result<()> {
        // The default temporary file is private to its owner, and a lake is often shared.
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        write_durably(file.as_file(), bytes)?;
        file.persist(&path)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))?;
    sync_folder(folder)
}

pub fn remove_file(path: &Path) -> Result<()> {
    ignore_missing(fs::remove_file(path)).with_context(|| format!("cannot delete {}", path.display()))
}

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {}", folder.display()))
}

fn write_durably(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)?;
    file.sync_data()
}

fn sync_folder(folder: &Path) -> Result<()> {
    // Windows cannot open a folder as a file.
    if !cfg!(unix) {
        return Ok(());
    }
    ignore_missing(File::open(folder).and_then(|folder| folder.sync_all()))
        .with_context(|| format!("cannot sync {}", folder.display()))
}

fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
