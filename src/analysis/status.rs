//! The result of `onset status`: what the lake holds, and whether it is sound.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::Context;
use crate::config::Config;
use crate::history::release_order;
use crate::lake::{Inventory, Snapshot, StoredRun};
use crate::model::{RunState, Time};

#[derive(Serialize, JsonSchema)]
pub struct Status {
    /// The lake's folder.
    pub lake: String,
    #[serde(flatten)]
    pub inventory: Inventory,
    pub sound: bool,
    /// The moment that ages are counted from.
    pub checked_at: Time,
    /// Empty if damage keeps the lake from being read.
    pub releases: Vec<Holding>,
    pub notes: Vec<String>,
}

/// What the lake has of one release.
#[derive(Default, Serialize, JsonSchema)]
pub struct Holding {
    pub release: Option<String>,
    pub jobs: usize,
    pub runs: u64,
    /// How many of the runs are pending or aborted, and how many test a pull request.
    pub unfinished_runs: u64,
    pub presubmit_runs: u64,
    /// The sum of passes, failures and flakes. Skips are not counted.
    pub results: u64,
    /// Passes that needed no retry.
    pub passes: u64,
    pub failures: u64,
    pub flakes: u64,
    pub skips: u64,
    pub first_run: Option<Time>,
    pub newest_run: Option<Time>,
    pub payloads: usize,
    pub changes: usize,
    pub newest_payload: Option<Time>,
}

/// Damage to the lake is no error: the result describes it.
pub fn status(context: &Context) -> Result<Status> {
    let snapshot = context.snapshot()?;
    let inventory = snapshot.inspect()?;
    let sound = inventory.problems.is_empty();
    let releases = match holdings(&snapshot, &context.config) {
        // The inventory already lists the damage that caused this error.
        Err(_) if !sound => Vec::new(),
        holdings => holdings?,
    };
    let notes = (sound && releases.is_empty()).then(|| context.empty_lake()).into_iter().collect();
    let lake = context.lake_dir().display().to_string();
    Ok(Status { lake, inventory, sound, checked_at: Time::now(), releases, notes })
}

fn holdings(snapshot: &Snapshot, config: &Config) -> Result<Vec<Holding>> {
    let runs = snapshot.runs()?;
    let mut releases = BTreeMap::new();
    let mut all: BTreeMap<Option<String>, (Holding, BTreeSet<&str>)> = BTreeMap::new();
    for stored @ StoredRun { run, .. } in &runs {
        let release = releases
            .entry((&run.job, &run.release, &run.variants))
            .or_insert_with(|| config.classify(&run.job, run.release.as_deref(), &run.variants).0);
        let (holding, jobs) = all.entry(release.clone()).or_default();
        jobs.insert(&run.job);
        add(holding, stored);
    }
    for payload in snapshot.catalog(None)?.payloads {
        let (holding, _) = all.entry(payload.release).or_default();
        holding.payloads += 1;
        holding.changes += payload.changes.map_or(0, |changes| changes.len());
        holding.newest_payload = Some(payload.created_at);
    }
    let mut holdings: Vec<Holding> =
        all.into_iter().map(|(release, (holding, jobs))| Holding { release, jobs: jobs.len(), ..holding }).collect();
    holdings.sort_by(|a, b| release_order(&a.release, &b.release));
    Ok(holdings)
}

/// Counts one run. Runs must be added oldest first.
fn add(holding: &mut Holding, StoredRun { run, passes, failures, flakes, skips, .. }: &StoredRun) {
    let [passes, failures, flakes, skips] = [*passes, *failures, *flakes, *skips].map(u64::from);
    holding.runs += 1;
    holding.unfinished_runs += u64::from(run.state != RunState::Finished);
    holding.presubmit_runs += u64::from(run.pr.is_some());
    holding.results += passes + failures + flakes;
    holding.passes += passes;
    holding.failures += failures;
    holding.flakes += flakes;
    holding.skips += skips;
    holding.first_run.get_or_insert(run.started_at);
    holding.newest_run = Some(run.started_at);
}
