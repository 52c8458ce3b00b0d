//! A folder on disk or a bucket, behind one set of operations. Paths use `/`, and a folder's is empty or ends in it.

use std::fs;
use std::hash::Hasher;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use twox_hash::XxHash3_64;
use url::Url;
use walkdir::{DirEntry, WalkDir};

use crate::source::Entry;
use crate::source::blob::Blob;
use crate::source::gcs::{Bucket, Listing};

#[derive(Clone)]
pub enum Store {
    Disk { root: PathBuf, absolute: PathBuf },
    Bucket(Box<Bucket>),
}

impl Store {
    pub fn disk(root: &Path) -> Result<Store> {
        let absolute = root.canonicalize()?;
        ensure!(absolute.is_dir(), "it is not a folder");
        Ok(Store::Disk { root: root.to_owned(), absolute })
    }

    /// How a path is shown in messages.
    pub fn name(&self, path: &str) -> String {
        let name = match self {
            Store::Disk { root, .. } => root.join(path).display().to_string(),
            Store::Bucket(bucket) => format!("gs://{}/{path}", bucket.name()),
        };
        name.trim_end_matches('/').to_owned()
    }

    /// The path including the root's own, since a root on disk may lie within Prow's layout.
    pub fn whole_path(&self, path: &str) -> String {
        match self {
            Store::Disk { absolute, .. } => absolute.join(path).to_string_lossy().replace('\\', "/"),
            Store::Bucket(_) => path.to_owned(),
        }
    }

    /// A link that a browser opens, and `Tree::at` too.
    pub fn url(&self, folder: &str) -> Option<String> {
        match self {
            Store::Disk { absolute, .. } => Url::from_directory_path(absolute.join(folder)).ok().map(String::from),
            Store::Bucket(bucket) => {
                Some(format!("https://console.cloud.google.com/storage/browser/{}/{folder}", bucket.name()))
            }
        }
    }

    /// The names in a folder that start with `start`.
    pub fn list(&self, folder: &str, start: &str) -> Result<Listing> {
        let root = match self {
            Store::Disk { root, .. } => root,
            Store::Bucket(bucket) => return bucket.list(folder, start),
        };
        let mut listing = Listing::default();
        for item in fs::read_dir(root.join(folder))? {
            let item = item?;
            let name = item.file_name().to_string_lossy().into_owned();
            if name.starts_with(start) && !name.starts_with('.') {
                if item.path().is_dir() { listing.folders.push(name) } else { listing.files.push(name) }
            }
        }
        Ok(listing)
    }

    /// Every file below a folder, in order, by its path from there. A bucket may leave out those that miss `hint`.
    pub fn files(&self, folder: &str, hint: Option<&str>) -> Result<Vec<String>> {
        let mut names = match self {
            Store::Disk { root, .. } => below(&root.join(folder))?.into_iter().map(|(name, _)| name).collect(),
            Store::Bucket(bucket) => bucket.files(folder, hint)?,
        };
        names.sort();
        Ok(names)
    }

    pub fn revision(&self, folder: &str) -> Result<u64> {
        let Store::Disk { root, .. } = self else { return Ok(0) };
        let mut hasher = XxHash3_64::new();
        for (name, file) in below(&root.join(folder))? {
            hasher.write(name.as_bytes());
            hasher.write(&file.metadata()?.len().to_le_bytes());
        }
        Ok(hasher.finish())
    }

    /// `None` if there is no such file.
    pub fn read(&self, path: &str) -> Result<Option<Entry>> {
        let blob = match self {
            Store::Disk { root, .. } => match Blob::open(&root.join(path)) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                opened => Some(opened?),
            },
            Store::Bucket(bucket) => return bucket.read(path),
        };
        blob.map(|blob| Entry::new(self.name(path), blob)).transpose()
    }
}

fn below(folder: &Path) -> Result<Vec<(String, DirEntry)>> {
    let mut files = Vec::new();
    let visible = |item: &DirEntry| item.depth() == 0 || !item.file_name().to_string_lossy().starts_with('.');
    for item in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(visible) {
        let item = item.context("cannot list its files")?;
        if item.path().is_file() {
            files.push((item.path().strip_prefix(folder)?.to_string_lossy().replace('\\', "/"), item));
        }
    }
    Ok(files)
}
