//! Which runs a command sees, and checks of the names that choose them.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use crate::config::Config;
use crate::facts::owners::Owners;
use crate::history::{self, View};
use crate::lake::Snapshot;
use crate::model::{History, Scope, Time, is_same_owner, words};

/// Whether a name is meant by `asked`: only that very name if it `is_known`, or else any that contains it, ignoring case.
pub(super) fn meant_by(asked: &str, is_known: bool) -> impl Fn(&str) -> bool {
    let part = asked.to_lowercase();
    move |name| if is_known { name == asked } else { name.to_lowercase().contains(&part) }
}

/// The default is every run.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Hides the runs started and the payloads created after this time.
    pub as_of: Option<Time>,
    pub release: Option<String>,
    /// Pairs of a dimension and a value. A job needs one of the values of each dimension that is named.
    pub variants: Vec<(String, String)>,
    /// Only this owner's tests are listed. It hides no runs.
    pub owner: Option<String>,
}

impl Selection {
    /// Every release and variant, up to `as_of`.
    pub fn up_to(as_of: Option<Time>) -> Selection {
        Selection { as_of, ..Selection::default() }
    }

    /// What it narrows to, in words. It is empty for every release, variant and owner.
    pub fn choices(&self) -> Vec<String> {
        let variants = (!self.variants.is_empty()).then(|| Scope::of(&self.variants).to_string());
        let release = self.release.iter().map(|release| format!("release {release}"));
        release.chain(variants).chain(self.owner.iter().map(|owner| format!("the tests of {owner}"))).collect()
    }

    /// A view of every test in the selected runs, without durations.
    pub fn view(&self) -> View {
        let Selection { as_of, release, variants, .. } = self.clone();
        View { as_of, release, variants, ..View::default() }
    }

    /// Whether something that has these `owners` is to be listed.
    pub fn lists(&self, owners: &[String]) -> bool {
        self.owner.as_ref().is_none_or(|wanted| owners.iter().any(|name| is_same_owner(name, wanted)))
    }

    /// Tells by a test's name whether it is to be listed. The owners are read only if one is asked for.
    pub fn owner_filter(
        &self,
        snapshot: &Snapshot,
        config: &Config,
        histories: &[History],
    ) -> Result<impl Fn(&str) -> bool + use<'_>> {
        let owners = self.owner.as_ref().map(|_| history::owners(snapshot, config)).transpose()?;
        owners.iter().try_for_each(|owners| self.check_owner(owners, histories))?;
        Ok(move |test: &str| owners.as_ref().is_none_or(|owners| self.lists(&owners.of_test(test))))
    }

    /// Fails if the owner that is asked for is nobody, since an empty list would look like good news.
    pub fn check_owner(&self, owners: &Owners, histories: &[History]) -> Result<()> {
        let Some(typed) = &self.owner else { return Ok(()) };
        let names = owners.names(histories.iter().flat_map(|history| &history.tests));
        ensure!(!names.is_empty(), "--owner: there are none; ingest a repository with CODEOWNERS, or add [[owners]]");
        let known = names.iter().find(|name| is_same_owner(name, typed));
        check_known("owner", known.unwrap_or(typed), &names.iter().map(String::as_str).collect())
    }

    /// A warning for each history whose newest run is old. There are none with `as_of`, which asks for the past.
    pub fn age_notes<'a>(&self, histories: impl IntoIterator<Item = &'a History>) -> Vec<String> {
        histories.into_iter().filter(|_| self.as_of.is_none()).filter_map(age_note).collect()
    }
}

/// `None` unless the history is of merged code and its newest run is old.
fn age_note(history: &History) -> Option<String> {
    let age = Time::now() - history.as_of;
    let of = history.release.as_ref().map(|release| format!(" of {release}")).unwrap_or_default();
    (age > History::OLD && !history.presubmits)
        .then(|| format!("The newest run{of} is {} old ({} UTC).", words::span(age), history.as_of))
}

/// Checks that `typed` is one of `known`. The error lists them.
pub(super) fn check_known(noun: &str, typed: &str, known: &BTreeSet<&str>) -> Result<()> {
    if known.contains(typed) {
        return Ok(());
    }
    let there = if known.is_empty() { "none".to_owned() } else { words::list(known, "and") };
    bail!("there is no {noun} {typed:?} (the lake has {there}){}", words::did_you_mean(typed, known.iter().copied()))
}

/// The dimensions that `--by` accepts for these histories.
pub(super) fn dimensions(histories: &[History]) -> BTreeSet<&str> {
    let jobs = histories.iter().flat_map(|history| &history.jobs);
    jobs.flat_map(|job| job.variants.keys()).map(String::as_str).chain([Scope::JOB]).collect()
}
