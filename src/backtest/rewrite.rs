//! Makes copies of a history: with its runs shuffled, or as it stood at an earlier time.

use fastrand::Rng;

use crate::model::{History, HistoryRun, JobIndex, Measured, PerRun, Reading, RunIndex, Time};

/// Shuffles the results among each job's runs, and keeps the results of one run together. Flaky tests, broken jobs and
/// runs in which most tests fail are all still there, but nothing changes over time.
pub fn shuffled(history: &History, rng: &mut Rng) -> History {
    let mut of_job = history.per_job(vec![]);
    history.runs.iter_enumerated().for_each(|(place, run)| of_job[run.job].push(place));
    let (mut runs, mut places) = (history.runs.clone(), history.per_run(None));
    for own in of_job {
        let mut reordered: Vec<RunIndex> = own.clone();
        rng.shuffle(&mut reordered);
        for (from, to) in own.into_iter().zip(reordered) {
            places[from] = Some(to);
            runs[to].roster = history.runs[from].roster;
        }
    }
    rebuilt(history, runs, &places)
}

/// The history with only the runs that started at or before `time`.
pub fn until(history: &History, time: Time) -> History {
    let mut runs = PerRun::new();
    let keep = |run: &HistoryRun| (run.started_at <= time).then(|| runs.push(run.clone()));
    let places: PerRun<_> = history.runs.iter().map(keep).collect();
    rebuilt(history, runs, &places)
}

/// A history of `runs`, as of the newest of them. For each old run, `places` gives the new run that takes its results,
/// or `None` to drop them.
fn rebuilt(history: &History, mut runs: PerRun<HistoryRun>, places: &PerRun<Option<RunIndex>>) -> History {
    let mut jobs: Vec<JobIndex> = runs.iter().map(|run| run.job).collect();
    jobs.sort_unstable();
    jobs.dedup();
    runs.iter_mut().for_each(|run| run.job = JobIndex::new(jobs.partition_point(|&job| job < run.job)));
    let readings = |readings: &Vec<Reading>| moved(readings, places, |reading| &mut reading.run);
    let measured =
        |it: &Measured| Measured { test: it.test.clone(), metric: it.metric.clone(), readings: readings(&it.readings) };
    History {
        release: history.release.clone(),
        presubmits: history.presubmits,
        as_of: runs.iter().map(|run| run.started_at).max().unwrap_or(history.as_of),
        jobs: jobs.iter().map(|&job| history.jobs[job].clone()).collect(),
        tests: history.tests.clone(),
        runs,
        rosters: history.rosters.clone(),
        failures: history.failures.iter().map(|all| moved(all, places, |failure| &mut failure.run)).collect(),
        signatures: history.signatures.clone(),
        timings: history.timings.iter().map(readings).collect(),
        metrics: history.metrics.iter().map(measured).collect(),
        ways: Default::default(),
        informing: history.informing.clone(),
        failing_namesakes: Default::default(),
    }
}

fn moved<T: Copy>(results: &[T], places: &PerRun<Option<RunIndex>>, run_of: fn(&mut T) -> &mut RunIndex) -> Vec<T> {
    let mut results = results.to_vec();
    results.retain_mut(|result| places[*run_of(result)].map(|place| *run_of(result) = place).is_some());
    results.sort_unstable_by_key(|&(mut result)| *run_of(&mut result));
    results
}
