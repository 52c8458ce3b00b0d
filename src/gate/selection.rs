//! Which tests a job is expected to run.

use std::collections::VecDeque;
use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::params::selection::{
    CORE_RUNS, ERODED_ONE_IN, EVERYDAY_ONE_IN, FEWEST_RETURNS, MOST_SHARDS, OLDEST_RUNS, PARTIAL_SHARE, SMALL_ONE_IN,
    STILL_OF_LATE, WATCHED_RUNS,
};
use super::runs::Tests;

/// What a job has run along one line of payloads.
#[derive(Clone, Default)]
pub struct Selection {
    /// What it ran on the last payload that had it.
    pub last: Tests,
    /// What it ran before that, and has neither run nor handed over since.
    absent: FixedBitSet,
    /// Those of `absent` that hold a payload.
    pub owed: FixedBitSet,
    /// Those of `owed` that it ran in each of [`CORE_RUNS`] before. They stay owed if its selection turns out to vary.
    owed_core: FixedBitSet,
    /// The tests that came with the failure that it has now. A revert takes them away again.
    pub untried: FixedBitSet,
    /// What it ran on the last payloads on which nothing failed, the newest first.
    recent: VecDeque<Tests>,
    /// A bit for each of those, the newest lowest: it lacked many tests, and some absent ones came back.
    partial: u32,
    returns: u32,
    /// The same for lacking most of its tests.
    small: u32,
    /// How many tests everyday deletions have taken of late, beyond those that came.
    eroded: f64,
    /// It chooses its tests anew for each payload.
    pub varies: bool,
    /// A bit for each of its last payloads: tests went to or came from another job.
    pub handovers: u32,
}

/// How a job's runs on one payload differ from what it ran before.
pub struct Change {
    lost: FixedBitSet,
    /// The tests that are new to it, and that it has not taken over from another job.
    pub gained: FixedBitSet,
    has_returns: bool,
}

/// How a job's runs on one payload went.
pub struct Outcome {
    pub is_clean: bool,
    /// A test that failed on its last payload failed again.
    pub fails_on: bool,
    /// How many tests it and its sibling shards ran.
    pub tests: usize,
}

impl Selection {
    /// Takes in what the job `ran` on the next payload. [`Selection::settle`] must follow.
    pub fn take(&mut self, ran: Tests) -> Change {
        self.handovers <<= 1;
        let last = std::mem::replace(&mut self.last, ran);
        if Arc::ptr_eq(&last, &self.last) {
            return Change { lost: FixedBitSet::new(), gained: FixedBitSet::new(), has_returns: false };
        }
        let (lost, gained) = (without(&last, &self.last), without(&without(&self.last, &last), &self.absent));
        let has_returns = !self.absent.is_disjoint(&self.last);
        self.absent.union_with(&lost);
        [&mut self.absent, &mut self.owed, &mut self.owed_core]
            .into_iter()
            .for_each(|it| it.difference_with(&self.last));
        Change { lost, gained, has_returns }
    }

    /// What another job may take over from it. That is everything if it did not run.
    pub fn lacking(&self, has_run: bool) -> FixedBitSet {
        if has_run { self.absent.clone() } else { &self.absent | &*self.last }
    }

    pub fn hand_over(&mut self, tests: &FixedBitSet) {
        self.handovers |= 1;
        [&mut self.absent, &mut self.owed, &mut self.owed_core].into_iter().for_each(|it| it.difference_with(tests));
        if !self.last.is_disjoint(tests) {
            Arc::make_mut(&mut self.last).difference_with(tests);
        }
    }

    /// Whether the job did not stop at a failure: it lacks no test, or lacked none when the same test failed last time.
    pub fn went_on(&self, change: &Change, fails_on: bool) -> bool {
        self.owed.is_clear() && (change.lost.is_clear() || fails_on)
    }

