//! Copies a lake to another place, as one write.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::layout::{DataFile, Table};
use super::{FORMAT, Lake, bucket, read};

impl Lake {
    /// Copies the data and the state into the empty lake `to`, and counts the data files. A `summary` has no `results`.
    pub fn copy(&self, to: &Lake, summary: bool) -> Result<usize> {
        let (from, place) = (self.root.display(), to.root.display());
        let taken = || format!("the lake {place} is not empty; name a new or empty place");
        ensure!(to.snapshot_as_it_is()?.is_empty(), taken());
        let snapshot = self.snapshot()?;
        ensure!(snapshot.is_sealed(), "onset did not write {from}; copy its files as they are");
        ensure!(snapshot.format == FORMAT, "{from} has an earlier format; an ingest brings it to this one");
        let is_wanted = |file: &&DataFile| !summary || ![Table::Results, Table::Index].contains(&file.table);
        let files: Vec<&DataFile> = snapshot.files.iter().filter(is_wanted).collect();
        bucket::prefetch(&files)?;
        let mut segments = BTreeMap::<_, Vec<&DataFile>>::new();
        files.iter().for_each(|&file| segments.entry((file.day, file.segment())).or_default().push(file));

        // The state goes first, so that a copy which was interrupted is still empty and can be made again.
        for name in self.store.state_names()?.iter().filter(|name| name.ends_with(".json")) {
            let content = self.read_state(name)?;
            to.update_state(name, |_| Ok(content))?;
        }
        let transaction = to.begin_write()?;
        ensure!(transaction.list(&Table::ALL, None)?.is_empty(), taken());
        segments.into_par_iter().try_for_each(|((day, _), files)| {
            let content = files.into_iter().map(|file| Ok((file.table, read::verified_bytes(file)?.into())));
            transaction.add(day, &content.collect::<Result<Vec<_>>>()?)
        })?;
        transaction.commit()?;
        Ok(files.len())
    }
}
