//! Which runs ran each test, worked out from the rosters.

use std::array::from_fn;
use std::borrow::Cow;

use rayon::prelude::*;

use super::runs::{RunSet, Word, transpose};
use crate::model::History;

/// A test that ran in fewer than one of this many runs has its set built when asked, which bounds memory.
const RARE: usize = 16;

pub struct Presence {
    runs: usize,
    jobs: usize,
    runs_of_roster: Vec<Vec<u32>>,
    /// Roster after roster, its jobs and how often each ran it; and where each roster's begin.
    uses: Vec<(u32, u32)>,
    first_use: Vec<usize>,
    /// Rosters are numbered as runs are, so they fit the same words.
    rosters_of_test: Vec<Vec<Word>>,
    totals: Vec<usize>,
    common: Vec<Option<RunSet>>,
}

impl Presence {
    pub fn new(history: &History) -> Presence {
        let rosters_of_test = rosters_of_tests(history);
        let mut runs_of_roster = vec![vec![]; history.rosters.len()];
        (0..).zip(&history.runs).for_each(|(index, run)| runs_of_roster[run.roster as usize].push(index));
        let (mut uses, mut first_use) = (vec![], vec![0]);
        for runs in &runs_of_roster {
            let mut jobs: Vec<u32> = runs.iter().map(|&run| history.runs[run as usize].job).collect();
            jobs.sort_unstable();
            uses.extend(jobs.chunk_by(u32::eq).map(|same| (same[0], same.len() as u32)));
            first_use.push(uses.len());
        }
        let total = |rosters: &Vec<Word>| {
            rosters.iter().copied().flatten().map(|roster| runs_of_roster[roster as usize].len()).sum()
        };
        let totals: Vec<usize> = rosters_of_test.par_iter().map(total).collect();

        let chosen: Vec<usize> = (0..totals.len()).filter(|&test| totals[test] * RARE >= history.runs.len()).collect();
        let roster_of_run: Vec<u32> = history.runs.iter().map(|run| run.roster).collect();
        let sets = chosen.par_chunks(64).flat_map_iter(|tests| {
            let mut holds = vec![0; history.rosters.len()];
            for (bit, &test) in tests.iter().enumerate() {
                rosters_of_test[test].iter().copied().flatten().for_each(|roster| holds[roster as usize] |= 1 << bit);
            }
            tests.iter().copied().zip(sets_of(&holds, &roster_of_run))
        });
        let mut common = vec![None; totals.len()];
        sets.collect::<Vec<_>>().into_iter().for_each(|(test, set)| common[test] = Some(set));
        Presence {
            runs: history.runs.len(),
            jobs: history.jobs.len(),
            uses,
            first_use,
            runs_of_roster,
            rosters_of_test,
            totals,
            common,
        }
    }

    /// The rosters that hold a test, ascending.
    pub fn rosters(&self, test: u32) -> impl Iterator<Item = u32> {
        self.rosters_of_test[test as usize].iter().copied().flatten()
    }

    /// How many runs ran it.
    pub fn total(&self, test: u32) -> usize {
        self.totals[test as usize]
    }

    /// The same for each job.
    pub fn by_job(&self, test: u32) -> Vec<u32> {
        let mut runs = vec![0; self.jobs];
        self.rosters(test).map(|roster| roster as usize).for_each(|roster| {
            let uses = &self.uses[self.first_use[roster]..self.first_use[roster + 1]];
            uses.iter().for_each(|&(job, count)| runs[job as usize] += count);
        });
        runs
    }

    pub fn runs(&self, test: u32) -> Cow<'_, RunSet> {
        let build = || Cow::Owned(self.runs_with(self.rosters(test)));
        self.common[test as usize].as_ref().map_or_else(build, Cow::Borrowed)
    }

    /// The runs that have one of these rosters.
    pub fn runs_with(&self, rosters: impl Iterator<Item = u32>) -> RunSet {
        RunSet::of(self.runs, rosters.flat_map(|roster| &self.runs_of_roster[roster as usize]).copied())
    }
}

fn rosters_of_tests(history: &History) -> Vec<Vec<Word>> {
    let (mut all, mut bits, mut seen) = (vec![vec![]; history.tests.len()], vec![0u64; history.tests.len()], vec![]);
    for (place, rosters) in (0..).zip(history.rosters.chunks(64)) {
        for (bit, roster) in rosters.iter().enumerate() {
            for &test in roster {
                if bits[test as usize] == 0 {
                    seen.push(test as usize);
                }
                bits[test as usize] |= 1 << bit;
            }
        }
        seen.drain(..).for_each(|test| all[test].push(Word { place, bits: std::mem::take(&mut bits[test]) }));
    }
    all
}

/// The runs of 64 tests at once. `holds` has, for each roster, a bit for each of them.
fn sets_of(holds: &[u64], roster_of_run: &[u32]) -> Vec<RunSet> {
    let mut sets = vec![RunSet::of(roster_of_run.len(), []); 64];
    for (place, rosters) in roster_of_run.chunks(64).enumerate() {
        let mut square = from_fn(|run| rosters.get(run).map_or(0, |&roster| holds[roster as usize]));
        transpose(&mut square);
        sets.iter_mut().zip(square).for_each(|(set, bits)| set.0[place] = bits);
    }
    sets
}
