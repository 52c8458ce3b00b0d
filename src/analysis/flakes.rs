//! The flaky tests, for `onset flakes` and for the report.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use regex::RegexSet;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::quarantine::Watched;
use super::{Analysis, Context, Selection};
use crate::config::Config;
use crate::facts::flake_cost::{self, Trend};
use crate::facts::flaky::{FEWEST_OCCASIONS, Records, WINDOW_DAYS};
use crate::facts::test_name::parents;
use crate::history;
use crate::lake::Snapshot;
use crate::model::stats::wilson;
use crate::model::{Counts, History, Incident, PerJob, RunIndex, Scope, TestIndex, Time};

/// The result of `onset flakes`.
#[derive(Serialize, JsonSchema)]
pub struct Flakes {
    /// The figures are of this many days, up to each release's as-of time.
    pub days: i64,
    /// The costliest first.
    pub flakes: Vec<Flake>,
    /// How many more there are beyond `--limit`.
    pub omitted: usize,
    /// How many flaky tests are left out because they failed no run, and only needed retries.
    pub only_retried: usize,
    /// Every quarantined test, flaky or not. Those that need a person come first.
    pub quarantined: Vec<Watched>,
    pub notes: Vec<String>,
}

/// A flaky test's results on main in the last 28 days, outside its incidents and outages, in the jobs where it has passed.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Flake {
    pub release: Option<String>,
    pub test: String,
    pub runs: u32,
    pub failures: u32,
    /// Passes that needed a retry.
    pub retries: u32,
    /// The share of runs that failed or needed a retry.
    pub rate: f64,
    /// On how many days it failed or needed a retry.
    pub days: usize,
    /// On how many unrelated commits, in PRs too, it both failed and passed.
    pub proofs: usize,
    /// The newest run in which it failed or needed a retry.
    pub url: Option<String>,
    /// The signature of its commonest message.
    pub message: Option<String>,
    /// When it began to flake, which may be before those days. Null if it has flaked only in PRs.
    pub since: Option<Time>,
    pub trend: Trend,
    /// The runs of the last 7 days, and those before them. A pass is one that needed no retry.
    pub recent: Counts,
    pub earlier: Counts,
    pub owners: Vec<String>,
    pub cost: FlakeCost,
    /// A quarantine is in force.
    pub quarantined: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct FlakeCost {
    /// On main and in PRs. A run that several flakes failed counts for each.
    pub failed_runs: usize,
    /// How many PRs had such a run. Null if the lake has no runs of PRs.
    pub pull_requests: Option<usize>,
    /// How many of those runs were repeated on the same commit.
    pub reruns: usize,
    /// How long the repeats took. Null if one has no times.
    pub rerun_minutes: Option<f64>,
}

pub fn flakes(context: &Context, selection: &Selection, limit: usize) -> Result<Flakes> {
    context.inquire(selection, None, |inquiry| {
        let analysis = inquiry.reusing()?;
        selection.check_owner(&analysis.owners, &analysis.histories)?;
        Flakes::new(&analysis, selection, (inquiry.snapshot, inquiry.config), limit)
    })
}

impl Flakes {
    pub fn new(
        analysis: &Analysis,
        selection: &Selection,
        (snapshot, config): (&Snapshot, &Config),
        limit: usize,
    ) -> Result<Flakes> {
        analysis.read_long_ways(snapshot, config)?;
        let (wanted, steps) = (Scope::of(&selection.variants), config.detect.steps()?);
        let is_chosen =
            |it: &&History| !it.presubmits && (selection.release.is_none() || it.release == selection.release);
        let histories = || analysis.histories.iter().filter(is_chosen);
        let mut found = Vec::from_iter(histories().flat_map(|history| of_history(analysis, history, &wanted, &steps)));
        // A test that fails just as often as its subtest is the same flake.
        let key = |flake: &Flake, test: &str| (flake.release.clone(), test.to_owned(), flake.failures, flake.retries);
        let echoes = BTreeSet::from_iter(found.iter().flat_map(|(it, _)| parents(&it.test).map(|test| key(it, test))));
        found.retain(|(flake, _)| !echoes.contains(&key(flake, &flake.test)));
        found.retain(|(flake, _)| selection.lists(&flake.owners));
        let only_retried = found.extract_if(.., |(flake, _)| flake.cost.failed_runs == 0).count();
        found.sort_by(|(a, _), (b, _)| {
            b.cost.failed_runs.cmp(&a.cost.failed_runs).then(b.badness().total_cmp(&a.badness()))
        });
        let omitted = found.len().saturating_sub(limit);
        found.truncate(limit);

        let mut quarantined = analysis.watched(config)?;
        quarantined.retain(|watched| selection.lists(&watched.owners));
        let key = |&(history, run): &(&History, RunIndex)| (history.release.clone(), history.presubmits, run);
        let reruns = BTreeMap::from_iter(found.iter().flat_map(|it| &it.1).map(|rerun| (key(rerun), *rerun)));
        let lengths = history::lengths(snapshot, &Vec::from_iter(reruns.values().copied()))?;
        let lengths = BTreeMap::from_iter(reruns.into_keys().zip(lengths));
        let complete = |(mut flake, reruns): (Flake, Vec<_>)| {
            let seconds = reruns.iter().try_fold(0.0, |sum, rerun| Some(sum + lengths[&key(rerun)]?));
            flake.cost.rerun_minutes = seconds.map(|seconds| (seconds / 6.0).round() / 10.0);
            let mut quarantines = quarantined.iter().map(|it| &it.standing.quarantine);
            Flake { quarantined: quarantines.any(|it| it.in_force && it.test == flake.test), ..flake }
        };
        let flakes = found.into_iter().map(complete).collect();
        Ok(Flakes {
            days: WINDOW_DAYS,
            flakes,
            omitted,
            only_retried,
            quarantined,
            notes: selection.age_notes(histories()),
        })
    }
}

