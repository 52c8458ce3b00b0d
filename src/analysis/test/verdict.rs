//! One word for a test's state, and why.

use schemars::JsonSchema;
use serde::Serialize;

use crate::facts::flaky::{Record, WINDOW_DAYS};
use crate::facts::timeline::{Timeline, Track};
use crate::history::rates::Tally;
use crate::model::{Counts, Finding, History, Incident, State, Time, words};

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
pub struct Detected<'a> {
    /// Of all time.
    pub incidents: &'a [&'a Incident],
    /// The first that `detect` still lists.
    pub current: Option<&'a Incident>,
    /// There is a sign too weak to be an incident.
    pub watched: bool,
}

/// A test's latest runs, outside its incidents.
#[derive(Clone, Copy, Default)]
pub struct Lately<'a> {
    total: Tally,
    /// The failures since the last pass.
    streak: usize,
    /// Incidents cover some of them.
    is_partial: bool,
    /// None is of the last two windows.
    is_idle: bool,
    /// The runs of the jobs in which it failed several times and never passed, how many those are, and the first of them.
    hopeless: (usize, usize, &'a str),
}

impl<'a> Lately<'a> {
    pub fn of(
        history: &'a History,
        timeline: &Timeline,
        tracks: &[Track],
        window: i64,
        incidents: &[&Incident],
    ) -> Lately<'a> {
        let in_windows = |track: &Track| timeline.between(track.job, history.as_of - 2 * window, Time(i64::MAX));
        let mut firsts = Vec::from_iter(tracks.iter().map(|track| in_windows(track).start));
        let recent: usize = tracks.iter().zip(&firsts).map(|(track, &first)| track.ran.count_ones(first..)).sum();
        if recent < JUDGED_RUNS {
            let mut older = vec![];
            for (own, track) in tracks.iter().enumerate() {
                let places = track.newest_first(0..firsts[own]).take(JUDGED_RUNS - recent);
                older.extend(places.map(|place| (timeline.order(track.job, place), own, place)));
            }
            older.sort_unstable();
            older.into_iter().rev().take(JUDGED_RUNS - recent).for_each(|(_, own, place)| firsts[own] = place);
        }
        let (mut lately, mut failed, mut last_pass) =
            (Lately { is_idle: recent == 0, ..Lately::default() }, vec![], None);
        let mut judged = fixedbitset::FixedBitSet::new();
        for (track, first) in tracks.iter().zip(firsts) {
            judged.clone_from(&track.ran);
            judged.remove_range(..first);
            let latest = judged.count_ones(..);
            timeline.uncover(history, track.job, &mut judged, incidents);
            let runs = judged.count_ones(..);
            lately.is_partial |= runs < latest;
            for &(place, failure) in track.failures_in(first..usize::MAX) {
                lately.total.flakes += u32::from(failure.flake && judged.contains(place));
                if !failure.flake && judged.contains(place) {
                    judged.remove(place);
                    failed.push(timeline.order(track.job, place));
                }
            }
            lately.total.counts += Counts { runs: runs as u32, passes: judged.count_ones(..) as u32 };
            if runs > 1 && judged.is_clear() {
                let (all, jobs, first) = lately.hopeless;
                lately.hopeless = (all + runs, jobs + 1, if jobs == 0 { &history.jobs[track.job].name } else { first });
            }
            last_pass = last_pass.max(judged.maximum().map(|place| timeline.order(track.job, place)));
        }
        Lately { streak: failed.into_iter().filter(|&order| Some(order) > last_pass).count(), ..lately }
    }
}

/// Its metrics have so many `readings`.
pub fn judge(lately: &Lately, detected: &Detected, record: &Record, readings: usize) -> (Health, String) {
    let Lately { total, streak, is_partial, is_idle, hopeless: (lost, jobs, job) } = *lately;
    let stale = || detected.incidents.iter().copied().find(|incident| incident.state == State::Stale && is_idle);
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
    if total.counts.runs == 0 && !is_partial && readings > 0 {
        let values = words::count(readings, "value");
        return match detected.watched {
            true => (Health::WorthWatching, "it has done worse of late, but that is not yet an incident".into()),
            false if readings < ENOUGH_RUNS => {
                (Health::TooFewRuns, format!("it has {values}; a verdict needs {ENOUGH_RUNS}"))
            }
            false => (Health::Healthy, format!("it has {values}, and no open incident")),
        };
    }
    let judged = total.counts.runs as usize;
    let retries = if total.flakes > 0 { format!(", {} of them on a retry", total.flakes) } else { String::new() };
    let outside = if is_partial { " outside incidents" } else { "" };
    let passed = format!(
        "it passed {} of its last {}{outside}{retries}",
        words::thousands(total.counts.passes),
        words::count(judged, "run")
    );

    let others = if jobs > 1 { format!(" and {}", words::count(jobs - 1, "other job")) } else { String::new() };
    let never = || format!("it failed all of its last {lost} runs in {job}{others}; in all, {passed}");
    let is_failing = total.counts.rate().is_some_and(|rate| rate < FAILING_RATE);
    if is_failing && judged >= ENOUGH_RUNS {
        (Health::ChronicallyFailing, passed)
    } else if lost >= ENOUGH_RUNS {
        (Health::ChronicallyFailing, never())
    } else if record.is_flaky() {
        let trend = if detected.watched { "and may be worsening" } else { "with no sign of a change" };
        (Health::ChronicallyFlaky, format!("{}, {trend}", flakiness(record)))
    } else if judged < ENOUGH_RUNS {
        (Health::TooFewRuns, format!("{passed}; a verdict needs {ENOUGH_RUNS}"))
    } else if lost > 0 {
        (Health::WorthWatching, never())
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
