//! Failures of old code that was tested after newer code. In the order of commits, passes follow them and they look like
//! flakes. In the order of time they may be a break that goes on.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{History, RunIndex, TestIndex, Time};

/// The failures in runs that started after their job had begun newer code, unless they stand alone in the order of
/// starts: the test passed just before, and has passed since.
pub fn misleading(history: &History) -> FxHashSet<(RunIndex, TestIndex)> {
    let (mut by_start, mut looks_back) = (history.runs_of_jobs(), history.per_run(None));
    for runs in &mut by_start {
        runs.sort_by_key(|&run| history.runs[run].started_at);
        let mut newest = Time(i64::MIN);
        for (place, &run) in runs.iter().enumerate() {
            looks_back[run] = (history.runs[run].at < newest).then_some(place);
            newest = newest.max(history.runs[run].at);
        }
    }
    let (mut found, mut last_passes) = (FxHashSet::default(), FxHashMap::default());
    for (test, failures) in history.failures.iter_enumerated() {
        last_passes.clear();
        for failure in failures.iter().filter(|it| !it.flake) {
            let Some(place) = looks_back[failure.run] else { continue };
            let run = &history.runs[failure.run];
            let last_pass = last_passes.entry(run.job).or_insert_with(|| {
                by_start[run.job]
                    .iter()
                    .rfind(|&&run| history.passed(run, test))
                    .map(|&run| history.runs[run].started_at)
            });
            let previous = by_start[run.job][..place].iter().rfind(|&&run| history.ran(&history.runs[run], test));
            let stands_alone =
                *last_pass >= Some(run.started_at) && previous.is_none_or(|&run| history.passed(run, test));
            found.extend((!stands_alone).then_some((failure.run, test)));
        }
    }
    found
}
