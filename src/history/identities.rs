//! Maps the names that tests are stored under to the names that they go by today.

use std::sync::Arc;

use crate::config::Config;
use crate::lake::Names;

pub struct Identities {
    /// The tests' current names, ascending.
    pub names: Vec<Arc<str>>,
    /// For each stored name, its position in `names`.
    pub of_stored: Vec<u32>,
    /// For each of `names`, whether several stored names map to it. If so, one run may hold it twice.
    pub shared: Vec<bool>,
}

impl Identities {
    pub fn new(stored: &Names, config: &Config) -> Identities {
        let mut distinct = Names::default();
        let identities = stored.list().iter().map(|name| config.test_identity(name));
        let numbers: Vec<_> = identities.map(|name| distinct.intern(name)).collect();
        let (names, ranks) = distinct.ranked(numbers.iter().copied());
        let of_stored: Vec<_> = numbers.into_iter().map(|number| ranks[number as usize]).collect();
        let mut uses = vec![0u32; names.len()];
        of_stored.iter().for_each(|&identity| uses[identity as usize] += 1);
        Identities { names, of_stored, shared: uses.into_iter().map(|uses| uses > 1).collect() }
    }

    /// The identity of each of these stored names.
    pub fn of<'a>(&'a self, stored: &'a [u32]) -> impl Iterator<Item = u32> + 'a {
        stored.iter().map(|&name| self.of_stored[name as usize])
    }
}
