//! Spends the false alarms where they buy most: on what began lately and goes on. A real change gathers evidence as
//! it ages, so one that is old or over and still doubtful is more often chance.

use crate::facts::coverage::likeliest_runs;
use crate::model::{DAY, Finding, State, Time};

/// An incident is young for this long, or for this many runs if those take longer.
const YOUNG: i64 = 7 * DAY;
const YOUNG_RUNS: usize = 4;
/// The further log odds that it needs: for each factor of `e` in its age, for having ended, and at most.
const PER_AGE: f64 = 4.0;
const ENDED: f64 = 2.0;
const MOST: f64 = 5.0;

pub fn discount(incident: &mut Finding, as_of: Time) {
    let Some(onset) = incident.onset else { return };
    let first_runs = likeliest_runs(incident).iter().take(YOUNG_RUNS).last().map_or(0, |seen| seen.at - onset.estimate);
    let age = (as_of - onset.estimate) as f64 / YOUNG.max(first_runs) as f64;
    let more = PER_AGE * age.max(1.0).ln() + if incident.state == State::Open { 0.0 } else { ENDED };
    // Adding zero turns -0.0 into 0.0.
    incident.evidence = ((incident.evidence - more.min(MOST)) * 10.0).round() / 10.0 + 0.0;
}
