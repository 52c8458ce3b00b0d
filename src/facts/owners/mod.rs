//! Who owns a test, an incident or a change. The configuration's first rule that fits wins over CODEOWNERS.

mod code_owners;
mod test_files;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Error, Result};
use globset::GlobSet;
use rayon::prelude::*;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::code_owners::{CodeOwners, globs_of};
use self::test_files::TestFiles;
pub use self::test_files::may_hold_tests;
use crate::model::{Change, Finding, OwnedFiles, OwnerRule};

#[derive(Default)]
pub struct Owners {
    rules: Vec<Rule>,
    /// By name.
    repositories: BTreeMap<String, Repository>,
    /// The file that each test's report states.
    stated: FxHashMap<String, String>,
}

struct Rule {
    source: OwnerRule,
    tests: Option<Regex>,
    paths: GlobSet,
}

struct Repository {
    owners: CodeOwners,
    files: TestFiles,
}

impl Owners {
    /// `stated` gives the files that tests' reports state. It is called only if they matter.
    pub fn new(
        rules: &[OwnerRule],
        repositories: BTreeMap<String, OwnedFiles>,
        stated: impl FnOnce() -> Result<FxHashMap<String, String>>,
    ) -> Result<Owners> {
        let rule = |source: &OwnerRule| {
            let globs = source.paths.iter().map(|path| globs_of(path)).collect::<Result<Vec<_>, _>>();
            let paths = GlobSet::new(globs.map_err(Error::msg)?.concat())?;
            Ok(Rule { source: source.clone(), tests: source.tests.as_deref().map(Regex::new).transpose()?, paths })
        };
        let repository = |(name, OwnedFiles { rules, test_files })| {
            (name, Repository { owners: CodeOwners::parse(&rules), files: TestFiles::new(test_files) })
        };
        let files_matter = !repositories.is_empty() || rules.iter().any(|rule| !rule.paths.is_empty());
        Ok(Owners {
            rules: rules.iter().map(rule).collect::<Result<_>>()?,
            repositories: repositories.into_iter().map(repository).collect(),
            stated: if files_matter { stated()? } else { FxHashMap::default() },
        })
    }

    pub fn of_test(&self, test: &str) -> Vec<String> {
        let files = self.files_of(test);
        let by_rule = |rule: &Rule| match rule.tests.as_ref().and_then(|pattern| pattern.captures(test)) {
            Some(groups) => {
                let mut name = String::new();
                groups.expand(&rule.source.name, &mut name);
                Some(name).filter(|name| !name.is_empty())
            }
            None => (!files.is_empty() && files.iter().all(|(_, path)| rule.paths.is_match(path)))
                .then(|| rule.source.name.clone()),
        };
        if let Some(name) = self.rules.iter().find_map(by_rule) {
            return vec![name];
        }
        let answers =
            BTreeSet::from_iter(files.iter().filter_map(|(within, path)| Some(within.as_ref()?.owners.of(path))));
        match Vec::from_iter(answers) {
            mut only if only.len() == 1 => only.remove(0),
            _ => self.only_repository().map(|it| it.owners.by_default()).unwrap_or_default(),
        }
    }

    /// The owners of its tests. An outage is the fault of no test, so it has only those who own them all.
    pub fn of_finding(&self, finding: &Finding) -> Vec<String> {
        let own = Vec::from_iter(finding.tests.iter().filter(|test| !test.step || test.name == finding.lead()));
        let each: Vec<Vec<String>> = own.par_iter().map(|test| self.of_test(&test.name)).collect();
        let mut owners = distinct(each.iter().flatten().cloned());
        owners.retain(|owner| !finding.outage || each.iter().all(|others| others.contains(owner)));
        owners
    }

    pub fn of_change(&self, change: &Change) -> Vec<String> {
        let repo = change.repo.as_deref().unwrap_or_default();
        let is_repo = |name: &String| {
            [repo, repo.rsplit('/').next().unwrap_or(repo)].iter().any(|it| it.eq_ignore_ascii_case(name))
        };
        let by_rule = |path: Option<&String>| {
            let fits =
                |rule: &&Rule| rule.source.repos.iter().any(is_repo) || path.is_some_and(|it| rule.paths.is_match(it));
            self.rules.iter().find(fits).map(|rule| vec![rule.source.name.clone()])
        };
        if change.paths.is_empty() {
            return by_rule(None).unwrap_or_default();
        }
        let of_path =
            |path: &String| by_rule(Some(path)).or_else(|| Some(self.repositories.get(repo)?.owners.of(path)));
        distinct(change.paths.iter().filter_map(of_path).flatten())
    }

    /// The source file of a test, if that is known.
    pub fn file_of(&self, test: &str) -> Option<&str> {
        match self.files_of(test)[..] {
            [(_, path)] => Some(path),
            _ => None,
        }
    }

    /// Every owner that is named, or that a rule makes of one of these `tests`.
    pub fn names<'a>(&self, tests: impl Iterator<Item = &'a String>) -> BTreeSet<String> {
        let (made, named): (Vec<_>, Vec<_>) =
            self.rules.iter().map(|it| &it.source.name).partition(|it| it.contains('$'));
        let in_files = self.repositories.values().flat_map(|it| it.owners.names());
        let of_tests = tests.filter(|_| !made.is_empty()).flat_map(|test| self.of_test(test));
        named.into_iter().chain(in_files).cloned().chain(of_tests).collect()
    }

    /// The files that may be the test's, each with its repository.
    fn files_of(&self, test: &str) -> Vec<(Option<&Repository>, &str)> {
        let repositories = || self.repositories.values();
        let stated = self.stated.get(test);
        let known = |it| stated.into_iter().flat_map(move |path| Repository::each(it, it.files.at(path)));
        let files = Vec::from_iter(repositories().flat_map(known));
        if !files.is_empty() {
            return files;
        }
        if let Some(path) =
            stated.filter(|path| path.contains('/') && !path.starts_with(['/', '.']) && !path.contains(':'))
        {
            return vec![(self.only_repository(), path)];
        }
        let named = Vec::from_iter(repositories().map(|it| (it, it.files.named_in(test))));
        let longest = named.iter().map(|it| it.1.0).max();
        named.into_iter().filter(|it| Some(it.1.0) == longest).flat_map(|(it, (_, paths))| it.each(paths)).collect()
    }

    fn only_repository(&self) -> Option<&Repository> {
        self.repositories.values().next().filter(|_| self.repositories.len() == 1)
    }
}

impl Repository {
    fn each<'a>(&'a self, paths: Vec<&'a str>) -> impl Iterator<Item = (Option<&'a Repository>, &'a str)> {
        paths.into_iter().map(move |path| (Some(self), path))
    }
}

/// In the order of their first mention.
fn distinct(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = FxHashSet::default();
    names.filter(|name| seen.insert(name.to_lowercase())).collect()
}
