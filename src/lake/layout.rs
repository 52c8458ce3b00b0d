//! Where each table's files are, and what their names say.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chrono::{NaiveDate, NaiveTime};
use twox_hash::XxHash3_64;

use super::bucket::Object;
use crate::model::{DAY, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Table {
    Results,
    Runs,
    Failures,
    Metrics,
    /// Exists only in a summary that another engine built, where it replaces the results.
    Durations,
    TestSets,
    SkipSets,
    Index,
    Payloads,
    Changes,
}

impl Table {
    pub const ALL: [Table; 10] = [
        Table::Results,
        Table::Runs,
        Table::Failures,
        Table::Metrics,
        Table::Durations,
        Table::TestSets,
        Table::SkipSets,
        Table::Index,
        Table::Payloads,
        Table::Changes,
    ];
    /// The tables that have one file each in a segment of a day.
    pub const DAILY: [Table; 3] = [Table::Results, Table::Runs, Table::Failures];
    /// Those, and the one that a segment may lack.
    pub const OF_A_SEGMENT: [Table; 4] = [Table::Results, Table::Runs, Table::Failures, Table::Metrics];
    /// The tables that have a single file for the whole lake.
    pub const CATALOG: [Table; 2] = [Table::Payloads, Table::Changes];

    pub fn name(self) -> &'static str {
        match self {
            Table::Results => "results",
            Table::Runs => "runs",
            Table::Failures => "failures",
            Table::Metrics => "metrics",
            Table::Durations => "durations",
            Table::TestSets => "test_sets",
            Table::SkipSets => "skip_sets",
            Table::Index => "index",
            Table::Payloads => "payloads",
            Table::Changes => "changes",
        }
    }

    /// Relative to the lake.
    pub fn folder(self, day: Option<Day>) -> String {
        day.map_or_else(|| self.name().to_owned(), |day| format!("{}/day={}", self.name(), day.date()))
    }
}

/// UTC days since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Day(pub i64);

impl Day {
    pub fn of(time: Time) -> Day {
        Day(time.0.div_euclid(DAY))
    }

    pub fn in_folder_name(name: &str) -> Option<Day> {
        let date: NaiveDate = name.strip_prefix("day=")?.parse().ok()?;
        Some(Day::of(date.and_time(NaiveTime::MIN).and_utc().into()))
    }

    pub fn date(self) -> String {
        Time(self.0.saturating_mul(DAY)).date()
    }
}

/// What the name of a file that onset wrote says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seal {
    /// Shared by the files that were written together.
    pub segment: u64,
    pub checksum: u64,
}

impl Seal {
    pub fn fits(self, bytes: &[u8]) -> bool {
        self.checksum == hash(bytes)
    }

    pub fn file_name(self) -> String {
        format!("{:016x}-{:016x}.parquet", self.segment, self.checksum)
    }

    pub fn in_file_name(name: &str) -> Option<Seal> {
        let (segment, checksum) = name.strip_suffix(".parquet")?.split_once('-')?;
        let hex = |text| u64::from_str_radix(text, 16).ok();
        Some(Seal { segment: hex(segment)?, checksum: hex(checksum)? }).filter(|seal| seal.file_name() == name)
    }
}

pub fn hash(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes)
}

#[derive(Clone, Debug)]
pub struct DataFile {
    pub table: Table,
    /// In a bucket, its URL.
    pub path: PathBuf,
    pub day: Option<Day>,
    /// `None` if another engine wrote it.
    pub seal: Option<Seal>,
    /// Set if it is in a bucket.
    pub object: Option<Object>,
}

impl DataFile {
    pub fn segment(&self) -> Option<u64> {
        self.seal.map(|seal| seal.segment)
    }

    /// Its path from the lake at `root`.
    pub fn within(&self, root: &Path) -> &Path {
        self.path.strip_prefix(root).unwrap_or(&self.path)
    }

