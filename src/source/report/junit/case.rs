//! What one `<testcase>` says.

use crate::model::Status;
use crate::source::report::xml::Element;
use crate::source::report::{Case, append, dotted};

/// The values of `status` or `result` that mean a failure, and those that mean that the case did not run.
const FAILED: [&str; 8] = ["fail", "failed", "failure", "error", "panicked", "timedout", "interrupted", "aborted"];
const NOT_RUN: [&str; 12] = [
    "disabled",
    "notrun",
    "not_run",
    "notexecuted",
    "untested",
    "undefined",
    "suppressed",
    "skip",
    "skipped",
    "pending",
    "ignored",
    "todo",
];
/// How CTest's note begins if a test was meant not to run. It counts any other test that did not run as failed.
const CTEST_SKIPS: [&str; 2] = ["skip", "disabled"];

/// A case whose element has not been closed yet.
pub struct OpenCase {
    /// `None` if it has no name.
    name: Option<String>,
    /// The name for a failure without one. Surefire writes that when a class cannot be set up.
    class: Option<String>,
    file: Option<String>,
    duration_s: Option<f64>,
    failed: bool,
    skipped: bool,
    /// It has the shape in which CTest writes a test that did not run.
    is_unrun_in_ctest: bool,
    retried: bool,
    /// Its tool expects it to fail, and passes anyway.
    may_fail: bool,
    /// Its tool calls it flaky, and passes anyway.
    flaky: bool,
    informing: bool,
    message: String,
    pub properties: Vec<(String, String)>,
}

impl OpenCase {
    /// `suites` are the names of the suites around it, outermost first.
    pub fn new(element: &Element, suites: &[&str]) -> OpenCase {
        let (class, name) = (element.get("classname"), element.get("name"));
        let suite = dotted(suites);
        let repeats = class == name || class == suite || suites.last() == Some(&class);
        let prefix = dotted(&[&suite, if repeats { "" } else { class }]);
        let has = |key: &str, word: &str| element.get(key).eq_ignore_ascii_case(word);
        let says = |words: &[&str]| words.iter().any(|word| has("status", word) || has("result", word));
        OpenCase {
            name: (!name.trim().is_empty()).then(|| dotted(&[&prefix, name])),
            class: (!class.trim().is_empty()).then_some(prefix),
            file: Some(element.get("file")).filter(|file| !file.is_empty()).map(str::to_owned),
            duration_s: seconds(element.get("time")),
            failed: says(&FAILED),
            skipped: says(&NOT_RUN) || has("ignored", "true") || has("disabled", "true"),
            is_unrun_in_ctest: has("status", "notrun") && class == name,
            retried: false,
            may_fail: false,
            flaky: has("flaky", "true"),
            informing: has("lifecycle", "informing"),
            message: String::new(),
            properties: vec![],
        }
    }

    /// Records a child element. Returns a [`Failure`] to collect its text in, if that text is wanted.
    pub fn child(&mut self, element: &Element) -> Option<Failure> {
        let (is_skip, note) = (matches!(element.name.as_str(), "skipped" | "ignored"), element.get("message"));
        let is_meant = || note.is_empty() || CTEST_SKIPS.iter().any(|start| note.to_lowercase().starts_with(start));
        let could_not_run = is_skip && self.is_unrun_in_ctest && !is_meant();
        let decisive = could_not_run || matches!(element.name.as_str(), "failure" | "error");
        let retry = matches!(element.name.as_str(), "flakyfailure" | "flakyerror" | "rerunfailure" | "rerunerror");
        self.failed |= decisive;
        self.retried |= retry;
        self.skipped |= is_skip;
        self.may_fail |= is_skip && (element.get("type") == "todo" || note.contains("!mayfail"));
        (decisive || (retry && self.message.is_empty())).then(|| Failure::new(element))
    }

    pub fn add(&mut self, failure: Failure) {
        if !self.message.is_empty() {
            self.message.push_str("\n\n");
        }
        append(&mut self.message, &failure.message());
    }

    /// Whether a suite's totals may count it as a failure.
    pub fn shows_failure(&self) -> bool {
        self.failed || self.retried || self.flaky || self.may_fail
    }

    /// `None` for a case without a name.
    pub fn finish(self) -> Option<Case> {
        let status = match self {
            OpenCase { may_fail: true, .. } => Status::Skip,
            OpenCase { failed: true, flaky: false, .. } => Status::Fail,
            OpenCase { skipped: true, .. } => Status::Skip,
            OpenCase { retried: true, .. } | OpenCase { flaky: true, .. } => Status::Flake,
            _ => Status::Pass,
        };
        let message = self.message.trim();
        Some(Case {
            duration_s: self.duration_s.filter(|_| status != Status::Skip),
            message: (status != Status::Skip && !message.is_empty()).then(|| message.replace('\0', "\u{fffd}")),
            file: self.file,
            informing: self.informing,
            properties: self.properties,
            ..Case::new(self.name.or(self.class.filter(|_| self.failed))?, status)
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
    pub fn new(element: &Element) -> Failure {
        let [summary, kind] = ["message", "type"].map(|key| element.get(key).trim().to_owned());
        Failure { summary, kind, text: String::new() }
    }

    pub fn push(&mut self, text: &str) {
        append(&mut self.text, text);
    }

    /// The summary and then the text, unless the summary adds nothing.
    pub fn message(self) -> String {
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
