//! Gives passes to the rows that a tool writes only when they fail: hooks, collection errors and subtests. Such a row
//! has passed whenever the tests that it stands in front of ran.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};
use rustc_hash::FxHashMap;

use super::test_name::is_part_of;
use crate::model::{History, JobIndex, PerTest, RunIndex, TestIndex};

/// How many of the places where a row comes or goes are looked at. Judged.
const MOST_EDGES: usize = 4;
/// How many of the tests behind a row stand for them all. Judged.
const MOST_WITNESSES: usize = 8;

/// The names of hooks, and of rows for a whole class or file.
static HOOK: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        r#"\bhook\b|\b(before|after)[ _]?(all|each|suite|class)\b|\b(set_?up|tear_?down)_?(class|module)?( \(|$)"#;
    Regex::new(&format!(
        r"(?i){words}|\b(TestMain|initializationError|executionError|classMethod)$|\b_FailedTest\b|\.[cm]?[jt]sx?$"
    ))
    .expect("a valid pattern")
});

/// A row that exists only on failure, in one job.
pub struct FailureRow {
    pub row: TestIndex,
    job: JobIndex,
    /// Some of the tests that it stands in front of.
    witnesses: Vec<TestIndex>,
}

/// The rows that match `steps` are none, since they stand for a whole job or CI step. Nor is a row that was ever skipped,
/// which a history does not show: the caller must take those out.
pub fn find(history: &History, steps: &RegexSet) -> Vec<FailureRow> {
    let never_passed = never_passed(history);
    let mut failed_runs = BTreeMap::<(JobIndex, TestIndex), Vec<RunIndex>>::new();
    for (row, failures) in history.failures.iter_enumerated() {
        if never_passed[row] && !steps.is_match(&history.tests[row]) {
            for failure in failures {
                failed_runs.entry((history.runs[failure.run].job, row)).or_default().push(failure.run);
            }
        }
    }
    let runs_of_job = history.runs_of_jobs();
    let mut finder = Finder { history, never_passed: &never_passed, displaced: FxHashMap::default() };
    let found = |((job, row), failed): (_, Vec<RunIndex>)| {
        Some(FailureRow { row, job, witnesses: finder.witnesses(row, &failed, &runs_of_job[job])? })
    };
    failed_runs.into_iter().filter_map(found).collect()
}

/// Adds each row as a pass to the runs of its job that lack it, and that ran half of its witnesses.
pub fn add(history: &mut History, rows: &[FailureRow]) {
    if rows.is_empty() {
        return;
    }
    let mut of_job = history.per_job(vec![]);
    rows.iter().for_each(|row| of_job[row.job].push(row));
    let mut known = FxHashMap::<_, Vec<TestIndex>>::default();
    for run in history.runs.iter().filter(|run| !of_job[run.job].is_empty()) {
        known.entry((run.job, run.roster)).or_insert_with(|| {
            let ran =
                |tests: &[TestIndex]| 2 * tests.iter().filter(|&&test| history.ran(run, test)).count() >= tests.len();
            let passed = of_job[run.job].iter().filter(|it| ran(&it.witnesses) && !history.ran(run, it.row));
            passed.map(|it| it.row).collect()
        });
    }
    history.add_to_rosters(|_, run| known.get(&(run.job, run.roster)).map_or(&[], Vec::as_slice));
}

fn never_passed(history: &History) -> PerTest<bool> {
    let all_failed = history.failures.iter().zip(history.runs_per_test());
    all_failed.map(|(failures, runs)| failures.len() == runs && failures.iter().all(|it| !it.flake)).collect()
}

struct Finder<'a> {
    history: &'a History,
    never_passed: &'a PerTest<bool>,
    /// The answers of [`Finder::displaced`], by the two rosters.
    displaced: FxHashMap<(u32, u32), Option<Vec<TestIndex>>>,
}

