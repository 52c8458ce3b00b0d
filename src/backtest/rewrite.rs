//! Copies of a history with its runs dealt out afresh, or cut short.

use fastrand::Rng;

use crate::model::{Failure, History, HistoryRun, Time, Timing};

/// Deals each job's results out to its runs at random, a whole run at a time. Flaky tests, broken jobs and runs that
/// fail wholesale all stay; only change over time goes.
pub fn shuffled(history: &History, rng: &mut Rng) -> History {
    let mut of_job = vec![vec![]; history.jobs.len()];
    (0..).zip(&history.runs).for_each(|(place, run)| of_job[run.job as usize].push(place));
    let (mut runs, mut places) = (history.runs.clone(), vec![None; history.runs.len()]);
    for own in of_job {
        let mut dealt: Vec<u32> = own.clone();
        rng.shuffle(&mut dealt);
        for (from, to) in own.into_iter().zip(dealt) {
            places[from as usize] = Some(to);
            runs[to as usize].roster = history.runs[from as usize].roster;
        }
    }
    rebuilt(history, runs, &places)
}

/// The history as it stood when the runs started up to `time` were in.
pub fn until(history: &History, time: Time) -> History {
    let mut runs = vec![];
    let keep = |run: &HistoryRun| {
        (run.started_at <= time).then(|| {
            runs.push(run.clone());
            runs.len() as u32 - 1
        })
    };
    let places: Vec<_> = history.runs.iter().map(keep).collect();
    rebuilt(history, runs, &places)
}

/// A history of `runs`, judged as of the newest. `places` says which of them gets each old run's results.
fn rebuilt(history: &History, mut runs: Vec<HistoryRun>, places: &[Option<u32>]) -> History {
    let mut jobs: Vec<u32> = runs.iter().map(|run| run.job).collect();
    jobs.sort_unstable();
    jobs.dedup();
    runs.iter_mut().for_each(|run| run.job = jobs.partition_point(|&job| job < run.job) as u32);
    History {
        release: history.release.clone(),
        presubmits: history.presubmits,
        as_of: runs.iter().map(|run| run.started_at).max().unwrap_or(history.as_of),
        jobs: jobs.iter().map(|&job| history.jobs[job as usize].clone()).collect(),
        tests: history.tests.clone(),
        runs,
        rosters: history.rosters.clone(),
        failures: moved(&history.failures, places, |failure: &mut Failure| &mut failure.run),
        signatures: history.signatures.clone(),
        timings: moved(&history.timings, places, |timing: &mut Timing| &mut timing.run),
    }
}

fn moved<T: Copy>(by_test: &[Vec<T>], places: &[Option<u32>], run_of: fn(&mut T) -> &mut u32) -> Vec<Vec<T>> {
    let move_all = |results: &Vec<T>| {
        let mut results = results.clone();
        results.retain_mut(|result| places[*run_of(result) as usize].map(|place| *run_of(result) = place).is_some());
        results.sort_unstable_by_key(|&(mut result)| *run_of(&mut result));
        results
    };
    by_test.iter().map(move_all).collect()
}
