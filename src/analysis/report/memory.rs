//! Records in the lake what the reports and the digests have said, once a report is written or a digest is sent.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::news::{News, Told};
use crate::analysis::Analysis;
use crate::lake::Lake;
use crate::model::Time;

const REPORTED: &str = "reported.json";
const NOTIFIED: &str = "notified.json";

/// The kind of report, which decides the earlier report that its news are counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edition {
    /// Counts from the last nightly report of an earlier date, since it replaces any of its own date.
    Nightly,
    /// Counts from the last report, nightly or on demand.
    OnDemand,
    /// Counts as `OnDemand` does. It shows only some incidents, so it is not recorded and no report counts from it.
    Excerpt,
}

#[derive(Serialize, Deserialize)]
struct Reported {
    last: Told,
    nightly: Option<Nightly>,
}

#[derive(Serialize, Deserialize)]
struct Nightly {
    date: String,
    before: Told,
    after: Told,
}

/// Calls `write` with what is new since the last report, and then records this one as made `at`. If `as_of` hides runs
/// that the last report saw, this one is treated as a first report and is not recorded.
pub(super) fn publish<T>(
    lake: &Lake,
    analysis: &Analysis,
    edition: Edition,
    (as_of, at): (Option<Time>, Time),
    write: impl FnOnce(News) -> Result<T>,
) -> Result<T> {
    let (incidents, newest_run) = (&analysis.incidents, analysis.newest_run);
    let newcomer = || Told::newcomer(incidents, newest_run);
    let stored = parse(lake, REPORTED, lake.read_state(REPORTED)?)?;
    let Reported { last, mut nightly } = stored.unwrap_or_else(|| Reported { last: newcomer(), nightly: None });
    let past = last.is_ahead_of(as_of);
    let before = match (edition, &nightly) {
        _ if past => newcomer(),
        (Edition::Nightly, Some(nightly)) if nightly.date == at.date() => nightly.before.clone(),
        (Edition::Nightly, Some(nightly)) => nightly.after.clone(),
        (Edition::Nightly, None) => newcomer(),
        _ => last,
    };
    let published = write(before.news(incidents))?;
    if !past && edition != Edition::Excerpt && lake.takes_notes() {
        let last = before.informed(incidents, at, newest_run);
        if edition == Edition::Nightly {
            nightly = Some(Nightly { date: at.date(), before, after: last.clone() });
        }
        lake.update_state(REPORTED, |_| Ok(Some(serde_json::to_vec(&Reported { last, nightly })?)))?;
    }
    Ok(published)
}

/// Calls `send` with what is new since the last digest, if anything is, and returns the number of items. If `send`
/// fails, the next digest has them again. The digests of an `owner` have only their incidents, and a memory of their own.
pub fn notify(
    lake: &Lake,
    analysis: &Analysis,
    owner: Option<&str>,
    (as_of, at): (Option<Time>, Time),
    send: impl FnOnce(&News) -> Result<()>,
) -> Result<usize> {
    let own = |owner| analysis.incidents.iter().filter(|it| it.is_owned_by(owner)).cloned().collect::<Vec<_>>();
    let own = owner.map(own);
    let (incidents, newest_run) = (own.as_ref().unwrap_or(&analysis.incidents), analysis.newest_run);
    let file = &owner.map_or(NOTIFIED.into(), |owner| {
        format!("notified-{:016x}.json", XxHash3_64::oneshot(owner.trim_start_matches('@').to_lowercase().as_bytes()))
    });
    let mut sent = Ok(0);
    // Sending under the lock keeps two jobs that run at once from both sending.
    lake.update_state(file, |stored| {
        let told = parse(lake, file, stored)?.unwrap_or_else(|| Told::newcomer(incidents, newest_run));
        if told.is_ahead_of(as_of) {
            return Ok(None);
        }
        let mut informed = told.informed(incidents, at, newest_run);
        let improvements = informed.take_improvements(if owner.is_none() { &analysis.improvements } else { &[] });
        let (count, news) = (improvements.len(), News { improvements, ..told.news(incidents) });
        if news.items.len() + count > 0 {
            sent = send(&news).map(|()| news.items.len() + count);
        }
        let told = if sent.is_ok() { informed } else { told };
        Ok(Some(serde_json::to_vec(&told)?))
    })?;
    sent
}

fn parse<T: DeserializeOwned>(lake: &Lake, name: &str, stored: Option<Vec<u8>>) -> Result<Option<T>> {
    stored.map(|bytes| serde_json::from_slice(&bytes)).transpose().with_context(|| {
        let path = lake.state_path(name);
        format!("{} is damaged; restore it, or delete it and the open incidents are told again", path.display())
    })
}
