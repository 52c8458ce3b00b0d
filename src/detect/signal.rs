//! Turns results into series of hits and misses, which is all that the search sees. Each kind of incident is one
//! way of saying what a hit is.

use std::ops::Range;

use super::index::{Index, runs_in};
use crate::model::{Failure, Kind};

/// One run in a series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub run: u32,
    pub job: u32,
    pub hit: bool,
}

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
            mute: index.history.failures.iter().map(failed).collect(),
            ..Signal::of(index, Kind::FlakeRate, false, |failure| failure.flake)
        }
    }

    fn of(index: &Index, kind: Kind, steps: bool, counts: impl Fn(&Failure) -> bool) -> Signal {
        let hits = index.history.failures.iter().zip(&index.is_step).map(|(failures, &step)| {
            let chosen = failures.iter().filter(|failure| step == steps && counts(failure));
            chosen.map(|failure| Hit { run: failure.run, signature: failure.signature }).collect()
        });
        Signal { kind, setup: steps, hits: hits.collect(), mute: vec![vec![]; index.is_step.len()] }
    }

    pub fn series(&self, index: &Index, test: u32) -> Vec<Point> {
        self.series_in(index, test, index.all_runs())
    }

    pub fn series_in(&self, index: &Index, test: u32, range: Range<u32>) -> Vec<Point> {
        let mut runs = runs_in(index.presence(test), range.clone());
        let mute = &self.mute[test as usize];
        if !mute.is_empty() {
            let mut mute = mute.iter().skip_while(|&&run| run < range.start).peekable();
            runs.retain(|run| mute.next_if_eq(&run).is_none());
        }
        let hits = self.hits[test as usize].iter().map(|hit| hit.run);
        points(index, &runs, hits.filter(|run| range.contains(run)))
    }
}

/// A series of `runs`, of which `hits` are hits. Both are ascending.
pub fn points(index: &Index, runs: &[u32], hits: impl Iterator<Item = u32>) -> Vec<Point> {
    let mut series: Vec<Point> =
        runs.iter().map(|&run| Point { run, job: index.job[run as usize], hit: false }).collect();
    hits.filter_map(|run| runs.binary_search(&run).ok()).for_each(|place| series[place].hit = true);
    series
}

/// Drops the passes in runs that lack most of their usual tests, which must not speak for a recovery.
pub fn without_hollow_passes(index: &Index, series: &[Point]) -> Vec<Point> {
    series.iter().copied().filter(|point| point.hit || !index.partial[point.run as usize]).collect()
}
