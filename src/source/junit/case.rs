//! What one `<testcase>` says.

use super::Test;
use crate::model::Status;
use crate::source::report::xml::Element;

/// How many bytes to hold of each end of a long failure text. The lake keeps fewer.
const TEXT_END: usize = 8 << 10;

pub struct Case {
    /// `None` if it has no name.
    identity: Option<String>,
    /// The identity for a failure without a name. Surefire writes one when a class cannot be set up.
    class: Option<String>,
    duration_s: Option<f64>,
    failed: bool,
    skipped: bool,
    retried: bool,
    message: String,
}

impl Case {
    /// `suites` are the names of the suites around it, outermost first.
    pub fn new(element: &Element, suites: &[&str]) -> Case {
        let (class, name) = (element.get("classname"), element.get("name"));
        let suite = dotted(suites);
        let repeats = class == name || class == suite || suites.last() == Some(&class);
        let prefix = dotted(&[&suite, if repeats { "" } else { class }]);
        let says = |words: &[&str]| {
            ["status", "result"].iter().any(|key| words.contains(&element.get(key).to_ascii_lowercase().as_str()))
        };
        Case {
            identity: (!name.trim().is_empty()).then(|| dotted(&[&prefix, name])),
            class: (!class.trim().is_empty()).then_some(prefix),
            duration_s: seconds(element.get("time")),
            failed: says(&["fail", "failed", "failure", "error"]),
            skipped: says(&["disabled", "notrun", "suppressed", "skip", "skipped", "pending", "ignored"]),
            retried: false,
            message: String::new(),
        }
    }

    /// Records a child element. Returns a [`Failure`] to collect its text in, if that text is wanted.
    pub fn child(&mut self, element: &Element) -> Option<Failure> {
        let decisive = matches!(element.name.as_str(), "failure" | "error");
        let retry = matches!(element.name.as_str(), "flakyfailure" | "flakyerror" | "rerunfailure" | "rerunerror");
        self.failed |= decisive;
        self.retried |= retry;
        self.skipped |= element.name == "skipped";
        (decisive || (retry && self.message.is_empty())).then(|| Failure::new(element))
    }

    pub fn add(&mut self, failure: Failure) {
        if !self.message.is_empty() {
            self.message.push_str("\n\n");
        }
        append(&mut self.message, &failure.message());
    }

    /// `None` for a case without a name.
    pub fn finish(self) -> Option<Test> {
        let status = match self {
            Case { failed: true, .. } => Status::Fail,
            Case { skipped: true, .. } => Status::Skip,
            Case { retried: true, .. } => Status::Flake,
            _ => Status::Pass,
        };
        let message = self.message.trim();
        Some(Test {
            identity: self.identity.or(self.class.filter(|_| self.failed))?,
            status,
            duration_s: self.duration_s.filter(|_| status != Status::Skip),
            message: (status != Status::Skip && !message.is_empty()).then(|| message.replace('\0', "\u{fffd}")),
        })
    }
}

/// A `<failure>`, an `<error>` or a failed try.
pub struct Failure {
    summary: String,
    kind: String,
    text: String,
}

impl Failure {
    fn new(element: &Element) -> Failure {
        let [summary, kind] = ["message", "type"].map(|key| element.get(key).trim().to_owned());
        Failure { summary, kind, text: String::new() }
    }

    pub fn push(&mut self, text: &str) {
        append(&mut self.text, text);
    }

    /// The summary and then the text, unless the summary adds nothing.
    fn message(self) -> String {
        let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
        let text = self.text.trim();
        let stock = ["failed", "failure", "error"].contains(&self.summary.to_ascii_lowercase().as_str());
        match text {
            "" if self.summary.is_empty() => self.kind,
            "" => self.summary,
            _ if stock || first_line(text).contains(&first_line(&self.summary)) => text.to_owned(),
            _ => format!("{}\n{text}", self.summary),
        }
    }
}

/// Adds to a text, and drops its middle when it grows long.
fn append(text: &mut String, more: &str) {
    text.push_str(more);
    if text.len() > 3 * TEXT_END {
        let (head, tail) = (text.floor_char_boundary(TEXT_END), text.ceil_char_boundary(text.len() - TEXT_END));
        *text = [&text[..head], "\n", &text[tail..]].concat();
    }
}

fn dotted(parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join(".")
}

/// Reads `0.16`, `0,160`, `3,226.156`, `1.234,5` or `80.803us`. Of a dot and a comma, the later is the decimal point.
pub fn seconds(text: &str) -> Option<f64> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let per_second = match &text.trim()[number.len()..] {
        "" | "s" => 1.0,
        "ms" => 1e3,
        "us" | "µs" | "μs" => 1e6,
        "ns" => 1e9,
        _ => return None,
    };
    let number = number.replace(char::is_whitespace, "");
    let number = match (number.rfind(','), number.rfind('.')) {
        (Some(comma), dot) if dot.is_none_or(|dot| dot < comma) => number.replace('.', "").replace(',', "."),
        _ => number.replace(',', ""),
    };
    number.parse::<f64>().ok().filter(|value| value.is_finite() && *value >= 0.0).map(|value| value / per_second)
}
