//! Marks a lake as the demo's, so that the next demo may empty it. A lake with any other data is never emptied.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use twox_hash::XxHash3_64;
use walkdir::WalkDir;

use crate::lake::{self, Lake};

/// The state file that lists the demo's data.
const CLAIM: &str = "demo.json";

/// The hash of each data file, by its path within the lake.
type Hashes = BTreeMap<PathBuf, u64>;

/// Records that all the data now in the lake is the demo's.
pub fn claim(lake: &Lake) -> Result<()> {
    let hashes = hashes(lake.path())?;
    lake.update_state(CLAIM, |_| Ok(Some(serde_json::to_vec(&hashes)?)))
}

/// Removes an earlier demo's data and state. Fails, and changes nothing, if the lake holds any other data.
pub fn clear(lake: &Lake) -> Result<()> {
    let root = lake.path();
    let claimed: Option<Hashes> = lake.read_state(CLAIM)?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let found = hashes(root)?;
    ensure!(
        found.iter().all(|(path, hash)| claimed.as_ref().and_then(|claimed| claimed.get(path)) == Some(hash)),
        "the lake {} holds data that is not the demo's; name a new or empty folder with --lake",
        root.display()
    );
    if claimed.is_none() {
        return Ok(());
    }
    let tables: BTreeSet<_> = found.keys().filter_map(|path| path.iter().next()).map(|name| root.join(name)).collect();
    let state = files(root)?.into_iter().find(|path| path.ends_with(CLAIM) && path.iter().count() == 2);
    lake::remove_file(&root.join(lake::MANIFEST))?;
    // The state folder is removed last, so that the next demo can finish an interrupted removal.
    for folder in tables.into_iter().chain(state.and_then(|path| Some(root.join(path.parent()?)))) {
        fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}

fn hashes(root: &Path) -> Result<Hashes> {
    let data = files(root)?.into_iter().filter(|path| path.extension().is_some_and(|end| end == "parquet"));
    data.map(|path| {
        let bytes =
            fs::read(root.join(&path)).with_context(|| format!("cannot read {}", root.join(&path).display()))?;
        Ok((path, XxHash3_64::oneshot(&bytes)))
    })
    .collect()
}

/// Every file under `root`, by its path from there.
fn files(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if root.exists() {
        for entry in WalkDir::new(root).follow_links(true) {
            let entry = entry.with_context(|| format!("cannot list {}", root.display()))?;
            if entry.file_type().is_file() {
                files.push(entry.path().strip_prefix(root)?.to_owned());
            }
        }
    }
    Ok(files)
}
