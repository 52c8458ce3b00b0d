//! One variant rule: conditions on a job's name, and the value that they give.

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::name::{Step, Version, Words};

/// What rules can ask about a job.
pub(super) struct Facts<'a> {
    pub name: &'a str,
    pub words: Words,
    /// Oldest first.
    pub versions: &'a [Version],
    pub product: bool,
}

/// It fits when every condition that it states holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    /// May hold `$newest`, `$oldest` and the groups of `regex`.
    value: String,
    #[serde(default)]
    words: Vec<Words>,
    #[serde(default)]
    with: Vec<Words>,
    regex: Option<Pattern>,
    product: Option<bool>,
    step: Option<Step>,
    since: Option<Version>,
}

impl Rule {
    pub(super) fn apply(&self, job: &Facts) -> Option<String> {
        let fits = [&self.words, &self.with].iter().all(|any| any.is_empty() || job.words.has_any(any))
            && self.product.is_none_or(|product| product == job.product)
            && self.step.is_none_or(|step| step == Step::across(job.versions))
            && self.since.is_none_or(|since| job.versions.first().is_some_and(|&oldest| oldest >= since));
        if !fits {
            return None;
        }
        let groups = match &self.regex {
            Some(pattern) => Some(pattern.0.captures(job.name)?),
            None => None,
        };
        let value = self.fill(|name| match name {
            "oldest" => job.versions.first().map(Version::to_string),
            "newest" => job.versions.last().map(Version::to_string),
            group => Some(groups.as_ref()?.get(group.parse().ok()?)?.as_str().to_owned()),
        });
        value.ok().filter(|value| !value.is_empty())
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let groups = self.regex.as_ref().map_or(0, |pattern| pattern.0.captures_len());
        let known = |name: &str| matches!(name, "oldest" | "newest") || name.parse().is_ok_and(|n: usize| n < groups);
        match self.fill(|name| known(name).then(|| name.to_owned())) {
            Ok(value) if value.trim().is_empty() => Err("the rule's `value` is empty".to_owned()),
            Ok(_) => Ok(()),
            Err(name) => Err(format!("`${name}` stands for nothing: use `$newest`, `$oldest` or a group of `regex`")),
        }
    }

    /// The value with each `$name` looked up, or the first name that has no text.
    fn fill(&self, look_up: impl Fn(&str) -> Option<String>) -> Result<String, &str> {
        let mut parts = self.value.split('$');
        let mut value = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) = part.split_at(part.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(part.len()));
            value += &look_up(name).ok_or(name)?;
            value += rest;
        }
        Ok(value)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Pattern, String> {
        compile(&text).map(Pattern)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> String {
        pattern.0.to_string()
    }
}

/// A user's regular expression, or one line on what is wrong with it.
pub(super) fn compile(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("{pattern:?} is not a regular expression: {cause}")
    })
}
