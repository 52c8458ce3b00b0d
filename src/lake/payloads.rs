//! The `payloads` and `changes` tables: changelogs as they were seen, and where each change first arrived.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use arrow::array::ArrayRef;
use rustc_hash::FxHashMap;

use super::layout::{self, DataFile, Table};
use super::merge::fill;
use super::read::{self, cell};
use super::transaction::Transaction;
use super::write::{self, Column, optional, required};
use super::{StoredRun, Tally};
use crate::model::{Change, JobState, Payload, PayloadJob, Run, Time};

type ByName = BTreeMap<String, Payload>;

/// Which of a changelog's changes to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Changes {
    AsSeen,
    FirstArrivals,
}

impl StoredRun {
    /// Whether only a release controller has reported the run, so that its tests are unknown.
    pub fn is_bare_verdict(&self) -> bool {
        let Run { start_is_guess, exit_code, unread, .. } = &self.run;
        self.rows() <= 1
            && *start_is_guess
            && exit_code.is_none()
            && unread.is_empty()
            && self.run.is_linked_from_payload()
    }
}

/// Merges ingested payloads into the stored ones, and stages both tables if that changes anything.
pub fn store(to: &Transaction, sightings: &[Payload]) -> Result<Tally> {
    let mut tally = Tally::default();
    if sightings.is_empty() {
        return Ok(tally);
    }
    let files = to.list(&Table::CATALOG, None)?;
    if let Some(gap) = layout::gaps(&files, &Table::CATALOG).pop() {
        bail!(gap);
    }
    let stored = read(&files, Changes::AsSeen)?;
    let mut all: ByName = stored.into_iter().map(|payload| (payload.name.clone(), payload)).collect();
    let mut before = BTreeMap::new();
    for seen in sightings {
        before.entry(&seen.name).or_insert_with(|| all.get(&seen.name).cloned());
        let mut known =
            all.remove(&seen.name).unwrap_or_else(|| Payload { name: seen.name.clone(), ..Payload::default() });
        update(&mut known, seen, &all);
        all.insert(seen.name.clone(), known);
    }
    let count = |payload: &Payload| payload.changes.as_ref().map_or(0, Vec::len) as u64;
    let mut merged_changed = false;
    for (name, old) in before {
        tally.changes_added += count(&all[name]).saturating_sub(old.as_ref().map_or(0, count));
        match old {
            _ if name.is_empty() => merged_changed = old.as_ref() != Some(&all[name]),
            None => tally.payloads_added += 1,
            Some(old) if old == all[name] => tally.payloads_known += 1,
            Some(_) => tally.payloads_updated += 1,
        }
    }
    if merged_changed || tally.payloads_added + tally.payloads_updated > 0 {
        files.iter().for_each(|file| to.remove(file));
        to.add(None, &encode(&all)?)?;
    }
    Ok(tally)
}

/// Stages both tables again, after `edit` has seen each payload.
pub fn rewrite(to: &Transaction, mut edit: impl FnMut(&mut Payload)) -> Result<()> {
    let files = to.list(&Table::CATALOG, None)?;
    let mut all = ByName::new();
    for mut payload in read(&files, Changes::AsSeen)? {
        edit(&mut payload);
        all.insert(payload.name.clone(), payload);
    }
    files.iter().for_each(|file| to.remove(file));
    if files.is_empty() { Ok(()) } else { to.add(None, &encode(&all)?) }
}

fn created_at(name: &str, all: &ByName) -> Option<Time> {
    all.get(name).map(|payload| payload.created_at).or_else(|| Time::in_tag(name))
}

fn update(known: &mut Payload, seen: &Payload, others: &ByName) {
    known.created_at = seen.created_at;
    if !seen.stream.is_empty() {
        known.stream.clone_from(&seen.stream);
    }
    fill(&mut known.release, &seen.release);
    fill(&mut known.dropped, &seen.dropped);
    let undecided = |payload: &Payload| matches!(payload.phase.as_deref(), None | Some("Pending" | "Ready"));
    if undecided(known) || !undecided(seen) {
        fill(&mut known.phase, &seen.phase);
    }
    // The union of two changelogs reaches back to the older of their bases.
    let base_time = |payload: &Payload| payload.base.as_ref().and_then(|base| created_at(base, others));
    if known.base.is_none() || base_time(seen).zip(base_time(known)).is_some_and(|(seen, known)| seen < known) {
        fill(&mut known.base, &seen.base);
    }
    seen.jobs.iter().for_each(|job| update_job(&mut known.jobs, job));
    let Some(seen) = &seen.changes else { return };
    let changes = known.changes.get_or_insert_default();
    let mut places: FxHashMap<String, usize> = changes.iter().map(Change::key).zip(0..).collect();
    for change in seen {
        let place = *places.entry(change.key()).or_insert(changes.len());
        match changes.get_mut(place) {
            Some(known) => update_change(known, change),
            None => changes.push(change.clone()),
        }
    }
}

