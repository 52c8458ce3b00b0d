//! Outages: runs in which so many tests failed that the run says little about any one of them.

use regex::RegexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::run_size::{spot_checks, step_rows, tests_run};
use crate::model::stats::median;
use crate::model::{History, PerJob, PerRun, PerTest, RunIndex, TestIndex};

/// An outage fails at least this many tests, and at least this many more than [`TIMES_USUAL`] allows. Judged.
const FEWEST_FAILED: usize = 10;
/// How many times the usual number of failed tests is still ordinary. Judged.
const TIMES_USUAL: f64 = 2.0;
/// A run that fails this share of its tests is an outage however many its job usually fails. Judged.
const MOST_TESTS: f64 = 0.6;
/// A run that fails all of its tests is an outage from this many tests on. Judged.
const FEWEST_OF_ALL: usize = 5;
/// A test that failed in one of its job's last so many ordinary runs is no sign that a sudden outage has begun. Judged.
const LATELY: usize = 5;
/// A test that failed in this many runs just before a sudden outage, or passed its first so many, fails for a reason of
/// its own. Judged.
const OWN_STREAK: usize = 3;

/// Whether `failed` tests in one run are far more than the `usual` number in runs like it.
pub fn is_far_above(failed: usize, usual: f64) -> bool {
    failed as f64 >= FEWEST_FAILED as f64 + TIMES_USUAL * usual
}

/// Whether `failed` tests are so many of a run's `tests` that they make an outage in any job.
pub fn is_wholesale(failed: usize, tests: usize) -> bool {
    (failed >= FEWEST_FAILED && failed as f64 >= MOST_TESTS * tests as f64)
        || (failed >= FEWEST_OF_ALL && failed == tests)
}

/// Tells the outages of one history. Rows for jobs and CI steps, and passes on a retry, do not count.
pub struct Outages<'a> {
    history: &'a History,
    tests: PerRun<usize>,
    failed: PerRun<usize>,
    /// The median of `failed`.
    usual: PerJob<f64>,
}