impl Finder<'_> {
    /// Some of the tests that `row` stands in front of in one job. `None` if it seems to be an ordinary test.
    fn witnesses(&mut self, row: TestIndex, failed: &[RunIndex], runs: &[RunIndex]) -> Option<Vec<TestIndex>> {
        let history = self.history;
        // Each is a run with the row, and the next or the previous run, which lacks it.
        let edges = failed.iter().flat_map(|&run| {
            let place = runs.partition_point(|&other| other < run);
            let neighbours = [place.checked_sub(1).map(|place| runs[place]), runs.get(place + 1).copied()];
            neighbours
                .into_iter()
                .flatten()
                .filter(|other| failed.binary_search(other).is_err())
                .map(move |other| (run, other))
        });
        let edges: Vec<_> = edges.take(MOST_EDGES).collect();
        let came_back = runs.iter().skip_while(|&&run| run < failed[0]).nth(failed.len() - 1) != failed.last();
        edges.into_iter().find_map(|(with, without)| {
            let rosters = (history.runs[with].roster, history.runs[without].roster);
            let mut displaced = self.displaced(rosters).clone()?;
            // A test that ever ran beside the row was missing for another reason.
            displaced.retain(|&test| !failed.iter().any(|&run| history.ran(&history.runs[run], test)));
            let (name, roster) = (&history.tests[row], &history.rosters[rosters.1 as usize]);
            let relative = |other: &str| is_part_of(name, other) || is_part_of(other, name);
            // One test that goes for good while another comes has more likely been renamed.
            let returns =
                |&test: &TestIndex| runs.iter().any(|&run| run > with && history.ran(&history.runs[run], test));
            if displaced.len() > 1 || displaced.iter().any(returns) {
                return Some(displaced);
            }
            let near = if displaced.is_empty() { self.nearest(row, roster) } else { displaced };
            let stands_in_front =
                came_back || HOOK.is_match(name) || near.iter().any(|&test| relative(&history.tests[test]));
            Some(near).filter(|near| stands_in_front && !near.is_empty())
        })
    }

    /// Some of the tests that the second roster has and the first lacks. `None` if the first also has a test of its own
    /// that can pass, because then the two runs simply chose different tests.
    fn displaced(&mut self, (with, without): (u32, u32)) -> &Option<Vec<TestIndex>> {
        let (rosters, never_passed) = (&self.history.rosters, self.never_passed);
        self.displaced.entry((with, without)).or_insert_with(|| {
            let only_in = |own: u32, other: u32| {
                let is_own = move |test: &TestIndex| {
                    !never_passed[*test] && rosters[other as usize].binary_search(test).is_err()
                };
                rosters[own as usize].iter().copied().filter(is_own)
            };
            only_in(with, without).next().is_none().then(|| {
                let all: Vec<TestIndex> = only_in(without, with).collect();
                all.iter().copied().step_by(all.len().div_ceil(MOST_WITNESSES).max(1)).collect()
            })
        })
    }

    /// The tests of `roster` that share the most suites with `row`, among its neighbours in the order of names.
    fn nearest(&self, row: TestIndex, roster: &[TestIndex]) -> Vec<TestIndex> {
        let tests = &self.history.tests;
        let place = roster.partition_point(|&test| test < row);
        let around = &roster[place.saturating_sub(MOST_WITNESSES / 2)..roster.len().min(place + MOST_WITNESSES / 2)];
        let closeness = |&test: &TestIndex| {
            let shared = tests[test].split('.').zip(tests[row].split('.')).take_while(|(a, b)| a == b).count();
            (is_part_of(&tests[row], &tests[test]), shared)
        };
        let sound = || around.iter().copied().filter(|&test| !self.never_passed[test]);
        let best = sound().map(|test| closeness(&test)).max();
        sound().filter(|test| Some(closeness(test)) == best).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::history;

    /// The first test's outcomes once passes are added. `names` must be ascending.
    fn first_row(names: &[&str], runs: &[&str]) -> String {
        let mut history = History { tests: names.iter().map(|name| name.to_string()).collect(), ..history(runs) };
        let rows = find(&history, &RegexSet::empty());
        add(&mut history, &rows);
        let row = TestIndex::new(0);
        let outcome = |(index, run)| match history.failures[row].iter().any(|failure| failure.run == index) {
            true => 'F',
            false if history.ran(run, row) => '.',
            false => ' ',
        };
        history.runs.iter_enumerated().map(outcome).collect()
    }

    #[test]
    fn a_row_passes_whenever_the_tests_that_it_replaces_ran() {
        assert_eq!(first_row(&["db", "reads", "s.other"], &[" ..", "F .", "  .", " .."]), ".F .");
    }

    #[test]
    fn a_hook_a_subtest_and_a_row_that_comes_back_pass_beside_their_suite() {
        assert_eq!(first_row(&["db.\"after all\" hook", "db.reads", "s.t"], &[" ..", "F..", "  .", " .."]), ".F .");
        assert_eq!(first_row(&["db.Leak", "db.reads"], &[" .", "F.", " .", "F."]), ".F.F");
        assert!(is_part_of("t (i=3)", "t") && !is_part_of("t2", "t"));
    }

    #[test]
    fn a_new_test_that_fails_and_is_deleted_or_not_chosen_never_passes() {
        assert_eq!(first_row(&["db.new", "db.reads"], &[" .", "F.", "F.", " ."]), " FF ");
        assert_eq!(first_row(&["new", "x", "y", "z"], &[" ...", "F.  ", "F..."]), " FF");
        assert_eq!(first_row(&["new", "old"], &[" .", "F ", "F "]), " FF");
        assert_eq!(first_row(&["a.new", "a.old", "b.t"], &["  .", "F. ", "  .", "F. "]), " F F");
    }
}
