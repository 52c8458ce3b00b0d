//! Reads the messages whose signatures cannot tell them apart, since they are long or have numbers.

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::config::Config;
use crate::facts::numbers::{self, Numbers};
use crate::facts::way;
use crate::lake::{Snapshot, is_cut, kept, signature};
use crate::model::{Example, History, RunIndex, TestIndex};

/// No more messages of one history are read for either reason, the newest first. The signature alone then stands for an
/// older one.
const MOST_MESSAGES: usize = 20_000;

/// What a way is made of.
struct Parts {
    signature: String,
    lines: BTreeSet<String>,
    numbers: Numbers,
}

impl Parts {
    fn of(message: &str) -> Parts {
        let message = kept(message);
        let start = signature(&message);
        let lines = if is_cut(&start) { message.lines().map(signature).collect() } else { BTreeSet::new() };
        Parts { signature: start, lines, numbers: numbers::of(&message) }
    }

    fn way(&self, tells: impl Fn(&str) -> bool) -> String {
        way::new(&self.signature, &self.lines, self.numbers.iter().filter(|it| tells(it.0)))
    }
}

/// The [`way`] of a new failure with this message. The known ways say which of its numbers tell.
pub fn way_of(message: &str) -> String {
    Parts::of(message).way(|_| true)
}

/// Sets [`History::ways`]. The runs of main and of PRs together show which numbers tell.
pub fn read_ways(snapshot: &Snapshot, config: &Config, histories: &[History]) -> Result<()> {
    if histories.iter().all(|history| history.ways.get().is_some()) {
        return Ok(());
    }
    let read =
        |history| parts(snapshot, config, history, &newest(history, is_cut) | &newest(history, numbers::may_be_behind));
    let read = histories.iter().map(read).collect::<Result<Vec<_>>>()?;

    let mut of_tests = FxHashMap::<&str, Vec<_>>::default();
    for (history, failures) in histories.iter().zip(&read) {
        for ((_, test), parts) in failures {
            of_tests.entry(&history.tests[*test]).or_default().push((&parts.numbers, !history.presubmits));
        }
    }
    let telling = FxHashMap::from_iter(of_tests.iter().map(|(&test, all)| (test, numbers::telling(all))));
    for (history, failures) in histories.iter().zip(&read) {
        let ways = failures.iter().map(|(failure, parts)| {
            let labels = &telling[&*history.tests[failure.1]];
            (*failure, parts.way(|label| labels.contains(label)))
        });
        history.ways.get_or_init(|| ways.collect());
    }
    Ok(())
}

type Place = (RunIndex, TestIndex);

/// The newest failures whose signatures are `wanted`.
fn newest(history: &History, wanted: fn(&str) -> bool) -> BTreeSet<Place> {
    let wanted = Vec::from_iter(history.signatures.iter().map(|signature| wanted(signature)));
    if !wanted.contains(&true) {
        return BTreeSet::new();
    }
    let failures = history.failures.iter_enumerated().flat_map(|(test, all)| all.iter().map(move |it| (test, it)));
    let mut all = Vec::from_iter(failures.filter(|it| wanted[it.1.signature as usize]).map(|it| (it.1.run, it.0)));
    all.par_sort_unstable();
    all.into_iter().rev().take(MOST_MESSAGES).collect()
}

/// Those of the `failures` whose messages the lake has.
fn parts(
    snapshot: &Snapshot,
    config: &Config,
    history: &History,
    failures: BTreeSet<Place>,
) -> Result<Vec<(Place, Parts)>> {
    if failures.is_empty() {
        return Ok(vec![]);
    }
    let examples = Vec::from_iter(failures.iter().map(|&(run, test)| {
        let (run, test) = (&history.runs[run], history.tests[test].clone());
        Example {
            job: history.job_of(run).name.clone(),
            run_id: run.id.clone(),
            started_at: run.started_at,
            test,
            url: None,
        }
    }));
    let messages = Vec::from_iter(failures).into_par_iter().zip(super::messages(snapshot, config, &examples)?);
    Ok(messages.filter(|it| !it.1.is_empty()).map(|(failure, message)| (failure, Parts::of(&message))).collect())
}
