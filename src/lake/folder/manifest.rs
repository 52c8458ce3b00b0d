//! The manifest lists the lake's data files, so that a lost one is noticed.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::files::{list, read_if_present};
use crate::lake::layout::{DataFile, Table, entry};
use crate::lake::{MANIFEST_FILE as FILE, REMEDY};

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    /// Paths from the lake's folder, with `/` between their parts. The index is left out, since it can be rebuilt.
    files: BTreeSet<String>,
}

impl Manifest {
    pub fn read(root: &Path) -> Result<Option<Manifest>> {
        let path = root.join(FILE);
        let parse = |bytes: Vec<u8>| {
            serde_json::from_slice(&bytes).map_err(|cause| anyhow!("{} is damaged ({cause}); {REMEDY}", path.display()))
        };
        read_if_present(&path)?.map(parse).transpose()
    }

    /// A manifest of the files that are there now.
    pub fn of_folder(root: &Path) -> Result<Manifest> {
        Ok(Manifest::of(root, &list(root, &Table::ALL, None)?))
    }

    fn of(root: &Path, files: &[DataFile]) -> Manifest {
        let mut manifest = Manifest::default();
        files.iter().for_each(|file| manifest.add(file.within(root)));
        manifest
    }

    pub fn add(&mut self, path: &Path) {
        self.files.extend((!path.starts_with(Table::Index.name())).then(|| entry(path)));
    }

    pub fn remove(&mut self, path: &Path) {
        self.files.remove(&entry(path));
    }

    /// The listed files that are not among `present`.
    pub fn missing(&self, root: &Path, present: &[DataFile]) -> Vec<String> {
        self.files.difference(&Manifest::of(root, present).files).cloned().collect()
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec_pretty(self)?)
    }
}

/// Fails if a lake that should have a manifest has none. A summary needs none.
pub fn required(root: &Path) -> Result<Option<Manifest>> {
    let manifest = Manifest::read(root)?;
    if manifest.is_none() && root.join(Table::Results.name()).exists() {
        let own = list(root, &[Table::Runs], None)?.iter().any(|file| file.seal.is_some());
        anyhow::ensure!(!own, "{} is missing; {REMEDY}", root.join(FILE).display());
    }
    Ok(manifest)
}
