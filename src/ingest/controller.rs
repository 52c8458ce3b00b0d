//! A release controller's stream, or one payload, by URL.

use anyhow::{Result, anyhow};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::remote::{self, Outage};
use super::work::Work;
use crate::config::shown_url;
use crate::model::{Batch, JobState, Payload, Time};
use crate::source::http::{self, Request};
use crate::source::{Format, Stream};

#[derive(Deserialize)]
struct Listing {
    /// The key must be present. Its value is null in an empty stream.
    #[serde(deserialize_with = "Option::deserialize")]
    tags: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    phase: Option<String>,
}

pub fn ingest(work: &mut Work, url: &str, token_env: Option<&str>) -> Result<()> {
    let name = shown_url(url);
    let (root, mut tags) = match list(work, url, token_env) {
        Ok(listed) => listed,
        Err(cause) => {
            work.refuse(&name, cause);
            return Ok(());
        }
    };
    if tags.is_empty() {
        work.outcome.warnings.push(format!("{name}: the stream has no payloads"));
    }
    let (stored, runs) = {
        let snapshot = work.lake.snapshot()?;
        (snapshot.catalog(None)?.payloads, remote::stored_runs(&snapshot)?)
    };
    let stored: FxHashMap<&str, &Payload> = stored.iter().map(|payload| (payload.name.as_str(), payload)).collect();
    let has_runs = |payload: &Payload| payload.verdicts().all(|(run, _)| runs.contains(&(run.job, run.id)));
    let is_current = |tag: &Tag, known: &Payload| known.phase == tag.phase && is_final(known) && has_runs(known);
    let listed = tags.len();
    tags.retain(|tag| !stored.get(tag.name.as_str()).is_some_and(|known| is_current(tag, known)));
    work.up_to_date.payloads_known += (listed - tags.len()) as u64;

    let mut outage = Outage::default();
    for (index, tag) in tags.iter().enumerate() {
        let request = root.clone().path(&["release", &tag.name]);
        match http::if_found(work.http.download(&request)) {
            Ok(Some(entry)) => work.unit(&entry.name, |reader, emit| reader.read(&entry, Format::Release, emit))?,
            Ok(None) => pruned(work, &request, tag, stored.get(tag.name.as_str()).copied())?,
            Err(cause) => {
                if outage.failed(work, &request, cause, &name, tags.len() - index - 1) {
                    break;
                }
                continue;
            }
        }
        outage.answered();
    }
    Ok(())
}

/// The stream's address, and its tags, newest first. A tag that the user named has no phase.
fn list(work: &Work, url: &str, token_env: Option<&str>) -> Result<(Request, Vec<Tag>)> {
    let Stream { root, tag } = Stream::parse(url)?;
    let root = root.token(remote::token(token_env, url)?.as_ref());
    let tags = match tag {
        Some(name) => vec![Tag { name, phase: None }],
        None => work.http.json::<Listing>(&root.clone().path(&["tags"]))?.tags.unwrap_or_default(),
    };
    Ok((root, tags))
}

/// Whether nothing but the payload's phase can still change. A `Failed` payload was never built, so it has no
/// changelog.
fn is_final(payload: &Payload) -> bool {
    match payload.phase.as_deref() {
        Some("Accepted" | "Rejected") => {
            payload.changes.is_some() && payload.jobs.iter().all(|job| job.state != JobState::Pending)
        }
        phase => phase == Some("Failed"),
    }
}

/// Keeps what is stored of a payload whose details are gone, and the phase that the listing gave.
fn pruned(work: &mut Work, request: &Request, tag: &Tag, stored: Option<&Payload>) -> Result<()> {
    if stored.is_none() && tag.phase.is_none() {
        work.refuse(&request.to_string(), anyhow!("the controller has no such payload, or has pruned it"));
        return Ok(());
    }
    let created_at = stored.map(|stored| stored.created_at).or_else(|| Time::in_tag(&tag.name));
    let payload = created_at.map(|time| crate::source::bare_payload(tag.name.clone(), time, tag.phase.clone()));
    work.unit(&request.to_string(), |_, emit| {
        emit(Batch { payloads: Vec::from_iter(payload), ..Batch::default() })?;
        let loss = if stored.is_some() { "what is stored stays" } else { "its changelog is unknown" };
        Ok(vec![format!("the controller has pruned this payload; {loss}")])
    })
}
