//! A test's newest window against the one before, in all jobs and by variant.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{ALONE, Outcome};
use crate::analysis::estimate::Estimate;
use crate::history::rates::{Series, Tally, Windows, sliding};
use crate::model::stats::wilson;
use crate::model::{Counts, History, Scope, Time};

/// The parts that a window is cut into for a sparkline.
const PARTS: i64 = 7;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Trend {
    /// Empty for all jobs.
    pub scope: Scope,
    pub previous: Tally,
    pub current: Tally,
    /// Fisher's two-sided test of the change.
    pub p_value: Option<f64>,
    /// The pass rate in each seventh of the two windows, oldest first; null where nothing ran.
    pub parts: Vec<Option<f64>>,
    /// It did clearly worse than the other jobs in one of the windows, or is the scope of a current incident.
    pub differs: bool,
}

/// Median seconds of clean passes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Durations {
    pub previous_s: Option<f64>,
    pub current_s: Option<f64>,
    /// In each seventh of the two windows, oldest first.
    pub parts: Vec<Option<f64>>,
}

/// The trend of all jobs, then those of the variants, the most worrying first. If `by` is empty, the variants are the
/// values of each dimension that varies, or the jobs if none does.
pub(super) fn trends(history: &History, window: i64, by: &[String], struck: Option<&Scope>) -> Result<Vec<Trend>> {
    let rows = |by: &[String]| rows(history, window, by);
    let mut parts = Vec::new();
    if by.is_empty() {
        let dimensions: BTreeSet<&String> = history.jobs.iter().flat_map(|job| job.variants.keys()).collect();
        for dimension in dimensions {
            parts
                .extend(Some(rows(std::slice::from_ref(dimension))?).filter(|rows| rows.len() > 1).unwrap_or_default());
        }
        if parts.is_empty() {
            parts = Some(rows(&[Scope::JOB.into()])?).filter(|rows| rows.len() > 1).unwrap_or_default();
        }
    } else {
        parts = rows(by)?;
    }
    let all = rows(&[])?;
    for (_, part) in &mut parts {
        let is_within = |scope: &Scope| {
            let has = |(dimension, values): (_, &Vec<String>)| {
                scope.0.get(dimension).is_some_and(|it| it.contains(&values[0]))
            };
            scope.0.len() == part.scope.0.len() && part.scope.0.iter().all(has)
        };
        part.differs = struck.is_some_and(is_within)
            || all.iter().any(|(_, all)| differs([part.previous, part.current], [all.previous, all.current]));
    }
    parts.sort_by(|a, b| b.1.differs.cmp(&a.1.differs).then(b.0.total_cmp(&a.0)));
    Ok(all.into_iter().chain(parts).map(|(_, trend)| trend).collect())
}

/// Whether some jobs failed or retried clearly more often than the rest of `all`, in either of two windows. Jobs
/// that have over nine tenths of the runs only repeat what `all` says.
pub fn differs(own: [Tally; 2], all: [Tally; 2]) -> bool {
    let is_worse = |own: Counts, all: Counts| {
        own.failures() > 1
            && u64::from(own.runs) * 10 <= u64::from(all.runs) * 9
            && wilson(own).1 < wilson(Counts { runs: all.runs - own.runs, passes: all.passes - own.passes }).0
    };
    let at_once = |it: Tally| Counts { passes: it.counts.passes - it.flakes, ..it.counts };
    own.into_iter().zip(all).any(|(own, all)| is_worse(own.counts, all.counts) || is_worse(at_once(own), at_once(all)))
}

/// A trend for each combination of values of `by`, with a score that is higher for a more worrying one.
fn rows(history: &History, window: i64, by: &[String]) -> Result<Vec<(f64, Trend)>> {
    let part = window / PARTS;
    let fine = sliding(history, ALONE, by, Windows { length: part, step: Some(part) })?;
    let row = |Series { values, newest, .. }: Series| {
        let own = fine.iter().filter(|series| series.values == values);
        let rates = own.flat_map(|it| it.earlier.iter().chain([&it.newest])).map(|it| it.tally.counts.rate());
        let mut parts: Vec<_> = rates.rev().chain(std::iter::repeat(None)).take(2 * PARTS as usize).collect();
        parts.reverse();
        let scope = Scope(by.iter().cloned().zip(values.into_iter().map(|value| vec![value])).collect());
        let trend = Trend {
            scope,
            previous: newest.previous,
            current: newest.tally,
            p_value: newest.p_value(),
            parts,
            differs: false,
        };
        (newest.concern(), trend)
    };
    Ok(sliding(history, ALONE, by, Windows { length: window, step: None })?.into_iter().map(row).collect())
}

/// `None` if no pass of the two windows was timed.
pub(super) fn durations(outcomes: &[Outcome], end: Time, window: i64) -> Option<Durations> {
    let median = |length: i64, age: i64| {
        let within = outcomes.iter().filter(|seen| (end - seen.run.started_at) / length == age);
        Estimate::median(within.filter_map(|seen| seen.value).collect()).map(|median| median.value)
    };
    let (previous_s, current_s) = (median(window, 1), median(window, 0));
    let parts = (0..2 * PARTS).rev().map(|age| median(window / PARTS, age)).collect();
    previous_s.or(current_s).map(|_| Durations { previous_s, current_s, parts })
}
