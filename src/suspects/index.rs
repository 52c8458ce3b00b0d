//! Every change of a catalog, with where it arrived and what reverted it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::revert::{self, Target};
use super::trials::Trial;
use crate::model::{Catalog, Change, Payload, Time};

/// One change, however many payloads list it.
pub struct Entry<'a> {
    pub change: &'a Change,
    /// The payloads that brought it, oldest first.
    pub payloads: Vec<&'a Payload>,
    /// The merge time if the source gave one, else the creation time of its first payload.
    pub merged: Time,
}

#[derive(Default)]
pub struct ChangeIndex<'a> {
    entries: Vec<Entry<'a>>,
    /// The position in `entries` of each [`Change::key`].
    positions: FxHashMap<String, usize>,
    /// Each revert's position in `entries` with each change that it names, oldest first.
    reverts: Vec<(usize, Target)>,
}

impl<'a> ChangeIndex<'a> {
    /// The changes of `trials` never landed, so they are left out.
    pub fn new(catalog: &'a Catalog, trials: &[Trial]) -> ChangeIndex<'a> {
        let mut index = ChangeIndex::default();
        let trials = FxHashSet::from_iter(trials.iter().map(|it| &it.payload.name));
        for payload in catalog.payloads.iter().filter(|it| !trials.contains(&it.name)) {
            for change in payload.changes.iter().flatten() {
                index.add(change, payload.created_at).payloads.push(payload);
            }
        }
        for change in &catalog.merged {
            index.add(change, Time::default());
        }
        let targets = index.entries.iter().map(|entry| revert::targets(&entry.change.title));
        index.reverts =
            targets.enumerate().flat_map(|(position, all)| all.into_iter().map(move |it| (position, it))).collect();
        index.reverts.sort_by_key(|&(position, _)| index.entries[position].merged);
        index
    }

    fn add(&mut self, change: &'a Change, seen: Time) -> &mut Entry<'a> {
        let position = *self.positions.entry(change.key()).or_insert_with(|| {
            self.entries.push(Entry { change, payloads: vec![], merged: seen });
            self.entries.len() - 1
        });
        let entry = &mut self.entries[position];
        entry.merged = change.merged_at.unwrap_or(entry.merged);
        entry
    }

    pub fn changes(&self) -> impl Iterator<Item = &'a Change> {
        self.entries.iter().map(|entry| entry.change)
    }

    pub fn entry(&self, change: &Change) -> Option<&Entry<'a>> {
        self.positions.get(&change.key()).map(|&position| &self.entries[position])
    }

    /// The first later change of the same repository that undoes this one.
    pub fn revert_of(&self, entry: &Entry) -> Option<&Entry<'a>> {
        self.reverts.iter().map(|(position, target)| (&self.entries[*position], target)).find_map(|(later, target)| {
            let follows = (later.merged, later.change.number) >= (entry.merged, entry.change.number);
            let related = later.change.repo == entry.change.repo && !std::ptr::eq(later.change, entry.change);
            (follows && related && target.is(entry.change)).then_some(later)
        })
    }
}
