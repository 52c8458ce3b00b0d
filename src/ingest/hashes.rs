//! Completes the short hashes by which runs name commits.
//!
//! This is a separate write after the ingest's, because it needs the new data merged with the old. If it fails, the
//! next ingest of a commit or a short hash does the work.

use anyhow::Result;

use crate::lake::Lake;
use crate::model::{Batch, Catalog, Payload, Run, RunResults};

/// Whether a batch holds anything for [`complete`], which reads every run and is skipped otherwise.
pub fn are_in(batch: &Batch) -> bool {
    batch.payloads.iter().any(|payload| Payload::is_hash(&payload.name))
        || batch.runs.iter().filter_map(|seen| seen.run.payload.as_deref()).any(Payload::is_short_hash)
}

/// Gives the full hash to every run that names a commit of the lake by a short one, whichever came in first.
pub fn complete(lake: &Lake) -> Result<()> {
    let runs: Vec<RunResults> = {
        let snapshot = lake.snapshot()?;
        let catalog = Catalog::new(snapshot.bare_payloads()?, Vec::new());
        if !catalog.payloads.iter().any(|payload| Payload::is_hash(&payload.name)) {
            return Ok(());
        }
        let completed = |run: Run| {
            let short = run.payload.as_deref().filter(|name| Payload::is_short_hash(name))?;
            let full = catalog.find(short).ok()?.filter(|payload| payload.name != short)?;
            Some(RunResults { run: Run { payload: Some(full.name.clone()), ..run }, ..RunResults::default() })
        };
        snapshot.runs()?.into_iter().filter_map(|stored| completed(stored.run)).collect()
    };
    if !runs.is_empty() {
        let mut stage = lake.stage()?;
        stage.add(Batch { runs, ..Batch::default() })?;
        stage.commit()?;
    }
    Ok(())
}
