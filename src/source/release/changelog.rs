//! The changelog of a release controller's payload: its PRs, commits, packages and images.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::model::{Change, ChangeKind, ImageEvent};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Changelog {
    pub from: Option<Tag>,
    pub to: Option<Tag>,
    components: Option<Vec<Component>>,
    updated_images: Option<Vec<Image>>,
    rebuilt_images: Option<Vec<Image>>,
    new_images: Option<Vec<Image>>,
    removed_images: Option<Vec<Image>>,
    node_image_streams: Option<Vec<NodeImage>>,
}

#[derive(Deserialize)]
pub struct Tag {
    pub name: Option<String>,
    pub created: Option<String>,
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
pub struct NodeImage {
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

impl Changelog {
    /// `node_images` are those that the details list outside the changelog.
    pub fn changes(&self, node_images: &[NodeImage]) -> Vec<Change> {
        let mut changes = code_changes(self);
        changes.extend(package_changes(node_images.iter().chain(self.node_image_streams.iter().flatten())));
        changes.extend(image_changes(self));
        without_repeats(changes)
    }
}

/// Keeps the first change with each key, and lists the components of its repeats in its `component`.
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

pub fn stated(text: &Option<String>) -> Option<String> {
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

/// OS image updates, and images that changed without a listed commit.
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
