//! Checks the `[[owners]]` tables.

use regex::Regex;

use super::file::Mistake;
use super::{nightly, rule};
use crate::facts::owners::globs_of;
use crate::model::OwnerRule;

pub(super) fn check(rules: &[OwnerRule]) -> Result<(), Mistake> {
    for (place, OwnerRule { name, tests, paths, repos, webhook_env }) in rules.iter().enumerate() {
        let at = |key: &str, cause: String| Mistake::at(&["owners", &place.to_string(), key], cause);
        if name.trim().is_empty() {
            return Err(at("name", "`name` is empty".into()));
        }
        let pattern = tests.as_deref().map(rule::compile).transpose().map_err(|cause| at("tests", cause))?;
        if name.contains('$') {
            let has_groups = pattern.is_some_and(|pattern| names_only_groups_of(name, &pattern));
            if !has_groups || !paths.is_empty() || !repos.is_empty() || webhook_env.is_some() {
                return Err(at(
                    "name",
                    "a `name` with `$` takes only `tests`, with a group for it to stand for".into(),
                ));
            }
        }
        if tests.is_none() && paths.is_empty() && repos.is_empty() && webhook_env.is_none() {
            return Err(at("name", format!("{name:?} needs `tests`, `paths`, `repos` or `webhook_env`")));
        }
        paths
            .iter()
            .try_for_each(|path| globs_of(path).map(drop).map_err(|cause| at("paths", format!("{path:?}: {cause}"))))?;
        nightly::check_webhook(webhook_env.as_deref()).map_err(|cause| at("webhook_env", cause.into()))?;
    }
    Ok(())
}

/// Whether each `$1` or `${word}` in `name` is a group of `pattern`.
fn names_only_groups_of(name: &str, pattern: &Regex) -> bool {
    name.split('$').skip(1).all(|rest| {
        let group = rest.trim_start_matches('{').split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next();
        pattern.capture_names().enumerate().any(|(number, name)| group == name || group == Some(&number.to_string()))
    })
}
