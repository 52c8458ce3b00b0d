//! What the lake knows that bears on owners: repositories' CODEOWNERS files, and the files that tests are in.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::layout::{Day, Table};
use super::{Lake, Snapshot, read};
use crate::model::{DAY, OwnedFiles, Time};

const FILE: &str = "owners.json";
/// A job that stopped this long before the newest run says nothing about where tests are now.
const STOPPED: i64 = 28 * DAY;

#[derive(Serialize, Deserialize)]
struct Stored {
    /// The time of the commit that it is from.
    at: Time,
    /// `None` once the repository has no CODEOWNERS any more.
    files: Option<OwnedFiles>,
}

impl Lake {
    /// Keeps what a repository has in its commit of the time `at`, unless the lake has that of a later commit.
    pub fn store_owners(&self, repository: &str, at: Time, files: Option<OwnedFiles>) -> Result<()> {
        let is_news = |all: &BTreeMap<String, Stored>| {
            all.get(repository).map_or(files.is_some(), |old| old.at <= at && old.files != files)
        };
        // Most commits change nothing here, and then no lock is needed.
        if !is_news(&self.parse_owners(self.read_state(FILE)?)?) {
            return Ok(());
        }
        self.update_state(FILE, |old| {
            let mut all = self.parse_owners(old)?;
            if is_news(&all) {
                all.insert(repository.to_owned(), Stored { at, files: files.clone() });
            }
            Ok(Some(serde_json::to_vec(&all)?))
        })
    }

    fn parse_owners(&self, bytes: Option<Vec<u8>>) -> Result<BTreeMap<String, Stored>> {
        bytes.map_or_else(|| Ok(BTreeMap::new()), |bytes| serde_json::from_slice(&bytes)).with_context(|| {
            format!("{} is damaged; delete it, and ingest the repository again", self.state_path(FILE).display())
        })
    }
}

impl Snapshot {
    /// By repository.
    pub(crate) fn owned_files(&self) -> Result<BTreeMap<String, OwnedFiles>> {
        let all = self.lake.parse_owners(self.lake.read_state(FILE)?)?;
        Ok(all.into_iter().filter_map(|(name, stored)| Some((name, stored.files?))).collect())
    }

    /// Pairs of a test and the file that a report states for it, oldest first: from every failure, and from the results of
    /// each job's newest day.
    pub(crate) fn test_files(&self) -> Result<Vec<(String, String)>> {
        let runs = self.runs()?;
        let of_main = runs.iter().map(|it| &it.run).filter(|run| run.pr.is_none());
        let newest = FxHashMap::from_iter(of_main.map(|run| (&run.job, run.started_at)));
        let last = newest.values().max().copied().unwrap_or_default();
        let days = BTreeSet::from_iter(newest.into_values().filter(|&start| last - start < STOPPED).map(Day::of));
        let mut files = self.fetched(Table::Failures, |_| true)?;
        files.extend(self.fetched(Table::Results, |file| file.day.is_some_and(|day| days.contains(&day)))?);
        files.sort_by_key(|file| file.day);
        let pairs_in = |file| {
            let mut pairs = vec![];
            read::scan(file, &["test", "file"], |rows| {
                let (test, path) = (rows.required("test")?, rows.text("file")?);
                let last_rows = BTreeMap::from_iter(test.keys().iter().zip(0..).filter(|it| path.key(it.1).is_some()));
                pairs.extend(last_rows.into_values().map(|row| (test.at(row).to_owned(), path.at(row).to_owned())));
                Ok(())
            })?;
            Ok(pairs)
        };
        Ok(files.into_par_iter().map(pairs_in).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}
