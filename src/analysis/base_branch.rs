//! The settings and the triage file of a pull request's base branch, so that the pull request cannot excuse itself.

use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};
use tempfile::TempDir;

use super::Context;
use crate::config::{self, Config};
use crate::source::git::{Repository, is_repository};

/// The git checkout that the working folder is in.
pub struct Checkout {
    pub top: PathBuf,
    repository: Repository,
}

/// A context whose triage file is a temporary copy.
pub struct Base {
    pub context: Context,
    _copy: TempDir,
}

impl Checkout {
    pub fn here() -> Result<Checkout> {
        let folder = env::current_dir()?;
        let top =
            folder.ancestors().find(|it| is_repository(it)).context("the working folder is in no git checkout")?;
        Ok(Checkout { repository: Repository::open(top)?, top: top.to_owned() })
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
        let mut config = Config::parse(file, &read(file)?).with_context(|| format!("in {name}"))?;
        let copy = TempDir::new().context("cannot make a temporary folder")?;
        let triage = copy.path().join("triage-of-the-base-branch.toml");
        fs::write(&triage, config.triage.as_deref().map(read).transpose()?.unwrap_or_default())?;
        config.triage = Some(triage);

        let context = Context::new(config, own.named_lake.clone());
        self.check_lake(&context)?;
        Ok(Base { context, _copy: copy })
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
