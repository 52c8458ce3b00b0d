//! Which runs had which names. A name is its number in a list that the caller keeps.

use std::collections::BTreeSet;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct SeenRun {
    pub job: u32,
    /// Its position in [`Sightings::sets`].
    pub set: u32,
    pub is_presubmit: bool,
}

pub struct Sightings<'a> {
    pub names: usize,
    /// Each distinct set of names that a run had.
    pub sets: Vec<&'a [u32]>,
    /// More sets of names that one run had, of which it skipped some. They only show that names share a run.
    pub with_skips: Vec<Vec<u32>>,
    /// Oldest first.
    pub runs: Vec<SeenRun>,
}

/// Where one name was seen.
#[derive(Clone, Default)]
pub struct Whereabouts {
    pub sets: BTreeSet<u32>,
    /// For each job, the positions of the first and the last of its runs that had the name.
    pub jobs: FxHashMap<u32, (usize, usize)>,
}

impl Whereabouts {
    pub fn first(&self) -> usize {
        self.jobs.values().map(|span| span.0).min().unwrap_or_default()
    }
}

impl Sightings<'_> {
    /// `classes` are disjoint lists of names, and `group_of` gives each a group, numbered from 0. For each group,
    /// returns whether any run has two names of one of its classes.
    pub fn share_a_run(&self, classes: &[Vec<u32>], group_of: &[usize]) -> Vec<bool> {
        let mut shares = vec![false; group_of.iter().max().map_or(0, |last| last + 1)];
        let mut open = group_of.iter().collect::<BTreeSet<_>>().len();
        let mut class_of = vec![NONE; self.names];
        for (class, names) in (0..).zip(classes) {
            names.iter().for_each(|&name| class_of[name as usize] = class);
        }
        let mut last_set = vec![NONE; classes.len()];
        for (set, names) in (0..).zip(self.sets.iter().copied().chain(self.with_skips.iter().map(Vec::as_slice))) {
            if open == 0 {
                break;
            }
            for class in names.iter().map(|&name| class_of[name as usize]).filter(|&class| class != NONE) {
                if std::mem::replace(&mut last_set[class as usize], set) == set {
                    open -= usize::from(!std::mem::replace(&mut shares[group_of[class as usize]], true));
                }
            }
        }
        shares
    }

    /// The whereabouts of `count` tests, in the runs that are `chosen`. `test_of` gives a name's test, if it has one.
    pub fn whereabouts(
        &self,
        count: usize,
        test_of: &[Option<u32>],
        chosen: impl Fn(&SeenRun) -> bool,
    ) -> Vec<Whereabouts> {
        let mut all = vec![Whereabouts::default(); count];
        if count == 0 {
            return all;
        }
        let mut spans = vec![FxHashMap::<u32, (usize, usize)>::default(); self.sets.len()];
        for (place, run) in self.runs.iter().enumerate().filter(|(_, run)| chosen(run)) {
            spans[run.set as usize].entry(run.job).or_insert((place, place)).1 = place;
        }
        for ((set, names), spans) in (0..).zip(&self.sets).zip(&spans) {
            for test in names.iter().filter_map(|&name| test_of[name as usize]) {
                let seen = &mut all[test as usize];
                seen.sets.insert(set);
                for (&job, &(first, last)) in spans {
                    let span = seen.jobs.entry(job).or_insert((first, last));
                    *span = (span.0.min(first), span.1.max(last));
                }
            }
        }
        all
    }

    /// For each name, the position of the first run of merged code that had it, or `usize::MAX`.
    pub fn first_runs(&self) -> Vec<usize> {
        let mut of_set = vec![usize::MAX; self.sets.len()];
        for (place, run) in self.runs.iter().enumerate().rev().filter(|(_, run)| !run.is_presubmit) {
            of_set[run.set as usize] = place;
        }
        let never = || vec![usize::MAX; self.names];
        let sets = self.sets.par_iter().zip(of_set).with_min_len(self.sets.len() / 8 + 1);
        let parts = sets.fold(never, |mut first, (names, place)| {
            names.iter().for_each(|&name| first[name as usize] = first[name as usize].min(place));
            first
        });
        parts.reduce(never, |a, b| a.into_iter().zip(b).map(|(a, b)| a.min(b)).collect())
    }
}
