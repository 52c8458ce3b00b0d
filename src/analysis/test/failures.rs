//! What a test's failures have in common: their messages, and the other tests that fail in the same runs.

use std::collections::BTreeMap;

use rayon::prelude::*;
use regex::RegexSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::Outcome;
use crate::model::stats::fisher_drop;
use crate::model::{Counts, Example, History, TestIndex, Time};

const COMPANIONS: usize = 10;
const EXAMPLES: usize = 10;
/// A companion fails in at least the share `TOGETHER` of the runs in which the test failed, and more often than in the
/// other runs with a p-value below `BY_CHANCE`.
const TOGETHER: f64 = 0.3;
const BY_CHANCE: f64 = 0.01;

/// The failures and flakes with one signature.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Signature {
    /// Empty for failures without a message.
    pub signature: String,
    pub count: usize,
    /// When the test first failed this way, in all of its history.
    pub first_seen: Time,
    /// The newest run that failed this way.
    pub example: Example,
    /// The whole message of `example`.
    pub text: String,
}

/// Another test, in the runs that ran both.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Companion {
    pub test: String,
    /// Its results in the runs in which the chosen test failed or flaked.
    pub with: Counts,
    /// Its results in the runs in which the chosen test passed.
    pub without: Counts,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FailedRun {
    #[serde(flatten)]
    pub run: Example,
    /// It passed on a retry.
    pub flake: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Failures {
    /// The start of the first run examined. That covers the last two windows, or all time if those had no failure.
    pub since: Option<Time>,
    /// The commonest first.
    pub messages: Vec<Signature>,
    /// The closest first. Rows for whole jobs and CI steps are left out.
    pub fails_with: Vec<Companion>,
    /// The newest first.
    pub recent: Vec<FailedRun>,
}

pub(super) fn failures(
    history: &History,
    test: TestIndex,
    all: &[Outcome],
    recent: &[Outcome],
    steps: &RegexSet,
) -> Failures {
    let outcomes = if recent.iter().any(|seen| seen.failure.is_some()) { recent } else { all };
    let example = |seen: &Outcome| Example {
        job: seen.job.name.clone(),
        run_id: seen.run.id.clone(),
        started_at: seen.run.started_at,
        test: history.tests[test].clone(),
        url: seen.run.url.clone(),
    };
    let failed = || outcomes.iter().rev().filter_map(|seen| Some((seen, seen.failure?)));
    let mut groups = BTreeMap::new();
    for (seen, failure) in failed() {
        let group = groups.entry(failure.signature).or_insert_with(|| Signature {
            signature: history.signatures[failure.signature as usize].clone(),
            count: 0,
            first_seen: seen.run.started_at,
            example: example(seen),
            text: String::new(),
        });
        group.count += 1;
    }
    for seen in all {
        if let Some(group) = seen.failure.and_then(|failure| groups.get_mut(&failure.signature)) {
            group.first_seen = group.first_seen.min(seen.run.started_at);
        }
    }
    let mut messages: Vec<Signature> = groups.into_values().collect();
    messages.sort_by_key(|group| std::cmp::Reverse((group.count, group.example.started_at)));
    Failures {
        since: outcomes.first().map(|seen| seen.run.started_at),
        messages,
        fails_with: companions(history, test, outcomes, steps),
        recent: failed().take(EXAMPLES).map(|(seen, it)| FailedRun { run: example(seen), flake: it.flake }).collect(),
    }
}

fn companions(history: &History, test: TestIndex, outcomes: &[Outcome], steps: &RegexSet) -> Vec<Companion> {
    // Side 1 has the runs in which the test failed, and side 0 those in which it passed.
    let mut side_of = history.per_run(None);
    let mut rosters = BTreeMap::<u32, [u32; 2]>::new();
    for seen in outcomes {
        let side = usize::from(seen.failure.is_some());
        side_of[seen.index] = Some(side);
        rosters.entry(seen.run.roster).or_default()[side] += 1;
    }
    let mut runs = history.per_test([0; 2]);
    for (roster, sides) in rosters {
        for &other in &history.rosters[roster as usize] {
            runs[other] = [0, 1].map(|side| runs[other][side] + sides[side]);
        }
    }
    let companion = |other: TestIndex| {
        let (name, mut failed) = (&history.tests[other], [0; 2]);
        let sides = history.failures[other].iter().filter_map(|failure| side_of[failure.run]);
        sides.for_each(|side| failed[side] += 1);
        if other == test || failed[1] < 2 || steps.is_match(name) {
            return None;
        }
        let runs = runs[other];
        let [without, with] = [0, 1].map(|side| Counts { runs: runs[side], passes: runs[side] - failed[side] });
        let p = (f64::from(with.failures()) >= TOGETHER * f64::from(with.runs)).then(|| fisher_drop(without, with))?;
        (p < BY_CHANCE).then(|| (p, Companion { test: name.clone(), with, without }))
    };
    let mut found: Vec<_> =
        (0..history.tests.len()).into_par_iter().map(TestIndex::new).filter_map(companion).collect();
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    found.into_iter().take(COMPANIONS).map(|(_, companion)| companion).collect()
}
