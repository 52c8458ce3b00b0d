//! One word for a test's state, and why.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Outcome, tally};
use crate::facts::coverage;
use crate::model::{Finding, Incident, Kind, State, words};

const ENOUGH_RUNS: usize = 10;
/// Without an incident, a test is judged on its runs of the last two windows, and on at least this many.
const JUDGED_RUNS: usize = 50;
/// A chronic flake fails or needs a retry this often, and this many times at least.
const FLAKY_SHARE: f64 = 0.02;
const FLAKY_RUNS: usize = 3;
/// A test that passes less often than this is not merely flaky.
const FAILING_RATE: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    Regressed,
    Recovered,
    ChronicallyFailing,
    ChronicallyFlaky,
    WorthWatching,
    Healthy,
    TooFewRuns,
}

/// What the analysis found that names the test.
pub(super) struct Detected<'a> {
    /// Of all time.
    pub incidents: &'a [Incident],
    /// The first that `detect` still lists.
    pub current: Option<&'a Incident>,
    /// There is a sign too weak to be an incident.
    pub watched: bool,
}

/// `outcomes` are oldest first, and the last `recent` of them lie in the last two windows.
pub(super) fn judge(outcomes: &[Outcome], recent: usize, detected: &Detected) -> (Health, String) {
    let stale = || detected.incidents.iter().find(|incident| incident.state == State::Stale && recent == 0);
    if let Some(Incident { id, finding: Finding { state, kind, .. }, .. }) = detected.current.or_else(stale) {
        let incident = format!("{} incident {id}", kind.name());
        return match state {
            State::Open => (Health::Regressed, format!("{incident} is open")),
            State::Stale => (Health::Regressed, format!("it stopped running while {incident} was open")),
            State::Recovered => (Health::Recovered, format!("{incident} is over")),
        };
    }
    let latest = &outcomes[outcomes.len().saturating_sub(recent.max(JUDGED_RUNS))..];
    let in_incident = |seen: &Outcome| {
        let mut of_failures = detected.incidents.iter().filter(|incident| incident.kind != Kind::Duration);
        of_failures.any(|incident| coverage::covers(incident, seen.job, seen.run.at))
    };
    let judged: Vec<&Outcome> = latest.iter().filter(|seen| !in_incident(seen)).collect();
    let total = tally(judged.iter().copied());
    let retries = if total.flakes > 0 { format!(", {} of them on a retry", total.flakes) } else { String::new() };
    let outside = if judged.len() < latest.len() { " outside incidents" } else { "" };
    let record = format!(
        "it passed {} of its last {}{outside}{retries}",
        words::thousands(total.counts.passes),
        words::count(judged.len(), "run")
    );

    let troubled = |runs: &[&Outcome]| runs.iter().filter(|seen| seen.failure.is_some()).count();
    let streak = judged.iter().rev().take_while(|seen| !seen.passed()).count();
    let settled = &judged[..judged.len() - streak];
    let is_chronic = troubled(settled) >= FLAKY_RUNS
        && troubled(settled) as f64 >= FLAKY_SHARE * settled.len() as f64
        && settled.chunks(settled.len().div_ceil(2)).all(|half| troubled(half) > 0);
    match total.counts.rate() {
        _ if judged.len() < ENOUGH_RUNS => (Health::TooFewRuns, format!("{record}; a verdict needs {ENOUGH_RUNS}")),
        Some(rate) if rate < FAILING_RATE => (Health::ChronicallyFailing, record),
        _ if is_chronic && detected.watched => (Health::ChronicallyFlaky, format!("{record}, and may be worsening")),
        _ if is_chronic => (Health::ChronicallyFlaky, format!("{record}, with no sign of a change")),
        _ if detected.watched || streak > 1 => {
            (Health::WorthWatching, format!("it has done worse of late, but that is not yet an incident; {record}"))
        }
        _ => (Health::Healthy, record),
    }
}