/// Adds or updates a job. An older state of it, with fewer attempts or still pending, replaces nothing.
fn update_job(jobs: &mut Vec<PayloadJob>, seen: &PayloadJob) {
    let progress = |job: &PayloadJob| (job.earlier.len(), job.state != JobState::Pending, job.url.is_some());
    match jobs.binary_search_by(|job| job.name.cmp(&seen.name)) {
        Ok(place) if progress(seen) >= progress(&jobs[place]) => jobs[place] = seen.clone(),
        Ok(_) => {}
        Err(place) => jobs.insert(place, seen.clone()),
    }
}

fn update_change(known: &mut Change, seen: &Change) {
    if !seen.title.is_empty() {
        known.title.clone_from(&seen.title);
    }
    fill(&mut known.url, &seen.url);
    fill(&mut known.component, &seen.component);
    fill(&mut known.author, &seen.author);
    fill(&mut known.merged_at, &seen.merged_at);
    fill(&mut known.commit, &seen.commit);
    fill(&mut known.old_version, &seen.old_version);
    if !seen.paths.is_empty() {
        known.paths.clone_from(&seen.paths);
    }
}

/// For each change of each payload, oldest first: whether a payload between the base and this one already had it.
fn repeats(oldest_first: &[&Payload], all: &ByName) -> Vec<bool> {
    let mut last_seen = FxHashMap::<(&str, String), Time>::default();
    let mut repeats = Vec::new();
    for payload in oldest_first {
        let base = payload.base.as_ref().map(|base| created_at(base, all).unwrap_or(Time(i64::MIN)));
        for change in payload.changes.iter().flatten() {
            let earlier = last_seen.insert((&payload.stream, change.key()), payload.created_at);
            repeats.push(earlier.zip(base).is_some_and(|(earlier, base)| earlier > base));
        }
    }
    repeats
}

fn encode(all: &ByName) -> Result<[(Table, Vec<u8>); 2]> {
    let mut payloads: Vec<&Payload> = all.values().collect();
    payloads.sort_by_key(|payload| payload.created_at);
    let jobs = |payload: &&Payload| serde_json::to_string(&payload.jobs).ok().filter(|_| !payload.jobs.is_empty());
    let named: Vec<&Payload> = payloads.iter().copied().filter(|payload| !payload.is_nameless()).collect();
    let mut heads = identity_columns(&named, required);
    heads.extend([
        optional("phase", write::text(named.iter().map(|payload| payload.phase.as_ref()))),
        optional("base", write::text(named.iter().map(|payload| payload.base.as_ref()))),
        required("has_changelog", write::booleans(named.iter().map(|payload| payload.changes.is_some()))),
        optional("jobs", write::text(named.iter().map(jobs))),
        optional("dropped", write::flags(named.iter().map(|payload| payload.is_dropped()))),
    ]);

    let (owners, changes): (Vec<&Payload>, Vec<&Change>) =
        payloads.iter().flat_map(|&owner| owner.changes.iter().flatten().map(move |change| (owner, change))).unzip();
    let text = |name, of: fn(&Change) -> &Option<String>| {
        optional(name, write::text(changes.iter().map(|change| of(change).as_ref())))
    };
    let paths = |change: &&Change| serde_json::to_string(&change.paths).ok().filter(|_| !change.paths.is_empty());
    let mut rows = identity_columns(&owners, optional);
    rows.extend([
        required("kind", write::text(changes.iter().map(|change| write::variant_name(change.kind)))),
        text("repo", |change| &change.repo),
        optional("number", write::integers(changes.iter().map(|change| change.number.map(u64::cast_signed)))),
        required("title", write::text(changes.iter().map(|change| Some(&change.title)))),
        text("url", |change| &change.url),
        text("component", |change| &change.component),
        text("author", |change| &change.author),
        optional("merged_at", write::times(changes.iter().map(|change| change.merged_at))),
        text("commit", |change| &change.commit),
        text("old_version", |change| &change.old_version),
        text("new_version", |change| &change.new_version),
        optional("paths", write::text(changes.iter().map(paths))),
        required("repeated", write::booleans(repeats(&payloads, all).into_iter())),
    ]);
    Ok([(Table::Payloads, write::encode([heads])?), (Table::Changes, write::encode([rows])?)])
}

