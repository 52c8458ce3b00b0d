//! Marks a lake as the demo's, so that the next demo may empty it. A lake with any other data is never emptied.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::lake::Lake;

/// The state file that lists the demo's data.
const CLAIM: &str = "demo.json";

/// Records that all the data now in the lake is the demo's.
pub fn claim(lake: &Lake) -> Result<()> {
    let checksums = lake.snapshot()?.checksums();
    lake.update_state(CLAIM, |_| Ok(Some(serde_json::to_vec(&checksums)?)))
}

/// Removes an earlier demo's data and state. Fails, and changes nothing, if the lake holds any other data.
pub fn clear(lake: &Lake) -> Result<()> {
    let claimed: BTreeMap<PathBuf, u64> =
        lake.read_state(CLAIM)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    let found = lake.snapshot_as_it_is()?.checksums();
    ensure!(
        found.iter().all(|(path, checksum)| checksum.is_some() && claimed.get(path) == checksum.as_ref()),
        "the lake {} holds data that is not the demo's; name a new or empty folder with --lake",
        lake.path().display()
    );
    if claimed.is_empty() { Ok(()) } else { lake.forget_all() }
}
