//! Each payload as the release controller would describe it.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};
use twox_hash::XxHash3_64;

use super::runs::Run;
use super::scenario::{OWNER, Package};
use super::timeline::{Tag, Timeline};
use crate::model::Time;

/// The name and content of each payload's file. `runs` must be sorted by payload, oldest first, and then by job.
pub(super) fn files(timeline: &Timeline, runs: &[Run]) -> Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    let mut last_accepted = BTreeMap::new();
    for runs in runs.chunk_by(|a, b| a.tag.created == b.tag.created) {
        let tag = runs[0].tag;
        let jobs: Vec<_> = runs.chunk_by(|a, b| a.job == b.job).collect();
        let accepted = jobs.iter().all(|runs| !runs[0].spec.blocking || runs.iter().any(|run| run.passed));
        let results = |blocking: bool| -> Value {
            let chosen = jobs.iter().filter(|runs| runs[0].spec.blocking == blocking);
            chosen.map(|runs| (runs[0].spec.name.clone(), job_result(runs))).collect()
        };
        let base = last_accepted.entry(&tag.stream.name).or_insert_with(|| tag.previous());
        let changelog = Changelog { timeline, base: *base, tag };
        let response = json!({
            "name": tag.name(),
            "phase": if accepted { "Accepted" } else { "Rejected" },
            "results": { "blockingJobs": results(true), "informingJobs": results(false) },
            "changeLogJson": changelog.to_json(),
            "nodeImageStreams": [{ "name": OS, "tag": "rhel-coreos", "rpmDiff": { "changed": changelog.packages() } }],
        });
        files.push((format!("payloads/{}.json", tag.name()), serde_json::to_vec_pretty(&response)?));
        if accepted {
            *base = tag;
        }
    }
    Ok(files)
}

/// A job's entry in the response: its first passing run, or else its last run, with links to the earlier attempts.
fn job_result(runs: &[Run]) -> Value {
    let retries = runs.iter().position(|run| run.passed).unwrap_or(runs.len() - 1);
    let run = &runs[retries];
    let state = if run.passed { "Succeeded" } else { "Failed" };
    let mut result = json!({ "state": state, "url": run.url(), "transitionTime": run.finished });
    if retries > 0 {
        result["retries"] = retries.into();
        result["previousAttemptURLs"] = runs[..retries].iter().map(Run::url).collect();
    }
    result
}

const OS: &str = "Red Hat Enterprise Linux CoreOS";

/// The changes between the last accepted payload, `base`, and the payload `tag`.
struct Changelog<'a> {
    timeline: &'a Timeline<'a>,
    base: Tag<'a>,
    tag: Tag<'a>,
}

impl Changelog<'_> {
    fn adds(&self, change: Time) -> bool {
        self.tag.has(change) && !self.base.has(change)
    }

    fn to_json(&self) -> Value {
        let repo_url = |repo: &str| format!("https://git.example.com/{OWNER}/{repo}");
        let mut updated: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for pull in self.timeline.pulls.iter().rev().filter(|pull| self.adds(pull.at)) {
            let url = format!("{}/pull/{}", repo_url(&pull.repo), pull.number);
            let commit = json!({ "subject": pull.title, "pullID": pull.number, "pullURL": url });
            updated.entry(pull.repo.as_str()).or_default().push(commit);
        }
        let rebuilds = self.timeline.rebuilds.iter();
        let rebuilds = rebuilds.filter(|rebuild| self.adds(rebuild.at) && !updated.contains_key(rebuild.repo));
        let rebuilt: BTreeMap<_, _> = rebuilds.map(|rebuild| (rebuild.repo, rebuild.at)).collect();
        let rebuilt = rebuilt.iter().map(|(repo, at)| {
            let digest = format!("{:016x}", XxHash3_64::oneshot(&at.0.to_le_bytes())).repeat(4);
            json!({ "name": repo, "path": repo_url(repo), "imageRef": format!("sha256:{digest}") })
        });
        let updated =
            updated.iter().map(|(repo, pulls)| json!({ "name": repo, "path": repo_url(repo), "commits": pulls }));

        let mut os = json!({ "name": OS, "version": self.os_version(self.tag) });
        if self.os_version(self.base) != self.os_version(self.tag) {
            os["from"] = self.os_version(self.base).into();
        }
        json!({
            "from": { "name": self.base.name(), "created": self.base.created },
            "to": { "name": self.tag.name(), "created": self.tag.created },
            "components": [os],
            "updatedImages": updated.collect::<Value>(),
            "rebuiltImages": rebuilt.collect::<Value>(),
        })
    }

    fn os_version(&self, tag: Tag) -> String {
        let built = self.timeline.os_images.iter().map(|image| image.at).rfind(|&at| tag.has(at));
        let built = built.unwrap_or(self.timeline.start).utc().format("%Y%m%d%H%M");
        format!("{}.92.{built}-0", tag.release.replace('.', ""))
    }

    fn packages(&self) -> BTreeMap<&str, Value> {
        let images = &self.timeline.os_images;
        let version = |package: &Package, tag: Tag| {
            let updates = images.iter().filter(|image| tag.has(image.at)).flat_map(|image| &image.updates);
            format!("{}-{}.el9", package.version, 4 + updates.filter(|update| update.names == package.names).count())
        };
        let mut changed = BTreeMap::new();
        for package in images.iter().filter(|image| self.adds(image.at)).flat_map(|image| &image.updates) {
            let versions = json!({ "old": version(package, self.base), "new": version(package, self.tag) });
            changed.extend(package.names.iter().map(|name| (name.as_str(), versions.clone())));
        }
        changed
    }
}