    pub fn size(&self) -> Result<u64> {
        if let Some(object) = &self.object {
            return Ok(object.size());
        }
        Ok(fs::metadata(&self.path).with_context(|| format!("cannot read {}", self.path.display()))?.len())
    }

    /// Advice for the user if this file is damaged, or a file that belongs with it is missing.
    pub fn remedy(&self) -> String {
        match (self.seal, self.table) {
            (None, _) => "build the summary again".to_owned(),
            (_, Table::Index) => "the next ingest rebuilds the index".to_owned(),
            _ => "restore it from a backup, or delete it and run `onset forget --missing --yes`".to_owned(),
        }
    }
}

/// Spark and Hadoop start the names of their markers and unfinished files with one of these characters.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

/// A path from the lake as a manifest lists it, with `/` between its parts.
pub fn entry(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// The groups of files that should have one file in each of `tables` and do not, each with a table that it lacks.
fn incomplete<'a>(files: &'a [DataFile], tables: &[Table]) -> Vec<(Vec<&'a DataFile>, Table)> {
    let mut groups: BTreeMap<_, Vec<&DataFile>> = BTreeMap::new();
    for file in files.iter().filter(|file| file.seal.is_some() && tables.contains(&file.table)) {
        groups.entry((file.day, file.segment())).or_default().push(file);
    }
    let with_lack = |group: Vec<&'a DataFile>| {
        let lacking = tables.iter().find(|&&table| group.iter().all(|file| file.table != table))?;
        Some((group, *lacking))
    };
    groups.into_values().filter_map(with_lack).collect()
}

/// Describes each group of files that lacks its file in one of `tables`.
pub fn gaps(files: &[DataFile], tables: &[Table]) -> Vec<String> {
    let describe = |(group, table): (Vec<&DataFile>, Table)| {
        let (folder, other) = (table.folder(group[0].day), group[0].path.display());
        format!("the file in {folder} that belongs with {other} is missing; {}", super::REMEDY)
    };
    incomplete(files, tables).into_iter().map(describe).collect()
}

/// The files that are of no use, because one that belongs with them is missing.
pub fn orphans(files: &[DataFile]) -> Vec<&DataFile> {
    let groups = incomplete(files, &Table::DAILY).into_iter().chain(incomplete(files, &Table::CATALOG));
    let mut orphans = Vec::from_iter(groups.flat_map(|(group, _)| group));
    let whole = files.iter().filter(|file| file.table == Table::Runs && !orphans.iter().any(|it| it.path == file.path));
    let whole = std::collections::BTreeSet::from_iter(whole.map(DataFile::segment));
    orphans.extend(files.iter().filter(|file| file.table == Table::Metrics && !whole.contains(&file.segment())));
    orphans
}

/// How many small files a table, or a day of it, may have before some are merged.
const MAX_SMALL_FILES: usize = 4;

/// How many of the files with these ascending sizes to merge into a new one of size `fresh`. Only files of similar size
/// are merged, so a row is rewritten only a few times however small the writes are.
pub fn files_to_absorb(ascending: &[u64], fresh: u64) -> usize {
    if ascending.len() < MAX_SMALL_FILES {
        return 0;
    }
    let (mut count, mut total) = (0, fresh);
    while count < ascending.len() && (ascending.len() - count >= MAX_SMALL_FILES || ascending[count] <= 2 * total) {
        total += ascending[count];
        count += 1;
    }
    count
}

/// The files to merge into a new small one, among those under `full` bytes.
pub fn small_files_to_absorb(files: &[DataFile], full: u64) -> Result<Vec<&DataFile>> {
    let mut sized = files.iter().map(|file| Ok((file.size()?, file))).collect::<Result<Vec<_>>>()?;
    sized.retain(|&(size, _)| size < full);
    sized.sort_by_key(|&(size, _)| size);
    let sizes: Vec<u64> = sized.iter().map(|&(size, _)| size).collect();
    Ok(sized[..files_to_absorb(&sizes, 0)].iter().map(|&(_, file)| file).collect())
}