/// All null for the nameless payload.
fn identity_columns(payloads: &[&Payload], column: fn(&'static str, ArrayRef) -> Column) -> Vec<Column> {
    let named = || payloads.iter().map(|payload| Some(payload).filter(|payload| !payload.is_nameless()));
    vec![
        column("payload", write::text(named().map(|payload| Some(&payload?.name)))),
        column("created_at", write::times(named().map(|payload| Some(payload?.created_at)))),
        column("stream", write::text(named().map(|payload| Some(&payload?.stream)))),
        optional("release", write::text(payloads.iter().map(|payload| payload.release.as_ref()))),
    ]
}

/// The payloads among `files`, oldest first, with the changes that are among `files` too.
/// Changes that have no payload come in a nameless one.
pub fn read<'a>(files: impl IntoIterator<Item = &'a DataFile> + Clone, which: Changes) -> Result<Vec<Payload>> {
    let of = |table| files.clone().into_iter().filter(move |file| file.table == table);
    let mut all = ByName::new();
    of(Table::Payloads).try_for_each(|file| read_payloads(file, &mut all))?;
    of(Table::Changes).try_for_each(|file| read_changes(file, which, &mut all))?;
    let mut payloads: Vec<Payload> = all.into_values().collect();
    // An older onset stored titles and links as they were given.
    payloads.iter_mut().for_each(Payload::mask);
    payloads.sort_by_key(|payload| payload.created_at);
    Ok(payloads)
}

fn read_payloads(file: &DataFile, all: &mut ByName) -> Result<()> {
    const TEXTS: [&str; 5] = ["stream", "release", "phase", "base", "jobs"];
    read::scan(file, &[&["payload", "created_at", "has_changelog", "dropped"][..], &TEXTS].concat(), |rows| {
        let (name, has_changelog) = (rows.required("payload")?, rows.integers("has_changelog")?);
        let dropped = rows.integers("dropped")?;
        let [stream, release, phase, base, jobs] = read::each(TEXTS, |name| rows.text(name))?;
        for (row, created_at) in rows.times("created_at")?.into_iter().enumerate() {
            let jobs = jobs.get(row).map(serde_json::from_str).transpose();
            let payload = Payload {
                name: name.at(row).to_owned(),
                stream: stream.at(row).to_owned(),
                release: release.owned(row),
                created_at: created_at.context("a row has no created_at")?,
                phase: phase.owned(row),
                base: base.owned(row),
                changes: (cell(&has_changelog, row) == Some(1)).then(Vec::new),
                jobs: jobs.context("jobs is not a JSON list of jobs")?.unwrap_or_default(),
                dropped: (cell(&dropped, row) == Some(1)).then_some(true),
            };
            all.insert(payload.name.clone(), payload);
        }
        Ok(())
    })
}

fn read_changes(file: &DataFile, which: Changes, all: &mut ByName) -> Result<()> {
    const TEXTS: [&str; 10] =
        ["kind", "repo", "title", "url", "component", "author", "commit", "old_version", "new_version", "paths"];
    read::scan(file, &[&["payload", "number", "merged_at", "repeated"][..], &TEXTS].concat(), |rows| {
        let (owner, number, repeated) = (rows.text("payload")?, rows.integers("number")?, rows.integers("repeated")?);
        let [kind, repo, title, url, component, author, commit, old_version, new_version, paths] =
            read::each(TEXTS, |name| rows.text(name))?;
        for (row, merged_at) in rows.times("merged_at")?.into_iter().enumerate() {
            if which == Changes::FirstArrivals && cell(&repeated, row) == Some(1) {
                continue;
            }
            if owner.get(row).is_none() {
                all.entry(String::new()).or_default();
            }
            let paths = paths.get(row).map(serde_json::from_str).transpose();
            let payload = all.get_mut(owner.at(row)).context("it has changes of a payload that the lake lacks")?;
            payload.changes.get_or_insert_default().push(Change {
                kind: kind.get(row).map(read::variant).transpose()?.unwrap_or_default(),
                repo: repo.owned(row),
                number: cell(&number, row).map(i64::cast_unsigned),
                title: title.at(row).to_owned(),
                url: url.owned(row),
                component: component.owned(row),
                author: author.owned(row),
                merged_at,
                commit: commit.owned(row),
                old_version: old_version.owned(row),
                new_version: new_version.owned(row),
                paths: paths.context("paths is not a JSON list of texts")?.unwrap_or_default(),
            });
        }
        Ok(())
    })
}
