//! Puts regressions into a history on purpose.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::model::{DAY, Failure, History, Job, Scope, Time};

/// The runs that a test needs in a drop's scope, before and after it begins.
pub const MIN_RUNS_BEFORE: usize = 10;
pub const MIN_RUNS_AFTER: usize = 5;
/// A test that fails this often is broken already.
const UNHEALTHY: f64 = 0.3;
/// Drops last about a week, or this many runs of the busiest job if that is longer.
const STRETCH_RUNS: usize = 20;
/// They begin in this first part of the stretch, so that each has time to show.
const ONSET_PART: f64 = 0.3;
const ATTEMPTS: usize = 200;

/// The end of a history, where drops are planted. It is never more than a third of the runs.
pub struct Stretch {
    /// Its first run.
    pub start: usize,
    /// Its runs, for each job that has some.
    runs_of_jobs: Vec<Vec<usize>>,
}

impl Stretch {
    /// `None` if the history is too short for any drop.
    pub fn of(history: &History) -> Option<Stretch> {
        let runs = &history.runs;
        if runs.len() < MIN_RUNS_BEFORE + MIN_RUNS_AFTER {
            return None;
        }
        let mut runs_of_jobs = vec![vec![]; history.jobs.len()];
        runs.iter().enumerate().for_each(|(place, run)| runs_of_jobs[run.job as usize].push(place));
        let week_ago = runs.last()?.at - 7 * DAY;
        let by_time = runs.partition_point(|run| run.at <= week_ago);
        let by_runs = runs_of_jobs.iter().filter_map(|runs| runs.iter().nth_back(STRETCH_RUNS - 1).copied()).max();
        let start = by_time.min(by_runs.unwrap_or(0)).max(runs.len() * 2 / 3);
        runs_of_jobs.iter_mut().for_each(|runs| runs.retain(|&run| run >= start));
        runs_of_jobs.retain(|runs| !runs.is_empty());
        Some(Stretch { start, runs_of_jobs })
    }
}

/// One test that fails more often, in one scope, from some run on.
pub struct Plant {
    pub test: u32,
    /// The share of its passes that become failures.
    pub drop: f64,
    /// The jobs in scope that ran the test after the onset.
    pub jobs: BTreeSet<String>,
    /// The starts of the runs that have the cause, ascending. Never empty.
    pub starts: Vec<Time>,
    /// The start of the first run that it failed. A small drop may never strike.
    pub first_failure: Option<Time>,
}

/// Plants each of `drops` that there is room for, in a test of its own.
pub fn plant(history: &mut History, stretch: &Stretch, is_step: &[bool], drops: &[f64], rng: &mut Rng) -> Vec<Plant> {
    let mut taken = is_step.to_vec();
    let mut plants = vec![];
    for &drop in drops {
        let Some((test, runs)) = (0..ATTEMPTS).find_map(|_| site(history, stretch, &taken, rng)) else { break };
        taken[test as usize] = true;
        let failures = &mut history.failures[test as usize];
        let struck: Vec<u32> = runs.iter().copied().filter(|&run| rng.f64() < drop && !failed(failures, run)).collect();
        failures.retain(|failure| struck.binary_search(&failure.run).is_err());
        failures.extend(struck.iter().map(|&run| Failure { run, flake: false, signature: 0 }));
        failures.sort_unstable_by_key(|failure| failure.run);

        let start = |&run: &u32| history.runs[run as usize].started_at;
        let mut starts: Vec<Time> = runs.iter().map(start).collect();
        starts.sort_unstable();
        let jobs = runs.iter().map(|&run| history.job_of(&history.runs[run as usize]).name.clone()).collect();
        plants.push(Plant { test, drop, jobs, starts, first_failure: struck.iter().map(start).min() });
    }
    plants
}

/// Draws a job, one of its tests, a scope around the job and a moment. Gives the test and its runs in scope from
/// then on, if it is healthy there and has run often enough.
fn site(history: &History, stretch: &Stretch, taken: &[bool], rng: &mut Rng) -> Option<(u32, Vec<u32>)> {
    let of_job = rng.choice(&stretch.runs_of_jobs)?;
    let anchor = &history.runs[*rng.choice(of_job)?];
    let test = *rng.choice(&history.rosters[anchor.roster as usize]).filter(|&&test| !taken[test as usize])?;
    let scope = scope_around(history, history.job_of(anchor), rng);
    let inside: Vec<bool> = history.jobs.iter().map(|job| scope.contains(job)).collect();
    let delay = (history.runs.len() - stretch.start) as f64 * ONSET_PART * rng.f64();
    let onset = history.runs[stretch.start + delay as usize].at;

    let ran = (0..).zip(&history.runs).filter(|(_, run)| inside[run.job as usize] && history.ran(run, test));
    let (before, after): (Vec<u32>, Vec<u32>) =
        ran.map(|(place, _)| place).partition(|&place| history.runs[place as usize].at < onset);
    let failures = before.iter().filter(|&&run| failed(&history.failures[test as usize], run)).count();
    let healthy = (failures as f64) < UNHEALTHY * before.len() as f64;
    (healthy && before.len() >= MIN_RUNS_BEFORE && after.len() >= MIN_RUNS_AFTER).then_some((test, after))
}

/// All jobs, those that share one or two variants with `job`, or `job` alone, with equal chances.
fn scope_around(history: &History, job: &Job, rng: &mut Rng) -> Scope {
    let divides = |(dimension, value): &(&String, &String)| {
        history.jobs.iter().any(|other| other.variants.get(*dimension) != Some(*value))
    };
    let mut variants: Vec<_> = job.variants.iter().filter(divides).collect();
    rng.shuffle(&mut variants);
    let entry = |dimension: &str, value: &String| (dimension.to_owned(), vec![value.clone()]);
    Scope(match rng.u8(0..4) {
        3 => [entry(Scope::JOB, &job.name)].into(),
        shared => variants.into_iter().take(shared.into()).map(|(dimension, value)| entry(dimension, value)).collect(),
    })
}

fn failed(failures: &[Failure], run: u32) -> bool {
    failures.binary_search_by_key(&run, |failure| failure.run).is_ok_and(|place| !failures[place].flake)
}
