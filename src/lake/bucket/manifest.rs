//! Which files make up a lake in a bucket. Replacing the manifest is what commits a write.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::client::{Client, Version};
use super::lease;
use crate::lake::layout::{self, Day, Seal, Table};
use crate::lake::{FORMAT, FORMAT_FILE, MANIFEST_FILE, check_format, format_in};

/// How many objects are listed to tell an empty place from one with other content.
const GLANCE: usize = 10;
const RESTORE: &str = "restore it from a backup, or from an earlier version in the bucket";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The id of the write that made it, so that no two manifests are alike.
    pub write: String,
    /// The size of each file, by its path from the lake.
    pub files: BTreeMap<String, u64>,
}

/// The manifest as it was read.
pub struct Head {
    pub manifest: Manifest,
    /// `None` if the bucket has no manifest.
    pub version: Option<Version>,
    /// Set if the files were found by listing the bucket. It has what tells each from an earlier file of its name.
    pub stamps: Option<BTreeMap<String, String>>,
}

/// The manifest of a folder, which lists no sizes.
#[derive(Deserialize)]
struct FolderManifest {
    files: BTreeSet<String>,
}

impl Head {
    pub fn read(client: &Client) -> Result<Head> {
        let path = client.root.join(MANIFEST_FILE);
        let Some((bytes, version)) = client.get(MANIFEST_FILE)? else {
            let listed = Head::by_listing(client, None);
            // Another process may have made the lake meanwhile. It does so manifest first.
            return if client.get(MANIFEST_FILE)?.is_some() { Head::read(client) } else { listed };
        };
        if let Ok(copied) = serde_json::from_slice(&bytes) {
            return Head::by_listing(client, Some((copied, version)));
        }
        let damaged = |cause| anyhow!("{} is damaged ({cause}); {RESTORE}", path.display());
        check_format(&client.root, format_in(&bytes).map_err(damaged)?)?;
        Ok(Head { manifest: serde_json::from_slice(&bytes).map_err(damaged)?, version: Some(version), stamps: None })
    }

    /// An empty place, a summary from another engine, or a folder's lake that was uploaded as it is.
    fn by_listing(client: &Client, copied: Option<(FolderManifest, Version)>) -> Result<Head> {
        let (copied, version): (Option<FolderManifest>, _) = copied.unzip();
        let root = client.root.display();
        let (mut files, mut stamps) = (BTreeMap::<String, u64>::new(), BTreeMap::new());
        let Some((marker, _)) = client.get(FORMAT_FILE)? else {
            let names = client.list("", GLANCE)?.into_iter().map(|object| object.location.to_string());
            let is_litter = |name: &String| name.is_empty() || name.split('/').next() == Some(lease::FOLDER);
            return match names.into_iter().find(|name| !is_litter(name)) {
                Some(name) if place(&name).is_some() && copied.is_none() => {
                    bail!("{} is missing; {RESTORE}", client.root.join(MANIFEST_FILE).display())
                }
                Some(name) => bail!("{root} is not a lake: it holds {name:?}; name a new or empty path in the bucket"),
                None => {
                    let manifest = Manifest { format: FORMAT, write: String::new(), files };
                    Ok(Head { manifest, version, stamps: Some(stamps) })
                }
            };
        };
        let format = format_in(&marker).with_context(|| format!("{FORMAT_FILE} in {root} is damaged"))?;
        for object in client.list("", usize::MAX)? {
            let name = object.location.to_string();
            let is_listed = |(table, _, _): (Table, _, _)| {
                table == Table::Index || copied.as_ref().is_none_or(|it| it.files.contains(&name))
            };
            if place(&name).is_some_and(is_listed) {
                stamps.insert(name.clone(), format!("{:?} {}", object.e_tag, object.last_modified));
                files.insert(name, object.size);
            }
        }
        let is_own = |name: &String| matches!(place(name), Some((Table::Results, _, Some(_))));
        let has_lost_manifest = copied.is_none() && format > 1 && files.keys().any(is_own);
        ensure!(!has_lost_manifest, "{} is missing; {RESTORE}", client.root.join(MANIFEST_FILE).display());
        for lost in copied.into_iter().flat_map(|it| it.files) {
            files.entry(lost).or_default();
        }
        let manifest = Manifest { format: check_format(&client.root, format)?, write: String::new(), files };
        Ok(Head { manifest, version, stamps: Some(stamps) })
    }
}

/// What the path of a data file says. `None` for any other path.
pub fn place(name: &str) -> Option<(Table, Option<Day>, Option<Seal>)> {
    let (folder, file) = name.split_once('/').map(|(folder, _)| folder).zip(name.rsplit('/').next())?;
    let table = Table::ALL.into_iter().find(|table| table.name() == folder)?;
    let is_data = file.ends_with(".parquet") && !name.split('/').any(layout::is_hidden);
    is_data.then(|| (table, name.rsplit('/').find_map(Day::in_folder_name), Seal::in_file_name(file)))
}
