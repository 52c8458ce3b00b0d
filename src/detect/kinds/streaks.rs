//! Streaks of failures that are beyond chance within one job. The search weighs a job beside the others, and so doubts a
//! plain break of a test that has often broken elsewhere. Here each job is taken alone, with all of its runs.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use statrs::function::factorial::ln_binomial;

use crate::detect::group::grow::Group;
use crate::detect::index::run_set::singly;
use crate::detect::index::series::{Counted, Point, Series};
use crate::detect::index::{Index, Jobs};
use crate::detect::params::evidence::{BURST_LENGTH, FEWEST_HITS};
use crate::detect::params::streak::{BY_CLOCK_MARGIN, PASSES_BEFORE, STREAK_MARGIN};
use crate::detect::search::episode::Episode;
use crate::detect::search::fit::end_after;
use crate::detect::search::screen::Window;
use crate::detect::symptom::Symptom;
use crate::facts::coverage;
use crate::model::{Finding, Interval, JobIndex, RunIndex, TestIndex};

struct Streak {
    test: TestIndex,
    job: JobIndex,
    runs: Range<RunIndex>,
    began: Interval,
    ended: bool,
    evidence: f64,
}

/// The streaks that none of the `found` incidents accounts for.
pub fn findings(symptom: &Symptom, found: &[Finding]) -> Vec<Finding> {
    let (index, history) = (symptom.index, symptom.index.history);
    let tests = (0..history.tests.len()).into_par_iter().map(TestIndex::new);
    let mut streaks: Vec<Streak> = tests.flat_map_iter(|test| streaks(symptom, test)).collect();
    let mut incidents = FxHashMap::<&str, Vec<&Finding>>::default();
    for incident in found.iter().filter(|it| it.is_incident() && it.kind.fails()) {
        incident.tests.iter().for_each(|test| incidents.entry(&test.name).or_default().push(incident));
    }
    streaks.retain(|streak| {
        let (own, job) = (incidents.get(&*history.tests[streak.test]), &history.jobs[streak.job]);
        let ends = [streak.runs.start, streak.runs.end - 1].map(|run| index.at[run]);
        !own.into_iter()
            .flatten()
            .any(|incident| ends.iter().any(|&at| coverage::of(incident, job, at) == coverage::Coverage::Covered))
    });
    streaks.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
    let mut causes: Vec<Vec<Streak>> = vec![];
    for streak in streaks {
        let is_alike = |cause: &&mut Vec<Streak>| {
            let first = &cause[0];
            first.ended == streak.ended
                && (first.runs.start == streak.runs.start
                    || (first.test == streak.test && first.began.overlaps(streak.began)))
        };
        match causes.iter_mut().find(is_alike) {
            Some(cause) => cause.push(streak),
            None => causes.push(vec![streak]),
        }
    }
    causes.par_iter().filter_map(|cause| symptom.finding(&group(symptom, cause))).collect()
}

fn streaks(symptom: &Symptom, test: TestIndex) -> Vec<Streak> {
    let (index, hits) = (symptom.index, &symptom.signal.hits[test]);
    let mut jobs = Vec::from_iter(hits.iter().map(|hit| index.job[hit.run]));
    jobs.sort_unstable();
    let mut jobs = jobs.chunk_by(JobIndex::eq).filter(|hits| hits.len() >= FEWEST_HITS as usize).peekable();
    let Some(series) = jobs.peek().map(|_| symptom.signal.series(index, test)) else { return vec![] };
    let mut all = vec![];
    for hits in jobs {
        let points = Vec::from_iter(series.points(index, singly(&index.runs_of_job[hits[0]])));
        let mut passes: &[Point] = &[];
        for stretch in points.chunk_by(|a, b| a.hit == b.hit) {
            let (first, last) = (stretch[0], stretch[stretch.len() - 1]);
            let is_candidate = first.hit && stretch.len() >= FEWEST_HITS as usize && passes.len() >= PASSES_BEFORE;
            if is_candidate && index.started_at[last.run] - index.started_at[first.run] > BURST_LENGTH {
                let (earliest, latest) = (index.at[passes[passes.len() - 1].run], index.at[first.run]);
                all.push(Streak {
                    test,
                    job: first.job,
                    runs: first.run..last.run + 1,
                    began: Interval { earliest, estimate: latest, latest },
                    ended: Some(&last) != points.last(),
                    evidence: -log_chance(stretch.len(), hits.len(), points.len())
                        - 2.0 * symptom.threshold.log_odds
                        - STREAK_MARGIN,
                });
            }
            passes = stretch;
        }
        all.extend(by_clock(symptom, test, points));
    }
    all.retain(|streak| streak.evidence >= 0.0);
    all
}

