//! The settings and the triage file of a pull request's base branch, so that the pull request cannot excuse itself.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use tempfile::TempDir;

use super::Context;
use crate::config::{self, Config};
use crate::source::git::Repository;

/// The git checkout that the working folder is in.
pub struct Checkout {
    pub top: PathBuf,
    repository: Repository,
}

/// A context whose triage file is a temporary copy.
pub struct Base {
    pub context: Context,
    /// What is wrong with the base branch's files. The context's lake is then empty.
    pub fault: Option<String>,
    _copy: TempDir,
}

impl Checkout {
    pub fn here() -> Result<Checkout> {
        let repository = Repository::around_working_folder()?;
        Ok(Checkout { top: repository.top().to_owned(), repository })
    }

    /// `own` as the commit `base` has it, or the default branch if none is given. `file` is the configuration's path, if
    /// that is not the usual one. Files outside the checkout are read as they are.
    pub fn base(&self, own: &Context, file: Option<&Path>, base: Option<&str>) -> Result<Base> {
        // Once merged, a faulty triage file would stop every job.
        super::quarantine::records(&own.config)?;
        let commit = match base {
            Some(name) => self.repository.commit(name)?,
            None => self
                .repository
                .default_branch()?
                .map(|it| self.repository.commit(&format!("refs/remotes/origin/{it}")))
                .transpose()?
                .flatten(),
        };
        let name = base.unwrap_or("origin's default branch");
        let commit = commit.with_context(|| format!("the checkout lacks {name}; fetch it, and name it with --base"))?;
        let files = self.repository.files(&commit)?;
        let read = |path: &Path| match self.within(path)? {
            Some(path) if files.contains(&path) => self.repository.bytes(&commit, &path),
            None if path.exists() => fs::read(path).with_context(|| format!("cannot read {}", path.display())),
            _ => Ok(vec![]),
        };
        let file = file.unwrap_or(Path::new(config::FILE_NAME));
        let (settings, copy) = (read(file)?, TempDir::new().context("cannot make a temporary folder")?);
        let parsed = Config::parse(file, &settings).and_then(|mut config| {
            let triage = copy.path().join("triage-of-the-base-branch.toml");
            fs::write(&triage, config.triage.as_deref().map(read).transpose()?.unwrap_or_default())?;
            config.triage = Some(triage);
            super::quarantine::records(&config).map(|_| config)
        });
        let (context, fault) = match parsed {
            Ok(config) => (Context::new(config, own.named_lake.clone()), None),
            // The pull request may be the repair, so it must be able to pass.
            Err(fault) => {
                let mut config = own.config.clone();
                config.triage = None;
                let fault = format!("Nothing can be excused, since {name} has a mistake: {fault:#}");
                (Context::new(config, Some(copy.path().join("no-lake"))), Some(fault))
            }
        };
        self.check_lake(&context)?;
        Ok(Base { context, fault, _copy: copy })
    }

    /// Fails if a report is a file of the repository that the job did not write. It would hide a build that failed.
    pub fn check_reports(&self, reports: &Path, lake: &Path) -> Result<()> {
        let Some(path) = self.within(&reports.canonicalize()?)? else { return Ok(()) };
        let unchanged = self.repository.unchanged(if path.is_empty() { "." } else { &path })?;
        if unchanged.is_empty() {
            return Ok(());
        }
        let unchanged = BTreeSet::from_iter(unchanged.iter().map(|it| self.top.join(it)));
        // Whatever cannot be read is reported when the run is judged.
        for (name, _) in super::reported::read(reports, lake, true).unwrap_or_default().reports() {
            let file = Path::new(name).ancestors().find_map(|it| it.canonicalize().ok());
            ensure!(
                file.is_none_or(|file| !unchanged.contains(&file)),
                "the report {name} is in git, and this job did not write it; remove it from git, or name only the job's reports"
            );
        }
        Ok(())
    }

    /// Fails if the lake is in the checkout, where it would not outlive the job and a pull request could bring its own.
    pub fn check_lake(&self, context: &Context) -> Result<()> {
        let lake = context.lake_dir();
        ensure!(
            config::scheme_of(lake).is_some() || self.within(lake)?.is_none(),
            "the lake {} is in the checkout, which a job does not keep; name a bucket, or a folder elsewhere, with --lake",
            lake.display()
        );
        Ok(())
    }

    /// A path as git names it, if it is in the checkout. Links within the checkout are not followed, since the pull request
    /// may have made them.
    fn within(&self, path: &Path) -> Result<Option<String>> {
        let mut plain = PathBuf::new();
        for part in std::path::absolute(path)?.components() {
            if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
        }
        let top = plain.ancestors().filter(|it| it.canonicalize().is_ok_and(|it| it == self.top)).last();
        let parts =
            top.and_then(|top| plain.strip_prefix(top).ok()).map(|rest| rest.iter().map(|it| it.to_string_lossy()));
        Ok(parts.map(|parts| Vec::from_iter(parts).join("/")))
    }
}
