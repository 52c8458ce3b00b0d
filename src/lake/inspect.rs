//! Measures a lake and checks every file in it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::IgnoredAny;

use super::layout::{self, DataFile, Day, Table};
use super::store::Overtaken;
use super::{Snapshot, StoredRun, index, read, runs};

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Inventory {
    pub format: u32,
    pub files: usize,
    pub bytes: u64,
    /// The days that have runs.
    pub days: usize,
    /// What is damaged or missing, and how to repair it. Empty if the lake is sound.
    pub problems: Vec<String>,
    /// For a bucket, the URLs of each table's files. A glob would also find those that were replaced.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub data_files: BTreeMap<&'static str, Vec<String>>,
}

impl Snapshot {
    pub fn inspect(&self) -> Result<Inventory> {
        let mut problems = Vec::from_iter(self.loss.as_ref().map(|loss| format!("{loss:#}")));
        if problems.is_empty() {
            problems.extend(layout::gaps(&self.files, self.daily_tables()));
            problems.extend(layout::gaps(&self.files, &Table::CATALOG));
        }
        let faults: Vec<_> = self.files.par_iter().filter_map(|file| verify(file).err()).collect();
        anyhow::ensure!(!faults.iter().any(anyhow::Error::is::<Overtaken>), Overtaken);
        problems.extend(faults.iter().map(|error| format!("{error:#}")));
        // Tables are compared only when each can be read, so that one fault is reported once.
        if problems.is_empty() {
            problems.extend(self.compare_tables().err().map(|error| format!("{error:#}")));
        }
        problems.extend(self.damaged_state()?);
        let mut data_files = BTreeMap::<_, Vec<_>>::new();
        for file in self.files.iter().filter(|file| file.object.is_some() && file.table != Table::Index) {
            data_files.entry(file.table.name()).or_default().push(file.path.display().to_string());
        }
        Ok(Inventory {
            data_files,
            format: self.format,
            files: self.files.len(),
            bytes: self.files.iter().map(DataFile::size).sum::<Result<u64>>()?,
            days: self.days_with_runs().len(),
            problems,
        })
    }

    /// The days come from the runs, since another engine need not keep a folder for each day. Unreadable files are
    /// reported elsewhere, as problems.
    fn days_with_runs(&self) -> BTreeSet<Day> {
        let known = runs::KnownVariants::default();
        let days_in = |file: &DataFile| match (file.seal, file.day) {
            (Some(_), Some(day)) => vec![day],
            _ => runs::read(file, &known).into_iter().flatten().map(|stored| Day::of(stored.run.started_at)).collect(),
        };
        self.table(Table::Runs).flat_map(days_in).collect()
    }

    fn damaged_state(&self) -> Result<Vec<String>> {
        let mut problems = Vec::new();
        for name in self.lake.store.state_names()?.iter().filter(|name| name.ends_with(".json")) {
            let path = self.lake.state_path(name);
            if let Some(Err(cause)) =
                self.lake.read_state(name)?.map(|json| serde_json::from_slice::<IgnoredAny>(&json))
            {
                let remedy = "restore it from a backup, or delete it, and onset forgets what it noted there";
                problems.push(format!("{} is damaged ({cause}); {remedy}", path.display()));
            }
        }
        Ok(problems)
    }

    fn compare_tables(&self) -> Result<()> {
        let (runs, sets) = (self.runs()?, self.test_sets(|_| false)?);
        self.catalog(None)?;
        let mut entries = FxHashSet::default();
        self.table(Table::Index).try_for_each(|file| index::read(file, |entry| entries.extend([entry])))?;
        let mut keys = FxHashSet::default();
        for stored @ StoredRun { run, .. } in &runs {
            sets.of(stored)?;
            anyhow::ensure!(
                keys.insert((&run.job, &run.id)),
                "run {:?} of {:?} is stored twice; delete the files that were copied into the lake",
                run.id,
                run.job
            );
            anyhow::ensure!(
                entries.is_empty() || entries.contains(&(index::key(run), Some(Day::of(run.started_at)))),
                "a file in index is missing; delete that folder, and the next ingest rebuilds it"
            );
        }
        Ok(())
    }
}

/// Checks a file against its checksum. A file without one is checked by decoding it.
fn verify(file: &DataFile) -> Result<()> {
    match (file.seal, &file.object) {
        (Some(_), Some(object)) => read::verified(file, object.download()?).map(drop),
        (Some(_), None) => read::verified_bytes(file).map(drop),
        (None, _) => read::scan(file, &["job", "run_id", "test", "test_set", "status", "payload"], |_| Ok(())),
    }
}