    /// Decides which of the absent tests are owed.
    pub fn settle(&mut self, Change { mut lost, gained, has_returns }: Change, outcome: &Outcome) {
        if outcome.is_clean && lost.is_subset(&self.untried) && !self.varies {
            self.absent.difference_with(&lost);
        }
        lost.intersect_with(&self.absent);
        let is_everyday = |tests: &FixedBitSet| is_everyday(tests.count_ones(..), outcome.tests);
        if outcome.is_clean {
            self.note(!is_everyday(&self.absent), has_returns);
        }
        if !lost.is_clear() {
            let core = self.core(lost.clone());
            if self.recent.len() == CORE_RUNS {
                self.owed_core.union_with(&core);
            }
            self.owed.union_with(if is_everyday(&lost) { &core } else { &lost });
        }
        if self.varies {
            self.owed.clone_from(&self.owed_core);
        }
        let gone = self.owed.count_ones(..) as f64;
        self.eroded = (self.eroded * STILL_OF_LATE - gained.count_ones(..) as f64).max(0.0);
        let is_eroded = gone > 0.0 && (self.eroded + gone) * ERODED_ONE_IN > outcome.tests as f64 + self.eroded + gone;
        if outcome.is_clean && is_everyday(&self.owed) && !is_eroded {
            (self.owed, self.owed_core, self.eroded) = (FixedBitSet::new(), FixedBitSet::new(), self.eroded + gone);
            if !self.varies && is_everyday(&self.absent) {
                self.absent = FixedBitSet::new();
            }
        }
        if outcome.is_clean || !outcome.fails_on {
            self.untried = FixedBitSet::new();
        }
        if outcome.is_clean {
            self.recent.push_front(self.last.clone());
            self.recent.truncate(CORE_RUNS);
        } else if !self.recent.is_empty() {
            self.untried.union_with(&gained);
        }
    }

    /// The absent tests are gone on purpose.
    pub fn accept(&mut self) {
        (self.absent, self.owed, self.owed_core, self.eroded) = Default::default();
    }

    /// What the next run must not lack. If it is not clean, it may not even lack a few of them.
    pub fn expected(&self, is_clean: bool) -> FixedBitSet {
        let core = self.core((*self.last).clone());
        let mut expected = match self.varies {
            true if self.recent.len() < CORE_RUNS => FixedBitSet::new(),
            // The branch of a PR may be older than main's newest tests.
            false if is_clean && !self.recent.is_empty() => {
                let oldest = self.recent.iter().rev().take(OLDEST_RUNS);
                &oldest.fold(FixedBitSet::new(), |all, ran| &all | &**ran) & &*self.last
            }
            false if !is_everyday(self.last.difference_count(&core), core.count_ones(..)) => (*self.last).clone(),
            _ => core,
        };
        if !is_everyday(self.owed.count_ones(..), self.last.count_ones(..)) {
            expected.union_with(&self.owed);
        }
        expected
    }

    /// Those of these `tests` that it ran on each recent payload on which nothing failed.
    pub fn core(&self, mut tests: FixedBitSet) -> FixedBitSet {
        self.recent.iter().for_each(|ran| tests.intersect_with(ran));
        tests
    }

    /// The fewest tests that it ran on any recent payload on which nothing failed.
    pub fn smallest(&self) -> usize {
        self.recent.iter().map(|ran| ran.count_ones(..)).min().unwrap_or(self.last.count_ones(..))
    }

    /// A selection varies once most runs lack many tests, or many lack most, and the absent ones keep coming back. A shard
    /// that is lost now and then does not meet the first, nor one that stays lost the second.
    fn note(&mut self, is_partial: bool, has_returns: bool) {
        let push = |bits: u32, bit: bool| (bits << 1 | u32::from(bit)) % (1 << WATCHED_RUNS);
        (self.partial, self.returns) = (push(self.partial, is_partial), push(self.returns, has_returns));
        let watched = (self.recent.len() as u32 + 1).min(WATCHED_RUNS);
        self.small = push(self.small, self.absent.count_ones(..) > 2 * self.last.count_ones(..));
        let is_often_small = self.small.count_ones() * SMALL_ONE_IN >= watched;
        self.varies = ((is_mostly_partial(self.partial.count_ones(), watched) || is_often_small)
            && self.returns.count_ones() >= FEWEST_RETURNS)
            || (self.varies && self.returns > 0);
    }
}

/// Whether losing these tests beside the `kept` ones is an everyday deletion, or no loss at all.
pub fn is_everyday(lost: usize, kept: usize) -> bool {
    lost == 0 || lost * EVERYDAY_ONE_IN < lost + kept
}

/// How many tests count as kept by a shard that ran so many, and whose siblings bring that to `with_shards`.
pub fn kept_with_shards(own: usize, with_shards: usize) -> usize {
    with_shards.min(own * MOST_SHARDS)
}

pub fn is_mostly_partial(partial: u32, runs: u32) -> bool {
    partial >= FEWEST_RETURNS && partial * PARTIAL_SHARE.1 >= runs * PARTIAL_SHARE.0
}

pub fn without(all: &FixedBitSet, some: &FixedBitSet) -> FixedBitSet {
    let mut rest = all.clone();
    rest.difference_with(some);
    rest
}
