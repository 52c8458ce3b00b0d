//! What says who owns a test or a change: the configuration's rules, and a repository's CODEOWNERS file.

use serde::{Deserialize, Serialize};

/// One `[[owners]]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnerRule {
    /// `$1` and the like stand for the groups of `tests`.
    pub name: String,
    /// A regular expression that matches somewhere in a test's name.
    pub tests: Option<String>,
    /// Patterns as in CODEOWNERS, for the files of tests and of changes.
    #[serde(default)]
    pub paths: Vec<String>,
    /// The repositories whose changes it owns, with or without their owner.
    #[serde(default)]
    pub repos: Vec<String>,
    /// The environment variable with the address of its own webhook.
    pub webhook_env: Option<String>,
}

/// What the lake keeps of a repository that has a CODEOWNERS file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OwnedFiles {
    /// The text of that file.
    pub rules: String,
    /// The paths of the files that may hold tests.
    pub test_files: Vec<String>,
}

/// Whether two names are of one owner. Case does not count, nor does an `@` in front.
pub fn is_same_owner(a: &str, b: &str) -> bool {
    a.trim_start_matches('@').eq_ignore_ascii_case(b.trim_start_matches('@'))
}
