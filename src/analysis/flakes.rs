//! The flaky tests, for `onset flakes` and for the report.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use regex::RegexSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::quarantine::Watched;
use super::records::AllRecords;
use super::{Analysis, Context, Selection};
use crate::config::Config;
use crate::facts::flake_cost::{self, Trend};
use crate::facts::flaky::WINDOW_DAYS;
use crate::facts::test_name::parents;
use crate::history;
use crate::lake::Snapshot;
use crate::model::stats::wilson;
use crate::model::{Counts, History, RunIndex, Scope, TestIndex, Time};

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
        let all = analysis.all_records(selection, inquiry.snapshot, inquiry.config)?;
        Flakes::new((&analysis, &all), selection, (inquiry.snapshot, inquiry.config), limit)
    })
}

impl Flakes {
    pub(super) fn new(
        (analysis, all): (&Analysis, &[AllRecords]),
        selection: &Selection,
        (snapshot, config): (&Snapshot, &Config),
        limit: usize,
    ) -> Result<Flakes> {
        let (wanted, steps) = (Scope::of(&selection.variants), config.detect.steps()?);
        let mut found = Vec::from_iter(all.iter().flat_map(|all| of_history(analysis, all, &wanted, &steps)));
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
            notes: selection.age_notes(all.iter().map(|it| it.records.history)),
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
    all: &AllRecords<'a>,
    wanted: &Scope,
    steps: &RegexSet,
) -> Vec<(Flake, Vec<(&'a History, RunIndex)>)> {
    let (records, history) = (&all.records, all.records.history);
    let flake = |test: TestIndex| {
        let name = &history.tests[test];
        let record = all.of_test[test].as_ref().filter(|it| it.is_flaky() && !steps.is_match(name))?;
        let incidents = all.incidents.get(name.as_str()).map_or(&[][..], Vec::as_slice);
        if incidents.iter().any(|incident| incident.ended().is_none()) {
            return None;
        }
        let losses = flake_cost::losses(records, (name, record), incidents, |job| wanted.contains(job));
        let (trend, [earlier, recent]) = flake_cost::trend(history, record);
        let flake = Flake {
            release: history.release.clone(),
            test: name.clone(),
            runs: record.runs,
            failures: record.failures,
            retries: record.retries,
            rate: record.rate(),
            days: record.days,
            proofs: record.proofs,
            url: record.faults.last().and_then(|newest| history.runs[newest.run].url.clone()),
            message: record.message(history).cloned(),
            since: flake_cost::since(history, test, record, incidents),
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
    (0..history.tests.len()).into_par_iter().map(TestIndex::new).filter_map(flake).collect()
}
