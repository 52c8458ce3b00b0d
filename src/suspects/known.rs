//! Every change of a catalog, with where it arrived and what reverted it.

use rustc_hash::FxHashMap;

use super::revert::{self, Target};
use crate::model::{Catalog, Change, Payload, Time};

pub struct Entry<'a> {
    pub change: &'a Change,
    /// The payloads that brought it, oldest first.
    pub payloads: Vec<&'a Payload>,
    /// As stated, else the creation of its first payload.
    pub merged: Time,
}

#[derive(Default)]
pub struct Known<'a> {
    entries: Vec<Entry<'a>>,
    places: FxHashMap<String, usize>,
    /// The entries that undo another, oldest first.
    reverts: Vec<(usize, Target)>,
}

impl<'a> Known<'a> {
    pub fn new(catalog: &'a Catalog) -> Known<'a> {
        let mut known = Known::default();
        for payload in &catalog.payloads {
            for change in payload.changes.iter().flatten() {
                known.enter(change, payload.created_at).payloads.push(payload);
            }
        }
        for change in &catalog.merged {
            known.enter(change, Time::default());
        }
        let targets = known.entries.iter().map(|entry| revert::target(&entry.change.title));
        known.reverts = targets.enumerate().filter_map(|(place, target)| Some((place, target?))).collect();
        known.reverts.sort_by_key(|&(place, _)| known.entries[place].merged);
        known
    }

    fn enter(&mut self, change: &'a Change, seen: Time) -> &mut Entry<'a> {
        let place = *self.places.entry(change.key()).or_insert_with(|| {
            self.entries.push(Entry { change, payloads: vec![], merged: seen });
            self.entries.len() - 1
        });
        let entry = &mut self.entries[place];
        entry.merged = change.merged_at.unwrap_or(entry.merged);
        entry
    }

    pub fn changes(&self) -> impl Iterator<Item = &'a Change> {
        self.entries.iter().map(|entry| entry.change)
    }

    pub fn entry(&self, change: &Change) -> Option<&Entry<'a>> {
        self.places.get(&change.key()).map(|&place| &self.entries[place])
    }

    /// The first later change of the same repository that undoes this one.
    pub fn revert_of(&self, entry: &Entry) -> Option<&Entry<'a>> {
        self.reverts.iter().map(|(place, target)| (&self.entries[*place], target)).find_map(|(later, target)| {
            let follows = (later.merged, later.change.number) >= (entry.merged, entry.change.number);
            let related = later.change.repo == entry.change.repo && !std::ptr::eq(later.change, entry.change);
            (follows && related && target.is(entry.change)).then_some(later)
        })
    }
}
