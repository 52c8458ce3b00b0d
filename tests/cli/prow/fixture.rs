//! Synthetic Prow runs, and a loopback mock of a bucket that serves them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::{Arc, Mutex};

use flate2::Compression;
use flate2::write::GzEncoder;
use onset::internals::StoredRun;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::server::{Asked, Reply, Server};
use crate::support::{Outcome, QUICK, Scratch};

/// 2024-01-01 00:00 UTC.
pub const START: usize = 1_704_067_200;
pub const REPORT: &str = "artifacts/e2e/junit/report.xml";
/// A file with this content is answered with a server error.
pub const UNAVAILABLE: &str = "unavailable";
const PAGE: usize = 3;

pub fn report(passes: bool) -> String {
    let failure = if passes { "" } else { "<failure>no route</failure>" };
    format!(r#"<testsuite name="e2e"><testcase name="boots"/><testcase name="routes">{failure}</testcase></testsuite>"#)
}

#[derive(Clone, Default)]
pub struct Files(Arc<Mutex<BTreeMap<String, String>>>);

impl Files {
    pub fn put(&self, run: &str, name: &str, content: impl ToString) -> &Files {
        self.0.lock().unwrap().insert(format!("{run}/{name}"), content.to_string());
        self
    }

    pub fn start(&self, run: &str, hour: usize) -> &Files {
        self.put(run, "started.json", json!({"timestamp": START + hour * 3600}))
    }

    /// A run without any report.
    pub fn end(&self, run: &str, hour: usize, result: &str) -> &Files {
        let finished = json!({"timestamp": START + hour * 3600 + 600, "passed": result == "SUCCESS", "result": result});
        self.start(run, hour).put(run, "finished.json", finished)
    }

    pub fn run(&self, run: &str, hour: usize, passes: bool) -> &Files {
        self.end(run, hour, if passes { "SUCCESS" } else { "FAILURE" }).put(run, REPORT, report(passes))
    }

    /// Into the folder `copy`.
    pub fn write(&self, scratch: &Scratch) {
        for (name, content) in self.0.lock().unwrap().iter() {
            scratch.write(&format!("copy/{name}"), content);
        }
    }

    /// As the bucket `ci`.
    pub fn answer(&self, asked: &Asked) -> Reply {
        let files = self.0.lock().unwrap();
        let Some(rest) = asked.path().strip_prefix("/storage/v1/b/ci/o") else { return Reply::new(404, "") };
        let Some(name) = rest.strip_prefix('/') else { return Reply::json(page(files.keys(), asked)) };
        assert!(!name.contains('/') && asked.query("alt").unwrap() == "media");
        match files.get(&*percent_decode_str(name).decode_utf8_lossy()) {
            None => Reply::new(404, ""),
            Some(content) if content == UNAVAILABLE => Reply::new(503, ""),
            Some(content) => {
                let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
                packed.write_all(content.as_bytes()).unwrap();
                Reply::ok(packed.finish().unwrap()).header("Content-Encoding", "gzip")
            }
        }
    }

    pub fn serve(&self) -> Server {
        let files = self.clone();
        Server::start(move |asked| files.answer(asked))
    }
}

fn page<'a>(names: impl Iterator<Item = &'a String>, asked: &Asked) -> Value {
    let (prefix, after) = (asked.query("prefix").unwrap(), asked.query("pageToken").unwrap_or_default());
    let fold = |name: &'a String| match name.strip_prefix(&prefix)?.find('/') {
        Some(slash) if asked.query("delimiter").is_some() => Some(&name[..=prefix.len() + slash]),
        _ => Some(name.as_str()),
    };
    let names: BTreeSet<&str> = names.filter_map(fold).filter(|name| **name > *after).collect();
    let mut page = json!({"kind": "storage#objects"});
    for name in names.iter().take(PAGE) {
        let (key, entry) =
            if name.ends_with('/') { ("prefixes", json!(name)) } else { ("items", json!({"name": name})) };
        page.as_object_mut().unwrap().entry(key).or_insert(json!([])).as_array_mut().unwrap().push(entry);
    }
    if names.len() > PAGE {
        page["nextPageToken"] = json!(names.iter().nth(PAGE - 1));
    }
    page
}

/// `onset ingest` against the mock, and the requests that it made.
pub fn pull(scratch: &Scratch, server: &Server, args: &[&str]) -> (Outcome, Vec<Asked>) {
    scratch.write("onset.toml", QUICK);
    let (before, mut command) = (server.asked().len(), scratch.command(&[&["ingest"], args].concat()));
    let outcome = command.env("STORAGE_EMULATOR_HOST", &server.url).output().unwrap().into();
    (outcome, server.asked().split_off(before))
}

/// The objects that were asked for.
pub fn downloads(asked: &[Asked]) -> BTreeSet<String> {
    asked.iter().filter_map(|asked| Some(asked.path().split_once("/o/")?.1.replace("%2F", "/"))).collect()
}

pub fn stored(scratch: &Scratch) -> Vec<StoredRun> {
    let mut runs = scratch.runs();
    runs.sort_by_key(|it| (it.run.job.clone(), it.run.id.clone()));
    runs
}

/// Each run as `job/id State passes/failures/flakes`.
pub fn summary(scratch: &Scratch) -> Vec<String> {
    let line = |it: &StoredRun| {
        format!("{}/{} {:?} {}/{}/{}", it.run.job, it.run.id, it.run.state, it.passes, it.failures, it.flakes)
    };
    stored(scratch).iter().map(line).collect()
}