impl Flake {
    /// The low end of the rate's 95% interval, so that three bad runs of four do not lead a list.
    fn badness(&self) -> f64 {
        wilson(Counts { runs: self.runs, passes: self.failures + self.retries }).0
    }
}

/// The tests that are flaky in the `wanted` jobs, each with the reruns that it caused. Rows for CI steps are left out, and
/// so are tests that have an open incident.
fn of_history<'a>(
    analysis: &'a Analysis,
    history: &'a History,
    wanted: &Scope,
    steps: &RegexSet,
) -> Vec<(Flake, Vec<(&'a History, RunIndex)>)> {
    let of_prs = analysis.histories.iter().filter(|it| it.is_of_prs_to(history));
    let end = of_prs.map(|it| it.as_of).fold(history.as_of, Time::max).min(history.as_of + History::OLD);
    let records = Records::new(history, &analysis.histories, steps, end);
    let is_wanted: PerJob<bool> = history.jobs.iter().map(|job| wanted.contains(job)).collect();
    // Most tests fail too seldom to be flaky, and counting their failures is far quicker than their record.
    let is_candidate = |&(test, name): &(TestIndex, &String)| {
        records.failures_in_window(test) >= FEWEST_OCCASIONS && !steps.is_match(name)
    };
    let mut incidents_of = FxHashMap::<&str, Vec<&Incident>>::default();
    for incident in analysis.upheld().iter().filter(|it| history.holds(it) && !it.kind.is_measured()) {
        incident.tests.iter().for_each(|test| incidents_of.entry(&test.name).or_default().push(incident));
    }
    let candidates: Vec<_> = history.tests.iter_enumerated().filter(is_candidate).collect();
    let flake = |(test, name): (TestIndex, &String)| {
        let incidents = incidents_of.get(name.as_str()).map_or(&[][..], Vec::as_slice);
        if incidents.iter().any(|incident| incident.ended().is_none()) {
            return None;
        }
        let record = Some(records.anywhere(test, incidents, |job| is_wanted[job])).filter(|it| it.is_flaky())?;
        let losses = flake_cost::losses(&records, (name, &record), incidents, |job| wanted.contains(job));
        let (trend, [earlier, recent]) = flake_cost::trend(history, &record);
        let faults = || record.results.iter().filter_map(|it| it.1);
        let mut signatures = BTreeMap::<u32, usize>::new();
        faults().filter(|it| it.signature > 0).for_each(|it| *signatures.entry(it.signature).or_default() += 1);
        let commonest = signatures.into_iter().min_by_key(|it| Reverse(it.1));
        let flake = Flake {
            release: history.release.clone(),
            test: name.clone(),
            runs: record.runs,
            failures: record.failures,
            retries: record.retries,
            rate: record.rate(),
            days: record.days,
            proofs: record.proofs,
            url: faults().next_back().and_then(|newest| history.runs[newest.run].url.clone()),
            message: commonest.map(|(signature, _)| history.signatures[signature as usize].clone()),
            since: flake_cost::since(history, test, &record, incidents),
            trend,
            recent,
            earlier,
            owners: analysis.owners.of_test(name),
            cost: FlakeCost {
                failed_runs: losses.failed_runs,
                pull_requests: (records.histories().len() > 1).then_some(losses.pull_requests.len()),
                reruns: losses.reruns.len(),
                rerun_minutes: None,
            },
            quarantined: false,
        };
        Some((flake, losses.reruns))
    };
    candidates.into_par_iter().filter_map(flake).collect()
}
