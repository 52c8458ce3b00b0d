//! Turns results into series of hits and misses. Each kind of incident is one way of saying what a hit is.

use std::ops::Range;

use rayon::prelude::*;

use super::index::Index;
use super::runs::singly;
use super::series::{Counted, Series};
use crate::model::{Counts, Failure, Kind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub run: u32,
    pub signature: u32,
}

/// One symptom, for every test.
pub struct Signal {
    pub kind: Kind,
    pub setup: bool,
    /// For each test, by run.
    pub hits: Vec<Vec<Hit>>,
    /// For each test, the runs that ran it but say nothing about this symptom, ascending.
    pub mute: Vec<Vec<u32>>,
}

impl Signal {
    /// A test failed.
    pub fn failures(index: &Index) -> Signal {
        Signal::of(index, Kind::PassRate, false, |failure| !failure.flake)
    }

    /// A job or step failed in a run in which no test did.
    pub fn setup(index: &Index) -> Signal {
        let mut explained = vec![false; index.at.len()];
        let tests = index.history.failures.iter().zip(&index.is_step).filter(|(_, step)| !**step);
        for failure in tests.flat_map(|(failures, _)| failures).filter(|failure| !failure.flake) {
            explained[failure.run as usize] = true;
        }
        Signal::of(index, Kind::PassRate, true, |failure| !failure.flake && !explained[failure.run as usize])
    }

    /// A job or step failed, for whatever reason.
    pub fn steps(index: &Index) -> Signal {
        Signal::of(index, Kind::PassRate, true, |failure| !failure.flake)
    }

    /// A test passed only on retry, among the runs in which it passed at all.
    pub fn flakes(index: &Index) -> Signal {
        let failed = |failures: &Vec<Failure>| failures.iter().filter(|f| !f.flake).map(|f| f.run).collect();
        Signal {
            mute: index.history.failures.par_iter().map(failed).collect(),
            ..Signal::of(index, Kind::FlakeRate, false, |failure| failure.flake)
        }
    }

    fn of(index: &Index, kind: Kind, steps: bool, counts: impl Fn(&Failure) -> bool + Sync) -> Signal {
        let hits = index.history.failures.par_iter().zip(&index.is_step).map(|(failures, &step)| {
            let chosen = failures.iter().filter(|failure| step == steps && counts(failure));
            chosen.map(|failure| Hit { run: failure.run, signature: failure.signature }).collect()
        });
        Signal { kind, setup: steps, hits: hits.collect(), mute: vec![vec![]; index.is_step.len()] }
    }

    pub fn series(&self, index: &Index, test: u32) -> Series {
        let hits = index.set(self.hits[test as usize].iter().map(|hit| hit.run));
        let mut series = Series { runs: index.presence.runs(test).into_owned(), hits };
        series.remove(singly(&self.mute[test as usize]));
        series
    }

    /// The totals of a test's series.
    pub fn by_job(&self, index: &Index, test: u32) -> Vec<Counts> {
        let mut runs = index.presence.by_job(test);
        self.mute[test as usize].iter().for_each(|&run| runs[index.job[run as usize] as usize] -= 1);
        let mut counts: Vec<Counts> = runs.into_iter().map(|runs| Counts { runs, passes: runs }).collect();
        self.hits[test as usize].iter().for_each(|hit| counts[index.job[hit.run as usize] as usize].passes -= 1);
        counts
    }

    pub fn counted(&self, index: &Index, test: u32) -> Counted {
        Counted { series: self.series(index, test), by_job: self.by_job(index, test) }
    }

    /// Where a test's hits in `range` are among all of its hits.
    pub fn places(&self, test: u32, range: Range<u32>) -> Range<usize> {
        let place = |run: u32| self.hits[test as usize].partition_point(|hit| hit.run < run);
        place(range.start)..place(range.end.max(range.start))
    }

    pub fn hits_in(&self, test: u32, range: Range<u32>) -> &[Hit] {
        &self.hits[test as usize][self.places(test, range)]
    }
}
