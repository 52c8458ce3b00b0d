//! Pass rates over sliding windows, by test and by any choice of dimensions.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use polars::polars_compute::rolling::no_nulls::rolling_sum;
use polars::prelude::{Column, DataFrame};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::select::value_of;
use crate::model::stats::{fisher_change, wilson};
use crate::model::{Counts, History, JobIndex, PerJob, TestIndex, Time};

/// The most slices of time that one question may need, over all its series. It bounds the memory.
const MOST_SLICES: usize = 20_000_000;

/// Windows that end at a history's `as_of` and at every `step` before it. Both lengths are positive milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Windows {
    pub length: i64,
    /// Without one there is only the newest window.
    pub step: Option<i64>,
}

/// The results of one test in one window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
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
    /// The pass rate less the previous one, if both windows have runs.
    pub fn change(&self) -> Option<f64> {
        Some(self.tally.counts.rate()? - self.previous.counts.rate()?)
    }

    /// Fisher's two-sided test of the change.
    pub fn p_value(&self) -> Option<f64> {
        self.change().map(|_| fisher_change(self.previous.counts, self.tally.counts))
    }

    /// Higher for what a reader should see first: drops, then low pass rates, and last what did not run.
    ///
    /// A drop counts by the low end of Newcombe's 95% interval for its size, so that one over two runs does not lead.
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
    /// Oldest first, from the first that has a run.
    pub earlier: Vec<Window>,
}

/// The series of `tests` (ascending indices) that have a run in any window, by test and then values.
pub fn sliding(history: &History, tests: &[TestIndex], by: &[String], windows: Windows) -> Result<Vec<Series>> {
    let grid = Grid::new(history, windows);
    let cells = tally(history, tests, &grid);
    let values: Vec<Vec<&str>> =
        history.jobs.iter().map(|job| by.iter().map(|dimension| value_of(job, dimension)).collect()).collect();
    let mut groups: Vec<&Vec<&str>> = values.iter().collect();
    groups.sort();
    groups.dedup();
    let group_of: PerJob<usize> = values.iter().map(|values| groups.partition_point(|&group| group < values)).collect();

    let mut numbers: BTreeMap<_, _> = cells.keys().map(|cell| ((cell.test, group_of[cell.job]), 0)).collect();
    numbers.values_mut().enumerate().for_each(|(index, number)| *number = index);
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    let slots = numbers.len().saturating_mul(grid.slots());
    ensure!(slots <= MOST_SLICES, "that is too many windows: take a longer step, or fewer tests or dimensions");
    let slot = |cell: &Cell| numbers[&(cell.test, group_of[cell.job])] * grid.slots() + grid.slot(cell.age);
    let sums = slide(cells.iter().map(|(cell, tally)| (slot(cell) as u32, *tally)).collect(), slots, grid.width)?;

    let series = numbers.keys().zip(sums.chunks(grid.slots())).map(|(&(test, group), sums)| {
        let sum = |age: usize| if age < grid.slices { sums[grid.slot(age)] } else { Tally::default() };
        let window = |age: usize| {
            let end = history.as_of - age as i64 * grid.slice;
            Window { start: end - windows.length, end, tally: sum(age), previous: sum(age + grid.width) }
        };
        let ages = (0..grid.slices).step_by(grid.stride).skip(1).rev();
        let earlier = ages.map(window).skip_while(|window| window.tally.counts.runs == 0).collect();
        Series { test, values: groups[group].iter().map(|&value| value.into()).collect(), newest: window(0), earlier }
    });
    Ok(series.collect())
}

/// Time cut into equal slices, counted back from `end`, such that windows and steps are whole numbers of them.
struct Grid {
    end: Time,
    /// A slice's milliseconds.
    slice: i64,
    /// The slices in view, in a window and in a step.
    slices: usize,
    width: usize,
    stride: usize,
}

