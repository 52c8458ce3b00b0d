//! The user's `[renames]`: which name a test goes by today.

use std::borrow::Cow;
use std::collections::BTreeMap;

use regex::Regex;

#[derive(Clone, Debug, Default)]
pub struct Renames {
    exact: BTreeMap<String, String>,
    /// Each with its key and its replacement, in the order of the keys.
    patterns: Vec<(Regex, String, String)>,
}

impl Renames {
    /// The regular expression of a key that is written between slashes.
    pub fn pattern_in(key: &str) -> Option<&str> {
        key.strip_prefix('/')?.strip_suffix('/').filter(|pattern| !pattern.is_empty())
    }

    /// The entries must have been checked: no chain of them leads back to its start.
    pub fn new(entries: &BTreeMap<String, String>) -> Renames {
        let pattern = |(key, new): (&String, &String)| {
            Some((Regex::new(Renames::pattern_in(key)?).ok()?, key.clone(), new.clone()))
        };
        Renames { exact: entries.clone(), patterns: entries.iter().filter_map(pattern).collect() }
    }

    /// Follows the exact entries, then applies the first pattern that matches, and follows the exact ones again.
    pub fn apply<'a>(&'a self, name: &'a str) -> Cow<'a, str> {
        self.apply_noting(name, &mut |_| {})
    }

    /// The keys that apply to none of these names.
    pub fn unused<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<String> {
        let mut unused = self.exact.clone();
        for name in names.take_while(|_| !self.exact.is_empty()) {
            self.apply_noting(name, &mut |key| _ = unused.remove(key));
        }
        unused.into_keys().collect()
    }

    fn apply_noting<'a>(&'a self, name: &'a str, note: &mut dyn FnMut(&str)) -> Cow<'a, str> {
        let name = self.follow(name, note).unwrap_or(name);
        let Some((pattern, key, new)) = self.patterns.iter().find(|(pattern, ..)| pattern.is_match(name)) else {
            return name.into();
        };
        note(key);
        let name = pattern.replace_all(name, new);
        self.follow(&name, note).map_or(name, Cow::Borrowed)
    }

    /// The end of the chain of exact entries that starts at `name`, if there is one.
    fn follow(&self, name: &str, note: &mut dyn FnMut(&str)) -> Option<&str> {
        let (key, new) = self.exact.get_key_value(name)?;
        note(key);
        self.follow(new, note).or(Some(new))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chains_and_patterns_are_followed_and_an_idle_entry_is_named() {
        let entries = [("a", "b"), ("b", "old.c"), (r"/^old\.(\w+)$/", "new.$1"), ("new.c", "d"), ("typo", "x")];
        let renames = Renames::new(&entries.map(|(old, new)| (old.into(), new.into())).into());
        assert_eq!(["a", "old.e", "bold.e"].map(|name| renames.apply(name)), ["d", "new.e", "bold.e"]);
        assert_eq!(renames.unused(["a", "z"].into_iter()), ["typo"]);
    }
}
