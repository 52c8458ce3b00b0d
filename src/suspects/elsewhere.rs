//! What changed outside the tested code when a cause came by the clock.

use rustc_hash::FxHashSet;

use crate::model::{Catalog, Change, Finding, Interval, Payload, Suspect, Time};

/// The changes of other repositories that merged up to `max_lag` before the `onset` or within it, the newest first.
pub fn suspects(finding: &Finding, onset: Interval, catalog: &Catalog, max_lag: i64) -> Vec<Suspect> {
    let streams = FxHashSet::from_iter(finding.trace.observations.iter().map(|seen| &*seen.stream));
    let (tested, others): (Vec<&Payload>, Vec<_>) =
        catalog.payloads.iter().partition(|it| streams.contains(&*it.stream));
    let own = FxHashSet::from_iter(tested.iter().flat_map(|it| it.changes.iter().flatten()).map(|it| &it.repo));
    let mut merged: Vec<(Time, &Change)> = catalog.merged.iter().filter_map(|it| Some((it.merged_at?, it))).collect();
    for commit in others.into_iter().filter(|it| Payload::is_hash(&it.name)) {
        merged.extend(commit.changes.iter().flatten().map(|change| (commit.created_at, change)));
    }
    merged.retain(|&(at, change)| onset.earliest < at + max_lag && at <= onset.latest && !own.contains(&change.repo));
    merged.sort_by_key(|&(at, _)| std::cmp::Reverse(at));
    let suspect = |(at, change): (Time, &Change)| Suspect {
        change: change.clone(),
        reasons: vec![format!("it is outside the tested code, and merged at {at} UTC")],
        ..Suspect::default()
    };
    merged.into_iter().map(suspect).collect()
}
