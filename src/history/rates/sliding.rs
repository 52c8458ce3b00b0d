//! Counts each series' results in every window.
//!
//! Counting each window separately would be slow where many windows overlap. So results are counted step by step, and
//! a window holds the results up to its end minus those up to its start.

use anyhow::{Result, ensure};
use fixedbitset::FixedBitSet;

use super::frames::{EDGES, JobGroups, Row, count};
use super::{Series, Tally, Window, Windows};
use crate::facts::misdated;
use crate::model::{Counts, History, HistoryRun, TestIndex, Time};

/// The most windows that one request may have, over all its series. It bounds the memory.
const MAX_WINDOWS: usize = 20_000_000;

/// One series' results. For each window, newest first, and each of its [`EDGES`]: those in the step before that edge.
type Steps = Vec<[Tally; EDGES]>;

/// The series of `tests`, which must be ascending, that have a run in view. They are sorted by test, then by values.
pub fn sliding(history: &History, tests: &[TestIndex], by: &[String], windows: Windows) -> Result<Vec<Series>> {
    let Windows { length, step } = windows;
    let age_of = |run: &HistoryRun| history.as_of - run.started_at;
    // Without a step, only the newest window and the one before it are in view.
    let mut starts: Vec<Time> = history.runs.iter().map(|run| run.started_at).collect();
    starts.sort_unstable();
    let first = misdated::usual_span(&starts).map_or(history.as_of, |(first, _)| first);
    let oldest = if step.is_some() { (history.as_of - first).max(0) } else { 2 * length - 1 };
    let step = step.unwrap_or(2 * length);

    let groups = JobGroups::new(history, by)?;
    let row = |run: &HistoryRun, item: usize| {
        let age = age_of(run);
        (0..=oldest).contains(&age).then(|| Row { group: groups.of_job[run.job], item, age })
    };
    let rosters: Vec<Vec<usize>> = history.rosters.iter().map(|roster| positions(roster, tests)).collect();
    let runs = history.runs.iter().filter(|run| !rosters[run.roster as usize].is_empty());
    let runs: Vec<Row> = runs.filter_map(|run| row(run, run.roster as usize)).collect();

    let mut ran = vec![FixedBitSet::with_capacity(tests.len()); groups.values.len()];
    for run in &runs {
        ran[run.group].extend(rosters[run.item].iter().copied());
    }
    let mut steps = blank_steps(&ran, (oldest / step) as usize + 1)?;

    let (mut failures, mut flakes) = (Vec::new(), Vec::new());
    for (position, &test) in tests.iter().enumerate() {
        for failure in &history.failures[test] {
            let rows = if failure.flake { &mut flakes } else { &mut failures };
            rows.extend(row(&history.runs[failure.run], position));
        }
    }
    // Every run counts as a pass of each test in its roster, and then the failures are taken off.
    count(&runs, length, step, |it| {
        for &test in &rosters[it.item] {
            steps[it.group][test][it.window][it.edge].counts += Counts { runs: it.rows, passes: it.rows };
        }
    })?;
    count(&failures, length, step, |it| steps[it.group][it.item][it.window][it.edge].counts.passes -= it.rows)?;
    count(&flakes, length, step, |it| steps[it.group][it.item][it.window][it.edge].flakes += it.rows)?;

    let mut series = Vec::new();
    for (position, &test) in tests.iter().enumerate() {
        for (values, steps) in groups.values.iter().zip(&mut steps) {
            let mut earlier = add_up(std::mem::take(&mut steps[position]), history.as_of, length, step);
            let Some(newest) = earlier.pop() else { continue };
            earlier.drain(..earlier.iter().take_while(|window| window.tally.counts.runs == 0).count());
            series.push(Series { test, values: values.clone(), newest, earlier });
        }
    }
    Ok(series)
}

/// The positions in `tests` of those that are in `roster`. Both lists are ascending.
fn positions(roster: &[TestIndex], tests: &[TestIndex]) -> Vec<usize> {
    if tests.len() < roster.len() {
        (0..tests.len()).filter(|&position| roster.binary_search(&tests[position]).is_ok()).collect()
    } else {
        roster.iter().filter_map(|test| tests.binary_search(test).ok()).collect()
    }
}

/// For each group and test, zeroed steps if the group `ran` the test, and none if not. Fails if they would be too many.
fn blank_steps(ran: &[FixedBitSet], windows: usize) -> Result<Vec<Vec<Steps>>> {
    let series: usize = ran.iter().map(|tests| tests.count_ones(..)).sum();
    ensure!(
        series.saturating_mul(windows) <= MAX_WINDOWS,
        "that is too many windows: take a longer step, or fewer tests or dimensions"
    );
    let mut steps = Vec::new();
    for tests in ran {
        let mut of_group = vec![Steps::new(); tests.len()];
        for test in tests.ones() {
            of_group[test].resize(windows, Default::default());
        }
        steps.push(of_group);
    }
    Ok(steps)
}

/// A series' windows, oldest first. The newest ends at `as_of`.
fn add_up(steps: Steps, as_of: Time, length: i64, step: i64) -> Vec<Window> {
    let mut windows = Vec::with_capacity(steps.len());
    let mut totals = [Tally::default(); EDGES];
    for (index, tallies) in steps.into_iter().enumerate().rev() {
        for (total, tally) in totals.iter_mut().zip(tallies) {
            total.counts += tally.counts;
            total.flakes += tally.flakes;
        }
        let [to_end, to_start, to_previous_start] = totals;
        let (tally, previous) = (difference(to_end, to_start), difference(to_start, to_previous_start));
        let end = as_of - index as i64 * step;
        windows.push(Window { start: end - length, end, tally, previous });
    }
    windows
}

fn difference(whole: Tally, part: Tally) -> Tally {
    let counts =
        Counts { runs: whole.counts.runs - part.counts.runs, passes: whole.counts.passes - part.counts.passes };
    Tally { counts, flakes: whole.flakes - part.flakes }
}
