//! Copies of a bucket's data files on this machine. A file never changes, so a copy is never out of date.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

use anyhow::{Context, Result};
use bytes::Bytes;
use tempfile::{NamedTempFile, TempDir};

use super::client::Client;
use super::manifest::Head;
use crate::lake::layout::{self, DataFile, Seal};
use crate::lake::store::Overtaken;

/// One lake's folder in the cache.
#[derive(Debug)]
pub struct Cache {
    pub client: Arc<Client>,
    folder: PathBuf,
    /// Holds `folder` for one command, on a machine with no cache that can be written.
    _temporary: Option<TempDir>,
}

/// A data file in a bucket.
#[derive(Clone, Debug)]
pub struct Object {
    cache: Arc<Cache>,
    name: String,
    size: u64,
    /// Changes with its content, and names its copy.
    pub stamp: u64,
}

impl Cache {
    pub fn open(client: Arc<Client>) -> Result<Cache> {
        let variable = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let usual = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let all = variable("ONSET_CACHE").or_else(|| Some(usual()?.join("onset/lakes")));
        let folder = all.map(|all| all.join(format!("{:016x}", layout::hash(client.identity.as_bytes()))));
        if let Some(folder) = folder.filter(|folder| make_private(folder).is_ok()) {
            return Ok(Cache { client, folder, _temporary: None });
        }
        let temporary = TempDir::new().context("cannot make a folder for the lake's files; set ONSET_CACHE")?;
        let folder = temporary.path().join("lake");
        make_private(&folder)?;
        Ok(Cache { client, folder, _temporary: Some(temporary) })
    }

    pub fn findings_folder(&self) -> PathBuf {
        self.folder.join("findings")
    }

    pub fn object(self: &Arc<Self>, name: &str, size: u64, version: &str) -> Object {
        let stamp = layout::hash([name, version].concat().as_bytes());
        Object { cache: self.clone(), name: name.to_owned(), size, stamp }
    }

    /// Deletes the copies of all other files. Failing to costs only space.
    pub fn keep_only(&self, files: &[DataFile]) {
        let kept: BTreeSet<PathBuf> = files.iter().filter_map(|file| Some(file.object.as_ref()?.copy())).collect();
        let copies = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_old = |path: &PathBuf| path.extension().is_some_and(|end| end == "parquet") && !kept.contains(path);
        copies.filter(is_old).for_each(|path| _ = fs::remove_file(path));
    }
}

impl Object {
    pub fn size(&self) -> u64 {
        self.size
    }

    /// From the copy if that is sound, and else from the bucket.
    pub fn bytes(&self, seal: Option<Seal>) -> Result<Bytes> {
        let is_sound = |bytes: &Vec<u8>| bytes.len() as u64 == self.size && seal.is_none_or(|seal| seal.fits(bytes));
        fs::read(self.copy()).ok().filter(is_sound).map_or_else(|| self.download(), |bytes| Ok(bytes.into()))
    }

    pub fn download(&self) -> Result<Bytes> {
        let client = &self.cache.client;
        let Some((bytes, _)) = client.get(&self.name)? else {
            let is_listed = Head::read(client)?.manifest.files.contains_key(&self.name);
            let loss = crate::lake::loss(&client.root, std::slice::from_ref(&self.name)).filter(|_| is_listed);
            return Err(loss.unwrap_or_else(|| Overtaken.into()));
        };
        self.keep(&bytes);
        Ok(bytes)
    }

    /// Where its copy is, once it has been read.
    pub fn copy(&self) -> PathBuf {
        self.cache.folder.join(format!("{:016x}.parquet", self.stamp))
    }

    /// Failing to keep a copy only costs a request later.
    fn keep(&self, bytes: &[u8]) -> Option<()> {
        let file = NamedTempFile::new_in(&self.cache.folder).ok()?;
        fs::write(&file, bytes).ok()?;
        file.persist(self.copy()).ok().map(drop)
    }
}

/// Fetches, many at once, those of the files that are in a bucket and have no copy yet.
pub fn prefetch(files: &[&DataFile]) -> Result<()> {
    let wanted: Vec<&Object> =
        files.iter().filter_map(|it| it.object.as_ref()).filter(|it| !it.copy().exists()).collect();
    let Some(first) = wanted.first() else { return Ok(()) };
    let names: Vec<&str> = wanted.iter().map(|object| &*object.name).collect();
    first.cache.client.get_each(&names, |place, bytes| _ = wanted[place].keep(&bytes))
}

/// Others on the machine may have no right to read the bucket.
fn make_private(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    tempfile::tempfile_in(folder).map(drop)
}
