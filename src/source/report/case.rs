//! Builds the parts of a case alike for all formats.

use rustc_hash::FxHashSet;

use super::{Case, append};
use crate::model::Status;

/// A case that has a message only if it failed, and a duration only if it ran.
pub fn ended(name: String, status: Status, duration_s: Option<f64>, message: &str) -> Case {
    let duration_s = duration_s.filter(|seconds| status != Status::Skip && seconds.is_finite() && *seconds >= 0.0);
    let message = (status == Status::Fail).then(|| tidy(message)).flatten();
    Case { duration_s, message, ..Case::new(name, status) }
}

/// A text as a message of bounded length, or `None` if it is blank.
pub fn tidy(text: &str) -> Option<String> {
    let mut message = String::new();
    append(&mut message, &text.trim().replace('\0', "\u{fffd}"));
    (!message.is_empty()).then_some(message)
}

/// The messages of one test that differ in more than numbers. The last comes first, so that a teardown's error after a
/// known failure makes another signature.
pub fn all_messages<'a>(messages: impl Iterator<Item = &'a String>) -> Option<String> {
    let mut seen = FxHashSet::default();
    let is_new = |message: &&str| seen.insert(message.replace(|c: char| c.is_ascii_digit(), ""));
    let messages = Vec::from_iter(messages.map(String::as_str).filter(is_new));
    tidy(&Vec::from_iter(messages.into_iter().rev()).join("\n\n"))
}

/// The last part of a Unix or Windows path.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
