//! Which days the `[retention]` setting lets go.

use std::ops::RangeInclusive;

use anyhow::Result;

use crate::analysis::Analysis;
use crate::lake::Lake;
use crate::model::{DAY, Incident, Time};

/// An incident that has ended keeps its days for this long.
const AFTERMATH: i64 = 14 * DAY;

/// The start of the oldest day that is kept for its own sake; `None` for an empty lake. Days count back from the
/// newest one with a run, so that a CI that stands still does not empty the lake.
pub fn horizon(lake: &Lake, days: u32, now: Time) -> Result<Option<Time>> {
    Ok(lake.snapshot()?.days().into_iter().rfind(|&day| day <= now).map(|newest| newest - span(days)))
}

/// Deletes the days before the horizon that no incident needs, and counts them.
pub fn expire(lake: &Lake, analysis: &Analysis, days: u32, now: Time) -> Result<usize> {
    let Some(horizon) = horizon(lake, days, now)? else { return Ok(0) };
    let current = |incident: &&Incident| incident.ended().is_none_or(|ended| ended >= horizon + span(days) - AFTERMATH);
    let spared: Vec<_> = analysis.incidents.iter().filter(current).map(|incident| needed(incident, days)).collect();
    lake.expire(|day| day < horizon && !spared.iter().any(|needed| needed.contains(&day)))
}

/// The starts of its days, and of as many before it as the setting keeps, which are its baseline.
fn needed(incident: &Incident, days: u32) -> RangeInclusive<Time> {
    let first_run = incident.trace.observations.first().map(|seen| seen.started_at);
    let began = incident.onset.map(|onset| onset.earliest).or(first_run).unwrap_or_default();
    began - span(days) - DAY..=incident.last_run
}

fn span(days: u32) -> i64 {
    i64::from(days) * DAY
}
