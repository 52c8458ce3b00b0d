//! When two names are one test. They never share a run, and either they differ only in a part that changes by itself,
//! or their whole suite moved.

mod churn;
mod moved;
mod parts;
mod sightings;
#[cfg(test)]
mod tests;
mod volatile;

use std::borrow::Cow;
use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use self::churn::{Churn, churn};
use self::parts::Parts;
pub use self::sightings::{SeenRun, Sightings};
use crate::model::{Renames, mask};

/// Whether `name` is that of a subtest, or of a test in a suite, called `whole`.
pub fn is_part_of(name: &str, whole: &str) -> bool {
    name.strip_prefix(whole)
        .is_some_and(|rest| [".", "/", " (", " [", " > ", "::"].iter().any(|joint| rest.starts_with(joint)))
}

/// The names that `name` is a part of.
pub fn parents(name: &str) -> impl Iterator<Item = &str> {
    name.char_indices().map(|(end, _)| &name[..end]).filter(|whole| is_part_of(name, whole))
}

/// Gives any name of a test the one that the test goes by today.
#[derive(Debug, Default)]
pub struct Naming {
    renames: Renames,
    /// For each stored name, its present one if that differs.
    stored: FxHashMap<String, Option<String>>,
    /// For each skeleton, the tests with changing parts: their parts with `*` for those, and their present name.
    patterns: FxHashMap<String, Vec<(Parts, String)>>,
    /// The keys of `[renames]` that apply to no stored name.
    pub unused_renames: Vec<String>,
}

impl Naming {
    /// `names` are those that the `sightings` refer to.
    pub fn new(names: &[&str], sightings: &Sightings, renames: Renames, are_masked: bool) -> Naming {
        let plain = |name: &&str| {
            let name = renames.apply(name);
            if are_masked { name.into_owned() } else { mask::name(&name).into_owned() }
        };
        let mut present: Vec<String> = names.par_iter().map(plain).collect();
        keep_masked_apart(names, &mut present, sightings);
        let joined = volatile::join(&mut present, sightings);
        let moves = moved::find(&present, sightings);
        let after_moves = |name: String| moves.get(&name).cloned().unwrap_or(name);

        let mut patterns = FxHashMap::<String, Vec<_>>::default();
        for (parts, name) in joined {
            patterns.entry(parts.skeleton.clone()).or_default().push((parts, after_moves(name)));
        }
        let differing =
            |(&name, now): (&&str, String)| (name.to_owned(), Some(after_moves(now)).filter(|now| now != name));
        let mut stored: FxHashMap<_, _> = names.iter().zip(present).map(differing).collect();
        for old in moves.keys() {
            stored.entry(old.clone()).or_insert_with(|| Some(after_moves(old.clone())));
        }
        Naming { unused_renames: renames.unused(names.iter().copied()), renames, stored, patterns }
    }

    /// `name` may be a stored one, one from a new report, or one that the test went by on an earlier night.
    pub fn present<'a>(&'a self, name: &'a str) -> Cow<'a, str> {
        if let Some(present) = self.stored.get(name) {
            return present.as_deref().unwrap_or(name).into();
        }
        let plain = mask::name(&self.renames.apply(name)).into_owned();
        if let Some(Some(present)) = self.stored.get(&plain) {
            return present.into();
        }
        let parts = Parts::of(&plain);
        let mut patterns = self.patterns.get(&parts.skeleton).into_iter().flatten();
        patterns.find(|(pattern, _)| pattern.accepts(&parts)).map_or(plain.into(), |(_, present)| present.into())
    }

    /// Each stored name that is not the present one, with that.
    #[cfg(feature = "sql-system")]
    pub fn former_names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.stored.iter().filter_map(|(former, present)| Some((former.as_str(), present.as_deref()?)))
    }
}

/// Numbers the names that only masking made equal, if two of them share a run.
fn keep_masked_apart(names: &[&str], present: &mut [String], sightings: &Sightings) {
    let mut equal = BTreeMap::<String, Vec<u32>>::new();
    for (number, name) in (0..).zip(&*present).filter(|(_, name)| name.contains(mask::MARK)) {
        equal.entry(name.clone()).or_default().push(number);
    }
    let mut groups: Vec<Vec<u32>> = equal.into_values().filter(|group| group.len() > 1).collect();
    let shares = sightings.share_a_run(&groups, &Vec::from_iter(0..groups.len()));
    for (group, _) in groups.iter_mut().zip(shares).filter(|(_, shares)| *shares) {
        group.sort_by_key(|&number| names[number as usize]);
        for (ordinal, &number) in (2..).zip(&group[1..]) {
            present[number as usize] += &format!(" ({ordinal})");
        }
    }
}

/// Whether one name is the other with a suite in front, such as `shop.pays` and `pays`.
pub fn differ_only_by_suite(a: &str, b: &str) -> bool {
    let extends = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|suite| suite.ends_with('.'));
    extends(a, b) || extends(b, a)
}
