//! Whether an incident covers a run, which means that it can account for its tests' failures there.

use crate::model::{Finding, HistoryRun, Job, Observation, State, Time};

/// Where a run stands to an incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Covered,
    /// The run's job is outside the incident's scope.
    OtherJob,
    /// The run tested code from before the whole onset interval.
    BeganLater,
    /// The run tested code from after the whole recovery interval.
    WasOver,
    /// The run tested code from after the last run of a stale incident.
    WentStale,
}

/// For a run of `job` that tested code from `at`. A run inside the onset or recovery interval counts as covered.
pub fn of(incident: &Finding, job: &Job, at: Time) -> Coverage {
    if incident.scope.contains(job) { in_scope(incident, at) } else { Coverage::OtherJob }
}

/// As [`of`], for a run that is known to be in the incident's scope.
pub fn in_scope(incident: &Finding, at: Time) -> Coverage {
    if incident.onset.is_some_and(|onset| at <= onset.earliest) {
        Coverage::BeganLater
    } else if incident.recovery.is_some_and(|recovery| at >= recovery.latest) {
        Coverage::WasOver
    } else if incident.state == State::Stale && at > incident.last_run {
        Coverage::WentStale
    } else {
        Coverage::Covered
    }
}

/// A cause that is outside the code also covers old code that was tested after it came.
pub fn covers(incident: &Finding, job: &Job, run: &HistoryRun) -> bool {
    covers_in_scope(incident, run) && incident.scope.contains(job)
}

/// As [`covers`], for a run that is known to be in the incident's scope.
pub fn covers_in_scope(incident: &Finding, run: &HistoryRun) -> bool {
    let is_late = incident.by_clock.is_some_and(|onset| onset.earliest < run.started_at);
    let at = incident.onset.filter(|_| is_late).map_or(run.at, |onset| onset.latest.max(run.at));
    in_scope(incident, at) == Coverage::Covered
}

/// The runs that tested code from before any recovery.
pub fn before_recovery(incident: &Finding) -> &[Observation] {
    let all = &incident.trace.observations[..];
    &all[..incident.recovery.map_or(all.len(), |end| all.partition_point(|seen| seen.at <= end.earliest))]
}

/// The runs from the likeliest onset to the likeliest recovery. They date an incident and tell it from others. To ask
/// whether it accounts for a failure, use [`covers`], which allows for the doubt about both moments.
pub fn likeliest_runs(incident: &Finding) -> &[Observation] {
    let all = &incident.trace.observations[..];
    let later = &all[incident.onset.map_or(0, |onset| all.partition_point(|seen| seen.at < onset.estimate))..];
    &later[..incident.recovery.map_or(later.len(), |end| later.partition_point(|seen| seen.at < end.estimate))]
}

/// Those of the [`likeliest_runs`] that show the symptom.
pub fn hits(incident: &Finding) -> impl Iterator<Item = &Observation> {
    likeliest_runs(incident).iter().filter(|seen| seen.hit)
}

#[cfg(test)]
mod tests {
    use super::Coverage::*;
    use super::*;
    use crate::model::{Interval, Scope};

    fn interval(earliest: i64, latest: i64) -> Option<Interval> {
        Some(Interval { earliest: Time(earliest), estimate: Time(latest), latest: Time(latest) })
    }

    #[test]
    fn an_incident_covers_both_its_intervals_and_only_its_jobs() {
        let job = |name: &str| Job { name: name.into(), variants: [].into() };
        let incident = Finding {
            state: State::Recovered,
            scope: Scope::of(&[("job".into(), "e2e".into())]),
            onset: interval(10, 20),
            recovery: interval(30, 40),
            ..Finding::default()
        };
        let seen = [10, 11, 39, 40].map(|at| of(&incident, &job("e2e"), Time(at)));
        assert_eq!(seen, [BeganLater, Covered, Covered, WasOver]);
        assert_eq!(of(&incident, &job("unit"), Time(25)), OtherJob);
    }

    #[test]
    fn a_stale_incident_covers_nothing_after_its_last_run() {
        let stale = Finding { state: State::Stale, last_run: Time(30), ..Finding::default() };
        assert_eq!([30, 31].map(|at| in_scope(&stale, Time(at))), [Covered, WentStale]);
    }
}
