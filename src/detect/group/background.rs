//! Quick estimates of each test's usual rates, for the many comparisons that grouping makes.

use once_cell::sync::OnceCell;

use crate::detect::index::Index;
use crate::detect::index::run_set::{RunSet, Words};
use crate::detect::index::series::{Series, difference};
use crate::detect::index::signal::Signal;
use crate::detect::params::grow::{ASSUMED_HITS, GROUP_BORROWED_RUNS};
use crate::detect::search::episode::Episodes;
use crate::model::{Counts, JobIndex, PerJob, PerTest, RunIndex, TestIndex};

pub struct Background<'a> {
    index: &'a Index<'a>,
    signal: &'a Signal,
    episodes: &'a Episodes,
    known: PerTest<OnceCell<Known>>,
}

/// What is worked out once for a test.
#[derive(Clone)]
struct Known {
    /// The jobs that ran it.
    jobs: Vec<JobIndex>,
    /// The runs of its episodes, if it has any.
    unusual: Option<RunSet>,
    /// Each job's other runs.
    counts: PerJob<Counts>,
}

impl<'a> Background<'a> {
    pub fn new(index: &'a Index, signal: &'a Signal, episodes: &'a Episodes) -> Background<'a> {
        Background { index, signal, episodes, known: index.history.per_test(OnceCell::new()) }
    }

    /// For each job, the runs of the test's `series` outside its episodes and apart from `set_aside`.
    pub fn counts(&self, test: TestIndex, series: &Series, set_aside: impl Words) -> PerJob<Counts> {
        let Known { unusual, counts, .. } = self.known(test, series);
        let ordinary = set_aside.map(|word| unusual.as_ref().map_or(word, |unusual| unusual.lack(word)));
        difference(counts, &series.by_job(self.index, ordinary))
    }

    /// The runs of the jobs that ran a test, but have no pass in `counts`.
    pub fn never_passed(&self, test: TestIndex, series: &Series, counts: &PerJob<Counts>) -> Vec<&[RunIndex]> {
        let jobs = self.known(test, series).jobs.iter();
        jobs.filter(|&&job| counts[job].passes == 0).map(|&job| &*self.index.runs_of_job[job]).collect()
    }

    fn known(&self, test: TestIndex, series: &Series) -> &Known {
        self.known[test].get_or_init(|| {
            let (index, all, mut unusual) = (self.index, self.signal.by_job(self.index, test), None);
            let episodes = self.episodes.of(test).iter().filter(|episode| episode.stands_out);
            episodes
                .flat_map(|episode| episode.runs())
                .for_each(|word| unusual.get_or_insert_with(|| index.set([])).add(word));
            let jobs = all.iter_enumerated().filter(|(_, counts)| counts.runs > 0).map(|(job, _)| job).collect();
            let within = unusual.as_ref().map(|unusual| series.by_job(index, unusual.words()));
            Known { jobs, counts: within.map(|within| difference(&all, &within)).unwrap_or(all), unusual }
        })
    }
}

/// Each job's rate of hits, drawn towards the overall one. A job that is clearly worse keeps most of its own.
pub fn rates(counts: &PerJob<Counts>) -> impl Fn(JobIndex) -> f64 {
    let all: Counts = counts.iter().copied().sum();
    let pooled = GROUP_BORROWED_RUNS * (f64::from(all.failures()) + ASSUMED_HITS) / (f64::from(all.runs) + 1.0);
    move |job| {
        let (hits, runs) = (f64::from(counts[job].failures()), f64::from(counts[job].runs));
        ((hits + pooled) / (runs + GROUP_BORROWED_RUNS)).max((hits - 1.0) / (runs + 1.0))
    }
}
