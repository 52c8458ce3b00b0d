//! The result of `onset status`: what the lake holds, and whether it is sound.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::Context;
use crate::config::Config;
use crate::facts::misdated;
use crate::facts::test_name::{self, Churn, Naming};
use crate::history::{self, Loaded, View, release_order};
use crate::lake::{Inventory, Snapshot, StoredRun};
use crate::model::{RunState, Time};

/// The most misdated runs that are named.
const MISDATED_SHOWN: usize = 5;

#[derive(Serialize, JsonSchema)]
pub struct Status {
    /// The lake's folder or URL.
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
    let snapshot = context.lake()?.snapshot_as_it_is()?;
    let inventory = snapshot.inspect()?;
    let sound = inventory.problems.is_empty();
    let releases = match holdings(&snapshot, &context.config) {
        // The inventory already lists the damage that caused this error.
        Err(_) if !sound => Vec::new(),
        holdings => holdings?,
    };
    let notes = match (sound, releases.is_empty()) {
        (false, _) => vec![],
        (true, true) => vec![context.empty_lake()],
        (true, false) => notes(&snapshot, &context.config)?,
    };
    let lake = context.lake_dir().display().to_string();
    Ok(Status { lake, inventory, sound, checked_at: Time::now(), releases, notes })
}

/// A warning for each entry of `[renames]` that does nothing.
pub(super) fn idle_renames(naming: &Naming) -> impl Iterator<Item = String> {
    naming.unused_renames.iter().map(|key| format!("The entry {key:?} of [renames] matches no test."))
}

/// What is no damage, but makes answers worse.
fn notes(snapshot: &Snapshot, config: &Config) -> Result<Vec<String>> {
    let Loaded { histories, runs, naming, .. } = history::load_with_sources(snapshot, config, &View::default())?;
    let mut notes: Vec<String> = idle_renames(&naming).collect();
    for history in histories.iter().filter(|history| !history.presubmits) {
        for Churn { job, examples } in test_name::churn(history) {
            let (job, [a, b]) = (&history.jobs[job].name, [0, 1].map(|place| &history.tests[examples[place]]));
            notes.push(format!(
                "Test names in {job} change from run to run, such as {a:?} and {b:?}, so those tests have no history. \
                 A pattern in [renames] can join them."
            ));
        }
    }
    let now = Time::now();
    let future = runs.iter().map(|it| &it.run).filter(|run| misdated::is_in_the_future(run.started_at, now));
    let late = histories.iter().flat_map(|history| {
        let after = history.runs.iter().filter(|run| run.started_at > history.as_of);
        after.map(|run| (&history.job_of(run).name, &run.id, run.started_at))
    });
    for (job, id, start) in future.map(|run| (&run.job, &run.id, run.started_at)).chain(late).take(MISDATED_SHOWN) {
        notes.push(format!(
            "Run {id:?} of {job} is dated {start} UTC, far after the others, so it does not count as the newest. \
             If that date is wrong, `onset forget` removes the run."
        ));
    }
    Ok(notes)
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
