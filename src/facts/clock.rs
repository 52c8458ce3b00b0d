//! Whether a cause came by the clock or by the commit. One that is in a commit strikes the runs of newer code, whenever they
//! start. One that is outside the code strikes the runs that start later, whatever they test.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::f64::consts::LN_2;

use super::coverage::before_recovery;
use super::severity::{BySeverity, log_mean, log_odds_from, log_sums};
use crate::model::{Finding, Gap, Observation, Time};

/// The odds that a cause is outside the code, before any run tells. Judged.
pub const PRIOR_ODDS: f64 = 0.18;
/// At these odds a cause is said to be outside the code. Judged.
const ENOUGH_ODDS: f64 = 1.5;

/// Both accounts of a finding's runs, as log odds against no change.
pub struct Accounts {
    by_commit: BySeverity,
    by_clock: BySeverity,
    /// The terms of `by_clock`, each with the starts of the runs that it lies between.
    moments: Vec<BySeverity>,
    gaps: Vec<(Time, Time)>,
}

impl Accounts {
    /// `None` where the order of the runs cannot tell the two apart, because each tests newer code than all before it.
    pub fn of(finding: &Finding) -> Option<Accounts> {
        let before = before_recovery(finding);
        if before.is_sorted_by(|a, b| a.at < b.at && a.started_at < b.started_at)
            || before.iter().all(|it| it.payload.is_none())
        {
            return None;
        }
        let mended = mended(finding);
        let (mut runs, late): (Vec<_>, Vec<_>) =
            before.iter().partition(|seen| mended.is_none_or(|mended| seen.started_at < mended));
        let (by_commit, ages) = (by_commit(&Vec::from_iter(before)), runs.chunk_by(|a, b| a.at == b.at).count());
        runs.sort_by_key(|seen| seen.started_at);
        let (from, first) = (log_odds_from(&runs), runs.first()?);
        let between_ages = (runs.last()?.started_at - first.started_at) as f64 / ages as f64;
        let (mut moments, mut gaps, mut newest) =
            (vec![from[0]], vec![(first.started_at - 1, first.started_at)], first.at);
        for (pair, from) in runs.windows(2).zip(&from[1..]) {
            let (gap, is_newer) = (pair[1].started_at - pair[0].started_at, pair[1].at > newest);
            newest = newest.max(pair[1].at);
            if gap > 0 {
                // The wait for new code is as likely as that code. Any other is as likely as it is long.
                let weight = if is_newer { 0.0 } else { (gap as f64 / between_ages).min(1.0).ln() };
                moments.push(from.map(|log| log + weight));
                gaps.push((pair[0].started_at, pair[1].started_at));
            }
        }
        // The cause has gone, or else newer code works around it, and it still strikes the old.
        let late = log_sums(&[log_odds_from(&late)[0], BySeverity::default()]).map(|log| log - LN_2);
        moments.iter_mut().for_each(|logs| *logs = from_fn(|q| logs[q] + late[q]));
        Some(Accounts { by_commit, by_clock: log_sums(&moments), moments, gaps })
    }

    /// The log of how much better the clock explains the runs than a commit does.
    pub fn log_factors(&self) -> BySeverity {
        from_fn(|q| self.by_clock[q] - self.by_commit[q])
    }

    /// When the cause came, by the runs' starts. `None` unless they show that it is outside the code.
    pub fn onset(&self) -> Option<Vec<Gap>> {
        let whole = log_mean(&self.by_clock);
        let gap = |(&(from, to), logs)| Gap { from, to, chance: (log_mean(logs) - whole).exp() };
        let is_outside = PRIOR_ODDS * (whole - log_mean(&self.by_commit)).exp() >= ENOUGH_ODDS;
        is_outside.then(|| self.gaps.iter().zip(&self.moments).map(gap).collect())
    }
}

/// When the first run of code from after a recovery started.
pub fn mended(finding: &Finding) -> Option<Time> {
    finding.trace.observations[before_recovery(finding).len()..].iter().map(|seen| seen.started_at).min()
}

/// Each stream may get a commit at a time of its own, and of several, any may still lack it.
fn by_commit(runs: &[&Observation]) -> BySeverity {
    let mut streams = BTreeMap::<&str, Vec<&Observation>>::new();
    runs.iter().for_each(|seen| streams.entry(&seen.stream).or_default().push(seen));
    let mut total = BySeverity::default();
    for runs in streams.values() {
        let is_start = |place: usize| match runs.get(place) {
            Some(seen) => place == 0 || runs[place - 1].at < seen.at,
            None => streams.len() > 1,
        };
        let starts = log_odds_from(runs).into_iter().enumerate().filter(|&(place, _)| is_start(place));
        let own = log_sums(&Vec::from_iter(starts.map(|(_, logs)| logs)));
        total = from_fn(|q| total[q] + own[q]);
    }
    total
}
