//! What is searched for, and how a match is shown.

use anyhow::{Context, Result, ensure};
use regex::{Match, Regex, RegexBuilder};

use crate::model::{mask, words};

/// How many characters of a line are shown before and after the start of a match.
const BEFORE: usize = 60;
const AFTER: usize = 160;

pub struct Pattern(Regex);

impl Pattern {
    /// Plain text ignores case and allows any white space between its words. A regular expression is used as written.
    pub fn new(text: &str, is_regex: bool) -> Result<Pattern> {
        ensure!(!text.trim().is_empty(), "there is no text to search for");
        let plain = || text.split_whitespace().map(regex::escape).collect::<Vec<_>>().join(r"\s+");
        let source = if is_regex { text.to_owned() } else { plain() };
        let built = RegexBuilder::new(&source).case_insensitive(!is_regex).multi_line(true).crlf(true).build();
        // The cause is on the last line, below a copy of the pattern.
        let cause = |error: regex::Error| {
            anyhow::anyhow!("{}", error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "))
        };
        let refusal = || format!("cannot search for {:?}", words::excerpt(&mask::credentials(text), AFTER));
        built.map(Pattern).map_err(cause).with_context(refusal)
    }

    pub(super) fn count(&self, text: &str) -> usize {
        self.matches(text).count()
    }

    /// The first match with some of its line. Credentials are masked first, since a cut one might not be recognised.
    pub(super) fn excerpt(&self, text: &str) -> String {
        let text = mask::credentials(text);
        let in_credential = || text.find("[masked]").map(|at| at..at);
        let found = self.matches(&text).next().map(|found| found.range()).or_else(in_credential).unwrap_or_default();
        let start = text[..found.start].rfind('\n').map_or(0, |at| at + 1);
        let end = text[found.end..].find('\n').map_or(text.len(), |at| found.end + at);
        let from = text[start..found.start].char_indices().nth_back(BEFORE).map_or(start, |(at, _)| start + at);
        let to = text[found.start..end].char_indices().nth(AFTER).map_or(end, |(at, _)| found.start + at);
        let cut = |is_cut| if is_cut { "…" } else { "" };
        format!("{}{}{}", cut(from > start), words::excerpt(&text[from..to], usize::MAX), cut(to < end))
    }

    fn matches<'t>(&self, text: &'t str) -> impl Iterator<Item = Match<'t>> {
        self.0.find_iter(text).filter(|found| !found.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::Pattern;

    #[test]
    fn an_excerpt_is_the_match_within_its_line() {
        let pattern = Pattern::new("No  route", false).unwrap();
        assert_eq!(pattern.excerpt("one\r\ndial: no\troute (é)\r\nthree"), "dial: no route (é)");
        let long = pattern.excerpt(&format!("{0} no route {0}", "é".repeat(500)));
        assert_eq!(long, format!("…{} no route {}…", "é".repeat(60), "é".repeat(151)));
    }

    #[test]
    fn a_cut_does_not_uncover_a_credential() {
        let line = format!("password={} refused", "s3cret".repeat(40));
        for text in ["refused", "s3cret"] {
            assert_eq!(Pattern::new(text, false).unwrap().excerpt(&line), "password=[masked] refused");
        }
    }

    #[test]
    fn an_empty_match_is_none() {
        assert_eq!(Pattern::new("x*", true).unwrap().count("a xx b x"), 2);
    }
}
