//! A lake in a bucket, which conditional writes keep whole. `docs/lake.md` describes it.

mod cache;
mod client;
mod clouds;
mod lease;
mod manifest;
mod write;

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Result, ensure};

use self::cache::Cache;
pub use self::cache::{Object, prefetch};
use self::client::{Client, Denied};
use self::lease::Lease;
use self::manifest::Head;
use self::write::BucketWrite;
use super::layout::{DataFile, Table};
use super::store::{Contents, Overtaken, Purpose, Store, Turn, Update, Write};
use super::{STATE, locked, restarting};
use crate::config::HttpSettings;

#[derive(Clone, Debug)]
pub struct Bucket {
    cache: Arc<Cache>,
    turn: Arc<Mutex<Weak<Lease>>>,
}

impl Bucket {
    pub fn open(url: &Path, settings: &HttpSettings) -> Result<Bucket> {
        Ok(Bucket { cache: Arc::new(Cache::open(Arc::new(Client::new(url, settings)?))?), turn: Arc::default() })
    }

    fn client(&self) -> &Arc<Client> {
        &self.cache.client
    }

    /// By table, day and path.
    fn data_files(&self, head: &Head) -> Vec<DataFile> {
        let file = |(name, &size): (&String, &u64)| {
            let (table, day, seal) = manifest::place(name)?;
            let version = head.stamps.as_ref().and_then(|stamps| stamps.get(name)).filter(|_| seal.is_none());
            let object = self.cache.object(name, size, version.map_or("", String::as_str));
            Some(DataFile { table, path: self.client().root.join(name), day, seal, object: Some(object) })
        };
        let mut files: Vec<_> = head.manifest.files.iter().filter_map(file).collect();
        files.sort_by_key(|file| (file.table, file.day));
        files
    }

    /// Takes the files that the bucket lacks out of `head`, and names them.
    fn take_out_missing(&self, head: &mut Head) -> Result<Vec<String>> {
        let listed = self.client().list("", usize::MAX)?;
        let present: BTreeSet<&str> = listed.iter().map(|object| object.location.as_ref()).collect();
        let missing = head.manifest.files.extract_if(.., |name, _| !present.contains(&**name));
        let missing: Vec<String> = missing.map(|(name, _)| name).collect();
        if !missing.is_empty() {
            let now = Head::read(self.client())?.manifest.files;
            ensure!(missing.iter().all(|name| now.contains_key(name)), Overtaken);
        }
        Ok(missing)
    }

    /// The lease on the state, which this process may hold already.
    fn state_lease(&self) -> Result<Arc<Lease>> {
        let mut held = locked(&self.turn);
        let lease = held.upgrade().map_or_else(|| Lease::take(self.client(), STATE).map(Arc::new), Ok)?;
        *held = Arc::downgrade(&lease);
        Ok(lease)
    }
}

impl Store for Bucket {
    fn contents(&self, purpose: Purpose) -> Result<Contents> {
        let mut head = Head::read(self.client())?;
        let has_results = head.manifest.files.keys().any(|name| name.starts_with(Table::Results.name()));
        let missing = if purpose == Purpose::Repair { self.take_out_missing(&mut head)? } else { vec![] };
        let (files, loss) = (self.data_files(&head), super::loss(&self.client().root, &missing));
        self.cache.keep_only(&files);
        Ok(Contents { files, format: head.manifest.format, has_results, missing, loss, lock: None })
    }

    fn begin(&self, purpose: Purpose) -> Result<Box<dyn Write>> {
        Ok(Box::new(BucketWrite::begin(self, purpose)?))
    }

    fn take_turn(&self) -> Result<Turn> {
        match self.state_lease() {
            Err(error) if error.is::<Denied>() => Ok(Turn { _lock: None }),
            lease => Ok(Turn { _lock: Some(lease?) }),
        }
    }

    fn takes_notes(&self) -> bool {
        locked(&self.turn).strong_count() > 0
    }

    fn read_state(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.client().get(&state_file(name))?.map(|(bytes, _)| bytes.into()))
    }

    fn update_state(&self, name: &str, update: Update) -> Result<()> {
        let (_lease, client, name) = (self.state_lease()?, self.client(), state_file(name));
        let (old, version) = client.get(&name)?.unzip();
        if old.is_none() {
            // A state file alone would make the place look like something else than a lake.
            restarting(|| match Head::read(client)? {
                mut head if head.manifest.files.is_empty() => write::adopt(client, &mut head),
                _ => Ok(()),
            })?;
        }
        let Some(new) = update(old.map(Vec::from))? else { return Ok(()) };
        if client.put_if(&name, new.clone(), version.as_ref())?.is_none() {
            ensure!(client.get(&name)?.is_some_and(|(now, _)| now == new), Overtaken);
        }
        Ok(())
    }

    fn state_names(&self) -> Result<Vec<String>> {
        Ok(self
            .client()
            .list(STATE, usize::MAX)?
            .iter()
            .filter_map(|it| it.location.filename())
            .map(String::from)
            .collect())
    }

    fn remove_state(&self, name: &str) -> Result<()> {
        self.client().delete_each([&*state_file(name)])
    }

    fn purge(&self) -> Result<()> {
        restarting(|| BucketWrite::begin(self, Purpose::Use)?.purge())
    }

    fn local_folder(&self) -> Option<PathBuf> {
        Some(self.cache.findings_folder())
    }
}

fn state_file(name: &str) -> String {
    format!("{STATE}/{name}")
}

/// A number that no other process comes by. The hasher is seeded by the operating system.
fn unique() -> u64 {
    RandomState::new().hash_one(())
}
