//! Completes the short hashes by which runs name commits.
//!
//! This is a separate write after the ingest's, because it needs the new data merged with the old.

use std::collections::BTreeSet;

use anyhow::Result;
use rustc_hash::FxHashSet;

use crate::lake::Lake;
use crate::model::{Batch, Catalog, DAY, Payload, Run, RunResults, Time};

/// The commits and the short hashes that an ingest has brought.
#[derive(Default)]
pub struct Hashes {
    /// The time of the oldest such commit, or run with a short hash.
    oldest: Option<Time>,
    short: BTreeSet<String>,
    /// The commits that the lake had before.
    pub stored: FxHashSet<String>,
}

impl Hashes {
    pub fn note(&mut self, batch: &Batch) {
        let is_new = |it: &&Payload| Payload::is_hash(&it.name) && !self.stored.contains(&it.name);
        let commits = batch.payloads.iter().filter(is_new).map(|it| it.created_at);
        self.oldest = commits.chain(self.oldest).min();
        for Run { payload, started_at, .. } in batch.runs.iter().map(|seen| &seen.run) {
            if let Some(short) = payload.as_ref().filter(|name| Payload::is_short_hash(name)) {
                self.short.insert(short.clone());
                self.oldest = self.oldest.into_iter().chain([*started_at]).min();
            }
        }
    }
}

/// Gives the full hash to every run that names a commit of the lake by a short one, whichever came in first. No run is
/// much older than its commit, so earlier days are not read.
pub fn complete(lake: &Lake, brought: &Hashes) -> Result<()> {
    let Some(oldest) = brought.oldest else { return Ok(()) };
    let runs: Vec<RunResults> = {
        let snapshot = lake.snapshot()?;
        let catalog = Catalog::new(snapshot.bare_payloads()?, Vec::new());
        if !catalog.payloads.iter().any(|payload| Payload::is_hash(&payload.name)) {
            return Ok(());
        }
        let named = brought.short.iter().filter_map(|short| catalog.find(short).ok()?);
        let since = named.map(|payload| payload.created_at).fold(oldest, Time::min) - DAY;
        let completed = |run: Run| {
            let short = run.payload.as_deref().filter(|name| Payload::is_short_hash(name))?;
            let full = catalog.find(short).ok()?.filter(|payload| payload.name != short)?;
            Some(RunResults { run: Run { payload: Some(full.name.clone()), ..run }, ..RunResults::default() })
        };
        snapshot.runs_since(Some(since))?.into_iter().filter_map(|stored| completed(stored.run)).collect()
    };
    if !runs.is_empty() {
        let mut stage = lake.stage();
        stage.add(Batch { runs, ..Batch::default() })?;
        stage.commit()?;
    }
    Ok(())
}
