//! How often a payload's jobs usually fail one test, several steady tests at once, or nearly everything.

use std::collections::BTreeMap;

use super::runs::Runs;
use crate::model::{Counts, JobIndex, RunIndex, TestIndex};

/// The most runs of one job that count.
const RUNS: usize = 100;
/// Fewer runs than this say nothing about a test.
pub const FEWEST_RUNS: u32 = 5;
/// A job's newest payloads are left out, since they may have a break that is not an incident yet.
const RECENT_PAYLOADS: usize = 3;
/// A steady test fails once, or in at most this share of its job's runs.
const STEADY: f64 = 0.05;
/// How many of a job's own runs the other jobs' rate is worth.
const BORROWED_RUNS: f64 = 10.0;
/// The failures that are assumed before any is seen.
const ASSUMED: f64 = 0.5;
/// Tests that fail together seldom do so independently, so more than this many are no rarer by assumption.
const INDEPENDENT: usize = 3;

#[derive(Default)]
struct JobPast {
    runs: Vec<RunIndex>,
    /// Beside `runs`, how many steady tests each failed.
    bursts: Vec<usize>,
    /// For each roster, one of its runs and their number, wholesale failures aside.
    alike: Vec<(RunIndex, u32)>,
    /// By test, wholesale failures aside.
    failures: BTreeMap<TestIndex, u32>,
}

pub struct Baseline<'a> {
    runs: &'a Runs<'a>,
    jobs: BTreeMap<JobIndex, JobPast>,
    /// The chance that a steady test fails in a run.
    stray: f64,
}

impl<'a> Baseline<'a> {
    /// From the earlier runs of the jobs of `own`, outside incidents.
    pub fn new(runs: &'a Runs<'a>, own: &[RunIndex]) -> Baseline<'a> {
        let all = &runs.history.runs;
        let mut jobs = BTreeMap::new();
        for &run in own {
            jobs.entry(all[run].job).or_insert_with(|| {
                let of_job = &runs.of_job[all[run].job];
                let mut earlier = &of_job[..of_job.partition_point(|&other| other < run)];
                for _ in 0..RECENT_PAYLOADS {
                    let newest = earlier.last().map(|&last| all[last].at);
                    let rest = earlier.partition_point(|&other| Some(all[other].at) < newest);
                    earlier = if rest >= FEWEST_RUNS as usize { &earlier[..rest] } else { earlier };
                }
                let calm = earlier.iter().rev().copied().filter(|&other| !runs.facts[other].troubled);
                let mut past = JobPast { runs: calm.take(RUNS).collect(), ..JobPast::default() };
                let facts = past.runs.iter().map(|&other| &runs.facts[other]).filter(|facts| !facts.wholesale);
                facts.flat_map(|facts| &facts.failed).for_each(|&test| *past.failures.entry(test).or_default() += 1);
                let burst =
                    |&other: &RunIndex| runs.facts[other].failed.iter().filter(|&&it| past.is_steady(it)).count();
                past.bursts = past.runs.iter().map(burst).collect();
                let mut alike = BTreeMap::new();
                for &other in past.runs.iter().filter(|&&other| !runs.facts[other].wholesale) {
                    alike.entry(all[other].roster).or_insert((other, 0)).1 += 1;
                }
                JobPast { alike: alike.into_values().collect(), ..past }
            });
        }
        let strays = jobs.values().flat_map(|past| past.failures.iter().filter(|(test, _)| past.is_steady(**test)));
        let strays: u32 = strays.map(|(_, failures)| failures).sum();
        let seen = jobs.values().flat_map(|past| &past.runs).chain(own.first());
        let results: usize = seen.map(|&run| runs.facts[run].size.max(1)).sum();
        Baseline { stray: (f64::from(strays) + ASSUMED) / results.max(1) as f64, runs, jobs }
    }

    /// For each job, wholesale failures aside.
    pub fn counts(&self, test: TestIndex) -> BTreeMap<JobIndex, Counts> {
        let count = |past: &JobPast| {
            let runs = past.alike.iter().filter(|&&(run, _)| self.runs.ran(run, test)).map(|(_, runs)| runs).sum();
            Counts { runs, passes: runs - past.failures.get(&test).unwrap_or(&0) }
        };
        self.jobs.iter().map(|(&job, past)| (job, count(past))).collect()
    }

    pub fn is_steady(&self, job: JobIndex, test: TestIndex) -> bool {
        self.jobs[&job].is_steady(test)
    }

    /// For each job, the chance that a run fails a test with these [`Baseline::counts`].
    pub fn test_rates(&self, counts: &BTreeMap<JobIndex, Counts>) -> BTreeMap<JobIndex, f64> {
        rates(counts, ASSUMED, ASSUMED / self.stray)
    }

    /// For each job, the chance that a run fails about `size` steady tests or more.
    pub fn burst_rates(&self, size: usize) -> BTreeMap<JobIndex, f64> {
        let assumed = ASSUMED / size.min(INDEPENDENT).pow(2) as f64;
        self.run_rates(assumed, |past| past.bursts.iter().filter(|&&burst| burst >= size.div_ceil(2).max(2)).count())
    }

    /// For each job, the chance that a run fails wholesale.
    pub fn wholesale_rates(&self) -> BTreeMap<JobIndex, f64> {
        self.run_rates(1.0, |past| past.runs.iter().filter(|&&run| self.runs.facts[run].wholesale).count())
    }

    fn run_rates(&self, assumed: f64, hits: impl Fn(&JobPast) -> usize) -> BTreeMap<JobIndex, f64> {
        let count =
            |past: &JobPast| Counts { runs: past.runs.len() as u32, passes: (past.runs.len() - hits(past)) as u32 };
        rates(&self.jobs.iter().map(|(&job, past)| (job, count(past))).collect(), assumed, 1.0)
    }
}

impl JobPast {
    fn is_steady(&self, test: TestIndex) -> bool {
        self.failures
            .get(&test)
            .is_none_or(|&failures| f64::from(failures) <= (STEADY * self.runs.len() as f64).max(1.0))
    }
}

pub fn total(counts: &BTreeMap<JobIndex, Counts>) -> Counts {
    counts.values().copied().sum()
}

/// Each job's rate of failure, drawn toward that of all jobs, which starts from `failures` in `runs`.
fn rates(counts: &BTreeMap<JobIndex, Counts>, failures: f64, runs: f64) -> BTreeMap<JobIndex, f64> {
    let all = total(counts);
    let pooled = (f64::from(all.failures()) + failures) / (f64::from(all.runs) + runs);
    let rate = |own: &Counts| {
        let drawn = (f64::from(own.failures()) + BORROWED_RUNS * pooled) / (f64::from(own.runs) + BORROWED_RUNS);
        // A job's lucky streak must not make a failure that all jobs have look rare.
        drawn.max(pooled / 2.0).min(1.0)
    };
    counts.iter().map(|(&job, own)| (job, rate(own))).collect()
}
