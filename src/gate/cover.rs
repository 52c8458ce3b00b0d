//! Which failures an incident covers, and which of those its waiver does.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::incident_runs::IncidentRuns;
use super::params::carry::{BATCH, FIRST_RUNS, SPARED_AFTER};
use super::runs::{Failed, Runs};
use crate::facts::{coverage, way};
use crate::model::{Incident, JobIndex, RunIndex, TestIndex};

/// A failure: its run, and its place among that run's failures.
type Place = (RunIndex, usize);

/// Sets `incident` and `is_waived` of each failure, and [`Runs::flaked`].
pub fn mark(runs: &mut Runs, incidents: &[Incident]) {
    let mut of_test = FxHashMap::<TestIndex, Vec<usize>>::default();
    let accounts =
        |it: &Incident| !it.presubmits && IncidentRuns::new(it, FxHashSet::default()).accounts_for_failures();
    for (number, incident) in incidents.iter().enumerate().filter(|(_, it)| accounts(it)) {
        rows(runs, incident).for_each(|test| of_test.entry(test).or_default().push(number));
    }
    let (mut covered, mut old_ways) = (vec![vec![]; incidents.len()], vec![FxHashSet::default(); incidents.len()]);
    for (index, run) in runs.all.iter_enumerated() {
        let leg = &runs.legs[run.leg];
        for (place, failed) in run.failed.iter().enumerate() {
            for &number in
                of_test.get(&failed.test).into_iter().flatten().filter(|&&it| leg.history.holds(&incidents[it]))
            {
                match coverage::of(&incidents[number], leg.job, run.facts.at) {
                    coverage::Coverage::Covered => covered[number].push((index, place)),
                    coverage::Coverage::BeganLater => {
                        _ = old_ways[number].insert((failed.test, way::signature(failed.way)))
                    }
                    _ => {}
                }
            }
        }
    }
    for ((number, mut failures), old_ways) in covered.into_iter().enumerate().zip(old_ways) {
        let incident = &incidents[number];
        for (run, place) in waived(runs, incident, &failures) {
            runs.all[run].failed[place].is_waived = true;
        }
        // A flaky test that broke goes on flaking in its old way once it is mended. That is not the incident's doing.
        let is_old = |&place: &Place| old_ways.contains(&(at(runs, place).test, way::signature(at(runs, place).way)));
        let first = Vec::from_iter(by_run(&failures).take(FIRST_RUNS));
        let mut flaked = FxHashSet::default();
        if let Some(last_new) = first.iter().rposition(|run| !run.iter().all(is_old))
            && 2 * first[..=last_new].iter().filter(|run| run.iter().all(is_old)).count() <= last_new
            && last_new > 0
        {
            let only_old = by_run(&failures).filter(|run| run.iter().all(is_old));
            flaked.extend(only_old.map(|run| (&*runs.job_of(run[0].0).name, &*runs.all[run[0].0].facts.id)));
            failures.retain(|place| !is_old(place));
        }
        failures.into_iter().for_each(|(run, place)| runs.all[run].failed[place].incident = Some(number as u32));
        runs.flaked.push(flaked);
    }
}

/// Those of an incident's `failures` that its waiver covers: they are in a way, a test and a job that it had by then. A
/// batch of tests may gain more, and so may a job that had hardly run.
fn waived(runs: &Runs, incident: &Incident, failures: &[Place]) -> Vec<Place> {
    let Some((waiver, &(first, _))) = incident.waiver().zip(failures.first()) else { return vec![] };
    let start = |run: RunIndex| runs.all[run].facts.started_at;
    let until = waiver.seen_until.or(by_run(failures).take(FIRST_RUNS).map(|run| start(run[0].0)).max());
    let seen = || failures.iter().filter(|place| Some(start(place.0)) <= until);
    let ways = BTreeSet::from_iter(seen().map(|&place| at(runs, place).way.as_str()));
    let tests = FxHashSet::from_iter(seen().map(|&place| at(runs, place).test));
    let mut legs = FxHashMap::from_iter(seen().map(|place| (runs.all[place.0].leg, true)));
    let was_spared = |leg: JobIndex, test: TestIndex| {
        let all = &runs.legs[leg].runs;
        let since = all[all.partition_point(|&run| run < first)..].iter();
        since.filter(|&&run| Some(start(run)) <= until && runs.passed(run, test)).nth(SPARED_AFTER - 1).is_some()
    };
    let mut answers = FxHashMap::default();
    let is_waived = |&place: &Place| {
        let (leg, Failed { test, way, .. }) = (runs.all[place.0].leg, *at(runs, place));
        (tests.len() >= BATCH || tests.contains(&test))
            && *legs.entry(leg).or_insert_with(|| !was_spared(leg, test))
            && *answers.entry(way).or_insert_with(|| way::is_known(way, &ways))
    };
    failures.iter().copied().filter(is_waived).collect()
}

fn at<'a, 'b>(runs: &'b Runs<'a>, (run, place): Place) -> &'b Failed<'a> {
    &runs.all[run].failed[place]
}

fn by_run(failures: &[Place]) -> impl Iterator<Item = &[Place]> {
    failures.chunk_by(|a, b| a.0 == b.0)
}

/// The rows whose failures are the incident's. Steps count only if they fail by themselves, and not because tests do.
pub fn rows(runs: &Runs, incident: &Incident) -> impl Iterator<Item = TestIndex> {
    let has_only_steps = incident.tests.iter().all(|test| test.step);
    incident.tests.iter().filter(move |test| !test.step || has_only_steps).filter_map(|test| runs.test(&test.name))
}
