//! Joins names that differ only in a time, an address, an id, a path, a version, a worker or a position.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::parts::{ANY, Parts};
use super::sightings::{Sightings, Whereabouts};

/// The most parts of one skeleton that are tried. Judged.
const MOST_PARTS: usize = 8;
/// A test that has had this many names goes by one with `*` in it, and not by its newest. Judged.
const MANY_NAMES: usize = 3;

/// The names with one skeleton.
struct Family {
    names: Vec<u32>,
    /// The positions at which they differ and that have not been tried, with the one that has most values last.
    untried: Vec<usize>,
    /// The positions that can be ignored without making two names of one run equal.
    ignored: Vec<usize>,
}

impl Family {
    fn new(names: Vec<u32>, parts: &[Parts]) -> Family {
        let all = || names.iter().map(|&name| &parts[name as usize]);
        let positions: BTreeSet<usize> = all().flat_map(|parts| parts.texts.keys().copied()).collect();
        let values = |position| all().map(|parts| parts.at(position)).collect::<FxHashSet<_>>().len();
        let mut ranked: Vec<_> = positions.into_iter().map(|position| (Reverse(values(position)), position)).collect();
        ranked.retain(|&(Reverse(values), _)| values > 1);
        ranked.sort_unstable();
        let untried = ranked.into_iter().take(MOST_PARTS).rev().map(|(_, position)| position).collect();
        Family { names, untried, ignored: vec![] }
    }

    /// The lists of two or more names that differ only at the `ignored` positions.
    fn classes(&self, parts: &[Parts]) -> Vec<Vec<u32>> {
        let mut classes = FxHashMap::<Vec<_>, Vec<u32>>::default();
        for &name in &self.names {
            let kept = parts[name as usize].texts.iter().filter(|(position, _)| !self.ignored.contains(position));
            classes.entry(kept.collect()).or_default().push(name);
        }
        classes.into_values().filter(|class| class.len() > 1).collect()
    }
}

/// Gives all names of one test the same text. Returns each such test's parts, with `*` for those that change, and
/// that text.
pub fn join(names: &mut [String], sightings: &Sightings) -> Vec<(Parts, String)> {
    let parts: Vec<Parts> = names.par_iter().map(|name| Parts::of(name)).collect();
    let classes = classes(&parts, sightings);
    let mut test_of = vec![None; names.len()];
    (0..).zip(classes.iter().flatten()).for_each(|(number, &name)| test_of[name as usize] = Some(number));
    let seen = sightings.whereabouts(classes.iter().map(Vec::len).sum(), &test_of, |_| true);
    let of = |name: u32| &seen[test_of[name as usize].unwrap_or_default() as usize];

    let tests: Vec<Candidate> = classes.iter().filter_map(|class| Candidate::new(class, &parts, &of)).collect();
    let mut renumbered = FxHashMap::<usize, usize>::default();
    tests.iter().for_each(|test| *renumbered.entry(test.renamed_at).or_default() += 1);
    let mut joined = vec![];
    for Candidate { members, pattern, only_small_numbers, keeps_changing, renamed_at } in tests {
        // One test that goes while another with the next number comes is a new test. If several do, they have moved.
        if only_small_numbers && !keeps_changing && renumbered[&renamed_at] < 2 {
            continue;
        }
        let name = if keeps_changing { pattern.name() } else { names[members[members.len() - 1] as usize].clone() };
        members.iter().for_each(|&member| names[member as usize].clone_from(&name));
        joined.push((pattern, name));
    }
    joined
}

/// The lists of names that never share a run, and that differ only in parts that tell no two tests of a run apart.
fn classes(parts: &[Parts], sightings: &Sightings) -> Vec<Vec<u32>> {
    let mut by_skeleton = FxHashMap::<&str, Vec<u32>>::default();
    (0..).zip(parts).for_each(|(name, parts)| by_skeleton.entry(&parts.skeleton).or_default().push(name));
    let several = by_skeleton.into_values().filter(|names| names.len() > 1);
    let mut families: Vec<Family> = several.map(|names| Family::new(names, parts)).collect();
    for _ in 0..MOST_PARTS {
        let (mut classes, mut family_of) = (vec![], vec![]);
        for (number, family) in families.iter_mut().enumerate() {
            let Some(position) = family.untried.pop() else { continue };
            family.ignored.push(position);
            classes.extend(family.classes(parts));
            family_of.resize(classes.len(), number);
        }
        for (family, _) in families.iter_mut().zip(sightings.share_a_run(&classes, &family_of)).filter(|it| it.1) {
            family.ignored.pop();
        }
    }
    families.iter().filter(|family| !family.ignored.is_empty()).flat_map(|family| family.classes(parts)).collect()
}

/// Names that may be one test.
struct Candidate {
    /// In the order in which they appeared.
    members: Vec<u32>,
    pattern: Parts,
    only_small_numbers: bool,
    /// It has had many names, or an earlier name came back.
    keeps_changing: bool,
    /// The position of the first run with its newest name.
    renamed_at: usize,
}

impl Candidate {
    /// `None` unless one job had two of the names. Names that each keep to their own jobs are different tests.
    fn new<'a>(class: &[u32], parts: &[Parts], seen: &impl Fn(u32) -> &'a Whereabouts) -> Option<Candidate> {
        let mut spans = BTreeMap::<u32, Vec<(usize, usize)>>::new();
        for (&job, &span) in class.iter().flat_map(|&name| &seen(name).jobs) {
            spans.entry(job).or_default().push(span);
        }
        let takes_all = spans.values().any(|spans| spans.len() >= MANY_NAMES);
        let shares_a_job = |name: &u32| takes_all || seen(*name).jobs.keys().any(|job| spans[job].len() > 1);
        let mut members: Vec<u32> = class.iter().copied().filter(shares_a_job).collect();
        members.sort_by_cached_key(|&name| seen(name).first());
        let newest = *members.last()?;

        let all = || members.iter().map(|&name| &parts[name as usize]);
        let (mut pattern, mut only_small_numbers) = (parts[newest as usize].clone(), true);
        for position in all().flat_map(|parts| parts.texts.keys().copied()).collect::<BTreeSet<_>>() {
            if all().any(|parts| parts.at(position) != pattern.at(position)) {
                only_small_numbers &= all().all(|parts| parts.is_small_number_at(position));
                pattern.texts.insert(position, ANY.into());
            }
        }
        let came_back = |spans: &Vec<(usize, usize)>| matches!(spans[..], [a, b] if a.0 < b.1 && b.0 < a.1);
        let keeps_changing = members.len() >= MANY_NAMES || spans.values().any(came_back);
        Some(Candidate { renamed_at: seen(newest).first(), members, pattern, only_small_numbers, keeps_changing })
    }
}
