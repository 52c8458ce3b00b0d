//! How many tests each run ran, and whether it was cut short.

use rayon::prelude::*;
use regex::RegexSet;

use crate::model::{History, PerRun, PerTest, Roster, RunIndex};

/// How many of a job's earlier runs show how many tests it usually runs. Judged.
const USUAL_RUNS: usize = 50;
/// A run is much larger than another if it has over this many times as many tests. Judged.
const MUCH_LARGER: usize = 2;
/// More than one in this many of the earlier runs must be much larger. It is well under half of them, so that a long
/// streak of short runs does not become the usual size. Judged.
const ONE_IN: usize = 5;

/// For each test, whether it is really a row for a whole job or CI step.
pub fn step_rows(history: &History, steps: &RegexSet) -> PerTest<bool> {
    PerTest::from_vec(history.tests.raw.par_iter().map(|test| steps.is_match(test)).collect())
}

/// How many tests each run ran. Skips do not count, nor do the [`step_rows`].
pub fn tests_run(history: &History, is_step: &PerTest<bool>) -> PerRun<usize> {
    let size = |roster: &Roster| roster.iter().filter(|&&test| !is_step[test]).count();
    let sizes: Vec<usize> = history.rosters.par_iter().map(size).collect();
    history.runs.iter().map(|run| sizes[run.roster as usize]).collect()
}

/// For each run, whether it was cut short: it has no result at all, or under half the tests that its job usually
/// runs. `tests` comes from [`tests_run`].
pub fn cut_short(history: &History, tests: &PerRun<usize>) -> PerRun<bool> {
    let mut sizes_of_job = history.per_job(Vec::new());
    let mut cut_short = PerRun::with_capacity(tests.len());
    for (run, &size) in history.runs.iter().zip(tests) {
        let sizes = &mut sizes_of_job[run.job];
        let earlier = &sizes[sizes.len().saturating_sub(USUAL_RUNS)..];
        let much_larger = earlier.iter().filter(|&&other| other > MUCH_LARGER * size).count();
        cut_short.push(much_larger * ONE_IN > earlier.len() || history.rosters[run.roster as usize].is_empty());
        sizes.push(size);
    }
    cut_short
}

/// The runs in which someone went back to older code for a few of its tests, as in bisecting. Each comes with the number
/// of tests in the much larger run of newer code that its job had already begun.
pub fn spot_checks(history: &History, tests: &PerRun<usize>) -> Vec<(RunIndex, usize)> {
    let mut found = vec![];
    for mut runs in history.runs_of_jobs() {
        if runs.is_sorted_by_key(|&run| history.runs[run].started_at) {
            continue;
        }
        runs.sort_by_key(|&run| history.runs[run].started_at);
        let mut newest_full = runs[0];
        for run in runs {
            let (is_small, full) = (tests[newest_full] > MUCH_LARGER * tests[run], &history.runs[newest_full]);
            match (is_small, history.runs[run].at < full.at) {
                (true, true) => found.push((run, tests[newest_full])),
                (false, false) => newest_full = run,
                _ => {}
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::history;

    /// The places of the runs that are cut short. The first `steps` rows of each run stand for CI steps.
    fn short_runs(runs: &[&str], steps: usize) -> Vec<usize> {
        let history = history(runs);
        let is_step = history.tests.indices().map(|test| test.index() < steps).collect();
        let cut_short = cut_short(&history, &tests_run(&history, &is_step));
        (0..runs.len()).filter(|&run| cut_short.raw[run]).collect()
    }

    #[test]
    fn a_run_with_under_half_the_usual_tests_or_none_is_cut_short() {
        assert_eq!(short_runs(&["", "......", "......", "...", "..", "......"], 0), [0, 4]);
    }

    #[test]
    fn rows_for_steps_do_not_make_up_for_missing_tests() {
        assert_eq!(short_runs(&["........", "........", "......"], 5), [2]);
    }

    #[test]
    fn a_smaller_suite_becomes_usual_only_after_many_runs() {
        let runs = [vec!["......"; 50], vec![".."; 50]].concat();
        assert_eq!(short_runs(&runs, 0), Vec::from_iter(50..90));
    }
}
