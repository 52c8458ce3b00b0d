//! Builds the parts of a case alike for all formats.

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

/// The last part of a Unix or Windows path.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
