//! What a lake needs of the place that holds its files.

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::layout::{DataFile, Day, Table};

/// How often work is begun before it is given up as [`Overtaken`].
const STARTS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Use,
    /// The files that are really there count, whatever the manifest lists.
    Repair,
}

pub type Update<'a> = Box<dyn FnOnce(Option<Vec<u8>>) -> Result<Option<Vec<u8>>> + 'a>;

/// A folder or a bucket. A method with a namesake in `Lake` is described there.
pub trait Store: fmt::Debug + Send + Sync {
    fn contents(&self, purpose: Purpose) -> Result<Contents>;
    /// Waits for other writers, and makes the lake if there is none.
    fn begin(&self, purpose: Purpose) -> Result<Box<dyn Write>>;
    fn take_turn(&self) -> Result<Turn>;
    fn takes_notes(&self) -> bool;
    fn read_state(&self, name: &str) -> Result<Option<Vec<u8>>>;
    fn update_state(&self, name: &str, update: Update) -> Result<()>;
    fn state_names(&self) -> Result<Vec<String>>;
    fn remove_state(&self, name: &str) -> Result<()>;
    /// Deletes at once every copy of data that the lake no longer lists.
    fn purge(&self) -> Result<()>;
    /// A folder on this machine, if the lake is not one.
    fn local_folder(&self) -> Option<PathBuf>;
}

/// The data files at one moment.
pub struct Contents {
    /// By table and path.
    pub files: Vec<DataFile>,
    pub format: u32,
    /// False for a summary.
    pub has_results: bool,
    /// The paths, from the lake, of the files that it has lost.
    pub missing: Vec<String>,
    /// Says what is lost.
    pub loss: Option<anyhow::Error>,
    pub lock: Option<File>,
}

/// A store's side of one write. Dropping it uncommitted leaves the lake as it was.
pub trait Write: Sync {
    fn format(&self) -> u32;
    /// The files of some tables before this write, in one day or in all, by table and path.
    fn list(&self, tables: &[Table], day: Option<Day>) -> Result<Vec<DataFile>>;
    /// The days that have runs.
    fn days(&self) -> Result<BTreeSet<Day>>;
    /// A number to mix into the names of new files, if a name must never be used twice.
    fn salt(&self) -> Option<u64>;
    /// Puts a new file where no reader looks.
    fn stage(&self, target: &Path, bytes: &[u8]) -> Result<()>;
    fn commit(self: Box<Self>, change: Change) -> Result<()>;
}

/// What a write does. The paths are relative to the lake.
#[derive(Default, Serialize, Deserialize)]
pub struct Change {
    pub add: BTreeSet<PathBuf>,
    pub remove: BTreeSet<PathBuf>,
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.add.is_empty() && self.remove.is_empty()
    }
}

/// Holds a lock, if one could be taken, until it is dropped.
pub struct Turn {
    pub(super) _lock: Option<Arc<dyn Any + Send + Sync>>,
}

/// Another process changed a bucket under this one, which has to start again.
#[derive(Debug)]
pub struct Overtaken;

impl fmt::Display for Overtaken {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("another process changed the lake meanwhile; run the command again")
    }
}

impl std::error::Error for Overtaken {}

/// Does `work` again while it is [`Overtaken`], a few times at most.
pub fn restarting<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..STARTS {
        match work() {
            Err(error) if error.is::<Overtaken>() => {}
            done => return done,
        }
    }
    work()
}
