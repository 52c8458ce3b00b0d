//! A git repository: each commit of its main line is a payload.

use std::path::Path;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::ci::Ci;
use super::work::Work;
use super::{RunFacts, files};
use crate::config::GitSource;
use crate::model::{Batch, Catalog, Change, DAY, Payload, Time};
use crate::source::git::{self, Commit, Repository};
use crate::source::{self, Format, Found, parse_since};

/// How many paths of one commit are kept. Further paths would say little more about what it did.
const MAX_PATHS: usize = 300;

pub fn ingest(work: &mut Work, source: &GitSource) -> Result<()> {
    let catalog = work.lake.snapshot()?.catalog(None)?;
    work.hashes.stored.extend(catalog.payloads.iter().map(|payload| payload.name.clone()));
    let stated = work.options.run.clone();
    let is_presubmit = stated.clone().unwrap_or_default().in_this_build().0.pr.is_some();
    let wants_reports = stated.as_ref().is_some_and(|facts| *facts != RunFacts::default());
    let lake = work.lake.path();
    let mut owned = None;
    work.unit(&source.path.display().to_string(), |_, emit| {
        let (repository, mut warnings) = (Repository::open(&source.path)?, Vec::new());
        if let Some(tip) = tip(&repository, source, is_presubmit, &mut warnings)? {
            let payloads = payloads(&repository, source, &tip, &catalog, &mut warnings)?;
            let newest = payloads.iter().find(|payload| payload.name == tip);
            let newest = newest.and_then(|it| Some((it.changes.as_ref()?.first()?.repo.clone()?, it.created_at)));
            emit(Batch { payloads, ..Batch::default() })?;
            match super::code_owners::read(&repository, &tip, &mut warnings) {
                Ok(files) => owned = newest.zip(Some(files)),
                Err(cause) => warnings.push(format!("its owners are left out: {cause:#}")),
            }
        }
        if stated.is_some() && !wants_reports {
            warnings.extend(unread_report(&repository, &source.path, lake)?);
        }
        Ok(warnings)
    })?;
    if let Some(((repository, at), files)) = owned {
        work.lake.store_owners(&repository, at, files)?;
    }
    if wants_reports && source.path.join(".git").exists() { files::ingest(work, &source.path) } else { Ok(()) }
}

/// The newest commit of the main line, unless the clone has only a side branch.
fn tip(
    repository: &Repository,
    source: &GitSource,
    is_presubmit: bool,
    warnings: &mut Vec<String>,
) -> Result<Option<String>> {
    if let Some(branch) = &source.branch {
        let tip = repository.tip(branch)?.or(repository.commit(branch)?);
        return tip.with_context(|| format!("it has no branch {branch:?}")).map(Some);
    }
    let Some(branch) = repository.default_branch()? else {
        if is_presubmit {
            warnings.push("its history is left out, since it has a side branch and no default branch".into());
            return Ok(None);
        }
        return repository.commit("HEAD")?.context("it has no commits").map(Some);
    };
    if let Some(other) = repository.checked_out()?.filter(|name| *name != branch && !is_presubmit) {
        warnings.push(format!("read {branch:?}, though {other:?} is checked out; `branch` chooses another"));
    }
    repository.tip(&branch)
}

fn payloads(
    repository: &Repository,
    source: &GitSource,
    tip: &str,
    catalog: &Catalog,
    warnings: &mut Vec<String>,
) -> Result<Vec<Payload>> {
    let since = source.since.as_deref().map(parse_since).transpose()?;
    let stored: FxHashMap<&str, &Payload> = catalog.payloads.iter().map(|it| (it.name.as_str(), it)).collect();
    let stored_change = |commit: &Commit| {
        let mut changes = stored.get(commit.hash.as_str())?.changes.iter().flatten();
        changes.find(|change| change.commit.as_ref() == Some(&commit.hash))
    };
    let mut commits = repository.first_parents(tip)?;
    let (oldest, cut) = (commits[0].hash.clone(), commits[0].parent.clone());
    let floor = cut.as_deref().and_then(|parent| stored.get(parent)).map(|parent| parent.created_at);
    let times = Vec::from_iter(commits.iter().map(|commit| commit.time));
    for (commit, time) in commits.iter_mut().zip(git::in_order(&times, floor, Time::now() + DAY)) {
        commit.time = time;
    }
    if cut.is_some() && floor.is_none() && since.is_none_or(|since| since <= commits[0].time) {
        warnings.push(format!(
            "the clone is shallow, so the commits before {oldest:.10} are missing; \
             run `git fetch --unshallow`, or check out with `fetch-depth: 0`"
        ));
    }
    commits.retain(|commit| since.is_none_or(|since| since <= commit.time));

    let lacks_paths =
        |commit: &&Commit| commit.hash != oldest && stored_change(commit).is_none_or(|it| it.paths.is_empty());
    let mut paths = repository.paths(commits.iter().filter(lacks_paths)).unwrap_or_else(|cause| {
        warnings.push(format!("changed paths are left out, as in a clone without trees: {cause:#}"));
        FxHashMap::default()
    });
    let mut remote = repository.remote()?;
    remote.name = source.repo.clone().unwrap_or(remote.name);
    let payload = |commit: &Commit| {
        let mut change = Change { paths: paths.remove(&commit.hash).unwrap_or_default(), ..commit.change(&remote) };
        change.paths.truncate(MAX_PATHS);
        // Keep the stored name of the repository. Another clone may call it something else, and the commit would then
        // count as a second change.
        if let Some(known) = stored_change(commit).filter(|known| known.repo != change.repo) {
            (change.repo, change.url) = (known.repo.clone(), None);
        }
        Payload {
            name: commit.hash.clone(),
            stream: source.stream.clone().unwrap_or_default(),
            created_at: commit.time,
            base: commit.parent.clone(),
            changes: Some(vec![change]),
            dropped: stored.get(commit.hash.as_str()).and_then(|known| known.dropped).map(|_| false),
            ..Payload::default()
        }
    };
    let mut payloads: Vec<Payload> = commits.iter().map(payload).collect();
    // A CI build checks out the commit that it tests, which the branch may have left behind.
    payloads.extend(git::moved(&payloads, &stored, Ci::detect().is_none()));
    Ok(payloads)
}

/// A warning, if a test tool has left a report in the checkout.
fn unread_report(repository: &Repository, folder: &Path, lake: &Path) -> Result<Option<String>> {
    for path in repository.untracked_xml()?.into_iter().map(|path| folder.join(path)).filter(|path| path.is_file()) {
        let mut is_report = false;
        source::walk(&path, lake, &mut |found| {
            is_report |= matches!(found, Found::File { entry, .. } if matches!(source::sniff(&entry), Ok(Some(Format::Report(_)))));
            Ok(())
        })?;
        if is_report {
            let path = path.display();
            return Ok(Some(format!(
                "read its history, but not reports such as {path}; name their folder to ingest them"
            )));
        }
    }
    Ok(None)
}