impl Grid {
    fn new(history: &History, Windows { length, step }: Windows) -> Grid {
        let end = history.as_of;
        let Some(step) = step else { return Grid { end, slice: length, slices: 2, width: 1, stride: 2 } };
        let slice = common_divisor(length, step);
        let oldest = history.runs.iter().map(|run| run.started_at).fold(end, Time::min);
        let within = |millis: i64| (millis / slice) as usize;
        Grid { end, slice, slices: within(end - oldest) + 1, width: within(length), stride: within(step) }
    }

    /// How many slices lie between the end and `time`'s, if that is in view.
    fn age(&self, time: Time) -> Option<usize> {
        usize::try_from((self.end - time).div_euclid(self.slice)).ok().filter(|&age| age < self.slices)
    }

    /// Series lie end to end, oldest slice first, each behind enough empty slots that no window spans two.
    fn slots(&self) -> usize {
        self.width - 1 + self.slices
    }

    fn slot(&self, age: usize) -> usize {
        self.slots() - 1 - age
    }
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Cell {
    test: TestIndex,
    job: JobIndex,
    age: usize,
}

/// Counts for each test, job and slice, from the rosters and the failures alone.
fn tally(history: &History, tests: &[TestIndex], grid: &Grid) -> FxHashMap<Cell, Tally> {
    let mut alike: FxHashMap<_, u32> = FxHashMap::default();
    for run in &history.runs {
        if let Some(age) = grid.age(run.started_at) {
            *alike.entry((run.job, age, run.roster)).or_default() += 1;
        }
    }
    let mut cells: FxHashMap<Cell, Tally> = FxHashMap::default();
    for ((job, age, roster), runs) in alike {
        let ran = &history.rosters[roster as usize][..];
        let (fewer, more) = if tests.len() < ran.len() { (tests, ran) } else { (ran, tests) };
        for &test in fewer.iter().filter(|test| more.binary_search(test).is_ok()) {
            let counts = &mut cells.entry(Cell { test, job, age }).or_default().counts;
            counts.runs += runs;
            counts.passes += runs;
        }
    }
    for &test in tests {
        for failure in &history.failures[test] {
            let run = &history.runs[failure.run];
            match grid.age(run.started_at).and_then(|age| cells.get_mut(&Cell { test, job: run.job, age })) {
                Some(tally) if failure.flake => tally.flakes += 1,
                Some(tally) => tally.counts.passes -= 1,
                None => {}
            }
        }
    }
    cells
}

/// Adds up the tallies that share a slot, and gives every slot the sum of the `width` slots that end with it.
fn slide(tallies: Vec<(u32, Tally)>, slots: usize, width: usize) -> Result<Vec<Tally>> {
    let column = |name: &str, part: fn(&(u32, Tally)) -> u32| {
        Column::new(name.into(), tallies.iter().map(part).collect::<Vec<_>>())
    };
    let frame = DataFrame::new_infer_height(vec![
        column("slot", |(slot, _)| *slot),
        column("runs", |(_, tally)| tally.counts.runs),
        column("passes", |(_, tally)| tally.counts.passes),
        column("flakes", |(_, tally)| tally.flakes),
    ])?;
    #[expect(deprecated, reason = "its successor needs the lazy engine, which is far slower to build")]
    let totals = frame.group_by(["slot"])?.sum()?;
    let filled: Vec<u32> = totals.column("slot")?.u32()?.into_no_null_iter().collect();
    let rolled = |name: &str| -> Result<Vec<u32>> {
        let mut dense = vec![0_u32; slots];
        for (&slot, total) in filled.iter().zip(totals.column(name)?.u32()?.into_no_null_iter()) {
            dense[slot as usize] = total;
        }
        let sums = rolling_sum(&dense, width, 1, false, None, None)?;
        Ok(polars::prelude::Series::from_arrow(name.into(), sums)?.u32()?.into_no_null_iter().collect())
    };
    let sums = rolled("runs_sum")?.into_iter().zip(rolled("passes_sum")?).zip(rolled("flakes_sum")?);
    Ok(sums.map(|((runs, passes), flakes)| Tally { counts: Counts { runs, passes }, flakes }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{DAY, Failure, HOUR, HistoryRun, Job};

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
        for (seed, (length, step)) in shapes.into_iter().chain([(2 * DAY, None)]).enumerate() {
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
