//! A cheap pass over a series that finds the scope and stretch of time most worth a closer look.

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::ops::Range;

use once_cell::sync::Lazy;

use crate::detect::index::Index;
use crate::detect::index::run_set::{Word, Words};
use crate::detect::index::series::{Counted, Series};
use crate::detect::math::bayes::{lift, top};
use crate::detect::params::screen::{END_COST, SCREEN_BORROWED_RUNS, SCREEN_SEVERITIES, SPARE_HITS, WORTH_FITTING};
use crate::model::{Counts, PerJob, RunIndex};

type BySeverity = [f64; SCREEN_SEVERITIES.len()];
/// The log Bayes factor of one miss.
static LOSS: Lazy<BySeverity> = Lazy::new(|| SCREEN_SEVERITIES.map(|q| (-q).ln_1p()));

/// A scope, and the runs `start..end` of the history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub scope: u32,
    pub start: RunIndex,
    pub end: RunIndex,
}

impl Window {
    pub fn range(self) -> Range<RunIndex> {
        self.start..self.end
    }

    pub fn runs<'a>(self, index: &'a Index) -> impl Words + 'a {
        index.jobs_in(self.scope).runs.words(self.range())
    }
}

/// A stretch and its log odds.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub odds: f64,
    pub window: Option<Window>,
    /// Breaks ties, lowest first: the run at which it ends, or the maximum if it goes on.
    order: u32,
}

impl Stretch {
    fn offer(&mut self, odds: f64, window: Window, order: u32) {
        if odds > self.odds || (odds == self.odds && order < self.order) {
            *self = Stretch { odds, window: Some(window), order };
        }
    }
}

pub fn propose(index: &Index, counted: &Counted) -> Option<Window> {
    best_stretch(index, counted).window
}

/// The best stretch of any coarse scope, with every job's overall rate taken as its usual one.
pub fn best_stretch(index: &Index, counted: &Counted) -> Stretch {
    let (scopes, gains) = (&index.scopes, gains(index, counted));
    // No stretch beats one with all of its scope's hits and no miss.
    let mut ceilings = vec![0.0; scopes.all.len()];
    for ((counts, gains), holders) in counted.by_job.iter().zip(&gains).zip(&scopes.coarse_of_job) {
        if counts.failures() > 0 {
            holders.iter().for_each(|&scope| ceilings[scope as usize] += f64::from(counts.failures()) * top(gains));
        }
    }
    let hits = counted.series.hits.used_words();
    let mut best = Stretch { odds: WORTH_FITTING, window: None, order: 0 };
    for ((scope, candidate), ceiling) in (0..).zip(&scopes.all).zip(ceilings) {
        if ceiling + candidate.log_prior + 1e-6 > best.odds {
            search(index, &counted.series, &hits, &gains, scope, &mut best);
        }
    }
    best
}

/// Kadane's maximum-sum search, for each severity.
fn search(
    index: &Index,
    series: &Series,
    mut hits: &[Word],
    gains: &PerJob<BySeverity>,
    scope: u32,
    best: &mut Stretch,
) {
    let (log_prior, loss) = (index.scopes.all[scope as usize].log_prior, *LOSS);
    let to_undo = loss.map(|loss| -1.0 / loss);
    // The best stretch that ends at the latest hit, the misses since, and how many of them would undo it.
    let (mut score, mut start) = (BySeverity::default(), [RunIndex::FIRST; SCREEN_SEVERITIES.len()]);
    let (mut missed, mut undoing) = (0, 0);
    let (runs, mut from) = (&index.jobs_in(scope).runs, 0);
    loop {
        let next = if missed < undoing { Some(from) } else { runs.next_shared(&series.hits, &mut hits, from) };
        let Some((nth, &word)) = next.and_then(|nth| Some((nth, runs.0.get(nth)?))) else { break };
        from = nth + 1;
        let mut misses = series.misses(word);
        for run in series.hits.keep(word) {
            let before = f64::from(missed + misses.before(run).size());
            let gain = gains[index.job[run]];
            let carried: BySeverity = from_fn(|q| score[q] + before * loss[q]);
            score = from_fn(|q| select_unpredictable(carried[q] > 0.0, carried[q], 0.0) + gain[q]);
            start = from_fn(|q| select_unpredictable(carried[q] > 0.0, start[q], run));
            (misses, missed) = (misses.since(run), 0);
            undoing = top::<{ SCREEN_SEVERITIES.len() }>(&from_fn(|q| score[q] * to_undo[q])) as u32 + 2;
            if top(&score) - END_COST + log_prior >= best.odds {
                for (score, start) in score.into_iter().zip(start) {
                    best.offer(score - END_COST + log_prior, Window { scope, start, end: run + 1 }, run.raw());
                }
            }
        }
        missed += misses.size();
    }
    for ((score, start), loss) in score.into_iter().zip(start).zip(loss) {
        best.offer(score + f64::from(missed) * loss + log_prior, Window { scope, start, end: index.end() }, u32::MAX);
    }
}

/// For each job, the log Bayes factor of one of its hits.
fn gains(index: &Index, Counted { series, by_job }: &Counted) -> PerJob<BySeverity> {
    let all: Counts = by_job.iter().copied().sum();
    let overall = f64::from(all.failures()) / f64::from(all.runs);
    // A job's early runs show whether its hits are usual. Its overall rate would hide a long, mild regression.
    let early_hits = |runs: &[RunIndex], half: u32| {
        let early = runs.iter().filter(|&&run| series.runs.contains(run)).take(half as usize);
        early.map(|&run| u32::from(series.hits.contains(run))).sum::<u32>()
    };
    let gain = |(counts, runs): (&Counts, &Vec<RunIndex>)| {
        let hits = match counts.failures() {
            0 => return BySeverity::default(),
            few @ 1..=SPARE_HITS => few,
            hits => hits.min(2 * early_hits(runs, counts.runs / 2) + SPARE_HITS),
        };
        SCREEN_SEVERITIES.map(|q| {
            lift(
                q,
                (f64::from(hits) + SCREEN_BORROWED_RUNS * overall) / (f64::from(counts.runs) + SCREEN_BORROWED_RUNS),
            )
        })
    };
    by_job.iter().zip(&index.runs_of_job).map(gain).collect()
}
