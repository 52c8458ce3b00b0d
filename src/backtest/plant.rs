//! Plants synthetic drops in pass rate in a history.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::model::{DAY, Failure, History, Job, PerJob, PerTest, RunIndex, Scope, TestIndex, Time};

/// The runs that a test needs in a drop's scope, before and after it begins.
pub const MIN_RUNS_BEFORE: usize = 10;
pub const MIN_RUNS_AFTER: usize = 5;
/// A test that fails this often is broken already.
const UNHEALTHY: f64 = 0.3;
/// Drops last about a week, or this many runs of the busiest job if that is longer.
const PERIOD_RUNS: usize = 20;
/// A drop begins within this first share of the period, so that it has time to show.
const ONSET_PART: f64 = 0.3;
const ATTEMPTS: usize = 200;

/// The last part of a history, in which drops are planted. It never has more than a third of the runs.
pub struct DropPeriod {
    /// The period's first run.
    pub start: RunIndex,
    /// The period's runs, grouped by job. Jobs with no run in it are left out.
    runs_of_jobs: Vec<Vec<RunIndex>>,
}

impl DropPeriod {
    /// `None` if the history is too short for any drop.
    pub fn of(history: &History) -> Option<DropPeriod> {
        let runs = &history.runs;
        if runs.len() < MIN_RUNS_BEFORE + MIN_RUNS_AFTER {
            return None;
        }
        let mut runs_of_jobs = history.per_job(vec![]);
        runs.iter_enumerated().for_each(|(place, run)| runs_of_jobs[run.job].push(place));
        let week_ago = runs.last()?.at - 7 * DAY;
        let by_time = RunIndex::new(runs.raw.partition_point(|run| run.at <= week_ago));
        let by_runs = runs_of_jobs.iter().filter_map(|runs| runs.iter().nth_back(PERIOD_RUNS - 1).copied()).max();
        let start = by_time.min(by_runs.unwrap_or(RunIndex::FIRST)).max(RunIndex::new(runs.len() * 2 / 3));
        runs_of_jobs.iter_mut().for_each(|runs| runs.retain(|&run| run >= start));
        runs_of_jobs.retain(|runs| !runs.is_empty());
        Some(DropPeriod { start, runs_of_jobs: runs_of_jobs.raw })
    }
}

/// One test that fails more often, in one scope, from some run on.
pub struct Plant {
    pub test: TestIndex,
    /// The share of its passes that become failures.
    pub drop: f64,
    /// The jobs in scope that ran the test after the onset.
    pub jobs: BTreeSet<String>,
    /// The starts of the runs that have the cause, ascending. Never empty.
    pub starts: Vec<Time>,
    /// The start of the first run that the drop made fail. `None` if it failed no run, as can happen with a small drop.
    pub first_failure: Option<Time>,
}

/// Plants each of `drops` in a different test. It stops early if it finds no more suitable tests.
pub fn plant(
    history: &mut History,
    period: &DropPeriod,
    is_step: &PerTest<bool>,
    drops: &[f64],
    rng: &mut Rng,
) -> Vec<Plant> {
    let mut taken = is_step.clone();
    let mut plants = vec![];
    for &drop in drops {
        let Some((test, runs)) = (0..ATTEMPTS).find_map(|_| pick_target(history, period, &taken, rng)) else { break };
        taken[test] = true;
        let failures = &mut history.failures[test];
        let struck: Vec<RunIndex> =
            runs.iter().copied().filter(|&run| rng.f64() < drop && !failed(failures, run)).collect();
        failures.retain(|failure| struck.binary_search(&failure.run).is_err());
        failures.extend(struck.iter().map(|&run| Failure { run, flake: false, signature: 0 }));
        failures.sort_unstable_by_key(|failure| failure.run);

        let start = |&run: &RunIndex| history.runs[run].started_at;
        let mut starts: Vec<Time> = runs.iter().map(start).collect();
        starts.sort_unstable();
        let jobs = runs.iter().map(|&run| history.job_of(&history.runs[run]).name.clone()).collect();
        plants.push(Plant { test, drop, jobs, starts, first_failure: struck.iter().map(start).min() });
    }
    plants
}

/// Picks a job, one of its tests, a scope that includes the job, and an onset, all at random. Returns the test and its
/// runs in the scope from the onset on, or `None` if the test is already broken there or has too few runs.
fn pick_target(
    history: &History,
    period: &DropPeriod,
    taken: &PerTest<bool>,
    rng: &mut Rng,
) -> Option<(TestIndex, Vec<RunIndex>)> {
    let of_job = rng.choice(&period.runs_of_jobs)?;
    let anchor = &history.runs[*rng.choice(of_job)?];
    let test = *rng.choice(&history.rosters[anchor.roster as usize]).filter(|&&test| !taken[test])?;
    let scope = scope_around(history, history.job_of(anchor), rng);
    let inside: PerJob<bool> = history.jobs.iter().map(|job| scope.contains(job)).collect();
    let delay = (history.runs.len() - period.start.index()) as f64 * ONSET_PART * rng.f64();
    let onset = history.runs[period.start + delay as usize].at;

    let ran = history.runs.iter_enumerated().filter(|(_, run)| inside[run.job] && history.ran(run, test));
    let (before, after): (Vec<RunIndex>, Vec<RunIndex>) =
        ran.map(|(place, _)| place).partition(|&place| history.runs[place].at < onset);
    let failures = before.iter().filter(|&&run| failed(&history.failures[test], run)).count();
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

fn failed(failures: &[Failure], run: RunIndex) -> bool {
    failures.binary_search_by_key(&run, |failure| failure.run).is_ok_and(|place| !failures[place].flake)
}
