//! A git repository's first-parent history.

mod message;
mod order;
mod program;
mod remote;
mod rewrite;
mod worktree;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

pub use self::order::in_order;
pub use self::program::ELSEWHERE;
use self::program::Git;
pub use self::remote::Remote;
pub use self::rewrite::moved;
pub use self::worktree::Worktree;
use crate::model::{Change, ChangeKind, Time};

/// Taken for the default branch where nothing names one.
pub const USUAL_BRANCHES: [&str; 3] = ["main", "master", "trunk"];

/// The top folder of a checkout, or a bare repository.
pub fn is_repository(path: &Path) -> bool {
    path.join(".git").exists() || path.join("HEAD").is_file() && path.join("objects").is_dir()
}

pub struct Commit {
    pub hash: String,
    /// The first parent. A shallow clone may lack it.
    pub parent: Option<String>,
    /// The committer's time.
    pub time: Time,
    is_merge: bool,
    author: String,
    message: String,
}

impl Commit {
    pub fn change(&self, remote: &Remote) -> Change {
        let (number, title) = message::read(&self.message);
        Change {
            kind: if number.is_some() { ChangeKind::Pr } else { ChangeKind::Commit },
            repo: Some(remote.name.clone()),
            number,
            title,
            url: remote.link(number, &self.hash),
            // The author of a PR's merge commit is whoever merged it, and need not be the PR's author.
            author: Some(self.author.clone()).filter(|name| !(name.is_empty() || self.is_merge && number.is_some())),
            merged_at: Some(self.time),
            commit: Some(self.hash.clone()),
            ..Change::default()
        }
    }
}

pub struct Repository(Git);

impl Repository {
    pub fn open(path: &Path) -> Result<Repository> {
        let git = Git::new(path)?;
        ensure!(is_repository(path), "it is not the top folder of a git repository");
        git.read(&["rev-parse", "--git-dir"], "")?;
        Ok(Repository(git))
    }

    pub fn around_working_folder() -> Result<Repository> {
        let folder = std::env::current_dir()?;
        let top = folder.ancestors().find(|it| is_repository(it));
        Repository::open(top.context("the working folder is in no git checkout")?)
    }

    pub fn top(&self) -> &Path {
        &self.0.folder
    }

    /// The folder in which git keeps what all of its worktrees share.
    pub fn git_folder(&self) -> Result<PathBuf> {
        Ok(self.0.folder.join(self.0.read(&["rev-parse", "--git-common-dir"], "")?.trim_end_matches('\n')))
    }

    /// Who wrote a commit, or the newest commit that it merged.
    pub fn author(&self, commit: &str) -> Result<Option<String>> {
        let Some(own) = self.commit(&format!("{commit}^2"))?.or(self.commit(commit)?) else { return Ok(None) };
        let lines = self.0.read(&["rev-list", "--max-count=1", "--format=%an", &own, "--"], "")?;
        Ok(lines.lines().nth(1).map(String::from))
    }

    pub fn remote(&self) -> Result<Remote> {
        let url = self.0.ask(&["config", "--get", "remote.origin.url"])?;
        Ok(url.and_then(|url| Remote::parse(&url)).unwrap_or_else(|| Remote::of_folder(&self.0.folder)))
    }

    /// The branch that `HEAD` is on.
    pub fn checked_out(&self) -> Result<Option<String>> {
        self.target("HEAD", "refs/heads/")
    }

    /// The default branch that `origin` or a bare repository names, else a branch with one of the usual names.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let is_bare = self.0.ask(&["rev-parse", "--is-bare-repository"])?.is_some_and(|answer| answer == "true");
        let own = self.checked_out()?.filter(|name| is_bare || USUAL_BRANCHES.contains(&name.as_str()));
        let stated = self.target("refs/remotes/origin/HEAD", "refs/remotes/origin/")?;
        for name in stated.into_iter().chain(own).chain(USUAL_BRANCHES.map(String::from)) {
            if self.tip(&name)?.is_some() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// The newest commit of a branch. The local branch is used unless it is behind `origin`.
    pub fn tip(&self, branch: &str) -> Result<Option<String>> {
        let local = self.commit(&format!("refs/heads/{branch}"))?;
        Ok(match (local, self.commit(&format!("refs/remotes/origin/{branch}"))?) {
            (Some(local), Some(remote)) if self.0.ask(&["merge-base", "--is-ancestor", &local, &remote])?.is_some() => {
                Some(remote)
            }
            (local, remote) => local.or(remote),
        })
    }

    /// The hash that a name stands for.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        if name.starts_with('-') {
            return Ok(None);
        }
        self.0.ask(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")])
    }

