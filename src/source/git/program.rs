//! Runs the `git` program so that a repository's own configuration can start nothing and fetch nothing.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

/// Turns off the settings through which a repository could make git's plumbing commands start a program.
const OPTIONS: [&str; 6] =
    ["--no-pager", "--no-replace-objects", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"];
/// Stops a partial clone from fetching missing objects, which would use a transport that its configuration names.
const OFFLINE: [(&str, &str); 2] = [("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")];
/// Git sets these variables inside a hook, where they would point at another repository.
pub const ELSEWHERE: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"];

pub struct Git {
    pub folder: PathBuf,
}

impl Git {
    pub fn new(folder: &Path) -> Result<Git> {
        Ok(Git { folder: folder.canonicalize().context("cannot open the folder")? })
    }

    /// The output of a command that must succeed.
    pub fn read(&self, args: &[&str], input: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read_bytes(args, input)?).into_owned())
    }

    pub fn read_bytes(&self, args: &[&str], input: &str) -> Result<Vec<u8>> {
        let Output { status, stdout, stderr } = self.run(args, input)?;
        let complaint = String::from_utf8_lossy(&stderr);
        ensure!(status.success(), "git failed: {}", Vec::from_iter(complaint.split_whitespace()).join(" "));
        Ok(stdout)
    }

    /// A command's one line of output, or `None` if the command fails.
    pub fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.run(args, "")?;
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned()))
    }

    fn run(&self, args: &[&str], input: &str) -> Result<Output> {
        let mut stdin = tempfile::tempfile().context("cannot make a temporary file")?;
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).context("cannot write a temporary file")?;
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.folder).args(OPTIONS).args(args).envs(OFFLINE).stdin(stdin);
        // A damaged repository must not be taken for the one around it.
        command.env("GIT_CEILING_DIRECTORIES", self.folder.parent().unwrap_or(&self.folder));
        for name in ELSEWHERE {
            command.env_remove(name);
        }
        command.output().context("cannot run `git`; install it, or add it to PATH")
    }
}
