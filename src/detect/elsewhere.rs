//! Spots a break that hit several releases at once. Their payloads differ, so its cause is probably in none of them.

use std::collections::BTreeSet;

use crate::model::{HOUR, Incident, Interval, words};

/// Runs that name a payload are dated by its creation, so one outside event can seem this far apart in two releases.
const SLACK: i64 = 6 * HOUR;

pub fn note_other_releases(incidents: &mut [Incident]) {
    let together = |a: &Incident, b: &Incident| {
        let overlap = |(a, b): (Interval, Interval)| a.earliest < b.latest + SLACK && b.earliest < a.latest + SLACK;
        let shares_lead =
            |a: &Incident, b: &Incident| b.tests.iter().any(|test| test.name == a.lead() && test.step == b.setup);
        a.release != b.release
            && a.kind == b.kind
            && !b.presubmits
            && a.onset.zip(b.onset).is_some_and(overlap)
            && (shares_lead(a, b) || shares_lead(b, a))
    };
    for place in 0..incidents.len() {
        let others =
            incidents.iter().filter(|other| !incidents[place].presubmits && together(&incidents[place], other));
        let releases: BTreeSet<String> = others.filter_map(|other| other.release.clone()).collect();
        if !releases.is_empty() {
            let names = words::list(&releases, "and");
            let note = format!("It broke in {names} at the same moment, so the cause is probably outside the payload.");
            incidents[place].notes.push(note);
            incidents[place].also_in = releases.into_iter().collect();
        }
    }
}
