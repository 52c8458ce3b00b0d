//! Kinds of change that seldom break a test.

use std::sync::LazyLock;

use regex::RegexSet;

use super::revert::bare;
use crate::model::{Change, ChangeKind};

/// What a change is, and the log odds that this costs it.
pub type Nature = (&'static str, f64);

const DOCS: Nature = ("it seems to change only documentation", -2.5);
const OWNERS: Nature = ("it seems to change only owners or repository settings", -2.5);
const ROUTINE: Nature = ("it seems to be routine upkeep", -0.7);

const TITLES: [(&str, Nature); 3] = [
    (r"(?i)^(docs?(\(.*\))?:|document\b)|\b(readme|typos?|documentation|docs|godocs?|changelog)\b|\.md\b", DOCS),
    (r"(?i:\b(codeowners|approvers?|reviewers?|maintainers|gitignore|dependabot)\b)|\bOWNERS", OWNERS),
    (r"(?i)^(chore|style|ci|build)(\(.*\))?:|\b(bump|lint|linters?|unit tests?)\b", ROUTINE),
];
const PATHS: [(&str, Nature); 2] = [
    (r"(?i)\.(md|rst|adoc)$|^docs?/|(^|/)(license|notice|readme)$", DOCS),
    (r"(^|/)(OWNERS(_ALIASES)?|CODEOWNERS|MAINTAINERS|\.gitignore|\.mailmap)$", OWNERS),
];

fn set(rules: &[(&str, Nature)]) -> RegexSet {
    RegexSet::new(rules.iter().map(|rule| rule.0)).expect("the patterns are valid")
}

/// Paths, where they are known, outweigh what a title says of documentation and owners.
pub fn of(change: &Change) -> Option<Nature> {
    static BY_TITLE: LazyLock<RegexSet> = LazyLock::new(|| set(&TITLES));
    static BY_PATH: LazyLock<RegexSet> = LazyLock::new(|| set(&PATHS));
    match change.kind {
        ChangeKind::Package => None,
        ChangeKind::Image if change.is_rebuild() => Some(("it was only rebuilt, from the same source", -1.5)),
        ChangeKind::Image => Some(("it is a whole image, with no commit to show", -0.7)),
        ChangeKind::Pr | ChangeKind::Commit => {
            let paths: Option<Vec<Nature>> =
                change.paths.iter().map(|path| BY_PATH.matches(path).iter().next().map(|rule| PATHS[rule].1)).collect();
            let mut titles = BY_TITLE.matches(&bare(&change.title)).into_iter().map(|rule| TITLES[rule].1);
            match paths {
                Some(natures) => natures.first().copied().or_else(|| titles.next()),
                None => titles.find(|&nature| nature == ROUTINE),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nature(title: &str, paths: &[&str]) -> Option<Nature> {
        of(&Change { title: title.into(), paths: paths.iter().map(|&path| path.into()).collect(), ..Change::default() })
    }

    #[test]
    fn paths_outweigh_the_title() {
        assert_eq!(nature("NO-JIRA: docs: explain retries", &[]), Some(DOCS));
        assert_eq!(nature("Update OWNERS", &[]), Some(OWNERS));
        assert_eq!(nature("Explain retries", &["README.md", "docs/a.png"]), Some(DOCS));
        assert_eq!(nature("Fix a typo", &["README.md", "src/retry.rs"]), None);
        assert_eq!(nature("Retry the handshake", &[]), None);
    }
}
