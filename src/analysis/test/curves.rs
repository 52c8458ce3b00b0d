//! A test's whole history as lines for charts.

use anyhow::Result;

use super::{ALONE, Outcome};
use crate::analysis::estimate::Estimate;
use crate::history::rates::{Windows, sliding};
use crate::model::{History, Scope, Time};

/// How many variants get a line beside that of all jobs.
const VARIANTS: usize = 5;
/// A curve has `STEPS` points for each window, and each point covers the last `LOOK_BACK` steps.
const STEPS: i64 = 14;
const LOOK_BACK: i64 = 4;

#[derive(Debug, Default)]
pub struct Curves {
    /// The milliseconds that each point looks back over.
    pub window: i64,
    /// All jobs first.
    pub pass_rates: Vec<(Scope, Vec<(Time, f64)>)>,
    /// The median of the outcomes' values.
    pub durations: Vec<(Scope, Vec<(Time, f64)>)>,
}

/// `outcomes` must be oldest first, and `scopes` all jobs and then the most worrying.
pub(super) fn curves<'a>(
    history: &History,
    outcomes: &[Outcome],
    scopes: impl Iterator<Item = &'a Scope>,
    window: i64,
) -> Result<Curves> {
    let step = window / STEPS;
    let mut curves = Curves { window: LOOK_BACK * step, ..Curves::default() };
    let variants = scopes.skip(1).take(VARIANTS).cloned();
    for scope in [Scope::default()].into_iter().chain(variants) {
        let by: Vec<String> = scope.0.keys().cloned().collect();
        let all = sliding(history, ALONE, &by, Windows { length: curves.window, step: Some(step) })?;
        let own = all.iter().filter(|series| series.values.iter().eq(scope.0.values().flatten()));
        let windows = own.flat_map(|series| series.earlier.iter().chain([&series.newest]));
        let up_to = |time: Time| outcomes.partition_point(|seen| seen.run.started_at <= time);
        let durations = windows.clone().filter_map(|it| {
            let within = outcomes[up_to(it.start)..up_to(it.end)].iter().filter(|seen| scope.contains(seen.job));
            Some((it.end, Estimate::median(within.filter_map(|seen| seen.value).collect())?.value))
        });
        curves.durations.push((scope.clone(), durations.collect()));
        let rates = windows.filter_map(|it| Some((it.end, it.tally.counts.rate()?))).collect();
        curves.pass_rates.push((scope, rates));
    }
    Ok(curves)
}