    /// Oldest first. The first has a parent only if the clone is shallow.
    pub fn first_parents(&self, tip: &str) -> Result<Vec<Commit>> {
        let format = "--format=%x00%H%x00%P%x00%ct%x00%an%x00%B%x00";
        let log =
            self.0.read(&["rev-list", "--first-parent", "--reverse", "--encoding=UTF-8", format, tip, "--"], "")?;
        let fields: Vec<&str> = log.split('\0').collect();
        let commit = |&[_, hash, parents, seconds, author, message]: &[&str; 6]| Commit {
            hash: hash.into(),
            parent: parents.split_whitespace().next().map(String::from),
            time: Time(seconds.parse::<i64>().unwrap_or_default().saturating_mul(1000)),
            is_merge: parents.contains(' '),
            author: author.into(),
            message: message.into(),
        };
        let mut commits: Vec<Commit> = fields.as_chunks().0.iter().map(commit).collect();
        let first = commits.first_mut().context("git listed no commit")?;
        let stored = self.0.read(&["cat-file", "commit", &first.hash], "")?;
        let mut parents = stored.lines().skip(1).map_while(|line| line.strip_prefix("parent "));
        (first.parent, first.is_merge) = (parents.next().map(String::from), parents.next().is_some());
        Ok(commits)
    }

    /// By hash, the files in which each commit differs from its first parent. A renamed file has both names.
    pub fn paths<'a>(&self, commits: impl Iterator<Item = &'a Commit>) -> Result<FxHashMap<String, Vec<String>>> {
        let pairs: String = commits.filter_map(|it| Some(format!("{} {}\n", it.hash, it.parent.as_ref()?))).collect();
        let args = ["diff-tree", "--stdin", "-r", "-z", "--raw", "--no-renames", "--no-ext-diff", "--no-textconv"];
        let listing = self.0.read(&args, &pairs)?;
        let (mut paths, mut hash) = (FxHashMap::<String, Vec<String>>::default(), "");
        let mut fields = listing.split('\0');
        while let Some(field) = fields.next() {
            if field.starts_with(':') {
                paths.entry(hash.into()).or_default().extend(fields.next().map(String::from));
            } else {
                hash = field;
            }
        }
        Ok(paths)
    }

    /// The path of every file in a commit.
    pub fn files(&self, commit: &str) -> Result<Vec<String>> {
        let listing = self.0.read(&["ls-tree", "-r", "-z", "--name-only", commit], "")?;
        Ok(listing.split_terminator('\0').map(String::from).collect())
    }

    /// The files under `path` that are under version control and as it has them, from the top folder.
    pub fn unchanged(&self, path: &str) -> Result<Vec<String>> {
        let list = |which| self.0.read(&["ls-files", "-z", which, "--", &format!(":(literal){path}")], "");
        let (all, changed) = (list("--cached")?, list("--modified")?);
        let changed = std::collections::BTreeSet::from_iter(changed.split_terminator('\0'));
        Ok(all.split_terminator('\0').filter(|it| !changed.contains(it)).map(String::from).collect())
    }

    /// One of a commit's files.
    pub fn bytes(&self, commit: &str, path: &str) -> Result<Vec<u8>> {
        self.0.read_bytes(&["cat-file", "blob", &format!("{commit}:{path}")], "")
    }

    /// The XML files in a checkout that are not under version control, from its top folder.
    pub fn untracked_xml(&self) -> Result<Vec<PathBuf>> {
        let listing = self.0.ask(&["ls-files", "--others", "-z", "--", "*.xml"])?.unwrap_or_default();
        Ok(listing.split_terminator('\0').map(PathBuf::from).collect())
    }

    fn target(&self, reference: &str, prefix: &str) -> Result<Option<String>> {
        Ok(self
            .0
            .ask(&["symbolic-ref", "--quiet", reference])?
            .and_then(|it| it.strip_prefix(prefix).map(String::from)))
    }
}
