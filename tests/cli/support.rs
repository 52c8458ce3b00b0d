//! Runs the real binary in a scratch folder, and writes small synthetic inputs for it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use onset::internals::{HOUR, StoredRun, Time, stored_runs};
use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;

/// An `[http]` table with which retries take no time.
pub const QUICK: &str = "[http]\nretries = 2\nfirst_wait = '1ms'\n";

/// An empty working folder. The lake is `onset-lake` inside it unless a test says otherwise.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// The binary, for a test that sets variables or handles the process itself. Its environment has only a closed port
    /// on loopback in place of each cloud's metadata server and store.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_onset"));
        command.args(args).current_dir(self.0.path()).env_clear().stdin(Stdio::null());
        command.env("GCE_METADATA_HOST", "127.0.0.1:1");
        command.envs(
            ["AWS_METADATA_ENDPOINT", "AWS_ENDPOINT_URL", "GOOGLE_BASE_URL"].map(|name| (name, "http://127.0.0.1:1")),
        );
        command
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        self.command(args).output().unwrap().into()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.run(args).exits(0).stdout
    }

    /// The standard error of a command that must exit with 2.
    #[track_caller]
    pub fn error(&self, args: &[&str]) -> String {
        self.run(args).exits(2).stderr
    }

    /// The result of a command that must succeed, asked for with `--format json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--format", "json"]].concat()).exits(0).json()
    }

    /// The runs in the lake, oldest first.
    pub fn runs(&self) -> Vec<StoredRun> {
        stored_runs(&self.path("onset-lake")).unwrap()
    }

    /// Writes a file and ingests it.
    #[track_caller]
    pub fn ingest(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write(name, content);
        self.ok(&["ingest", name]);
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Outcome {
        // The age of a test's history grows by the clock, even between two commands whose output is compared.
        static AGE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\d,]{3,}(\s+days\s+old)").unwrap());
        let text = |bytes| AGE.replace_all(&String::from_utf8(bytes).unwrap(), "many$1").into_owned();
        Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let value: Value = serde_json::from_str(&self.stdout).expect(&self.stdout);
        assert_eq!(value["schema"], 1);
        value
    }
}

/// Starts a command, sends it a `signal` once it `is_stuck`, and gives its standard error. The signal must end it.
#[cfg(unix)]
pub fn stop(command: &mut Command, signal: &str, is_stuck: impl Fn() -> bool) -> String {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    while !is_stuck() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert!(Command::new("sh").arg("-c").arg(format!("kill -s {signal} {}", child.id())).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), (signal == "TERM").then_some(143));
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// A path under `../shared/data`, for the tests that are ignored where it is absent.
pub fn shared_data(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(name).to_str().unwrap().to_owned()
}

/// That many hours after 2024-01-01 00:00 UTC, where synthetic histories begin.
pub fn hour(hours: usize) -> String {
    (Time(1_704_067_200_000) + hours as i64 * HOUR).rfc3339()
}

/// A synthetic results table.
#[derive(Default)]
pub struct Results(Vec<[String; 5]>);

impl Results {
    /// One test in one job, a run every `every` hours from [`hour`] 0. Each character of `outcomes` is a run, whose id
    /// is its position: `.` passes, `F` fails, `~` flakes, `s` skips, and a space has no result.
    pub fn series(mut self, job: &str, test: &str, every: usize, outcomes: &str) -> Results {
        for (run, outcome) in outcomes.chars().enumerate().filter(|&(_, outcome)| outcome != ' ') {
            let status = match outcome {
                '.' => "pass",
                'F' => "fail",
                '~' => "flake",
                's' => "skip",
                _ => panic!("{outcome:?} is no outcome"),
            };
            self.0.push([job.into(), run.to_string(), hour(run * every), test.into(), status.into()]);
        }
        self
    }

    pub fn csv(&self) -> Vec<u8> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(["job", "run_id", "started_at", "test", "status"]).unwrap();
        for row in &self.0 {
            writer.write_record(row).unwrap();
        }
        writer.into_inner().unwrap()
    }
}
