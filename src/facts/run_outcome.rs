//! Whether a run passed as a whole.

use crate::model::{History, PerRun, PerTest};

/// For each run, whether it passed: it has results, every report could be read, and no row failed, be it a test, a step
/// or the run's own verdict. A pass on a retry is a pass.
pub fn passed(history: &History) -> PerRun<bool> {
    let is_whole =
        history.runs.iter().map(|run| run.unread.is_none() && !history.rosters[run.roster as usize].is_empty());
    let mut passed: PerRun<bool> = is_whole.collect();
    for failure in history.failures.iter().flatten().filter(|failure| !failure.flake) {
        passed[failure.run] = false;
    }
    passed
}

/// For each run, whether a test failed in it that is no row for a job or step.
pub fn with_failed_tests(history: &History, is_step: &PerTest<bool>) -> PerRun<bool> {
    let mut failed = history.per_run(false);
    let tests = history.failures.iter().zip(is_step).filter(|(_, is_step)| !**is_step);
    tests.flat_map(|it| it.0).filter(|failure| !failure.flake).for_each(|failure| failed[failure.run] = true);
    failed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::history;

    #[test]
    fn a_run_passes_if_it_is_whole_and_nothing_failed_for_good() {
        let mut history = history(&["..", ".r", ".F", "", ".."]);
        history.runs.raw[4].unread = Some("it ends early".into());
        assert_eq!(passed(&history).raw, [true, true, false, false, false]);
    }
}
