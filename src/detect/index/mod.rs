//! Stage 1: look-up tables over one history, built once and shared by every search.

pub mod copies;
pub mod dimension;
pub mod presence;
pub mod run_set;
pub mod scopes;
pub mod series;
pub mod signal;
#[cfg(test)]
mod tests;

use std::hash::{Hash, Hasher};
use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use regex::RegexSet;
use rustc_hash::{FxHashSet, FxHasher};

use self::dimension::Dimension;
use self::presence::Presence;
use self::run_set::{RunSet, Sparse};
use self::scopes::Scopes;
use crate::detect::params::evidence::FEWEST_HITS;
use crate::detect::params::index::FULL_HISTORY_DAYS;
use crate::facts::outage::Outages;
use crate::facts::{revisits, run_size};
use crate::model::{
    DAY, Failure, History, JobIndex, ObservedRun, PerJob, PerRun, PerTest, RunIndex, Scope, TestIndex, Time,
};

pub struct Index<'a> {
    pub history: &'a History,
    pub dimensions: Vec<Dimension<'a>>,
    pub scopes: Scopes,
    pub presence: Presence,
    /// These four are copies of each run's fields, packed so that scans are fast.
    pub job: PerRun<JobIndex>,
    pub at: PerRun<Time>,
    pub started_at: PerRun<Time>,
    pub roster: PerRun<u32>,
    /// Each distinct value of `at`, with its runs.
    pub moments: Vec<(Time, Range<RunIndex>)>,
    /// Each run's position in `moments`.
    pub moment: PerRun<u32>,
    /// The runs that [`run_size::cut_short`] picks.
    pub cut_short: RunSet,
    /// Those of them whose passes prove nothing, which is all but the [`run_size::spot_checks`] in which no step failed.
    pub broken_off: RunSet,
    /// The runs that started after their job had begun newer code.
    pub revisits: RunSet,
    /// What [`Outages::sudden`] gives.
    pub outages: Vec<(RunIndex, Vec<TestIndex>)>,
    /// How many tests fail or retry often enough outside those to make an incident. Copies count once.
    pub failing_tests: usize,
    /// Whether each test is a row for a whole job or CI step.
    pub is_step: PerTest<bool>,
    pub runs_of_job: PerJob<Vec<RunIndex>>,
    /// The length of a day for the priors on time, in milliseconds. It is shorter in a young history, so that thirty
    /// runs in one afternoon are judged like thirty runs in a month.
    pub day: f64,
    jobs_of_scope: Vec<OnceCell<Arc<Jobs>>>,
    observed: PerRun<OnceCell<Arc<ObservedRun>>>,
}

/// A set of a history's jobs, with their runs.
pub struct Jobs {
    chosen: PerJob<bool>,
    pub runs: Sparse,
}

impl Jobs {
    pub fn new(index: &Index, jobs: impl Iterator<Item = JobIndex>) -> Arc<Jobs> {
        let mut chosen = index.per_job(false);
        jobs.for_each(|job| chosen[job] = true);
        let runs = index.runs_of_job.iter().zip(&chosen).filter(|(_, chosen)| **chosen).flat_map(|(runs, _)| runs);
        Arc::new(Jobs { runs: Sparse::new(&index.set(runs.copied())), chosen })
    }

    pub fn of(index: &Index, scope: &Scope) -> Arc<Jobs> {
        let jobs = &index.history.jobs;
        Jobs::new(index, jobs.indices().filter(|&job| scope.contains(&jobs[job])))
    }

    pub fn has(&self, job: JobIndex) -> bool {
        self.chosen[job]
    }

    pub fn iter(&self) -> impl Iterator<Item = JobIndex> {
        self.chosen.indices().filter(|&job| self.has(job))
    }
}

