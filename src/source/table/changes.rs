//! Gathers the rows of a changes table into payloads.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::layout::{Field, Row};
use super::values;
use crate::model::{Batch, Change, ChangeKind, Payload};
use crate::source::Emit;
use crate::source::release::{release_in_tag, without_repeats};

const BATCH_PAYLOADS: usize = 1000;

/// A payload is handed over whole and its rows may lie anywhere, so all are held to the end of the table.
#[derive(Default)]
pub struct Changes {
    payloads: BTreeMap<String, Payload>,
}

impl Changes {
    pub fn add(&mut self, row: &Row) -> Result<()> {
        let name = row.get(Field::Payload, values::id)?;
        let created_at = row.get(Field::CreatedAt, values::time)?;
        let new = || Payload { name: name.clone(), created_at, ..Payload::default() };
        let payload = self.payloads.entry(name.clone()).or_insert_with(new);
        ensure!(
            payload.created_at == created_at,
            "column created_at: the payload {name} has both {} and {}; this is the payload's time, and a change's goes in merged_at",
            payload.created_at.rfc3339(),
            created_at.rfc3339()
        );
        if let Some(stream) = row.get(Field::Stream, values::text)? {
            let known = std::mem::replace(&mut payload.stream, stream.clone());
            ensure!(
                known.is_empty() || known == stream,
                "column stream: the payload {name} has both {known:?} and {stream:?}"
            );
        }
        if let Some(release) = row.get(Field::Release, values::release)? {
            let known = payload.release.get_or_insert_with(|| release.clone());
            ensure!(*known == release, "column release: the payload {name} has both {known:?} and {release:?}");
        }
        payload.changes.get_or_insert_default().extend(change(row)?);
        Ok(())
    }

    pub fn finish(self, emit: Emit) -> Result<()> {
        let mut payloads = self.payloads.into_values().map(complete).peekable();
        while payloads.peek().is_some() {
            emit(Batch { payloads: payloads.by_ref().take(BATCH_PAYLOADS).collect(), ..Batch::default() })?;
        }
        Ok(())
    }
}

fn change(row: &Row) -> Result<Option<Change>> {
    let Some(repo) = row.get(Field::Repo, values::text)? else { return Ok(None) };
    let number = row.get(Field::Number, values::number)?;
    Ok(Some(Change {
        kind: if number.is_some() { ChangeKind::Pr } else { ChangeKind::Commit },
        repo: Some(repo),
        number,
        title: row.exact(Field::Title)?.trim().to_owned(),
        url: row.get(Field::Url, values::text)?,
        component: row.get(Field::Component, values::text)?,
        author: row.get(Field::Author, values::text)?,
        merged_at: row.get(Field::MergedAt, values::optional_time)?,
        ..Change::default()
    }))
}

/// Takes what the table leaves out from the payload's tag, and puts the changes in an order that rows do not affect.
fn complete(mut payload: Payload) -> Payload {
    if let Some(stream) = Payload::stream_in_tag(&payload.name) {
        if payload.stream.is_empty() {
            payload.stream = stream.to_owned();
        }
        payload.release = payload.release.or_else(|| release_in_tag(stream));
    }
    let mut changes = payload.changes.unwrap_or_default();
    changes.sort_by_cached_key(|change| (change.repo.clone(), change.number, change.title.clone(), change.url.clone()));
    Payload { changes: Some(without_repeats(changes)), ..payload }
}
