//! How often a payload's jobs usually fail one test, fail several steady tests at once (a burst), or have an outage.

use std::collections::BTreeMap;

use super::params::baseline::{
    ASSUMED_FAILURES, ASSUMED_OUTAGES, BORROWED_RUNS, COMPARABLE_BURST, FEWEST_RUNS, INDEPENDENT_TESTS,
    LEAST_OF_POOLED, MOST_RUNS, RECENT_PAYLOADS, STEADY_RATE,
};
use super::params::own::SMALLEST_BURST;
use super::runs::Runs;
use crate::model::{Counts, JobIndex, RunIndex, TestIndex};

/// One job's runs before the payload, outside incidents.
#[derive(Default)]
struct JobPast {
    runs: Vec<RunIndex>,
    /// Those of `runs` that were outages.
    outages: Vec<RunIndex>,
    /// For each of the others, how many steady tests it failed.
    bursts: Vec<usize>,
    /// For each roster, one run that has it and how many do. Outages are left out.
    rosters: BTreeMap<u32, (RunIndex, u32)>,
    /// How often each test failed. Outages are left out.
    failures: BTreeMap<TestIndex, u32>,
}

impl JobPast {
    /// The past of the job of `run`.
    fn before(runs: &Runs, run: RunIndex) -> JobPast {
        let all = &runs.history.runs;
        let of_job = &runs.of_job[all[run].job];
        let mut earlier = &of_job[..of_job.partition_point(|&other| other < run)];
        for _ in 0..RECENT_PAYLOADS {
            let newest = earlier.last().map(|&last| all[last].at);
            let rest = earlier.partition_point(|&other| Some(all[other].at) < newest);
            if rest >= FEWEST_RUNS as usize {
                earlier = &earlier[..rest];
            }
        }
        let usual = earlier.iter().rev().copied().filter(|&other| !runs.summaries[other].in_incident);
        let mut past = JobPast { runs: usual.take(MOST_RUNS).collect(), ..JobPast::default() };
        let (outages, ordinary): (Vec<RunIndex>, Vec<_>) = past.runs.iter().partition(|&&it| runs.outages.contains(it));
        for &other in &ordinary {
            past.rosters.entry(all[other].roster).or_insert((other, 0)).1 += 1;
            for &test in &runs.summaries[other].failed {
                *past.failures.entry(test).or_default() += 1;
            }
        }
        let burst = |&other: &RunIndex| runs.summaries[other].failed.iter().filter(|&&it| past.is_steady(it)).count();
        JobPast { bursts: ordinary.iter().map(burst).collect(), outages, ..past }
    }

    fn is_steady(&self, test: TestIndex) -> bool {
        let most = (STEADY_RATE * self.runs.len() as f64).max(1.0);
        self.failures.get(&test).is_none_or(|&failures| f64::from(failures) <= most)
    }
}

pub struct Baseline<'a> {
    runs: &'a Runs<'a>,
    jobs: BTreeMap<JobIndex, JobPast>,
    /// The chance that a given steady test fails in a run.
    stray_rate: f64,
}

impl<'a> Baseline<'a> {
    /// For the jobs of a payload's `own` runs.
    pub fn new(runs: &'a Runs<'a>, own: &[RunIndex]) -> Baseline<'a> {
        let mut jobs = BTreeMap::new();
        for &run in own {
            jobs.entry(runs.history.runs[run].job).or_insert_with(|| JobPast::before(runs, run));
        }
        let strays = jobs.values().flat_map(|past| past.failures.iter().filter(|(test, _)| past.is_steady(**test)));
        let strays: u32 = strays.map(|(_, failures)| failures).sum();
        let seen = jobs.values().flat_map(|past| &past.runs).chain(own.first());
        let results: usize = seen.map(|&run| runs.summaries[run].tests.max(1)).sum();
        Baseline { stray_rate: (f64::from(strays) + ASSUMED_FAILURES) / results.max(1) as f64, runs, jobs }
    }

    /// How `test` did in each job, outside outages.
    pub fn counts(&self, test: TestIndex) -> BTreeMap<JobIndex, Counts> {
        let mut counts = BTreeMap::new();
        for (&job, past) in &self.jobs {
            let runs = past.rosters.values().filter(|&&(run, _)| self.runs.ran(run, test)).map(|(_, runs)| runs).sum();
            counts.insert(job, Counts { runs, passes: runs - past.failures.get(&test).unwrap_or(&0) });
        }
        counts
    }

    pub fn is_steady(&self, job: JobIndex, test: TestIndex) -> bool {
        self.jobs[&job].is_steady(test)
    }

    /// For each job, the chance that a run fails a test with these [`Baseline::counts`].
    pub fn test_rates(&self, counts: &BTreeMap<JobIndex, Counts>) -> BTreeMap<JobIndex, f64> {
        rates(counts, ASSUMED_FAILURES, ASSUMED_FAILURES / self.stray_rate)
    }

    /// For each job, the chance that a run fails about as many steady tests as these, or more. An earlier outage counts
    /// only with the failures that it had among these tests, so that it excuses no break of other tests.
    pub fn burst_rates(&self, tests: &[TestIndex]) -> BTreeMap<JobIndex, f64> {
        let assumed = ASSUMED_FAILURES / tests.len().clamp(1, INDEPENDENT_TESTS).pow(2) as f64;
        let comparable = tests.len().div_ceil(COMPARABLE_BURST).max(SMALLEST_BURST);
        self.run_rates(assumed, |past| {
            let outages = past.outages.iter().map(|&run| tests.iter().filter(|&&test| self.failed(run, test)).count());
            past.bursts.iter().copied().chain(outages).filter(|&burst| burst >= comparable).count()
        })
    }

    /// For each job, the chance that an outage fails `test`. A job that has had no outage is assumed to have had one.
    pub fn outage_rates(&self, test: TestIndex) -> BTreeMap<JobIndex, f64> {
        let has_none = self.jobs.values().all(|past| past.outages.is_empty());
        let assumed = if has_none { ASSUMED_OUTAGES } else { 0.0 };
        self.run_rates(assumed, |past| past.outages.iter().filter(|&&run| self.failed(run, test)).count())
    }

    fn failed(&self, run: RunIndex, test: TestIndex) -> bool {
        self.runs.summaries[run].failed.binary_search(&test).is_ok()
    }

    fn run_rates(&self, assumed: f64, hits: impl Fn(&JobPast) -> usize) -> BTreeMap<JobIndex, f64> {
        let count =
            |past: &JobPast| Counts { runs: past.runs.len() as u32, passes: (past.runs.len() - hits(past)) as u32 };
        rates(&self.jobs.iter().map(|(&job, past)| (job, count(past))).collect(), assumed, 1.0)
    }
}

pub fn total(counts: &BTreeMap<JobIndex, Counts>) -> Counts {
    counts.values().copied().sum()
}

/// Each job's rate of failure, shrunk toward the pooled rate of all jobs. The pooled rate has a prior of `failures`
/// in `runs`.
fn rates(counts: &BTreeMap<JobIndex, Counts>, failures: f64, runs: f64) -> BTreeMap<JobIndex, f64> {
    let all = total(counts);
    let pooled = (f64::from(all.failures()) + failures) / (f64::from(all.runs) + runs);
    let rate = |own: &Counts| {
        let shrunk = (f64::from(own.failures()) + BORROWED_RUNS * pooled) / (f64::from(own.runs) + BORROWED_RUNS);
        shrunk.max(pooled * LEAST_OF_POOLED).min(1.0)
    };
    counts.iter().map(|(&job, own)| (job, rate(own))).collect()
}
