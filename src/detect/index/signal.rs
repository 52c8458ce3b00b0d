//! Turns results into series of hits and misses. Each kind of incident has its own rule for what a hit is.

use std::ops::Range;

use rayon::prelude::*;

use super::Index;
use super::run_set::singly;
use super::series::{Counted, Series};
use crate::facts::run_outcome::with_failed_tests;
use crate::model::{Counts, Failure, Kind, PerJob, PerTest, RunIndex, TestIndex};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub run: RunIndex,
    pub signature: u32,
}

/// One symptom, for every test.
#[derive(Clone)]
pub struct Signal {
    pub kind: Kind,
    /// The hits are those of jobs and CI steps, not of tests.
    pub setup: bool,
    /// Each test's hits, sorted by run.
    pub hits: PerTest<Vec<Hit>>,
    /// For each test, the runs that ran it but say nothing about this symptom, ascending.
    pub uninformative: PerTest<Vec<RunIndex>>,
}

impl Signal {
    /// A test failed, and no sudden outage accounts for that.
    pub fn failures(index: &Index) -> Signal {
        let mut signal = Signal::all_failures(index);
        for (run, tests) in &index.outages {
            tests.iter().for_each(|&test| signal.uninformative[test].push(*run));
        }
        for (hits, outages) in signal.hits.iter_mut().zip(&signal.uninformative).filter(|(_, runs)| !runs.is_empty()) {
            hits.retain(|hit| outages.binary_search(&hit.run).is_err());
        }
        signal
    }

    /// A test failed, for whatever reason.
    pub fn all_failures(index: &Index) -> Signal {
        Signal::of(index, Kind::PassRate, false, |failure| !failure.flake)
    }

    /// A job or step failed in a run in which no test did.
    pub fn setup(index: &Index) -> Signal {
        let explained = with_failed_tests(index.history, &index.is_step);
        Signal::of(index, Kind::PassRate, true, |failure| !failure.flake && !explained[failure.run])
    }

    /// A job or step failed, for whatever reason.
    pub fn steps(index: &Index) -> Signal {
        Signal::of(index, Kind::PassRate, true, |failure| !failure.flake)
    }

    /// A test passed only on retry, among the runs in which it passed at all.
    pub fn flakes(index: &Index) -> Signal {
        let failed = |failures: &Vec<Failure>| failures.iter().filter(|f| !f.flake).map(|f| f.run).collect();
        Signal {
            uninformative: index.history.failures.raw.par_iter().map(failed).collect::<Vec<_>>().into(),
            ..Signal::of(index, Kind::FlakeRate, false, |failure| failure.flake)
        }
    }

    fn of(index: &Index, kind: Kind, steps: bool, counts: impl Fn(&Failure) -> bool + Sync) -> Signal {
        let hits = index.history.failures.raw.par_iter().zip(&index.is_step.raw).map(|(failures, &step)| {
            let chosen = failures.iter().filter(|failure| step == steps && counts(failure));
            chosen.map(|failure| Hit { run: failure.run, signature: failure.signature }).collect()
        });
        Signal {
            kind,
            setup: steps,
            hits: hits.collect::<Vec<_>>().into(),
            uninformative: index.history.per_test(vec![]),
        }
    }

    pub fn is_hit(&self, test: TestIndex, run: RunIndex) -> bool {
        self.hits[test].binary_search_by_key(&run, |hit| hit.run).is_ok()
    }

    pub fn series(&self, index: &Index, test: TestIndex) -> Series {
        let hits = index.set(self.hits[test].iter().map(|hit| hit.run));
        let mut series = Series { runs: index.presence.runs(test).into_owned(), hits };
        series.remove(singly(&self.uninformative[test]));
        series
    }

    /// The totals of a test's series.
    pub fn by_job(&self, index: &Index, test: TestIndex) -> PerJob<Counts> {
        let mut runs = index.presence.by_job(test);
        self.uninformative[test].iter().for_each(|&run| runs[index.job[run]] -= 1);
        let mut counts: PerJob<Counts> = runs.into_iter().map(|runs| Counts { runs, passes: runs }).collect();
        self.hits[test].iter().for_each(|hit| counts[index.job[hit.run]].passes -= 1);
        counts
    }

    pub fn counted(&self, index: &Index, test: TestIndex) -> Counted {
        Counted { series: self.series(index, test), by_job: self.by_job(index, test) }
    }

    /// The positions in `hits[test]` of the hits in `range`.
    pub fn places(&self, test: TestIndex, range: Range<RunIndex>) -> Range<usize> {
        let place = |run: RunIndex| self.hits[test].partition_point(|hit| hit.run < run);
        place(range.start)..place(range.end.max(range.start))
    }

    pub fn hits_in(&self, test: TestIndex, range: Range<RunIndex>) -> &[Hit] {
        &self.hits[test][self.places(test, range)]
    }
}
