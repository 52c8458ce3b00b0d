//! Quick estimates of each test's usual rates, for the many comparisons that grouping makes.

use once_cell::sync::OnceCell;

use super::episode::Episodes;
use super::index::Index;
use super::signal::{Point, Signal};
use crate::model::Counts;

/// How many runs' worth of weight a test's overall rate has in each job's.
const POOLING: f64 = 30.0;

pub struct Background<'a> {
    index: &'a Index<'a>,
    signal: &'a Signal,
    episodes: &'a Episodes,
    /// For each test and job, the runs outside the test's episodes. A miss counts as a pass.
    counts: Vec<OnceCell<Vec<Counts>>>,
}

impl<'a> Background<'a> {
    pub fn new(index: &'a Index, signal: &'a Signal, episodes: &'a Episodes) -> Background<'a> {
        Background { index, signal, episodes, counts: vec![OnceCell::new(); signal.hits.len()] }
    }

    /// For each job, the test's runs outside its episodes and apart from `set_aside`.
    pub fn counts<'p>(&self, test: u32, set_aside: impl Iterator<Item = &'p Point>) -> Vec<Counts> {
        let ordinary = |point: &Point| {
            !self.episodes.of(test).iter().any(|episode| episode.stands_out && episode.covers(self.index, point.run))
        };
        let count = || by_job(self.index, self.signal.series(self.index, test).iter().filter(|point| ordinary(point)));
        let mut counts = self.counts[test as usize].get_or_init(count).clone();
        for point in set_aside.filter(|point| ordinary(point)) {
            counts[point.job as usize].runs -= 1;
            counts[point.job as usize].passes -= u32::from(!point.hit);
        }
        counts
    }
}

pub fn by_job<'p>(index: &Index, points: impl Iterator<Item = &'p Point>) -> Vec<Counts> {
    let mut counts = vec![Counts::default(); index.jobs()];
    points.for_each(|point| counts[point.job as usize].add(!point.hit));
    counts
}

/// Each job's rate of hits, drawn towards the overall one. A job that is clearly worse keeps most of its own.
pub fn rates(counts: &[Counts]) -> Vec<f64> {
    let (hits, runs) = counts
        .iter()
        .fold((0.3, 1.0), |(hits, runs), job| (hits + f64::from(job.failures()), runs + f64::from(job.runs)));
    let rate = |job: &Counts| {
        let (own_hits, own_runs) = (f64::from(job.failures()), f64::from(job.runs));
        ((own_hits + POOLING * hits / runs) / (own_runs + POOLING)).max((own_hits - 1.0) / (own_runs + 1.0))
    };
    counts.iter().map(rate).collect()
}
