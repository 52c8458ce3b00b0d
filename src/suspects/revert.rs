//! Reads from a title which changes it reverts.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Change, pattern};

/// What trackers and merge tools put before a title: `NET-1, NET-2: `, `NO-JIRA: `, `Bug 12: `, `[release-1.2] `.
const LABELS: &str = r"(?:\[[^\]]*\]:?\s*|(?:(?:[A-Z][A-Z0-9]*-[A-Z0-9]+|Bug \d+)[,\s]*)+:\s*|UPSTREAM: \S+:\s*)*";

static LABELS_AND_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^{LABELS}|(?:\s*\(#\d+\))+\s*$")));
static REVERT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(revert(?:s|ed|ing)?|reapply)(?:\([^)]*\))?[:\s]+(.+)"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?i)^(?:"?Merge pull request |PRs? ?|pull requests? |\S+/pull/|[\w.-]+/[\w.-]+#|#)#?(\d+)\b"#)
});
/// What joins the items of a list of numbers, and of a list of quoted titles.
static NEXT_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[,&+\s]|and\b)+"));
static NEXT_QUOTE: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:,|,? and| &) ""#));
static QUOTED_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^"?[^"]*\(#(\d+)\)"?$"#));

/// A change that a revert names.
#[derive(Debug, PartialEq)]
pub enum Target {
    Number(u64),
    Title(String),
}

impl Target {
    pub fn is(&self, change: &Change) -> bool {
        match self {
            Target::Number(number) => change.number == Some(*number),
            Target::Title(title) => *title == normalised(&change.title),
        }
    }
}

/// The changes that this title reverts. There are none if it is not the title of a revert.
pub fn targets(title: &str) -> Vec<Target> {
    let title = without_labels(title);
    let Some(found) = REVERT.captures(&title) else { return vec![] };
    let named = &found[2];
    if found[1].eq_ignore_ascii_case("reapply") {
        // Git's word for the revert of a revert.
        return vec![Target::Title(format!("revert {}", normalised(named)))];
    }
    let (mut numbers, mut rest) = (vec![], named);
    while let Some(found) = NUMBER.captures(rest) {
        numbers.extend(found[1].parse().map(Target::Number));
        rest = &rest[found[0].len()..];
        rest = &rest[NEXT_NUMBER.find(rest).map_or(0, |it| it.end())..];
    }
    let quoted = |text: &str| {
        let number = QUOTED_NUMBER.captures(text).and_then(|found| found[1].parse().ok());
        number.map_or_else(|| Target::Title(normalised(text)), Target::Number)
    };
    // A single title may hold such a list itself.
    let titles = NEXT_QUOTE.split(named).filter(|&part| part != named).chain([named]);
    if numbers.is_empty() { titles.map(quoted).collect() } else { numbers }
}

/// The title without its leading tracker labels and its trailing PR number.
pub fn without_labels(title: &str) -> String {
    LABELS_AND_NUMBER.replace_all(title.trim(), "").into_owned()
}

/// The title without quotes, labels, capitals or extra spaces, so that it compares equal to a revert's quotation of it.
fn normalised(title: &str) -> String {
    let parts: Vec<String> = title.split(['"', '“', '”']).map(without_labels).collect();
    parts.iter().flat_map(|part| part.split_whitespace()).collect::<Vec<_>>().join(" ").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reverts(revert: &str, title: &str) -> bool {
        let change = Change { number: Some(12), title: title.into(), ..Change::default() };
        targets(revert).iter().any(|target| target.is(&change))
    }

    #[test]
    fn the_usual_titles_name_their_change() {
        for revert in [
            r#"Revert "Cache lookups""#,
            r#"Revert "Cache lookups" (#15)"#,
            r#"Revert "Reworded (#12)" (#15)"#,
            r#"TRT-9: Revert #12 "Reworded""#,
            r#"NO-JIRA: Revert "NET-1: Cache lookups""#,
            r#"[release-1.2] Bug 77: Revert "Cache lookups""#,
            r#"Revert "Merge pull request #12 from someone/cache""#,
            "Revert PR #12",
            "Reverts example/app#12",
            "revert: cache lookups",
            "Revert #10, #11 and #12",
            "Revert example/app#11 & example/app#12 (#15)",
            r#"Revert "Pool sockets", "Cache lookups" and "Trim names""#,
            r#"Revert "Pool sockets (#11)" and "Reworded (#12)" (#15)"#,
        ] {
            assert!(reverts(revert, "NET-1: Cache lookups (#12)"), "{revert}");
        }
    }

    #[test]
    fn other_titles_do_not() {
        for other in [
            r#"Revert "Cache lookups twice""#,
            "Revert #120",
            "Revert #11, which #12 needs",
            r#"Revert "Other" (#12)"#,
            "Cache lookups",
        ] {
            assert!(!reverts(other, "Cache lookups"), "{other}");
        }
    }

    #[test]
    fn a_second_landing_reverts_the_revert() {
        for again in [r#"Revert "Revert "Cache lookups"""#, r#"Reapply "Cache lookups""#] {
            assert!(reverts(again, r#"Revert "Cache lookups""#) && !reverts(again, "Cache lookups"), "{again}");
        }
    }
}
