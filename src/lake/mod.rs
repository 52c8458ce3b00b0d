//! The store: plain Parquet in a folder or a bucket, changed only by whole writes. `docs/lake.md` describes the format.

mod bucket;
mod commit;
mod copy;
mod day;
mod details;
mod expire;
mod folder;
mod forget;
mod forgotten;
mod format1;
mod index;
mod inspect;
mod layout;
mod merge;
mod message;
mod metrics;
mod names;
mod owners;
mod payloads;
mod read;
mod rewrite;
mod runs;
mod scan;
mod segment;
mod sets;
mod snapshot;
mod spool;
mod stage;
mod store;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod texts;
mod transaction;
mod write;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};

use self::bucket::Bucket;
use self::folder::Folder;
use self::store::{Purpose, Store};
use self::transaction::Transaction;
use crate::config::{HttpSettings, scheme_of};
pub(crate) use folder::replace_file;
pub use forget::Occurrences;
pub use inspect::Inventory;
pub use merge::Tally;
pub(crate) use message::{is_cut, kept, signature};
pub(crate) use names::Names;
pub use runs::StoredRun;
pub(crate) use scan::{Lookup, StoredFailure};
pub(crate) use sets::id_in_text;
pub(crate) use sets::{Members, TestSets};
pub use snapshot::Snapshot;
pub use stage::Stage;
pub use store::{Turn, restarting};

/// The version of the layout that this build writes. It also reads every earlier one.
pub const FORMAT: u32 = 2;

const FORMAT_FILE: &str = "format.json";
const MANIFEST_FILE: &str = "manifest.json";
const STATE: &str = "state";
/// What to do about any data that is lost.
const REMEDY: &str = "restore it from a backup, or give it up with `onset forget --missing --yes`";

/// A lake, which need not exist yet.
#[derive(Clone, Debug)]
pub struct Lake {
    root: PathBuf,
    store: Arc<dyn Store>,
}

impl Lake {
    /// Opens a folder, or a bucket by its URL. Creates nothing: a missing or empty place reads as an empty lake.
    pub fn open(place: &Path, http: &HttpSettings) -> Result<Lake> {
        let store: Arc<dyn Store> = match scheme_of(place) {
            None => Arc::new(Folder::open(place)?),
            Some("s3" | "gs") => Arc::new(Bucket::open(place, http)?),
            Some(other) => bail!("a lake cannot be at {other}://; name a folder, s3://BUCKET/PATH or gs://BUCKET/PATH"),
        };
        Ok(Lake { root: place.to_owned(), store })
    }

    /// The folder, or the URL.
    pub fn path(&self) -> &Path {
        &self.root
    }

    pub fn is_bucket(&self) -> bool {
        scheme_of(&self.root).is_some()
    }

    /// The lake whose state holds what only this machine's onset can use: this one, or a folder in a bucket's cache.
    pub fn local(&self) -> Lake {
        match self.store.local_folder() {
            Some(root) => Lake { store: Arc::new(Folder::at(&root)), root },
            None => self.clone(),
        }
    }

    /// Begins a write. The lake is neither locked nor changed until [`Stage::commit`].
    pub fn stage(&self) -> Stage {
        Stage::new(self.clone())
    }

    /// The lake as it is now. In a folder, commits wait until the snapshot is dropped, even commits of this process.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let mut snapshot = Snapshot::new(self, self.store.contents(Purpose::Use)?);
        snapshot.loss.take().map_or(Ok(snapshot), Err)
    }

    /// As [`Lake::snapshot`], even if files are missing.
    pub fn snapshot_as_it_is(&self) -> Result<Snapshot> {
        Ok(Snapshot::new(self, self.store.contents(Purpose::Repair)?))
    }

    /// Waits for other writers. A lake of an earlier format is first migrated, in a write of its own.
    fn begin_write(&self) -> Result<Transaction> {
        let transaction = Transaction::begin(self, Purpose::Use)?;
        if transaction.format() == FORMAT {
            return Ok(transaction);
        }
        let migrate = || {
            rewrite::runs(&transaction, &|_, _| true)?;
            transaction.commit()
        };
        migrate().with_context(|| format!("cannot bring the lake {} to format {FORMAT}", self.root.display()))?;
        Transaction::begin(self, Purpose::Use)
    }

    /// Waits until no other process has the turn, and keeps them waiting while the result lives. An analysis that begins
    /// in a turn is never older than what earlier turns recorded. A process that may only read does not wait.
    pub fn take_turn(&self) -> Result<Turn> {
        self.store.take_turn()
    }

    /// Whether an analysis should record what it has found: in a folder if it can, and in a bucket during a turn.
    pub fn takes_notes(&self) -> bool {
        self.store.takes_notes()
    }

    /// Reads a state file: a small file that is kept between commands.
    pub fn read_state(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.store.read_state(name)
    }

    /// Replaces a state file with what `update` makes of it, one process at a time. `None` leaves it as it is.
    pub fn update_state(
        &self,
        name: &str,
        update: impl FnOnce(Option<Vec<u8>>) -> Result<Option<Vec<u8>>>,
    ) -> Result<()> {
        self.store.update_state(name, Box::new(update))
    }

    pub fn state_path(&self, name: &str) -> PathBuf {
        self.root.join(STATE).join(name)
    }
}

/// The version in a `format.json`, or in a manifest that states one.
fn format_in(bytes: &[u8]) -> serde_json::Result<u32> {
    #[derive(serde::Deserialize)]
    struct Marker {
        format: u32,
    }
    serde_json::from_slice(bytes).map(|Marker { format }| format)
}

fn check_format(root: &Path, format: u32) -> Result<u32> {
    ensure!(
        (1..=FORMAT).contains(&format),
        "the lake {} has format version {format}, and this onset reads up to {FORMAT}; use a newer onset",
        root.display()
    );
    Ok(format)
}

/// The error for files that the manifest lists and the lake lacks, if there are any.
fn loss(root: &Path, missing: &[String]) -> Option<anyhow::Error> {
    let (first, rest) = missing.split_first()?;
    let others = match rest.len() {
        0 => String::new(),
        count => format!(", with {}", crate::model::words::count(count, "other file")),
    };
    Some(anyhow::anyhow!("{} is missing{others}; {REMEDY}", root.join(first).display()))
}

/// Locks a mutex and ignores poisoning, since the panic that poisoned it will reach the caller anyway.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
