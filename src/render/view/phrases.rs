//! An incident's parts in a few words, the same wherever it is mentioned.

use crate::analysis::improvements::Improvement;
use crate::analysis::place;
use crate::analysis::report::rates;
use crate::model::metric::{SECONDS, amount};
use crate::model::{Incident, Interval, Kind, State, TestChange, words};
use crate::render::Text;

pub(super) fn state(state: State) -> Text {
    match state {
        State::Open => Text::bad(state.name()),
        State::Stale => Text::warning(state.name()),
        State::Recovered => Text::good(state.name()),
        State::Withdrawn => Text::dim(state.name()),
    }
}

/// `85% → 3%`, `85% → 3% → 90%` if it has recovered, or `+5 min`.
pub(super) fn change(test: &TestChange) -> String {
    match (test.duration, &test.metric) {
        (Some(slowdown), _) => format!("+{}", amount(slowdown.after_s - slowdown.before_s, Some(SECONDS))),
        (_, Some(metric)) => metric.in_words(),
        _ => rates(test, words::rate),
    }
}

pub(super) fn improvement(Improvement { release, metric, scope, onset, others, .. }: &Improvement) -> String {
    let others = if *others > 0 { format!(" and {others} more") } else { String::new() };
    let release = release.as_ref().map(|release| format!(" of {release}")).unwrap_or_default();
    format!("{}{others}: {} in {scope}{release}, from about {} UTC", metric.label, metric.in_words(), onset.estimate)
}

/// `15 of 17 runs`, with a word for what happened to them unless they failed.
pub(super) fn cost(incident: &Incident) -> String {
    let (lost, runs) = (words::thousands(incident.cost.lost), words::count(incident.cost.runs, "run"));
    let how = match incident.kind {
        Kind::FlakeRate => "retried",
        Kind::Duration => "slowed",
        Kind::Metric => "worse",
        _ => "lost",
    };
    format!("{lost} of {runs} {how}")
}

pub(super) fn interval(interval: Interval) -> String {
    format!("after {}, by {} UTC", interval.earliest, interval.latest)
}

/// A payload's chance as a percentage. It never reads 0%, since no payload in the onset window is ruled out.
pub(super) fn chance(probability: f64) -> String {
    words::percent(probability.max(f64::MIN_POSITIVE))
}

/// The release, if there is one, and the scope.
pub(super) fn whereabouts(incident: &Incident) -> String {
    let release = incident.release.as_ref().map(|release| format!("{release}: ")).unwrap_or_default();
    release + if incident.presubmits { "PRs, " } else { "" } + &place(incident)
}

/// The lines of a message that has several, such as a traceback. One line is shown well enough as text.
pub(super) fn traceback(message: &str, limit: usize) -> Vec<String> {
    Some(words::lines(message, limit)).filter(|lines| lines.len() > 1).unwrap_or_default()
}

/// Whom to ask, unless that is nobody. Of many, only the first few are named.
pub(super) fn owners(names: &[String]) -> Option<String> {
    const NAMED: usize = 4;
    (!names.is_empty()).then(|| words::list_first(names, NAMED))
}
