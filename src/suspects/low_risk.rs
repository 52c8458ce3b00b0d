//! Kinds of change that seldom break a test.

use std::sync::LazyLock;

use regex::RegexSet;

use super::revert::without_labels;
use crate::model::{Change, ChangeKind};

/// The reason to show for a low-risk change, and the (negative) log odds to add to its score.
pub type LowRisk = (&'static str, f64);

const DOCS: LowRisk = ("it seems to change only documentation", -2.5);
const OWNERS: LowRisk = ("it seems to change only owners or repository settings", -2.5);
const ROUTINE: LowRisk = ("it seems to be routine upkeep", -0.7);

const TITLES: [(&str, LowRisk); 3] = [
    (r"(?i)^(docs?(\(.*\))?:|document\b)|\b(readme|typos?|documentation|docs|godocs?|changelog)\b|\.md\b", DOCS),
    (r"(?i:\b(codeowners|approvers?|reviewers?|maintainers|gitignore|dependabot)\b)|\bOWNERS", OWNERS),
    (r"(?i)^(chore|style|ci|build)(\(.*\))?:|\b(bump|lint|linters?|unit tests?)\b", ROUTINE),
];
const PATHS: [(&str, LowRisk); 2] = [
    (r"(?i)\.(md|rst|adoc)$|^docs?/|(^|/)(license|notice|readme)$", DOCS),
    (r"(^|/)(OWNERS(_ALIASES)?|CODEOWNERS|MAINTAINERS|\.gitignore|\.mailmap)$", OWNERS),
];

fn set(rules: &[(&str, LowRisk)]) -> RegexSet {
    RegexSet::new(rules.iter().map(|rule| rule.0)).expect("the patterns are valid")
}

/// Why the change is low-risk, if it is. If its paths are known, they decide whether it touches only documentation or
/// owners, whatever the title says.
pub fn of(change: &Change) -> Option<LowRisk> {
    static BY_TITLE: LazyLock<RegexSet> = LazyLock::new(|| set(&TITLES));
    static BY_PATH: LazyLock<RegexSet> = LazyLock::new(|| set(&PATHS));
    match change.kind {
        ChangeKind::Package => None,
        ChangeKind::Image if change.is_rebuild() => Some(("it was only rebuilt, from the same source", -1.5)),
        ChangeKind::Image => Some(("it is a whole image, with no commit to show", -0.7)),
        ChangeKind::Pr | ChangeKind::Commit => {
            let paths: Option<Vec<LowRisk>> =
                change.paths.iter().map(|path| BY_PATH.matches(path).iter().next().map(|rule| PATHS[rule].1)).collect();
            let mut titles = BY_TITLE.matches(&without_labels(&change.title)).into_iter().map(|rule| TITLES[rule].1);
            match paths {
                Some(kinds) => kinds.first().copied().or_else(|| titles.next()),
                None => titles.find(|&low_risk| low_risk == ROUTINE),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn low_risk(title: &str, paths: &[&str]) -> Option<LowRisk> {
        of(&Change { title: title.into(), paths: paths.iter().map(|&path| path.into()).collect(), ..Change::default() })
    }

    #[test]
    fn paths_outweigh_the_title() {
        assert_eq!(low_risk("NO-JIRA: docs: explain retries", &[]), Some(DOCS));
        assert_eq!(low_risk("Update OWNERS", &[]), Some(OWNERS));
        assert_eq!(low_risk("Explain retries", &["README.md", "docs/a.png"]), Some(DOCS));
        assert_eq!(low_risk("Fix a typo", &["README.md", "src/retry.rs"]), None);
        assert_eq!(low_risk("Retry the handshake", &[]), None);
    }
}
