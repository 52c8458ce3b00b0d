//! Runs a user's command in a shell, and reads how it went.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use encoding_rs::UTF_8;

use super::Stop;
use super::git::ELSEWHERE;
use crate::model::{encoding, mask, words};

/// How much of the end of each output is read, and how many of its lines are shown.
const READ_BYTES: u64 = 1 << 20;
const SHOWN_LINES: usize = 12;

pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub seconds: f64,
    /// The last lines of both outputs, with credentials masked.
    pub tail: String,
    stdout: String,
}

impl Ran {
    /// The number in the last line of standard output that begins `NAME=` or `NAME:`.
    pub fn named_value(&self, name: &str) -> Option<f64> {
        let value = |line: &str| {
            let (_, rest) = line.split_once(['=', ':']).filter(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
            number(rest.split_whitespace().next()?)
        };
        self.stdout.lines().rev().find_map(value)
    }

    /// The last line of standard output, if it is a number.
    pub fn last_value(&self) -> Option<f64> {
        number(self.stdout.trim_end().lines().next_back()?.trim())
    }
}

/// `None` if it was told to `stop`. Either way, whatever the command started is ended, so that it cannot sway the next one.
pub fn run(command: &str, folder: &Path, variables: &[(&str, &str)], stop: &Stop) -> Result<Option<Ran>> {
    let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().context("cannot make a temporary file"));
    let (stdout, stderr, mut shell) = (stdout?, stderr?, Command::new("sh"));
    shell.args(["-c", command]).current_dir(folder).env("PWD", folder).envs(variables.iter().copied());
    shell.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    ELSEWHERE.iter().for_each(|name| _ = shell.env_remove(name));
    // In a group of its own, Ctrl-C does not reach it and so cannot pass for a failure.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut shell, 0);
    let started = Instant::now();
    let mut child = shell.spawn().context("cannot run `sh`")?;
    let group = child.id();
    let ended = stop.wait_for(move || child.wait().map(|status| (status, started.elapsed().as_secs_f64())));
    if signal("TERM", group) {
        std::thread::sleep(Duration::from_millis(200));
        signal("KILL", group);
    }
    let Ok(ended) = ended else { return Ok(None) };
    let ((status, seconds), stdout, stderr) =
        (ended.context("cannot wait for the command")?, end(stdout)?, end(stderr)?);
    let last_lines = |text: &str| {
        let lines = words::lines(&mask::credentials(text), usize::MAX);
        lines[lines.len().saturating_sub(SHOWN_LINES)..].to_vec()
    };
    let tail = [last_lines(&stdout), last_lines(&stderr)].concat().join("\n");
    Ok(Some(Ran { code: status.code(), seconds, tail, stdout }))
}

/// Whether the process group still had a member to take it.
fn signal(name: &str, group: u32) -> bool {
    let kill = Command::new("sh").args(["-c", &format!("kill -s {name} -- -{group}")]).stderr(Stdio::null()).status();
    kill.is_ok_and(|status| status.success())
}

fn end(mut file: File) -> Result<String> {
    let (start, mut bytes) = (file.metadata()?.len().saturating_sub(READ_BYTES), vec![]);
    file.seek(SeekFrom::Start(start))?;
    file.take(READ_BYTES).read_to_end(&mut bytes)?;
    Ok(encoding::decode(&bytes, UTF_8))
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}
