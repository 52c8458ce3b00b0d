//! Tells the demo's own lake, which may be replaced, from one with other data, which must not be touched.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;
use walkdir::WalkDir;

const MARKER: &str = "demo.json";

/// What a lake's folder holds.
#[derive(Default, Serialize, Deserialize)]
struct Contents {
    /// The names at the top of the folder.
    entries: BTreeSet<String>,
    /// The hash of each Parquet file, by its path within the folder.
    data: BTreeMap<String, u64>,
}

impl Contents {
    fn of(lake: &Path) -> io::Result<Contents> {
        let mut contents = Contents::default();
        for entry in WalkDir::new(lake).min_depth(1) {
            let entry = entry?;
            let name = entry.path().strip_prefix(lake).unwrap_or(entry.path()).to_string_lossy().into_owned();
            if entry.file_type().is_file() && name.ends_with(".parquet") {
                contents.data.insert(name.clone(), XxHash3_64::oneshot(&fs::read(entry.path())?));
            }
            if entry.depth() == 1 {
                contents.entries.insert(name);
            }
        }
        Ok(contents)
    }
}

/// Records that everything now in `lake` is the demo's.
pub fn claim(lake: &Path) -> Result<()> {
    let record = || fs::write(lake.join(MARKER), serde_json::to_vec_pretty(&Contents::of(lake)?)?);
    record().with_context(|| format!("cannot mark {} as the demo's", lake.display()))
}

/// Removes what an earlier demo left in `lake`. Fails, and changes nothing, if the folder holds any other data.
pub fn clear(lake: &Path) -> Result<()> {
    let unusable = || format!("cannot use {} as the demo's lake", lake.display());
    let is_empty = match fs::read_dir(lake) {
        Err(error) if error.kind() == ErrorKind::NotFound => true,
        entries => entries.with_context(unusable)?.next().is_none(),
    };
    if is_empty {
        return Ok(());
    }
    let marker = fs::read(lake.join(MARKER)).unwrap_or_default();
    let Ok(ours) = serde_json::from_slice::<Contents>(&marker) else {
        bail!("{} is not empty and holds no finished demo; name an empty or new folder with --lake", lake.display());
    };
    let found = Contents::of(lake).with_context(unusable)?;
    if found.data.iter().any(|(name, hash)| ours.data.get(name) != Some(hash)) {
        bail!("{} has gained other data since the demo; name an empty or new folder with --lake", lake.display());
    }
    // The marker goes last, so that an interrupted removal can be taken up again.
    let names = found.entries.intersection(&ours.entries).map(String::as_str).filter(|&name| name != MARKER);
    for path in names.chain([MARKER]).map(|name| lake.join(name)) {
        let removed = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        removed.with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(())
}
