//! A CODEOWNERS file, by GitHub's rules: the last line that matches a path decides.
//!
//! GitLab's sections are read too. Each decides by itself, and a path has the owners of them all.

use std::sync::LazyLock;

use globset::{Glob, GlobBuilder, GlobSet};
use regex::Regex;

/// A section's heading, such as `^[Billing][2] @example/billing`.
static HEADING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\^?\[([^\]]+)\](?:\[\d+\])?(\s.*)?$").unwrap());
/// A pattern, in which a backslash keeps a space, and what follows it.
static RULE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^((?:\\.|\S)+)(.*)$").unwrap());

#[derive(Default)]
pub struct CodeOwners {
    globs: GlobSet,
    /// For each of `globs`.
    rules: Vec<Rule>,
    /// The numbers of the lines that were passed over, each with the cause.
    pub faults: Vec<(usize, String)>,
}

#[derive(Clone)]
struct Rule {
    section: String,
    owners: Vec<String>,
}

impl CodeOwners {
    pub fn parse(text: &str) -> CodeOwners {
        let (mut globs, mut file) = (GlobSet::builder(), CodeOwners::default());
        let (mut section, mut usual) = (String::new(), vec![]);
        for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim).zip(1..) {
            let mut read = || {
                if let Some(heading) = HEADING.captures(line) {
                    (section, usual) =
                        (heading[1].to_lowercase(), owners_in(heading.get(2).map_or("", |it| it.as_str()))?);
                } else if let Some(rule) = RULE.captures(line).filter(|_| !line.starts_with('#')) {
                    let owners =
                        Some(owners_in(&rule[2])?).filter(|it| !it.is_empty()).unwrap_or_else(|| usual.clone());
                    for glob in globs_of(&rule[1])? {
                        globs.add(glob);
                        file.rules.push(Rule { section: section.clone(), owners: owners.clone() });
                    }
                }
                Ok(())
            };
            let fault = read().err();
            file.faults.extend(fault.map(|cause| (number, cause)));
        }
        match globs.build() {
            Ok(globs) => CodeOwners { globs, ..file },
            Err(cause) => CodeOwners { faults: vec![(1, cause.to_string())], ..CodeOwners::default() },
        }
    }

    /// `path` is from the top of the repository.
    pub fn of(&self, path: &str) -> Vec<String> {
        let mut decided = Vec::<&Rule>::new();
        for rule in self.globs.matches(path).into_iter().map(|place| &self.rules[place]) {
            decided.retain(|other| other.section != rule.section);
            decided.push(rule);
        }
        super::distinct(decided.into_iter().flat_map(|rule| rule.owners.iter().cloned()))
    }

    /// The owners of a file that no rule singles out.
    pub fn by_default(&self) -> Vec<String> {
        self.of("\u{1}/\u{1}")
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.rules.iter().flat_map(|rule| &rule.owners)
    }
}

fn owners_in(text: &str) -> Result<Vec<String>, String> {
    let owner = |word: &str| match word.contains('@') && !word.ends_with('@') {
        true => Ok(word.to_owned()),
        false => Err(format!("{word:?} is no @name and no mail address")),
    };
    text.split_whitespace().take_while(|word| !word.starts_with('#')).map(owner).collect()
}

/// The globs of a pattern. It matches as in `.gitignore`, but has no `!` or `[…]`, and `docs/*` leaves out deeper files.
pub fn globs_of(pattern: &str) -> Result<Vec<Glob>, String> {
    if pattern.starts_with('!') {
        return Err("a pattern cannot begin with `!`".into());
    }
    let (mut plain, mut is_escaped) = (String::new(), false);
    for c in pattern.trim_matches('/').chars() {
        plain.extend((!is_escaped && "[]{}".contains(c)).then_some('\\').into_iter().chain([c]));
        is_escaped = c == '\\' && !is_escaped;
    }
    let is_anchored = pattern.trim_end_matches('/').contains('/');
    let own = if is_anchored { plain } else { format!("**/{plain}") };
    let below = format!("{}/**", own.trim_end_matches('/'));
    let globs = match pattern {
        _ if pattern.ends_with('/') => vec![below],
        _ if pattern.ends_with("/*") => vec![own],
        _ => vec![own, below],
    };
    let build = |glob: &String| GlobBuilder::new(glob).literal_separator(true).backslash_escape(true).build();
    globs.iter().map(build).collect::<Result<_, _>>().map_err(|cause| cause.kind().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_as_it_does_on_github() {
        let cases: [(&str, &[&str], &[&str]); 11] = [
            ("*", &["a", "a/b/c.rs"], &[]),
            ("*.js", &["a.js", "src/deep/a.js"], &["a.json", "a.JS"]),
            ("/build/logs/", &["build/logs/a", "build/logs/x/a"], &["src/build/logs/a", "build/logs"]),
            ("docs/*", &["docs/a.md"], &["docs/deep/a.md", "src/docs/a.md"]),
            ("apps/", &["apps/a", "src/apps/deep/a"], &["apps", "myapps/a"]),
            ("**/logs", &["logs/a", "deep/er/logs/a", "x/logs"], &["blogs/a"]),
            ("/apps/github", &["apps/github", "apps/github/a"], &["apps/github2/a", "x/apps/github/a"]),
            ("src/**/test_?.py", &["src/test_a.py", "src/a/b/test_b.py"], &["src/test_ab.py"]),
            (r"my\ tests/", &["my tests/a"], &["my/a"]),
            ("/app/[id]/", &["app/[id]/a"], &["app/i/a"]),
            (r"/app/\[id\]/{a,b}", &["app/[id]/{a,b}"], &["app/[id]/a"]),
        ];
        for (pattern, owned, others) in cases {
            let file = CodeOwners::parse(&format!("{pattern} @a"));
            assert!(owned.iter().all(|path| file.of(path) == ["@a"]), "{pattern}");
            assert!(others.iter().all(|path| file.of(path).is_empty()), "{pattern}");
        }
    }

    #[test]
    fn the_last_line_decides_even_without_owners_and_a_bad_line_is_passed_over() {
        let file =
            CodeOwners::parse("# all\r\n* @all\r\n/a/ @x y@example.com # why\r\n/a/free\r\n!/a/b @z\r\n/a/b team\r\n");
        assert_eq!(["c", "a/b", "a/free/x"].map(|path| file.of(path).join(" ")), ["@all", "@x y@example.com", ""]);
        assert_eq!(Vec::from_iter(file.faults.iter().map(|it| it.0)), [5, 6]);
        assert_eq!(file.by_default(), ["@all"]);
    }

    #[test]
    fn each_section_adds_its_owners() {
        let file = CodeOwners::parse("* @all\n[Billing][2] @billing\n/pay/\n/pay/tax/ @tax\n");
        assert_eq!(["pay/a", "pay/tax/a"].map(|path| file.of(path).join(" ")), ["@all @billing", "@all @tax"]);
    }
}
