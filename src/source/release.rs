//! A release controller's details of one payload: its phase, its changelog and its jobs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::release_jobs::Results;
use super::{Emit, parse_time, text};
use crate::model::{Batch, Change, ChangeKind, ImageEvent, Payload, Time};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Details {
    name: String,
    phase: Option<String>,
    results: Option<Results>,
    change_log_json: Option<Changelog>,
    node_image_streams: Option<Vec<NodeImage>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Changelog {
    from: Option<Tag>,
    to: Option<Tag>,
    components: Option<Vec<Component>>,
    updated_images: Option<Vec<Image>>,
    rebuilt_images: Option<Vec<Image>>,
    new_images: Option<Vec<Image>>,
    removed_images: Option<Vec<Image>>,
    node_image_streams: Option<Vec<NodeImage>>,
}

#[derive(Deserialize)]
struct Tag {
    name: Option<String>,
    created: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Component {
    name: String,
    version: Option<String>,
    from: Option<String>,
    diff_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Image {
    name: String,
    path: Option<String>,
    commit: Option<String>,
    image_ref: Option<String>,
    full_change_log: Option<String>,
    commits: Option<Vec<Commit>>,
}

#[derive(Deserialize)]
struct Commit {
    subject: Option<String>,
    #[serde(rename = "pullID")]
    pull_id: Option<u64>,
    #[serde(rename = "pullURL")]
    pull_url: Option<String>,
    #[serde(rename = "commitID")]
    commit_id: Option<String>,
    #[serde(rename = "commitURL")]
    commit_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeImage {
    rpm_diff: Option<RpmDiff>,
}

#[derive(Deserialize)]
struct RpmDiff {
    changed: Option<BTreeMap<String, Versions>>,
    added: Option<BTreeMap<String, Versions>>,
    removed: Option<BTreeMap<String, Versions>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Versions {
    One(String),
    Two { old: Option<String>, new: Option<String> },
}

pub fn read(json: &str, emit: Emit) -> Result<Vec<String>> {
    let details: Details = serde_json::from_str(json).map_err(text::json_error)?;
    let (name, log) = (details.name, details.change_log_json.unwrap_or_default());
    ensure!(!name.trim().is_empty(), "the payload has no name");
    let created_at = match Time::in_tag(&name) {
        Some(time) => time,
        None => {
            let created = log.to.as_ref().and_then(|to| stated(&to.created));
            parse_time(&created.with_context(|| format!("nothing says when the payload {name:?} was created"))?)?
        }
    };
    let base = log.from.as_ref().and_then(|from| stated(&from.name));
    let mut changes = code_changes(&log);
    changes.extend(package_changes(details.node_image_streams.iter().chain(&log.node_image_streams).flatten()));
    changes.extend(image_changes(&log));

    // A changelog that is not ready yet is absent, or has only empty fields.
    let ready = base.is_some() || !changes.is_empty();
    let mut warnings = if ready { Vec::new() } else { vec![format!("the payload {name} has no changelog")] };
    let payload = Payload {
        base,
        changes: ready.then(|| without_repeats(changes)),
        jobs: details.results.unwrap_or_default().jobs(&mut warnings),
        ..bare_payload(name, created_at, stated(&details.phase))
    };
    emit(Batch { payloads: vec![payload], ..Batch::default() })?;
    Ok(warnings)
}

/// A payload with the stream and release that its tag gives.
pub fn bare_payload(name: String, created_at: Time, phase: Option<String>) -> Payload {
    let stream = Payload::stream_in_tag(&name).unwrap_or_default().to_owned();
    Payload { stream, release: release_in_tag(&name), created_at, phase, name, ..Payload::default() }
}

/// `4.14` in `4.14.0-0.ci-2023-04-04-143533`.
pub fn release_in_tag(tag: &str) -> Option<String> {
    let mut numbers = tag.split(['.', '-']).map(|part| part.parse::<u32>().ok().map(|_| part));
    let release = format!("{}.{}", numbers.next()??, numbers.next()??);
    tag.starts_with(&release).then_some(release)
}

/// One change for each key, in the order given, whose component lists all that it came under.
pub fn without_repeats(changes: Vec<Change>) -> Vec<Change> {
    let mut places = BTreeMap::new();
    let mut kept: Vec<Change> = Vec::new();
    for change in changes {
        let place = *places.entry(change.key()).or_insert(kept.len());
        let Some(first) = kept.get_mut(place) else {
            kept.push(change);
            continue;
        };
        let lists = first.component.iter().chain(&change.component);
        let names: BTreeSet<_> = lists.flat_map(|list| list.split(',')).map(str::trim).collect();
        first.component = stated(&Some(Vec::from_iter(names).join(", ")));
    }
    kept
}

fn stated(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

/// `example/network` in `https://github.com/example/network/pull/12`.
fn repo_in(url: &Option<String>) -> Option<String> {
    let mut path = url.as_ref()?.split_once("://")?.1.split('/').skip(1);
    Some(format!("{}/{}", path.next()?, path.next()?.trim_end_matches(".git")))
}

fn code_changes(log: &Changelog) -> Vec<Change> {
    let images = [&log.updated_images, &log.rebuilt_images, &log.new_images].into_iter().flatten().flatten();
    let commits = images.flat_map(|image| image.commits.iter().flatten().map(move |commit| (image, commit)));
    let change = |(image, commit): (&Image, &Commit)| {
        let in_url = || commit.pull_url.as_ref()?.rsplit('/').next()?.parse().ok();
        let number = commit.pull_id.filter(|&id| id > 0).or_else(in_url);
        let url = stated(&commit.pull_url).or_else(|| stated(&commit.commit_url));
        Change {
            kind: if number.is_some() { ChangeKind::Pr } else { ChangeKind::Commit },
            repo: repo_in(&url).or_else(|| repo_in(&image.path)).or_else(|| Some(image.name.clone())),
            number,
            title: commit.subject.clone().unwrap_or_default(),
            url,
            component: Some(image.name.clone()),
            commit: stated(&commit.commit_id),
            ..Change::default()
        }
    };
    commits.map(change).collect()
}

fn version_change(kind: ChangeKind, name: &str, old: Option<String>, new: Option<String>) -> Change {
    let title = match (&old, &new) {
        (Some(old), Some(new)) => format!("{name} {old} to {new}"),
        (None, Some(new)) => format!("{name} {new} added"),
        (Some(old), None) => format!("{name} {old} removed"),
        (None, None) => format!("{name} changed"),
    };
    Change { kind, title, component: Some(name.to_owned()), old_version: old, new_version: new, ..Change::default() }
}

fn package_changes<'a>(images: impl Iterator<Item = &'a NodeImage>) -> Vec<Change> {
    let mut changes = Vec::new();
    for diff in images.filter_map(|image| image.rpm_diff.as_ref()) {
        for (packages, removed) in [(&diff.changed, false), (&diff.added, false), (&diff.removed, true)] {
            for (name, versions) in packages.iter().flatten() {
                let (old, new) = match versions {
                    Versions::Two { old, new } => (stated(old), stated(new)),
                    Versions::One(version) if removed => (Some(version.clone()), None),
                    Versions::One(version) => (None, Some(version.clone())),
                };
                changes.push(version_change(ChangeKind::Package, name, old, new));
            }
        }
    }
    changes
}

/// OS image bumps, and images that changed with no commit to show for it.
fn image_changes(log: &Changelog) -> Vec<Change> {
    let mut changes = Vec::new();
    for os in log.components.iter().flatten().filter(|component| component.name.contains("CoreOS")) {
        if stated(&os.from).is_some() && os.from != os.version {
            let bump = version_change(ChangeKind::Image, &os.name, stated(&os.from), stated(&os.version));
            changes.push(Change { url: stated(&os.diff_url), ..bump });
        }
    }
    for (images, event) in [
        (&log.updated_images, ImageEvent::Updated),
        (&log.new_images, ImageEvent::Added),
        (&log.removed_images, ImageEvent::Removed),
        (&log.rebuilt_images, ImageEvent::Rebuilt),
    ] {
        let bare = images.iter().flatten().filter(|image| image.commits.as_ref().is_none_or(Vec::is_empty));
        changes.extend(bare.map(|image| Change {
            repo: repo_in(&image.path),
            url: stated(&image.full_change_log).or_else(|| stated(&image.path)),
            commit: stated(&image.commit),
            new_version:
                stated(&image.image_ref).or_else(|| stated(&image.commit)).filter(|_| event != ImageEvent::Removed),
            ..Change::image(&image.name, event)
        }));
    }
    changes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::source::testing::read;

    fn payload(details: serde_json::Value) -> Payload {
        read(details.to_string()).remove(0).payloads.remove(0)
    }

    #[test]
    fn every_kind_of_change() {
        let pr = json!({"subject": "Retry", "pullID": 12, "pullURL": "https://github.com/example/net/pull/12"});
        let payload = payload(json!({
            "name": "4.10.0-0.nightly-arm64-2022-01-02-030405",
            "phase": "Rejected",
            "changeLogJson": {
                "from": {"name": "4.10.0-0.nightly-arm64-2022-01-01-000000"},
                "components": [{"name": "Example CoreOS", "version": "2", "from": "1"}, {"name": "Kubernetes"}],
                "updatedImages": [
                    {"name": "router, cni", "commits": [pr]},
                    {"name": "dns", "path": "https://github.com/example/dns/tree/ab", "commits": [pr, {"subject": "Tidy", "commitID": "ab"}]},
                ],
                "rebuiltImages": [{"name": "cli", "imageRef": "sha256:1"}],
                "newImages": [{"name": "agent"}],
                "removedImages": [{"name": "legacy", "commits": null}],
            },
            "nodeImageStreams": [
                {"rpmDiff": {"changed": {"cri-o": {"old": "1-4", "new": "1-17"}}, "added": {"jq": "2"}, "removed": {"ed": "3"}}},
                {"rpmDiff": {"changed": {"cri-o": {"old": "1-4", "new": "1-17"}}}},
            ],
        }));
        assert_eq!((payload.stream.as_str(), payload.release.as_deref()), ("4.10.0-0.nightly-arm64", Some("4.10")));
        assert_eq!(payload.created_at.rfc3339(), "2022-01-02T03:04:05Z");
        assert_eq!(payload.base.as_deref(), Some("4.10.0-0.nightly-arm64-2022-01-01-000000"));
        let changes = payload.changes.unwrap();
        assert_eq!(
            Vec::from_iter(changes.iter().map(|change| format!("{:?} {}", change.kind, change.title))),
            [
                "Pr Retry",
                "Commit Tidy",
                "Package cri-o 1-4 to 1-17",
                "Package jq 2 added",
                "Package ed 3 removed",
                "Image Example CoreOS 1 to 2",
                "Image agent added",
                "Image legacy removed",
                "Image cli rebuilt",
            ]
        );
        assert_eq!([changes[0].key(), changes[1].key()], ["example/net#12", "example/dns@ab"]);
        assert_eq!(Vec::from_iter(changes.iter().filter(|it| it.is_rebuild()).map(Change::label)), ["cli"]);
        assert_eq!(changes[0].component.as_deref(), Some("cni, dns, router"));
    }

    #[test]
    fn no_changelog_is_not_no_change() {
        let name = "4.14.0-0.ci-2023-04-04-143533";
        assert_eq!(payload(json!({"name": name, "phase": "Ready"})).changes, None);
        assert_eq!(payload(json!({"name": name, "changeLogJson": {"from": {"name": ""}}})).changes, None);
        assert_eq!(payload(json!({"name": name, "changeLogJson": {"from": {"name": "4.13.0"}}})).changes, Some(vec![]));
    }

    #[test]
    fn a_stable_tag_takes_its_time_from_the_changelog() {
        let payload = payload(json!({"name": "4.12.1", "changeLogJson": {"to": {"created": "2023-01-20T10:00:00Z"}}}));
        assert_eq!((payload.created_at.date().as_str(), payload.release.as_deref()), ("2023-01-20", Some("4.12")));
    }
}
