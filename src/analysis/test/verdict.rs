//! One word for a test's state, and why.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Outcome, tally};
use crate::facts::coverage;
use crate::facts::flaky::{Record, WINDOW_DAYS};
use crate::model::{Finding, Incident, State, words};

/// The runs that a verdict needs, unless they already show that the test is flaky.
const ENOUGH_RUNS: usize = 10;
/// Without an incident, a test is judged on its runs of the last two windows, and on at least this many.
const JUDGED_RUNS: usize = 50;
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

/// `outcomes` are oldest first, and the last `recent` of them lie in the last two windows. Its metrics have so many `readings`.
pub(super) fn judge(
    outcomes: &[Outcome],
    recent: usize,
    detected: &Detected,
    record: &Record,
    readings: usize,
) -> (Health, String) {
    let stale = || detected.incidents.iter().find(|incident| incident.state == State::Stale && recent == 0);
    if let Some(Incident { id, finding: Finding { state, kind, .. }, .. }) = detected.current.or_else(stale) {
        let incident = format!("{} incident {id}", kind.name());
        return match state {
            State::Open => (Health::Regressed, format!("{incident} is open")),
            State::Stale => (Health::Regressed, format!("it stopped running while {incident} was open")),
            State::Recovered | State::Withdrawn if record.is_flaky() => {
                (Health::Recovered, format!("{incident} is over, but it is flaky: {}", flakiness(record)))
            }
            State::Recovered | State::Withdrawn => (Health::Recovered, format!("{incident} is over")),
        };
    }
    if outcomes.is_empty() && readings > 0 {
        let values = words::count(readings, "value");
        return match detected.watched {
            true => (Health::WorthWatching, "it has done worse of late, but that is not yet an incident".into()),
            false if readings < ENOUGH_RUNS => {
                (Health::TooFewRuns, format!("it has {values}; a verdict needs {ENOUGH_RUNS}"))
            }
            false => (Health::Healthy, format!("it has {values}, and no open incident")),
        };
    }
    let latest = &outcomes[outcomes.len().saturating_sub(recent.max(JUDGED_RUNS))..];
    let in_incident = |seen: &Outcome| {
        let mut of_failures = detected.incidents.iter().filter(|incident| !incident.kind.is_measured());
        of_failures.any(|incident| coverage::covers(incident, seen.job, seen.run))
    };
    let judged: Vec<&Outcome> = latest.iter().filter(|seen| !in_incident(seen)).collect();
    let total = tally(judged.iter().copied());
    let retries = if total.flakes > 0 { format!(", {} of them on a retry", total.flakes) } else { String::new() };
    let outside = if judged.len() < latest.len() { " outside incidents" } else { "" };
    let passed = format!(
        "it passed {} of its last {}{outside}{retries}",
        words::thousands(total.counts.passes),
        words::count(judged.len(), "run")
    );

    let streak = judged.iter().rev().take_while(|seen| !seen.passed()).count();
    let is_failing = total.counts.rate().is_some_and(|rate| rate < FAILING_RATE);
    if is_failing && judged.len() >= ENOUGH_RUNS {
        (Health::ChronicallyFailing, passed)
    } else if record.is_flaky() {
        let trend = if detected.watched { "and may be worsening" } else { "with no sign of a change" };
        (Health::ChronicallyFlaky, format!("{}, {trend}", flakiness(record)))
    } else if judged.len() < ENOUGH_RUNS {
        (Health::TooFewRuns, format!("{passed}; a verdict needs {ENOUGH_RUNS}"))
    } else if detected.watched || streak > 1 {
        (Health::WorthWatching, format!("it has done worse of late, but that is not yet an incident; {passed}"))
    } else if record.may_be_flaky() {
        (Health::WorthWatching, format!("{}, but on too few different days to be called flaky", flakiness(record)))
    } else {
        (Health::Healthy, passed)
    }
}

fn flakiness(record: &Record) -> String {
    let how = if record.retries > 0 { "failed or needed a retry" } else { "failed" };
    let (bad, runs) = (words::thousands(record.failures + record.retries), words::count(record.runs, "run"));
    let in_prs = (record.proofs_in_prs > 0).then(|| words::count(record.proofs_in_prs, "PR"));
    let in_prs = in_prs.map(|prs| format!(", and both failed and passed on one commit in {prs}")).unwrap_or_default();
    format!("it {how} in {bad} of {runs} of the last {WINDOW_DAYS} days{in_prs}")
}
