//! One write to a bucket, and the clearing up after earlier ones.
//!
//! A write first leaves a record of the files that it may leave unlisted: the ones it uploads, in case it dies, and the
//! ones it replaces. It then uploads, and replaces the manifest on the condition that nobody else has.
//!
//! Having done so, it deletes the unlisted files of the records that are well older than its own. That is safe. Their
//! writes began from an earlier manifest, so they cannot commit any more, and no name is ever used twice.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::TimeDelta;
use tempfile::TempDir;

use super::Bucket;
use super::client::{Client, Version};
use super::lease::Lease;
use super::manifest::{self, Head, Manifest};
use crate::lake::layout::{self, DataFile, Day, Table};
use crate::lake::store::{Change, Overtaken, Purpose, Write};
use crate::lake::{FORMAT, MANIFEST_FILE};

const RECORDS: &str = "writes";
/// How long a replaced file stays, for those who are still reading it.
const GRACE: TimeDelta = TimeDelta::hours(1);
/// The most records that one write clears. It leaves one, so a backlog shrinks.
const CLEARED_AT_ONCE: usize = 8;

pub struct BucketWrite {
    bucket: Bucket,
    head: Head,
    files: Vec<DataFile>,
    /// Whether the manifest in the bucket is out of date before any change.
    has_lost_files: bool,
    id: u64,
    staging: TempDir,
    _lease: Lease,
}

impl BucketWrite {
    pub fn begin(bucket: &Bucket, purpose: Purpose) -> Result<BucketWrite> {
        let client = bucket.client();
        let lease = Lease::take(client, "write")?;
        let mut head = Head::read(client)?;
        let missing = if purpose == Purpose::Repair { bucket.take_out_missing(&mut head)? } else { vec![] };
        let (files, id) = (bucket.data_files(&head), super::unique());
        let staging = TempDir::new().context("cannot make a temporary folder")?;
        let has_lost_files = !missing.is_empty();
        Ok(BucketWrite { bucket: bucket.clone(), head, files, has_lost_files, id, staging, _lease: lease })
    }

    /// Makes an empty write, and deletes every unlisted file now.
    pub fn purge(mut self) -> Result<()> {
        self.publish(&Change::default())?;
        self.clear(TimeDelta::zero(), usize::MAX)?;
        self.bucket.cache.keep_only(&self.files);
        Ok(())
    }

    fn staged(&self, target: &Path) -> PathBuf {
        self.staging.path().join(layout::entry(target).replace('/', "_"))
    }

    fn record(&self) -> String {
        format!("{RECORDS}/{:016x}.json", self.id)
    }

    fn put_record<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let names = serde_json::to_vec(&paths.map(|path| layout::entry(path)).collect::<Vec<_>>());
        self.bucket.client().put_each([(&*self.record(), names.map_err(Into::into))].into_iter())
    }

    fn publish(&mut self, change: &Change) -> Result<()> {
        let client = &self.bucket.client().clone();
        // Without a manifest of its own, a reader would list the bucket and see the uploads.
        adopt(client, &mut self.head)?;
        self.put_record(change.add.iter().chain(&change.remove))?;
        let uploads: Vec<_> = change.add.iter().map(|path| (layout::entry(path), self.staged(path))).collect();
        client.put_each(uploads.iter().map(|(name, staged)| (&**name, fs::read(staged).map_err(Into::into))))?;
        let Head { manifest, version, .. } = &mut self.head;
        change.remove.iter().for_each(|path| _ = manifest.files.remove(&layout::entry(path)));
        for (name, staged) in uploads {
            manifest.files.insert(name, fs::metadata(staged)?.len());
        }
        manifest.write = format!("{:016x}", self.id);
        if !change.is_empty() {
            manifest.format = FORMAT;
        }
        if put(client, manifest, version.as_ref())?.is_none() {
            // The put is also refused when it succeeded, its answer was lost, and it was sent again.
            ensure!(Head::read(client)?.manifest.write == manifest.write, Overtaken);
        }
        Ok(())
    }

    /// Deletes the unlisted files of the `most` oldest records, if they are at least `grace` older than this write's.
    fn clear(&self, grace: TimeDelta, most: usize) -> Result<()> {
        let client = self.bucket.client();
        let mut records = client.list(RECORDS, usize::MAX)?;
        let own = records.iter().find(|record| record.location.as_ref() == self.record());
        let Some(limit) = own.map(|own| own.last_modified - grace) else { return Ok(()) };
        records.retain(|record| record.last_modified <= limit);
        records.sort_by_key(|record| record.last_modified);
        let records: Vec<&str> = records.iter().take(most).map(|record| record.location.as_ref()).collect();
        let unlisted = std::cell::RefCell::new(Vec::<String>::new());
        client.get_each(&records, |_, bytes| {
            unlisted.borrow_mut().extend(serde_json::from_slice::<Vec<String>>(&bytes).unwrap_or_default());
        })?;
        let mut unlisted = unlisted.take();
        unlisted.retain(|name| manifest::place(name).is_some() && !self.head.manifest.files.contains_key(name));
        client.delete_each(unlisted.iter().map(String::as_str))?;
        client.delete_each(records)
    }
}

impl Write for BucketWrite {
    fn format(&self) -> u32 {
        self.head.manifest.format
    }

    fn list(&self, tables: &[Table], day: Option<Day>) -> Result<Vec<DataFile>> {
        let of_table = |&table: &Table| {
            let key = |file: &DataFile| (file.table, file.day.filter(|_| day.is_some()));
            let start = self.files.partition_point(|file| key(file) < (table, day));
            self.files[start..].iter().take_while(move |file| key(file) == (table, day))
        };
        Ok(tables.iter().flat_map(of_table).cloned().collect())
    }

    fn days(&self) -> Result<BTreeSet<Day>> {
        Ok(self.files.iter().filter(|file| file.table == Table::Runs).filter_map(|file| file.day).collect())
    }

    fn salt(&self) -> Option<u64> {
        Some(self.id)
    }

    fn stage(&self, target: &Path, bytes: &[u8]) -> Result<()> {
        let path = self.staged(target);
        fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))
    }

    fn commit(mut self: Box<Self>, change: Change) -> Result<()> {
        if change.is_empty() && !self.has_lost_files {
            return Ok(());
        }
        self.publish(&change)?;
        // The write stands whatever becomes of the rest, which a later one does too. The uploads leave the record, or
        // they would get no grace when they are replaced.
        self.clear(GRACE, CLEARED_AT_ONCE).ok();
        self.put_record(change.remove.iter()).ok();
        Ok(())
    }
}

/// Gives the lake a bucket's manifest, if its files were found by listing.
pub fn adopt(client: &Client, head: &mut Head) -> Result<()> {
    if head.stamps.is_some() {
        head.version = Some(put(client, &head.manifest, head.version.as_ref())?.ok_or(Overtaken)?);
    }
    Ok(())
}

fn put(client: &Client, manifest: &Manifest, expected: Option<&Version>) -> Result<Option<Version>> {
    client.put_if(MANIFEST_FILE, serde_json::to_vec(manifest)?, expected)
}
