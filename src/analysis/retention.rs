//! Deletes the days that are older than the `[retention]` setting allows.

use std::ops::RangeInclusive;

use anyhow::Result;

use crate::analysis::Analysis;
use crate::facts::misdated;
use crate::lake::Lake;
use crate::model::{DAY, Incident, Time};

/// The days that an incident needs are kept for this long after it ended.
const AFTERMATH: i64 = 14 * DAY;

/// The start of the oldest day that is kept even if no incident needs it; `None` for an empty lake. `days` count back
/// from the newest day with a run, so that the lake is not emptied while CI is idle, or by one misdated run.
pub fn horizon(lake: &Lake, days: u32, now: Time) -> Result<Option<Time>> {
    let past: Vec<Time> = lake.snapshot()?.days().into_iter().filter(|&day| day <= now).collect();
    Ok(misdated::usual_span(&past).map(|(_, newest)| newest - span(days)))
}

/// Deletes the days before the horizon that no incident needs. Returns how many it deleted.
pub fn expire(lake: &Lake, analysis: &Analysis, days: u32, now: Time) -> Result<usize> {
    let Some(horizon) = horizon(lake, days, now)? else { return Ok(0) };
    let current = |incident: &&Incident| incident.ended().is_none_or(|ended| ended >= horizon + span(days) - AFTERMATH);
    let spared: Vec<_> = analysis.incidents.iter().filter(current).map(|incident| needed(incident, days)).collect();
    lake.expire(|day| day < horizon && !spared.iter().any(|needed| needed.contains(&day)))
}

/// The days that an incident needs, by their starts: its own, and `days` more before it as its baseline.
fn needed(incident: &Incident, days: u32) -> RangeInclusive<Time> {
    let first_run = incident.trace.observations.first().map(|seen| seen.started_at);
    let began = incident.onset.map(|onset| onset.earliest).or(first_run).unwrap_or_default();
    began - span(days) - DAY..=incident.last_run
}

fn span(days: u32) -> i64 {
    i64::from(days) * DAY
}
