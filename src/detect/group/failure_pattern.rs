//! How a set of tests fails together, and so which runs the common cause struck.

use rayon::prelude::*;

use super::background::{Background, rates};
use crate::detect::index::Index;
use crate::detect::index::run_set::RunSet;
use crate::detect::index::series::Series;
use crate::detect::index::signal::Signal;
use crate::detect::math::bayes::lift;
use crate::detect::params::grow::{LEAST_MEMBER_SHARE, MEMBER_BORROWED_RUNS, MOST_MEMBER_SHARE, MOST_SOLE_SHARE};
use crate::detect::search::episode::Episode;
use crate::model::{PerRun, RunIndex, TestIndex};

/// For each run, the log odds that the cause struck it, from which members it ran and which of them were hits.
pub struct FailurePattern {
    /// By roster: the log odds if every member in it missed. Zero if it has none.
    all_missed: Vec<f64>,
    /// By run: what its hits add.
    lifts: PerRun<f64>,
    /// The runs with a hit.
    hit: RunSet,
}

impl FailurePattern {
    /// `unrelated` gives a run's chance of a hit in any one test, for reasons that have nothing to do with the members.
    pub fn new(
        index: &Index,
        signal: &Signal,
        background: &Background,
        members: &[TestIndex],
        episode: &Episode,
        unrelated: impl Fn(RunIndex) -> f64 + Sync,
    ) -> FailurePattern {
        let struck = index.set(episode.hits.iter().copied());
        let struck_words = struck.used_words();
        let counts = |&test: &TestIndex| {
            let hits = signal.hits[test].iter().filter(|hit| struck.contains(hit.run));
            let ran = index.presence.runs(test);
            let runs = struck_words.iter().map(|&word| ran.keep(word).size());
            (hits.count() as f64, f64::from(runs.sum::<u32>()))
        };
        let counts: Vec<(f64, f64)> = members.iter().map(counts).collect();
        let mean = counts.iter().map(|c| c.0).sum::<f64>() / counts.iter().map(|c| c.1).sum::<f64>().max(1.0);
        let most = if members.len() == 1 { MOST_SOLE_SHARE } else { MOST_MEMBER_SHARE };
        let weigh = |(&test, (hits, runs)): (&TestIndex, (f64, f64))| {
            let share =
                ((hits + MEMBER_BORROWED_RUNS * mean) / (runs + MEMBER_BORROWED_RUNS)).clamp(LEAST_MEMBER_SHARE, most);
            let miss = (-share).ln_1p();
            let counts = background.counts(test, &signal.series(index, test), episode.runs());
            let usual = rates(&counts);
            let chances = signal.hits[test].iter().map(|hit| usual(index.job[hit.run]).max(unrelated(hit.run)));
            (test, miss, chances.map(|chance| lift(share, chance) - miss).collect::<Vec<_>>())
        };
        let mut pattern = FailurePattern {
            all_missed: vec![0.0; index.history.rosters.len()],
            lifts: index.history.per_run(0.0),
            hit: index.set(members.iter().flat_map(|&test| &signal.hits[test]).map(|hit| hit.run)),
        };
        for (test, miss, lifts) in members.par_iter().zip(counts).map(weigh).collect::<Vec<_>>() {
            index.presence.rosters(test).for_each(|roster| pattern.all_missed[roster as usize] += miss);
            signal.hits[test].iter().zip(lifts).for_each(|(hit, lift)| pattern.lifts[hit.run] += lift);
        }
        pattern
    }

    pub fn log_odds(&self, index: &Index, run: RunIndex) -> f64 {
        self.all_missed[index.roster[run] as usize] + self.lifts[run]
    }

    /// The members as one test, which is a hit in the runs that were probably struck.
    pub fn series(&self, index: &Index) -> Series {
        let rosters = (0..).zip(&self.all_missed).filter(|(_, miss)| **miss < 0.0).map(|(roster, _)| roster);
        let struck = self.hit.words().flatten().filter(|&run| self.log_odds(index, run) > 0.0);
        Series { runs: index.presence.runs_with(rosters), hits: index.set(struck) }
    }
}
