//! What the tests of the report readers share.

use super::{Dialect, Report};
use crate::source::testing::entry;

/// Reads a text that must be recognised as `dialect` without a file name's help.
#[track_caller]
pub fn read(dialect: Dialect, text: &str) -> Report {
    assert_eq!(Dialect::of(text, ""), Some(dialect));
    let mut report = Report::default();
    dialect.read(&entry("report", text), &mut report).unwrap();
    report
}

/// Returns what was read before the error.
#[track_caller]
pub fn assert_refused(dialect: Dialect, text: &str, cause: &str) -> Report {
    let mut report = Report::default();
    let error = format!("{:#}", dialect.read(&entry("report", text), &mut report).unwrap_err());
    assert!(error.contains(cause), "{cause:?} is not in {error:?}");
    report
}

/// Each case as `status name`, and any message.
pub fn lines(report: &Report) -> Vec<String> {
    let line = |case: &super::Case| {
        let message = case.message.as_ref().map(|message| format!(": {message}"));
        format!("{} {}{}", case.status.name(), case.name, message.unwrap_or_default())
    };
    report.cases().iter().map(line).collect()
}

/// The report must be refused wherever it is cut before the start of its last line.
#[track_caller]
pub fn assert_cuts_are_refused(dialect: Dialect, text: &str) {
    for end in (0..=text.trim_end().rfind('\n').unwrap()).filter(|&end| text.is_char_boundary(end)) {
        let outcome = dialect.read(&entry("report", &text[..end]), &mut Report::default());
        assert!(outcome.is_err(), "this was accepted: {}", &text[..end]);
    }
}
