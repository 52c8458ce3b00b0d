//! A test point, with the diagnostics that follow it.

use anyhow::Result;
use once_cell::sync::Lazy;
use regex::Regex;

use crate::model::Status;
use crate::model::pattern;
use crate::source::report::held::check_name;
use crate::source::report::{Case, append, case};

static DIRECTIVE: Lazy<Regex> = Lazy::new(|| {
    pattern(r"(?i)(?:^|\s)#\s*(?:(?<skip>skip(?:ped|ping)?\b|todo\b)|time=(?<time>[0-9.]+)(?<unit>m?s)|timeout after )")
});
/// What `bats --timing` adds to a description.
static TIMING: Lazy<Regex> = Lazy::new(|| pattern(r" in ([0-9]+)(ms|sec)$"));
static SCRIPT: Lazy<Regex> = Lazy::new(|| pattern(r"^(?:/|[A-Za-z]:[/\\]|file://).*\.(?:[cm]?[jt]sx?|t)$"));

#[derive(Default)]
pub struct Point {
    /// Empty if the point has none.
    pub description: String,
    pub number: u64,
    pub ok: bool,
    /// It has the directive `SKIP` or `TODO`.
    pub excused: bool,
    /// It ends with `{`, so its subtests may follow it.
    pub opens: bool,
    /// node:test says that it only groups tests.
    pub is_suite: bool,
    /// node:test says that it failed only because a subtest did.
    pub blames_subtests: bool,
    /// The absolute path that stood for its description.
    pub file: Option<String>,
    pub has_yaml: bool,
    duration_s: Option<f64>,
    summary: String,
    details: String,
    /// The indent of the YAML block's outermost keys, and whether the last of them holds the summary.
    key: Option<(usize, bool)>,
}

impl Point {
    /// `rest` is what follows the number.
    pub fn new(ok: bool, number: u64, rest: &str) -> Result<Point> {
        let braced = rest.strip_suffix(" {");
        let mut point = Point { ok, number, opens: braced.is_some(), ..Point::default() };
        let mut text = braced.unwrap_or(rest);
        if let Some(parts) = DIRECTIVE.captures(text) {
            point.excused = parts.name("skip").is_some();
            point.duration_s = parts.name("time").and_then(|time| seconds(time.as_str(), &parts["unit"]));
            text = &text[..parts.get(0).map_or(0, |directive| directive.start())];
        }
        if text == "-" || text.starts_with("- ") {
            text = &text[1..];
        } else if let Some(parts) = TIMING.captures(text) {
            point.duration_s = seconds(&parts[1], &parts[2]);
            text = &text[..text.len() - parts[0].len()];
        }
        let description = unescape(check_name(text.trim())?);
        point.description = without_folder(&description).to_owned();
        point.file = (point.description != description).then_some(description);
        Ok(point)
    }

    pub fn add_detail(&mut self, text: &str) {
        if !self.ok {
            append(&mut self.details, text);
            append(&mut self.details, "\n");
        }
    }

    /// Takes a line of the YAML block. Only the outermost keys are told apart.
    pub fn add_yaml(&mut self, indent: usize, text: &str) {
        let (key_indent, in_summary) = self.key.get_or_insert((indent, false));
        let mut kept = text;
        if let Some((key, value)) = text.split_once(':').filter(|_| indent <= *key_indent) {
            let value = value.trim();
            let bare = ['\'', '"'].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
            let value = bare.unwrap_or(value);
            *in_summary = matches!(key, "error" | "message");
            self.is_suite |= (key, value) == ("type", "suite");
            self.blames_subtests |= (key, value) == ("failureType", "subtestsFailed");
            match key {
                "duration_ms" => {
                    self.duration_s = seconds(value, "ms");
                    return;
                }
                "type" | "failureType" => return,
                _ if *in_summary && matches!(value, "" | "|" | "|-" | "|+" | ">" | ">-" | ">+") => return,
                _ if *in_summary => kept = value,
                _ => {}
            }
        }
        if *in_summary {
            append(&mut self.summary, kept);
            append(&mut self.summary, "\n");
        } else {
            self.add_detail(kept);
        }
    }

    pub fn status(&self) -> Status {
        match (self.excused, self.ok) {
            (true, _) => Status::Skip,
            (false, true) => Status::Pass,
            (false, false) => Status::Fail,
        }
    }

    pub fn into_case(self, name: String) -> Case {
        let case = case::ended(name, self.status(), self.duration_s, &format!("{}{}", self.summary, self.details));
        Case { file: self.file, ..case }
    }
}

/// A test script's absolute path differs between machines, so only its last part is kept. Other names are unchanged.
pub fn without_folder(name: &str) -> &str {
    if SCRIPT.is_match(name) { case::file_name(name) } else { name }
}

pub fn unescape(text: &str) -> String {
    text.split("\\\\").map(|part| part.replace("\\#", "#")).collect::<Vec<_>>().join("\\")
}

fn seconds(number: &str, unit: &str) -> Option<f64> {
    Some(number.parse::<f64>().ok()? / if unit == "ms" { 1000.0 } else { 1.0 })
}
