//! How a set of tests fails together, and so which runs the common cause struck.

use rustc_hash::FxHashMap;

use super::background::{Background, rates};
use super::bayes::lift;
use super::episode::Episode;
use super::index::{Index, runs_in};
use super::signal::{Point, Signal, points};

/// The highest chance that a struck run fails any one test of several.
const MAX_SHARE: f64 = 0.95;

/// The log odds that each run gives for having been struck, by which members it ran and which of them were hits.
pub struct Profile {
    /// By roster: the log odds if every member in it missed. Zero if it has none.
    all_missed: Vec<f64>,
    /// By run: what its hits add.
    lifts: FxHashMap<u32, f64>,
}

impl Profile {
    /// `noise` gives a run's chance of a hit in any one test, for reasons that have nothing to do with the members.
    pub fn new(
        index: &Index,
        signal: &Signal,
        background: &Background,
        members: &[u32],
        episode: &Episode,
        noise: impl Fn(u32) -> f64,
    ) -> Profile {
        let mut struck_in_roster = vec![0u32; index.history.rosters.len()];
        episode.hits.iter().for_each(|&run| struck_in_roster[index.roster[run as usize] as usize] += 1);
        let counts = |&test: &u32| {
            let hits = signal.hits[test as usize].iter().filter(|hit| episode.hits.binary_search(&hit.run).is_ok());
            let runs = index.rosters_of(test).iter().map(|&roster| struck_in_roster[roster as usize]);
            (hits.count() as f64, f64::from(runs.sum::<u32>()))
        };
        let counts: Vec<(f64, f64)> = members.iter().map(counts).collect();
        let mean = counts.iter().map(|c| c.0).sum::<f64>() / counts.iter().map(|c| c.1).sum::<f64>().max(1.0);

        let mut profile = Profile { all_missed: vec![0.0; struck_in_roster.len()], lifts: FxHashMap::default() };
        for (&test, (hits, runs)) in members.iter().zip(counts) {
            let share =
                ((hits + 2.0 * mean) / (runs + 2.0)).clamp(0.01, if members.len() == 1 { 0.999 } else { MAX_SHARE });
            let miss = (-share).ln_1p();
            index.rosters_of(test).iter().for_each(|&roster| profile.all_missed[roster as usize] += miss);
            let within = signal.series_in(index, test, episode.window.start..episode.window.end);
            let usual = rates(&background.counts(test, within.iter().filter(|point| episode.covers(index, point.run))));
            for hit in &signal.hits[test as usize] {
                let chance = usual[index.job[hit.run as usize] as usize].max(noise(hit.run));
                *profile.lifts.entry(hit.run).or_default() += lift(share, chance) - miss;
            }
        }
        profile
    }

    pub fn log_odds(&self, index: &Index, run: u32) -> f64 {
        self.all_missed[index.roster[run as usize] as usize] + self.lifts.get(&run).unwrap_or(&0.0)
    }

    /// The members as one test, which is a hit in the runs that were probably struck.
    pub fn series(&self, index: &Index) -> Vec<Point> {
        let rosters: Vec<u32> =
            (0..).zip(&self.all_missed).filter(|(_, miss)| **miss < 0.0).map(|(roster, _)| roster).collect();
        let struck = self.lifts.keys().copied().filter(|&run| self.log_odds(index, run) > 0.0);
        points(index, &runs_in(&index.bits(&rosters), index.all_runs()), struck)
    }
}
