//! A lake in a folder, which locks and a journal keep whole.

mod files;
mod journal;
mod manifest;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result, bail, ensure};

pub use self::files::replace_file;
use self::files::{create_folder, entries, lock_alone, read_if_present};
use self::journal::FolderWrite;
use super::layout::Table;
use super::store::{Contents, Purpose, Store, Turn, Update, Write};
use super::{FORMAT, FORMAT_FILE, MANIFEST_FILE, STATE, check_format, format_in, locked};

#[derive(Debug)]
pub struct Folder {
    root: PathBuf,
    turn: Mutex<Weak<File>>,
}

impl Folder {
    pub fn at(root: &Path) -> Folder {
        Folder { root: root.to_owned(), turn: Mutex::default() }
    }

    /// Fails if the folder holds something else than a lake.
    pub fn open(root: &Path) -> Result<Folder> {
        let folder = Folder::at(root);
        folder.format().map(|_| folder)
    }

    /// The lake's format version, if a lake has been made here. Fails if the folder holds something else.
    fn format(&self) -> Result<Option<u32>> {
        let root = self.root.display();
        // Listed before the marker is read, because another process may be making the lake, marker first.
        let stranger = entries(&self.root)?.into_iter().find(|name| !is_litter(name));
        let path = self.root.join(FORMAT_FILE);
        let expected = || format!("{{\"format\":{}}}", if self.root.join(MANIFEST_FILE).exists() { FORMAT } else { 1 });
        let Some(bytes) = read_if_present(&path)? else {
            let Some(name) = stranger else { return Ok(None) };
            let lost = self.root.join(journal::WRITE_LOCK).exists() && self.root.join(Table::Runs.name()).exists();
            ensure!(!lost, "{} is missing; it should hold {}", path.display(), expected());
            bail!("{root} is not a lake: it holds {name:?} but no {FORMAT_FILE}; name a new or empty folder");
        };
        let format = format_in(&bytes)
            .with_context(|| format!("{} is damaged; it should hold {}", path.display(), expected()))?;
        check_format(&self.root, format).map(Some)
    }

    fn create(&self) -> Result<()> {
        if self.format()?.is_none() {
            create_folder(&self.root)?;
            replace_file(&self.root, FORMAT_FILE, &format_file())?;
        }
        Ok(())
    }

    /// Takes a lock in the state's folder. The writers' lock would not do: the caller may hold a snapshot that a writer is
    /// waiting for.
    fn lock_state(&self, lock: &str) -> Result<File> {
        let folder = self.root.join(STATE);
        create_folder(&folder)?;
        lock_alone(&folder.join(lock))
    }
}

impl Store for Folder {
    fn contents(&self, _: Purpose) -> Result<Contents> {
        let root = &self.root;
        let (mut files, mut format, mut missing, mut loss, mut lock) = (vec![], FORMAT, vec![], None, None);
        if self.format()?.is_some() {
            lock = journal::lock_for_reading(root)?;
            (files, format) = (files::list(root, &Table::ALL, None)?, self.format()?.unwrap_or(FORMAT));
            match if format > 1 { manifest::required(root) } else { Ok(None) } {
                Ok(manifest) => {
                    missing = manifest.map(|manifest| manifest.missing(root, &files)).unwrap_or_default();
                    loss = super::loss(root, &missing);
                }
                Err(error) => (missing, loss) = (vec![MANIFEST_FILE.to_owned()], Some(error)),
            }
        }
        Ok(Contents { files, format, has_results: root.join(Table::Results.name()).exists(), missing, loss, lock })
    }

    fn begin(&self, purpose: Purpose) -> Result<Box<dyn Write>> {
        self.create()?;
        Ok(Box::new(FolderWrite::begin(self, purpose)?))
    }

    fn take_turn(&self) -> Result<Turn> {
        let mut held = locked(&self.turn);
        let lock = match held.upgrade() {
            None if self.format()?.is_none() || !self.takes_notes() => return Ok(Turn { _lock: None }),
            None => Arc::new(self.lock_state(".turn")?),
            Some(lock) => lock,
        };
        *held = Arc::downgrade(&lock);
        Ok(Turn { _lock: Some(lock) })
    }

    /// Whether files can be created in the lake's folder or, if it is missing, in the folder that would hold it.
    fn takes_notes(&self) -> bool {
        let folder = self.root.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        tempfile::tempfile_in(folder).is_ok()
    }

    fn read_state(&self, name: &str) -> Result<Option<Vec<u8>>> {
        read_if_present(&self.root.join(STATE).join(name))
    }

    fn update_state(&self, name: &str, update: Update) -> Result<()> {
        self.create()?;
        let _lock = self.lock_state(".lock")?;
        update(self.read_state(name)?)?.map_or(Ok(()), |bytes| replace_file(&self.root.join(STATE), name, &bytes))
    }

    fn state_names(&self) -> Result<Vec<String>> {
        Ok(entries(&self.root.join(STATE))?.into_iter().filter(|name| !matches!(&**name, ".lock" | ".turn")).collect())
    }

    fn remove_state(&self, name: &str) -> Result<()> {
        files::remove_file(&self.root.join(STATE).join(name))
    }

    /// A write in a folder keeps no copies.
    fn purge(&self) -> Result<()> {
        Ok(())
    }

    fn local_folder(&self) -> Option<PathBuf> {
        None
    }
}

fn format_file() -> Vec<u8> {
    format!("{{\"format\":{FORMAT}}}\n").into_bytes()
}

/// What file systems, version control and an interrupted first write leave in a folder that is otherwise empty.
fn is_litter(name: &str) -> bool {
    ["lost+found", ".DS_Store", ".gitkeep", ".gitignore"].contains(&name) || name.starts_with(".tmp")
}
