//! Pass rates over sliding windows, by test and by any choice of dimensions.

mod frames;
mod sliding;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::sliding::sliding;
use crate::model::stats::{fisher_change, wilson};
use crate::model::{Counts, TestIndex, Time};

/// Windows that end at a history's `as_of` and at every `step` before it. Both lengths are positive milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Windows {
    pub length: i64,
    /// Without one there is only the newest window.
    pub step: Option<i64>,
}

/// The results of one test in one window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Tally {
    /// Its passes include the flakes.
    #[serde(flatten)]
    pub counts: Counts,
    /// Passes that needed a retry.
    pub flakes: u32,
}

/// The runs that started after `start`, up to and including `end`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub start: Time,
    pub end: Time,
    pub tally: Tally,
    /// The window of the same length that ends at `start`.
    pub previous: Tally,
}

impl Window {
    /// The pass rate minus the previous one, if both windows have runs.
    pub fn change(&self) -> Option<f64> {
        self.tally.counts.change_from(self.previous.counts)
    }

    /// Fisher's two-sided test of the change.
    pub fn p_value(&self) -> Option<f64> {
        self.change().map(|_| fisher_change(self.previous.counts, self.tally.counts))
    }

    /// Higher for what a reader should see first: drops, then low pass rates, and last what did not run.
    ///
    /// A drop is ranked by the low end of Newcombe's 95% interval for its size, so a drop over a few runs ranks low.
    pub fn concern(&self) -> f64 {
        let (before, after) = (self.previous.counts, self.tally.counts);
        match (before.rate(), after.rate()) {
            (Some(was), Some(is)) if is < was => 2.0 + was - is - (was - wilson(before).0).hypot(wilson(after).1 - is),
            (_, Some(_)) => -wilson(after).1,
            (_, None) => -2.0,
        }
    }
}

/// One test in the jobs that share a value of each chosen dimension.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub test: TestIndex,
    /// In the order of the dimensions.
    pub values: Vec<String>,
    pub newest: Window,
    /// The windows before the newest, oldest first, starting with the first that has a run.
    pub earlier: Vec<Window>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{DAY, Failure, HOUR, History, HistoryRun, Job, JobIndex};

    const BOTH: [TestIndex; 2] = [TestIndex::from_raw_unchecked(0), TestIndex::from_raw_unchecked(1)];

    /// Three jobs on two platforms, with runs on the hour so that some fall on the edges of windows.
    fn synthetic(seed: u64) -> History {
        let mut random = fastrand::Rng::with_seed(seed);
        let job = |(name, platform): (&str, &str)| Job {
            name: name.into(),
            variants: [("platform".into(), platform.into())].into(),
        };
        let run = |_| HistoryRun {
            job: JobIndex::from_raw(random.u32(0..3)),
            started_at: Time(random.i64(0..=240) * HOUR),
            roster: random.u32(0..2),
            ..HistoryRun::default()
        };
        let mut history = History {
            as_of: Time(10 * DAY),
            jobs: [("a", "gcp"), ("b", "aws"), ("c", "gcp")].into_iter().map(job).collect(),
            tests: vec!["one".into(), "two".into()].into(),
            runs: (0..200).map(run).collect(),
            rosters: vec![BOTH[..1].into(), BOTH.into()],
            ..History::default()
        };
        for test in BOTH {
            let failed = history.runs.indices().filter(|&run| history.ran(&history.runs[run], test) && random.bool());
            let failures = failed.map(|run| Failure { run, flake: run % 3 == 0, signature: 0 }).collect();
            history.failures.push(failures);
        }
        history
    }

    fn counted_one_by_one(history: &History, series: &Series, start: Time, end: Time) -> Tally {
        let mut tally = Tally::default();
        for (index, run) in history.runs.iter_enumerated() {
            let in_group = history.job_of(run).variants["platform"] == series.values[0];
            if in_group && history.ran(run, series.test) && start < run.started_at && run.started_at <= end {
                let failure = history.failures[series.test].iter().find(|seen| seen.run == index);
                tally.counts.add(failure.is_none_or(|failure| failure.flake));
                tally.flakes += u32::from(failure.is_some_and(|failure| failure.flake));
            }
        }
        tally
    }

    #[test]
    fn every_window_agrees_with_counting_runs_one_by_one() {
        let shapes = [(7 * DAY, Some(DAY)), (3 * DAY, Some(2 * DAY)), (DAY, Some(4 * DAY)), (30 * DAY, Some(DAY))];
        for (seed, (length, step)) in
            shapes.into_iter().chain([(5 * HOUR, Some(HOUR / 4)), (2 * DAY, None)]).enumerate()
        {
            let history = synthetic(seed as u64);
            let all = sliding(&history, &BOTH, &["platform".into()], Windows { length, step }).unwrap();
            assert_eq!(all.len(), 4);
            for series in &all {
                assert_eq!(series.newest.end, history.as_of);
                assert_eq!(series.earlier.last().map(|window| history.as_of - window.end), step);
                for Window { start, end, tally, previous } in series.earlier.iter().copied().chain([series.newest]) {
                    assert_eq!(end - start, length);
                    assert_eq!(tally, counted_one_by_one(&history, series, start, end));
                    assert_eq!(previous, counted_one_by_one(&history, series, start - length, start));
                }
            }
        }
    }

    #[test]
    fn too_many_windows_are_refused() {
        let error = sliding(&synthetic(0), &BOTH, &[], Windows { length: DAY, step: Some(1) }).unwrap_err();
        assert!(error.to_string().contains("too many windows"), "{error}");
    }

    #[test]
    fn a_drop_over_many_runs_outranks_a_larger_one_over_few() {
        let drop = |runs, before, after| {
            let tally = |passes| Tally { counts: Counts { runs, passes }, flakes: 0 };
            Window { start: Time(0), end: Time(DAY), tally: tally(after), previous: tally(before) }.concern()
        };
        assert!(drop(100, 95, 60) > drop(1, 1, 0));
        assert!(drop(1, 1, 0) > drop(100, 10, 10));
        assert!(drop(100, 10, 10) > drop(100, 60, 95));
    }
}
