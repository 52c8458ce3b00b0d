//! Look-up tables over one history, built once and shared by every search.

use std::ops::Range;

use once_cell::sync::OnceCell;
use regex::RegexSet;

use super::scopes::Scopes;
use crate::model::{DAY, History, Time};

/// How many of a job's earlier runs say how many tests it usually runs.
const USUAL_RUNS: usize = 50;
/// A history shorter than this many days has its priors scaled as if it were this long.
const SETTLED_DAYS: f64 = 30.0;

pub struct Index<'a> {
    pub history: &'a History,
    pub scopes: Scopes,
    /// `job`, `at` and `roster` repeat the fields of each run, packed for scanning.
    pub job: Vec<u32>,
    pub at: Vec<Time>,
    pub roster: Vec<u32>,
    /// For each run: it lacks most of the tests that its job usually runs.
    pub partial: Vec<bool>,
    /// For each test: it stands for a whole job or CI step.
    pub is_step: Vec<bool>,
    pub runs_of_job: Vec<Vec<u32>>,
    /// The milliseconds that the priors on time take for a day. Less than a day in a young history, so that a team
    /// with thirty runs in one afternoon is served like one with thirty in a month.
    pub day: f64,
    runs_of_roster: Vec<Vec<u32>>,
    rosters_of_test: Vec<Vec<u32>>,
    runs_of_test: Vec<usize>,
    presence: Vec<OnceCell<Vec<u64>>>,
}

impl<'a> Index<'a> {
    pub fn new(history: &'a History, steps: &RegexSet) -> Index<'a> {
        let mut runs_of_roster = vec![vec![]; history.rosters.len()];
        let mut runs_of_job = vec![vec![]; history.jobs.len()];
        for (index, run) in history.runs.iter().enumerate() {
            runs_of_roster[run.roster as usize].push(index as u32);
            runs_of_job[run.job as usize].push(index as u32);
        }
        let mut rosters_of_test = vec![vec![]; history.tests.len()];
        for (index, roster) in history.rosters.iter().enumerate() {
            for &test in roster {
                rosters_of_test[test as usize].push(index as u32);
            }
        }
        let at: Vec<Time> = history.runs.iter().map(|run| run.at).collect();
        let span = at.first().zip(at.last()).map_or(0, |(&first, &last)| last - first);
        Index {
            history,
            scopes: Scopes::new(&history.jobs),
            job: history.runs.iter().map(|run| run.job).collect(),
            roster: history.runs.iter().map(|run| run.roster).collect(),
            partial: partial_runs(history, &runs_of_job),
            is_step: history.tests.iter().map(|test| steps.is_match(test)).collect(),
            day: (span as f64 / SETTLED_DAYS).clamp(1.0, DAY as f64),
            presence: vec![OnceCell::new(); history.tests.len()],
            runs_of_test: rosters_of_test
                .iter()
                .map(|rosters| rosters.iter().map(|&roster| runs_of_roster[roster as usize].len()).sum())
                .collect(),
            at,
            runs_of_job,
            runs_of_roster,
            rosters_of_test,
        }
    }

    pub fn jobs(&self) -> usize {
        self.history.jobs.len()
    }

    pub fn tests_in(&self, run: u32) -> usize {
        self.history.rosters[self.roster[run as usize] as usize].len()
    }

    /// The rosters that hold a test, ascending.
    pub fn rosters_of(&self, test: u32) -> &[u32] {
        &self.rosters_of_test[test as usize]
    }

    pub fn runs_of_test(&self, test: u32) -> usize {
        self.runs_of_test[test as usize]
    }

    /// A bit for each run, set if it has one of these rosters.
    pub fn bits(&self, rosters: &[u32]) -> Vec<u64> {
        let mut words = vec![0u64; self.at.len().div_ceil(64)];
        for &run in rosters.iter().flat_map(|&roster| &self.runs_of_roster[roster as usize]) {
            words[run as usize / 64] |= 1 << (run % 64);
        }
        words
    }

    /// Which runs ran a test.
    pub fn presence(&self, test: u32) -> &[u64] {
        self.presence[test as usize].get_or_init(|| self.bits(self.rosters_of(test)))
    }

    pub fn all_runs(&self) -> Range<u32> {
        0..self.at.len() as u32
    }

    /// The first run whose code is from `time` or later.
    pub fn first_run_from(&self, time: Time) -> u32 {
        self.at.partition_point(|&at| at < time) as u32
    }
}

/// The runs within `range` whose bits are set, ascending.
pub fn runs_in(bits: &[u64], range: Range<u32>) -> Vec<u32> {
    let places = range.start / 64..range.end.div_ceil(64).max(range.start / 64);
    let words = &bits[places.start as usize..places.end as usize];
    let mut runs = Vec::with_capacity(words.iter().map(|word| word.count_ones() as usize).sum());
    for (place, mut word) in places.zip(words.iter().copied()) {
        while word != 0 {
            runs.push(place * 64 + word.trailing_zeros());
            word &= word - 1;
        }
    }
    runs.truncate(runs.partition_point(|&run| run < range.end));
    runs.drain(..runs.partition_point(|&run| run < range.start));
    runs
}

fn partial_runs(history: &History, runs_of_job: &[Vec<u32>]) -> Vec<bool> {
    let mut partial = vec![false; history.runs.len()];
    for runs in runs_of_job {
        let sizes: Vec<usize> =
            runs.iter().map(|&run| history.rosters[history.runs[run as usize].roster as usize].len()).collect();
        for (place, &run) in runs.iter().enumerate() {
            let earlier = &sizes[place.saturating_sub(USUAL_RUNS)..place];
            let much_larger = earlier.iter().filter(|&&size| size > 2 * sizes[place]).count();
            // A fifth is enough, so that a long streak of cut-short runs does not become the norm.
            partial[run as usize] = much_larger * 5 > earlier.len();
        }
    }
    partial
}
