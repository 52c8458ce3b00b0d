//! A temporary checkout of a repository's commits, apart from the user's own.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::Repository;
use super::program::Git;

const PREFIX: &str = "onset-bisect-";

/// It is made by the first checkout, and removed when dropped.
pub struct Worktree<'a> {
    repository: &'a Repository,
    path: PathBuf,
    commit: Option<String>,
    _parent: TempDir,
}

impl<'a> Worktree<'a> {
    pub fn new(repository: &'a Repository) -> Result<Worktree<'a>> {
        // A process that was killed leaves its entry behind. The user's own entries are not ours to prune.
        for line in repository.0.read(&["worktree", "list", "--porcelain"], "")?.lines() {
            if let Some(path) =
                line.strip_prefix("worktree ").filter(|it| it.contains(PREFIX) && !Path::new(it).exists())
            {
                repository.0.ask(&["worktree", "remove", "--force", path])?;
            }
        }
        let parent = TempDir::with_prefix(PREFIX).context("cannot make a temporary folder")?;
        let path = parent.path().join(repository.0.folder.file_name().unwrap_or("checkout".as_ref()));
        Ok(Worktree { repository, path, commit: None, _parent: parent })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Undoes what a command changed, and says whether this is another commit than before. If it is, ignored files go
    /// too, since a build's cache may take them for up to date.
    pub fn check_out(&mut self, commit: &str) -> Result<bool> {
        let before = self.commit.replace(commit.into());
        if before.is_none() {
            let add = ["worktree", "add", "--quiet", "--detach", &self.path.to_string_lossy(), commit];
            self.repository.0.read(&add, "").with_context(|| format!("cannot check out {commit:.10}"))?;
            return Ok(true);
        }
        let (git, moved) = (Git::new(&self.path)?, before.as_deref() != Some(commit));
        git.read(&["checkout", "--quiet", "--force", "--detach", commit], "")
            .and_then(|_| git.read(&["clean", "--quiet", if moved { "-ffdx" } else { "-ffd" }], ""))
            .with_context(|| format!("cannot check out {commit:.10}"))?;
        Ok(moved)
    }
}

impl Drop for Worktree<'_> {
    fn drop(&mut self) {
        // What cannot be removed now is removed by the next search.
        let _ = self.repository.0.ask(&["worktree", "remove", "--force", "--force", &self.path.to_string_lossy()]);
    }
}
