//! Regular expressions that are written in the source.

use regex::Regex;

/// Panics if the text is not valid, so it is not for what users write.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}