/// The failures since one job's last pass, in the order of their starts, if code that had passed is among them. The search
/// cannot see those as one stretch, so they need little more evidence than it asks.
fn by_clock(symptom: &Symptom, test: TestIndex, mut points: Vec<Point>) -> Option<Streak> {
    let (index, newest) = (symptom.index, *points.last().filter(|newest| newest.hit)?);
    points.sort_by_key(|point| index.started_at[point.run]);
    let (earlier, streak) = points.split_at(points.iter().rposition(|point| !point.hit)? + 1);
    let passed = earlier.iter().filter(|point| !point.hit).map(|point| index.at[point.run]).max()?;
    let [earliest, latest, end] = [earlier.last()?, streak.first()?, streak.last()?].map(|it| index.started_at[it.run]);
    let is_candidate = streak.len() >= FEWEST_HITS as usize
        && earlier.iter().rev().take_while(|point| !point.hit).count() >= PASSES_BEFORE
        && end - latest > BURST_LENGTH
        && streak.iter().any(|point| index.at[point.run] <= passed);
    let first = streak.iter().map(|point| point.run).filter(|&run| is_candidate && index.at[run] >= passed).min()?;
    let hits = points.iter().filter(|point| point.hit).count();
    let surprise = -log_chance(streak.len(), hits, points.len()) + ((earlier.len() + 1) as f64).ln();
    Some(Streak {
        test,
        job: newest.job,
        runs: first..newest.run + 1,
        began: Interval { earliest, estimate: latest, latest },
        ended: false,
        evidence: surprise - symptom.threshold.log_odds - BY_CLOCK_MARGIN,
    })
}

/// An upper bound on the log chance that `hits` among `runs`, in a random order, have `length` in a row somewhere.
fn log_chance(length: usize, hits: usize, runs: usize) -> f64 {
    let choose = |n: usize, k: usize| ln_binomial(n as u64, k as u64);
    ((runs - length + 1) as f64).ln() + choose(runs - length, hits - length) - choose(runs, hits)
}

/// Streaks with one cause, the clearest first.
fn group(symptom: &Symptom, cause: &[Streak]) -> Group {
    let (index, lead): (&Index, _) = (symptom.index, &cause[0]);
    let struck = Jobs::new(index, cause.iter().map(|streak| streak.job));
    let scope = index.scopes.name(&index.history.jobs, |job| struck.has(job), |_| false);
    let mut series = Series::of(index, &[]);
    // The streak that lasts longest decides whether a run was struck.
    let mut by_end = Vec::from_iter(cause);
    by_end.sort_by_key(|streak| std::cmp::Reverse(streak.runs.end));
    for streak in by_end {
        series.extend(&symptom.signal.series(index, streak.test), singly(&index.runs_of_job[streak.job]));
    }
    let start = cause.iter().map(|streak| streak.runs.start).min().unwrap_or(lead.runs.start);
    let (recovery, end) = end_after(index, &series, start).unzip();
    let window = Window { scope: index.scopes.everything(), start, end: end.unwrap_or(index.end()) };
    let counted = Counted::new(index, series);
    let episode = Episode { recovery, ..Episode::given(index, &counted, scope, window, lead.evidence) };
    let mut group = Group { tests: vec![], episode, series: counted.series };
    group.add(cause.iter().map(|streak| streak.test));
    group
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_is_exact_when_all_hits_are_in_a_row() {
        assert!((log_chance(3, 3, 10).exp() - 8.0 / 120.0).abs() < 1e-12);
        assert!(log_chance(3, 5, 10) > log_chance(3, 3, 10));
    }
}
