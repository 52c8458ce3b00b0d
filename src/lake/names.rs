//! String interning.

use std::sync::Arc;

use rustc_hash::FxHashMap;

/// Numbers distinct strings from 0, in the order that they are met.
#[derive(Debug, Default)]
pub struct Names {
    list: Vec<Arc<str>>,
    ids: FxHashMap<Arc<str>, u32>,
}

impl Names {
    pub fn intern(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| {
            let (name, id) = (Arc::<str>::from(name), self.list.len() as u32);
            self.list.push(name.clone());
            self.ids.insert(name, id);
            id
        })
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.ids.get(name).copied()
    }

    /// Makes [`Names::find`] fail for this number's name.
    pub fn hide(&mut self, number: u32) {
        self.ids.remove(&self.list[number as usize]);
    }

    /// The names, indexed by their numbers.
    pub fn list(&self) -> &[Arc<str>] {
        &self.list
    }

    /// Renumbers the names in `used` alphabetically, so that nothing depends on the order they were met in.
    /// Returns those names, and the new number for each old one that was used.
    pub fn ranked(&self, used: impl Iterator<Item = u32>) -> (Vec<Arc<str>>, Vec<u32>) {
        let mut ranks = vec![u32::MAX; self.list.len()];
        used.for_each(|id| ranks[id as usize] = 0);
        let mut order: Vec<usize> = (0..ranks.len()).filter(|&id| ranks[id] == 0).collect();
        order.sort_unstable_by_key(|&id| &self.list[id]);
        for (rank, &id) in order.iter().enumerate() {
            ranks[id] = rank as u32;
        }
        (order.into_iter().map(|id| self.list[id].clone()).collect(), ranks)
    }
}
