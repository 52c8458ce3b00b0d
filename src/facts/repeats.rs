//! Whether a case that failed beside a passing one of the same name was retried, or is a test of its own.
//!
//! A name that stands `k` times in clean runs is `k` tests, so a run needs `k` passes. A retry is the reading that
//! needs evidence.

use std::collections::BTreeMap;

use crate::model::{Cases, History, HistoryRun, JobIndex, RunIndex, TestIndex};

/// This many "retries" in a row, up to a job's newest run, are more likely a failing test with the same name. Judged.
const DOUBTFUL_STREAK: usize = 3;
/// At the test's earlier rate of retries, the streak must also have had less than this chance. Judged.
const DOUBTFUL_CHANCE: f64 = 0.005;

/// What one run shows of one name.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Seen {
    /// This many cases passed, and none failed.
    Clean(u32),
    /// This many cases passed, and some failed.
    Mixed(u32),
    /// Its tool, or a job that passed, says that it was retried.
    Retried,
    Failed,
}

/// A result of several cases, of which some failed.
pub struct Counted {
    pub test: TestIndex,
    pub run: RunIndex,
    pub cases: Cases,
}

/// Makes failures of the results with a passing case that were no retries.
pub fn settle(history: &mut History, counted: &[Counted]) {
    let mut by_test = BTreeMap::<(TestIndex, JobIndex), BTreeMap<RunIndex, u32>>::new();
    for &Counted { test, run, cases } in counted.iter().filter(|it| it.cases.passed > 0) {
        by_test.entry((test, history.runs[run].job)).or_default().insert(run, cases.passed);
    }
    let runs_of_job = history.runs_of_jobs();
    for ((test, job), mixed) in by_test {
        let ran = runs_of_job[job].iter().copied().filter(|&run| history.ran(&history.runs[run], test));
        let seen = |run| (run, mixed.get(&run).map_or_else(|| seen(history, run, test), |&passed| Seen::Mixed(passed)));
        let (runs, seen): (Vec<RunIndex>, Vec<Seen>) = ran.map(seen).unzip();
        let failures = &mut history.failures[test];
        for place in no_retries(&seen) {
            if let Ok(found) = failures.binary_search_by_key(&runs[place], |failure| failure.run) {
                failures[found].flake = false;
            }
        }
    }
}

/// Whether such a result in a new run is a retry, by the test's newest result among the `chosen` runs.
pub fn is_retry(history: &History, test: TestIndex, passed: u32, chosen: impl Fn(&HistoryRun) -> bool) -> bool {
    let runs = history.runs.iter_enumerated().rev().filter(|(_, run)| chosen(run) && history.ran(run, test));
    let mut newest_first = runs.map(|(run, _)| seen(history, run, test)).peekable();
    let is_sound = newest_first.peek().is_some_and(|&newest| newest != Seen::Failed);
    is_sound && newest_first.find_map(clean_cases).is_none_or(|cases| passed >= cases)
}

fn seen(history: &History, run: RunIndex, test: TestIndex) -> Seen {
    let (failures, repeats) = (&history.failures[test], &history.runs[run].repeats);
    match failures.binary_search_by_key(&run, |failure| failure.run) {
        Ok(place) if failures[place].flake => Seen::Retried,
        Ok(_) => Seen::Failed,
        Err(_) => Seen::Clean(repeats.binary_search_by_key(&test, |it| it.0).map_or(1, |place| repeats[place].1)),
    }
}

fn clean_cases(seen: Seen) -> Option<u32> {
    if let Seen::Clean(cases) = seen { Some(cases) } else { None }
}

/// The positions of the mixed results that were no retries. `seen` is oldest first.
fn no_retries(seen: &[Seen]) -> Vec<usize> {
    let is_ever_retried = seen.contains(&Seen::Retried);
    let (mut failed, mut start, mut mixed) = (vec![], 0usize, 0);
    // Each stretch ends with a clean run, or with the newest run.
    for stretch in seen.split_inclusive(|it| matches!(it, Seen::Clean(_))) {
        let before = start.checked_sub(1).and_then(|place| clean_cases(seen[place]));
        let after = stretch.last().copied().and_then(clean_cases);
        let streak = stretch.iter().filter(|it| matches!(it, Seen::Mixed(_))).count();
        let rate = (mixed - failed.len()) as f64 / start.max(1) as f64;
        let is_unlikely = streak >= DOUBTFUL_STREAK && rate.powf(streak as f64) < DOUBTFUL_CHANCE;
        let is_doubtful = after.is_none() && (before.is_none() || is_unlikely);
        let needed = if is_doubtful && !is_ever_retried { u32::MAX } else { before.max(after).unwrap_or(1) };
        let is_short = |(_, seen): &(usize, &Seen)| matches!(seen, Seen::Mixed(passed) if *passed < needed);
        failed.extend((start..).zip(stretch).filter(is_short).map(|(place, _)| place));
        (start, mixed) = (start + stretch.len(), mixed + streak);
    }
    failed
}

#[cfg(test)]
mod tests {
    use super::Seen::*;
    use super::*;

    #[test]
    fn a_run_needs_as_many_passes_as_clean_runs_have_cases() {
        assert_eq!(no_retries(&[Clean(1), Mixed(1), Clean(1), Mixed(1)]), [0; 0]);
        assert_eq!(no_retries(&[Clean(3), Mixed(2), Mixed(3), Clean(3)]), [1]);
        assert_eq!(no_retries(&[Clean(1), Mixed(1), Clean(2)]), [1]);
    }

    #[test]
    fn a_streak_is_doubted_by_how_often_the_test_was_retried_before() {
        let doubted = |past: &[Seen], streak| no_retries(&[past, &vec![Mixed(1); streak]].concat()).len();
        let often = [Mixed(1), Clean(1), Clean(1)].repeat(10);
        assert_eq!([4, 5].map(|streak| doubted(&often, streak)), [0, 5]);
        let once = [[Clean(1); 15].as_slice(), &[Mixed(1); 6], &[Clean(1); 15]].concat();
        assert_eq!([2, 3].map(|streak| doubted(&once, streak)), [0, 3]);
    }

    #[test]
    fn a_retry_in_every_run_is_a_failure_unless_the_test_is_known_for_it() {
        assert_eq!(no_retries(&[Mixed(1)]), [0]);
        assert_eq!(no_retries(&[Clean(1), Mixed(1), Failed, Mixed(1), Mixed(1)]), [1, 3, 4]);
        assert_eq!(no_retries(&[Retried, Mixed(1), Mixed(1), Mixed(1)]), [0; 0]);
        assert_eq!(no_retries(&[Mixed(1), Mixed(1), Clean(1), Mixed(1), Mixed(1), Mixed(1)]), [0; 0]);
    }
}
