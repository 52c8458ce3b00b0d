//! What one line of TAP is.

use once_cell::sync::Lazy;
use regex::Regex;

use crate::model::pattern;

static PLAN: Lazy<Regex> = Lazy::new(|| pattern(r"^1\.\.([0-9]{1,18})\s*(?:#.*)?$"));
/// A file's name, dots, and perhaps its verdict. `prove --timer` puts the time first.
static PROVE_HEADER: Lazy<Regex> =
    Lazy::new(|| pattern(r"^(?:\[[0-9:]+\] )?(\S*[./]\S+) \.{2,}(?: (ok|skipped:)(?: .*)?)?$"));

#[derive(Clone, Copy, PartialEq)]
pub enum Line<'a> {
    Version,
    Plan(u64),
    /// `rest` is the description and any directive.
    Point {
        ok: bool,
        number: Option<u64>,
        rest: &'a str,
    },
    BailOut(&'a str),
    Comment(&'a str),
    Other,
}

impl Line<'_> {
    /// `text` has no space around it.
    pub fn of(text: &str) -> Line<'_> {
        if let Some(comment) = text.strip_prefix('#') {
            return Line::Comment(comment.strip_prefix(' ').unwrap_or(comment));
        }
        let (ok, point) = text.strip_prefix("not ").map_or((true, text), |point| (false, point));
        if let Some(rest) = point.strip_prefix("ok").filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t'])) {
            let rest = rest.trim_start();
            let (word, after) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
            let number = word.parse().ok();
            return Line::Point { ok, number, rest: if number.is_some() { after.trim_start() } else { rest } };
        }
        if let Some((_, reason)) = text.split_at_checked(9).filter(|(start, _)| start.eq_ignore_ascii_case("Bail out!"))
        {
            return Line::BailOut(reason.trim());
        }
        if text.strip_prefix("TAP version ").is_some_and(|version| version.parse::<u8>().is_ok()) {
            return Line::Version;
        }
        PLAN.captures(text).and_then(|parts| parts[1].parse().ok()).map_or(Line::Other, Line::Plan)
    }
}

/// The file whose output `prove` begins with this line, and the verdict if the line has it.
pub fn prove_header(line: &str) -> Option<(&str, Option<&str>)> {
    let parts = PROVE_HEADER.captures(line.trim_end())?;
    Some((parts.get(1)?.as_str(), parts.get(2).map(|verdict| verdict.as_str())))
}

/// Whether the line may come before TAP's first: a blank, a comment, or the banner of `npm test`.
pub fn is_preamble(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#') || line.starts_with("> ")
}
