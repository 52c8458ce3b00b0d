//! The payloads of an incident's onset window, and the changes that first arrived in them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::model::stats::log_sum;
use crate::model::words::list;
use crate::model::{Catalog, Incident, Payload, PayloadOdds, Suspect, Time};

/// Fills in an incident's payloads and suspects, and notes what is missing from them.
pub fn attach(incident: &mut Incident, catalog: &Catalog) {
    let Some(onset) = incident.onset else { return };
    let mut window: Vec<(Payload, f64)> = vec![];
    let streams = streams(incident, catalog);
    for line in streams.values() {
        let carries = if streams.len() > 1 { chance_to_carry(incident, line) } else { vec![1.0; line.len()] };
        for (place, payload) in line.iter().enumerate() {
            if onset.earliest < payload.created_at && payload.created_at <= onset.latest {
                let previous = place.checked_sub(1).map_or(Time(i64::MIN), |place| line[place].created_at);
                window.push((payload.clone(), onset_between(incident, previous, payload.created_at) * carries[place]));
            }
        }
    }
    window.sort_by(|a, b| (a.0.created_at, &a.0.name).cmp(&(b.0.created_at, &b.0.name)));
    let total = window.iter().map(|(_, chance)| chance).sum::<f64>().max(1.0);
    let odds = |(payload, chance): &(Payload, f64)| PayloadOdds {
        name: payload.name.clone(),
        probability: (chance / total * 1e4).round() / 1e4,
    };

    let blind: Vec<&str> =
        window.iter().filter(|(payload, _)| payload.changes.is_none()).map(|(payload, _)| &*payload.name).collect();
    incident.notes.extend(what_is_missing(catalog, window.is_empty(), &blind));
    window.sort_by(|a, b| b.1.total_cmp(&a.1));
    incident.payloads = window.iter().map(odds).collect();
    let mut places: FxHashMap<String, usize> = FxHashMap::default();
    for (payload, _) in &window {
        for change in payload.changes.iter().flatten() {
            let place = *places.entry(change.key()).or_insert_with(|| {
                incident.suspects.push(Suspect { change: change.clone(), payloads: vec![], reasons: vec![] });
                incident.suspects.len() - 1
            });
            incident.suspects[place].payloads.push(payload.name.clone());
            incident.suspects[place].reasons.push(format!("first arrived in {}", payload.name));
        }
    }
}

fn what_is_missing(catalog: &Catalog, empty: bool, blind: &[&str]) -> Option<String> {
    if empty {
        let advice = if catalog.payloads.is_empty() { " Ingest a table of changes to get them." } else { "" };
        return Some(format!(
            "The lake has no payloads for the onset window, so there are no changes to list.{advice}"
        ));
    }
    (!blind.is_empty())
        .then(|| format!("The lake has no changelog for {}, so changes may be missing.", list(blind, "and")))
}

/// The payloads of each stream that the incident's runs tested, oldest first, whether the catalog has them or not.
/// If the runs name none, every stream of the release.
fn streams(incident: &Incident, catalog: &Catalog) -> BTreeMap<String, Vec<Payload>> {
    let mut tested: BTreeMap<&str, BTreeMap<&str, Time>> = BTreeMap::new();
    for seen in &incident.trace.observations {
        if let Some(name) = &seen.payload {
            tested.entry(&seen.stream).or_default().insert(name, seen.at);
        }
    }
    let same_release = |payload: &Payload| {
        payload.release.is_none() || incident.release.is_none() || payload.release == incident.release
    };
    let mut streams: BTreeMap<String, Vec<Payload>> = BTreeMap::new();
    for payload in &catalog.payloads {
        let named = tested.get_mut(&*payload.stream).map(|names| names.remove(&*payload.name).is_some());
        if named == Some(true) || (same_release(payload) && (named.is_some() || tested.is_empty())) {
            streams.entry(payload.stream.clone()).or_default().push(payload.clone());
        }
    }
    for (stream, names) in tested {
        let line = streams.entry(stream.to_owned()).or_default();
        line.extend(names.into_iter().map(|(name, created_at)| Payload {
            name: name.into(),
            stream: stream.into(),
            created_at,
            ..Payload::default()
        }));
        line.sort_by_key(|payload| payload.created_at);
    }
    streams
}

fn onset_between(incident: &Incident, from: Time, to: Time) -> f64 {
    let share =
        |gap: &crate::model::Gap| (gap.to.min(to) - gap.from.max(from)).max(0) as f64 / (gap.to - gap.from) as f64;
    incident.trace.onset.iter().map(|gap| gap.chance * share(gap)).sum()
}

/// For each payload of one stream, the chance that it has the cause, by that stream's own runs.
fn chance_to_carry(incident: &Incident, line: &[Payload]) -> Vec<f64> {
    let before_recovery = |at: Time| incident.recovery.is_none_or(|recovery| at <= recovery.earliest);
    let runs = incident.trace.observations.iter().rev();
    let mut runs = runs
        .filter(|seen| line.first().is_some_and(|first| first.stream == seen.stream) && before_recovery(seen.at))
        .peekable();
    if runs.peek().is_none() {
        return vec![1.0; line.len()];
    }
    let mut total = 0.0;
    let mut first_to_carry: Vec<f64> = (line.iter().rev())
        .map(|payload| {
            while let Some(seen) = runs.next_if(|seen| seen.at >= payload.created_at) {
                total += incident.trace.log_odds(seen);
            }
            total
        })
        .collect();
    first_to_carry.reverse();
    let all = log_sum(&[log_sum(&first_to_carry), 0.0]);
    let accumulate = |so_far: &mut f64, log: f64| {
        *so_far += (log - all).exp();
        Some(*so_far)
    };
    first_to_carry.into_iter().scan(0.0, accumulate).collect()
}
