//! The runs and failure messages that a finding shows as examples.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::describer::Describer;
use crate::detect::group::grow::Group;
use crate::detect::index::Index;
use crate::detect::params::describe::{MOST_EXAMPLES, MOST_MESSAGES};
use crate::model::{Example, RunIndex, Signature, TestChange, TestIndex, Time};

fn example(index: &Index, test: &str, run: RunIndex) -> Example {
    let run = &index.history.runs[run];
    Example {
        job: index.history.job_of(run).name.clone(),
        run_id: run.id.clone(),
        started_at: run.started_at,
        test: test.into(),
        url: run.url.clone(),
    }
}

/// The first `struck` run and the newest ones, each with the test that shows it there.
pub fn examples<'a>(index: &Index, struck: &[RunIndex], test: impl Fn(RunIndex) -> Option<&'a str>) -> Vec<Example> {
    let chosen = struck.iter().take(1).chain(struck.iter().skip(1).rev().take(MOST_EXAMPLES - 1).rev());
    chosen.filter_map(|&run| Some(example(index, test(run)?, run))).collect()
}

impl Describer<'_> {
    /// The tests' commonest signatures, and then those of the steps that fail with them.
    pub(super) fn messages(&self, group: &Group, failing_steps: &[(TestIndex, TestChange)]) -> Vec<Signature> {
        let members = group.tests.iter().map(|&test| (self.signal, test, false));
        let failing_steps =
            self.steps.iter().flat_map(|&steps| failing_steps.iter().map(move |&(test, _)| (steps, test, true)));
        let mut seen: BTreeMap<u32, (bool, Reverse<u32>, RunIndex, TestIndex)> = BTreeMap::new();
        let mut earlier = FxHashSet::default();
        let onset = group.episode.onset.interval().map_or(Time::default(), |onset| onset.earliest);
        let after_onset = self.index.first_run_from(onset + 1);
        for (signal, test, is_step) in members.chain(failing_steps) {
            let hits = signal.hits_in(test, RunIndex::FIRST..after_onset.max(group.episode.window.end));
            for hit in hits.iter().filter(|hit| hit.signature != 0) {
                if group.episode.covers(self.index, hit.run) {
                    let (_, count, newest_run, its_test) =
                        seen.entry(hit.signature).or_insert((is_step, Reverse(0), hit.run, test));
                    count.0 += 1;
                    (*newest_run, *its_test) = (*newest_run, *its_test).max((hit.run, test));
                } else if hit.run < after_onset {
                    earlier.insert(hit.signature);
                }
            }
        }
        let mut ranked: Vec<_> = seen.into_iter().collect();
        ranked.sort_by_key(|&(signature, (is_step, count, ..))| (is_step, count, signature));
        let message =
            |(signature, (_, count, run, test)): (u32, (bool, Reverse<u32>, RunIndex, TestIndex))| Signature {
                signature: self.index.history.signatures[signature as usize].clone(),
                count: count.0,
                new: !earlier.contains(&signature),
                example: example(self.index, &self.index.history.tests[test], run),
            };
        ranked.into_iter().take(MOST_MESSAGES).map(message).collect()
    }
}
