//! Finds the PR that a commit message names.

use std::sync::LazyLock;

use regex::Regex;

/// How Gitea, GitHub, Bitbucket, Azure DevOps and GitLab word a merge, and then a squashed PR.
const FORMS: [&str; 7] = [
    r"\AMerge pull request '(?<title>.*)' \(#(?<number>[0-9]+)\) from ",
    r"\AMerge pull request #(?<number>[0-9]+) from .*(\n\s*(?<title>.+))?",
    r"\AMerged in .* \(pull request #(?<number>[0-9]+)\)(\n\s*(?<title>.+))?",
    r"\AMerged PR (?<number>[0-9]+): (?<title>.+)",
    r"\AMerge branch .*\n\s*(?<title>.+)\n(?s:.*)(?m:^)See merge request \S*!(?<number>[0-9]+)",
    r"\A(?<title>.+)\n(?s:.*)(?m:^)See merge request \S*!(?<number>[0-9]+)",
    r"\A(?<title>.+) \(#(?<number>[0-9]+)\)[ \r]*(\n|\z)",
];

/// The PR's number and title, or no number and the first line.
pub fn read(message: &str) -> (Option<u64>, String) {
    static PATTERNS: LazyLock<[Regex; 7]> = LazyLock::new(|| FORMS.map(|form| Regex::new(form).expect("it is valid")));
    let message = message.trim();
    let subject = message.lines().next().unwrap_or_default();
    let pr = PATTERNS.iter().find_map(|pattern| {
        let found = pattern.captures(message)?;
        Some((Some(found["number"].parse().ok()?), found.name("title").map_or(subject, |title| title.as_str())))
    });
    let (number, title) = pr.unwrap_or((None, subject));
    (number, title.trim().to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_host_has_its_words_for_a_merge() {
        for message in [
            "Merge pull request #12 from a/b\n\nFix it\n",
            "Fix it (#12)\n\n* part (#3)",
            "Merge pull request 'Fix it' (#12) from b into main",
            "Merged in b (pull request #12)\n\nFix it",
            "Merged PR 12: Fix it",
            "Merge branch 'b' into 'main'\n\nFix it\n\nCloses #3\n\nSee merge request a/b!12",
        ] {
            assert_eq!(super::read(message), (Some(12), "Fix it".into()), "{message}");
        }
    }

    #[test]
    fn a_number_that_is_only_mentioned_is_not_the_commits() {
        for subject in ["Fix #12", "Revert \"Fix it (#12)\"", "Merge branch 'b'", "Big (#99999999999999999999)"] {
            assert_eq!(super::read(&format!("{subject}\n\nAs before (#7)")), (None, subject.into()));
        }
        assert_eq!(super::read("Revert \"Fix it (#12)\" (#15)"), (Some(15), "Revert \"Fix it (#12)\"".into()));
    }
}