impl<'a> Index<'a> {
    pub fn new(history: &'a History, steps: &RegexSet) -> Index<'a> {
        let at: PerRun<Time> = history.runs.iter().map(|run| run.at).collect();
        let span = at.first().zip(at.last()).map_or(0, |(&first, &last)| last - first);
        let job: PerRun<JobIndex> = history.runs.iter().map(|run| run.job).collect();
        let rest = || {
            let is_step = run_size::step_rows(history, steps);
            let tests = run_size::tests_run(history, &is_step);
            let is_short = run_size::cut_short(history, &tests);
            let is_broken_off = broken_off(history, &is_step, &tests, is_short.clone());
            let outages = Outages::new(history, &is_step, tests).sudden(&is_step);
            (Scopes::new(&history.jobs), is_step, [is_short, is_broken_off], outages)
        };
        let (presence, (scopes, is_step, is_short, outages)) = rayon::join(|| Presence::new(history), rest);
        let [cut_short, broken_off] = is_short.map(|is| RunSet::of(is.len(), is.indices().filter(|&run| is[run])));
        let revisits = revisits::all(history).1;
        let revisits = RunSet::of(revisits.len(), revisits.indices().filter(|&run| revisits[run].is_some()));
        let (mut moments, mut moment) = (vec![], PerRun::with_capacity(at.len()));
        for same in at.raw.chunk_by(Time::eq) {
            let first = moment.next_idx();
            moment.extend(repeat_n(moments.len() as u32, same.len()));
            moments.push((same[0], first..moment.next_idx()));
        }
        Index {
            history,
            jobs_of_scope: vec![OnceCell::new(); scopes.all.len()],
            observed: history.per_run(OnceCell::new()),
            dimensions: Dimension::all(&history.jobs),
            scopes,
            presence,
            moments,
            moment,
            job,
            started_at: history.runs.iter().map(|run| run.started_at).collect(),
            roster: history.runs.iter().map(|run| run.roster).collect(),
            cut_short,
            broken_off,
            revisits,
            failing_tests: failing_tests(history, &outages),
            outages,
            is_step,
            day: (span as f64 / FULL_HISTORY_DAYS).clamp(1.0, DAY as f64),
            at,
            runs_of_job: history.runs_of_jobs(),
        }
    }

    pub fn jobs(&self) -> usize {
        self.history.jobs.len()
    }

    /// A copy of `value` for each job.
    pub fn per_job<T: Clone>(&self, value: T) -> PerJob<T> {
        self.history.per_job(value)
    }

    pub fn jobs_in(&self, scope: u32) -> &Arc<Jobs> {
        let jobs = || Jobs::new(self, self.scopes.all[scope as usize].jobs.iter().copied());
        self.jobs_of_scope[scope as usize].get_or_init(jobs)
    }

    pub fn observed(&self, run: RunIndex) -> Arc<ObservedRun> {
        let is_spot_check = self.cut_short.contains(run) && !self.broken_off.contains(run);
        self.observed[run]
            .get_or_init(|| Arc::new(ObservedRun { is_spot_check, ..ObservedRun::of(self.history, run) }))
            .clone()
    }

    /// How many rows the run has, without skips.
    pub fn tests_in(&self, run: RunIndex) -> usize {
        self.history.rosters[self.roster[run] as usize].len()
    }

    /// How many of the job's runs in `range` were not cut short.
    pub fn full_runs(&self, job: JobIndex, range: Range<RunIndex>) -> usize {
        let later = &self.runs_of_job[job][self.runs_of_job[job].partition_point(|&run| run < range.start)..];
        later.iter().take_while(|&&run| run < range.end).filter(|&&run| !self.cut_short.contains(run)).count()
    }

    /// These runs as a set.
    pub fn set(&self, runs: impl IntoIterator<Item = RunIndex>) -> RunSet {
        RunSet::of(self.at.len(), runs)
    }

    /// One past the last run.
    pub fn end(&self) -> RunIndex {
        self.at.next_idx()
    }

    pub fn all_runs(&self) -> Range<RunIndex> {
        RunIndex::FIRST..self.end()
    }

    /// The first run whose code is from `time` or later.
    pub fn first_run_from(&self, time: Time) -> RunIndex {
        RunIndex::new(self.at.raw.partition_point(|&at| at < time))
    }
}

fn broken_off(
    history: &History,
    is_step: &PerTest<bool>,
    tests: &PerRun<usize>,
    mut is_short: PerRun<bool>,
) -> PerRun<bool> {
    let mut checks = FxHashSet::from_iter(run_size::spot_checks(history, tests).into_iter().map(|(run, _)| run));
    for (failures, _) in history.failures.iter().zip(is_step).filter(|(_, is_step)| **is_step) {
        failures.iter().for_each(|failure| _ = checks.remove(&failure.run));
    }
    checks.into_iter().for_each(|run| is_short[run] = false);
    is_short
}

fn failing_tests(history: &History, outages: &[(RunIndex, Vec<TestIndex>)]) -> usize {
    let outages = RunSet::of(history.runs.len(), outages.iter().map(|&(run, _)| run));
    let hash = |failures: &Vec<Failure>| {
        let mut hasher = FxHasher::default();
        let runs = failures.iter().filter(|it| !outages.contains(it.run)).inspect(|it| it.run.hash(&mut hasher));
        (runs.count() >= FEWEST_HITS as usize).then(|| hasher.finish())
    };
    FxHashSet::from_iter(history.failures.iter().filter_map(hash)).len()
}