impl<'a> Outages<'a> {
    /// `steps` matches the rows for jobs and CI steps.
    pub fn of(history: &'a History, steps: &RegexSet) -> Outages<'a> {
        let is_step = step_rows(history, steps);
        Outages::new(history, &is_step, tests_run(history, &is_step))
    }

    /// `tests` comes from [`tests_run`].
    pub fn new(history: &'a History, is_step: &PerTest<bool>, mut tests: PerRun<usize>) -> Outages<'a> {
        // The tests of a spot check were picked because they fail, so they are held against the whole suite.
        spot_checks(history, &tests).into_iter().for_each(|(run, whole)| tests[run] = whole);
        let mut failed = history.per_run(0);
        for (failures, _) in history.failures.iter().zip(is_step).filter(|(_, is_step)| !**is_step) {
            for failure in failures {
                failed[failure.run] += usize::from(!failure.flake);
            }
        }
        let mut of_job = history.per_job(Vec::new());
        for (run, &count) in history.runs.iter().zip(&failed) {
            of_job[run.job].push(count as f64);
        }
        let usual = of_job.iter_mut().map(|counts| median(counts).unwrap_or_default()).collect();
        Outages { history, tests, failed, usual }
    }

    /// Whether the run failed far more tests than its job usually does, or most of its tests.
    pub fn contains(&self, run: RunIndex) -> bool {
        self.would_contain(run, self.failed[run])
    }

    /// See [`is_wholesale`].
    pub fn is_most_of(&self, run: RunIndex, failed: usize) -> bool {
        is_wholesale(failed, self.tests[run])
    }

    /// Whether the run would be an outage if only `failed` tests had failed in it.
    pub fn would_contain(&self, run: RunIndex, failed: usize) -> bool {
        self.is_most_of(run, failed) || is_far_above(failed, self.usual[self.history.runs[run].job])
    }

    /// The sudden outages, ascending, each with the tests whose failures it accounts for. In such a run, most of the
    /// tests fail that its job had lately passed. A job that loses its tests one by one, or never passed them, has none.
    pub fn sudden(&self, is_step: &PerTest<bool>) -> Vec<(RunIndex, Vec<TestIndex>)> {
        let history = self.history;
        let mut is_struck = history.per_job(false);
        for (run, facts) in history.runs.iter_enumerated() {
            is_struck[facts.job] |= self.is_most_of(run, self.failed[run]);
        }
        if !is_struck.iter().any(|&struck| struck) {
            return vec![];
        }
        let mut failed = history.per_run(vec![]);
        for (test, failures) in history.failures.iter_enumerated().filter(|(test, _)| !is_step[*test]) {
            let own = failures.iter().filter(|it| !it.flake && is_struck[history.runs[it.run].job]);
            own.for_each(|failure| failed[failure.run].push((test, failure.signature)));
        }
        let runs_of_jobs = history.runs_of_jobs().into_iter().zip(is_struck).filter(|(_, struck)| *struck);
        let mut all = Vec::from_iter(runs_of_jobs.flat_map(|(runs, _)| self.sudden_among(runs, &failed)));
        all.sort_unstable();
        all
    }

    /// The same among one job's `runs`. `failed` has each run's failures, ascending.
    fn sudden_among(&self, runs: Vec<RunIndex>, failed: &PerRun<Vec<Failed>>) -> Vec<(RunIndex, Vec<TestIndex>)> {
        let (mut ordinary, mut ongoing, mut all) = (vec![], vec![], vec![]);
        let mut its_messages = FxHashSet::default();
        for run in runs.into_iter().filter(|&run| self.tests[run] > 0) {
            let failures = |runs: &[RunIndex], test: &TestIndex| {
                runs.iter().filter(|&&run| failed[run].binary_search_by_key(test, |it| it.0).is_ok()).count()
            };
            let last = |count: usize| &ordinary[ordinary.len().saturating_sub(count)..];
            let is_collapse = || {
                let old = failed[run].iter().filter(|(test, _)| failures(last(LATELY), test) > 0).count();
                is_wholesale(failed[run].len() - old, self.tests[run] - old)
            };
            if ordinary.is_empty() || !self.is_most_of(run, failed[run].len()) || !is_collapse() {
                ordinary.push(run);
                ongoing.clear();
                continue;
            }
            let common = common_message(&failed[run]);
            if ongoing.is_empty() {
                its_messages = failed[run].iter().map(|it| it.1).collect();
            }
            its_messages.extend(common);
            let is_own = |(test, message): &&Failed| {
                failures(last(OWN_STREAK), test) == OWN_STREAK
                    || ongoing.get(..OWN_STREAK).is_some_and(|first| failures(first, test) == 0)
                    || (common.is_some() && !its_messages.contains(message))
            };
            all.push((run, failed[run].iter().filter(|it| !is_own(it)).map(|it| it.0).collect()));
            ongoing.push(run);
        }
        all
    }
}

/// A failed test and the signature of its message.
type Failed = (TestIndex, u32);

/// The signature that most of a run's failures have, if there is one.
fn common_message(failed: &[Failed]) -> Option<u32> {
    let mut counts = FxHashMap::<u32, usize>::default();
    failed.iter().for_each(|it| *counts.entry(it.1).or_default() += 1);
    counts.into_iter().find(|&(_, count)| count as f64 >= MOST_TESTS * failed.len() as f64).map(|it| it.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::history;

    /// For runs of 100 tests that fail this many each: whether the last is an outage.
    fn ends_in_outage(failed: &[usize]) -> bool {
        let runs: Vec<String> = failed.iter().map(|&failed| "F".repeat(failed) + &".".repeat(100 - failed)).collect();
        let history = history(&Vec::from_iter(runs.iter().map(String::as_str)));
        Outages::of(&history, &RegexSet::empty()).contains(history.runs.last_idx())
    }

    #[test]
    fn an_outage_fails_far_more_tests_than_its_job_usually_does() {
        assert!(ends_in_outage(&[0, 0, 10]) && !ends_in_outage(&[0, 0, 9]));
        assert!(ends_in_outage(&[5, 5, 20]) && !ends_in_outage(&[5, 5, 19]));
    }

    #[test]
    fn failing_most_tests_never_becomes_usual() {
        assert!(ends_in_outage(&[60, 60, 60]) && !ends_in_outage(&[59, 59, 59]));
    }

    /// Each sudden outage's run, with how many failures it accounts for.
    fn sudden(runs: &[&str]) -> Vec<(usize, usize)> {
        let history = history(runs);
        let all = Outages::of(&history, &RegexSet::empty()).sudden(&history.per_test(false));
        all.into_iter().map(|(run, tests)| (run.index(), tests.len())).collect()
    }

    #[test]
    fn a_sudden_outage_leaves_out_what_fails_for_its_own_reasons() {
        assert_eq!(sudden(&["F.....", "F.....", "F.....", "FFFFFF", "F....."]), [(3, 5)]);
        assert_eq!(sudden(&["FFFFFF", "FFFFFF"]), []);
        assert_eq!(sudden(&["......", "FF....", "FFFF..", "FFFFFF"]), []);
        let (most, all) = ("F".repeat(11) + ".", "F".repeat(12));
        assert_eq!(sudden(&[&".".repeat(12), &most, &most, &most, &all]), [(1, 11), (2, 11), (3, 11), (4, 11)]);
    }

    #[test]
    fn a_message_that_an_outage_did_not_begin_with_is_not_its_own_unless_most_tests_have_it() {
        assert_eq!(sudden(&["......", "aaaaaa", "aaaaab", "aaaaab", "bbbbbb"]), [(1, 6), (2, 5), (3, 5), (4, 6)]);
        assert_eq!(sudden(&["......", "aaaaab", "aaaaab"]), [(1, 6), (2, 6)]);
    }

    #[test]
    fn a_small_suite_has_an_outage_when_all_of_it_fails() {
        let history = history(&["FFFFF", "FFFF.", "FFFF"]);
        let outages = Outages::of(&history, &RegexSet::empty());
        assert_eq!(Vec::from_iter(history.runs.indices().map(|run| outages.contains(run))), [true, false, false]);
    }
}
