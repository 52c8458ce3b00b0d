//! A job's name as whole words and version numbers.

use std::fmt;

use once_cell::sync::Lazy;
use regex::Regex;
use serde::{Deserialize, Serialize};

static VERSION: Lazy<Regex> = Lazy::new(|| Regex::new(r"([0-9]+)\.([0-9]+)").expect("the pattern is valid"));

/// Lower-case words with a dash between them and at each end, so that a substring is a run of whole words.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Words(String);

impl Words {
    fn new(text: &str) -> Words {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        Words(words.fold("-".to_owned(), |joined, word| joined + &word.to_lowercase() + "-"))
    }

    /// Also separates a version from the word before it, as in `ocp4.22`.
    pub(super) fn of_name(name: &str) -> Words {
        Words::new(&VERSION.replace_all(name, "-$0"))
    }

    pub(super) fn has_any(&self, phrases: &[Words]) -> bool {
        phrases.iter().any(|phrase| self.0.contains(&phrase.0))
    }

    /// Removes the phrases. Each leaves a gap, so that the words on either side do not form a new phrase.
    pub(super) fn without<'a>(&self, phrases: impl Iterator<Item = &'a Words>) -> Words {
        Words(phrases.fold(self.0.clone(), |text, phrase| text.replace(&phrase.0, "--")))
    }
}

impl TryFrom<String> for Words {
    type Error = String;

    fn try_from(text: String) -> Result<Words, String> {
        if !text.chars().any(char::is_alphanumeric) {
            return Err(format!("{text:?} has no letter or digit, so it is no word"));
        }
        Ok(if text.contains('.') { Words::of_name(&text) } else { Words::new(&text) })
    }
}

/// The first two numbers of a version, which compare as numbers: 4.10 is after 4.9.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Version(u32, u32);

impl Version {
    /// The distinct versions in a text, oldest first.
    pub(super) fn all_in(text: &str) -> Vec<Version> {
        let runs = text.split(|c: char| !c.is_ascii_digit() && c != '.');
        let mut versions: Vec<_> = runs
            .filter_map(|run| VERSION.captures(run))
            .filter_map(|found| Some(Version(found[1].parse().ok()?, found[2].parse().ok()?)))
            .collect();
        versions.sort_unstable();
        versions.dedup();
        versions
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Version, String> {
        let version = Version::all_in(&text).pop().filter(|version| version.to_string() == text);
        version.ok_or_else(|| format!("{text:?} is not a version such as \"4.12\""))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// How far apart the versions in a name are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Step {
    None,
    Minor,
    Major,
    Multi,
}

impl Step {
    pub(super) fn across(versions: &[Version]) -> Step {
        match versions {
            [] | [_] => Step::None,
            [from, to] if to.0 > from.0 => Step::Major,
            [from, to] if to.1 - from.1 == 1 => Step::Minor,
            _ => Step::Multi,
        }
    }
}
