//! One cheap pass over a series that finds the scope and stretch of time most worth a closer look.

use super::bayes::lift;
use super::index::Index;
use super::signal::Point;

const SEVERITIES: [f64; 3] = [0.15, 0.5, 0.95];
/// How many runs' worth of weight the test's overall rate has in each job's.
const POOLING: f64 = 20.0;
/// A stretch that has ended has one more thing to explain than one that goes on.
const END_COST: f64 = 2.5;
/// The log odds below which nothing is proposed.
const WORTH_A_LOOK: f64 = 1.0;

/// A scope, and the runs `start..end` of the history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub scope: u32,
    pub start: u32,
    pub end: u32,
}

/// The best stretch that ends at the latest hit, for each severity.
#[derive(Clone, Copy, Default)]
struct Streak {
    score: [f64; SEVERITIES.len()],
    start: [u32; SEVERITIES.len()],
}

/// Kadane's maximum-sum search in each coarse scope, with every job's overall rate taken as its usual one.
pub fn propose(index: &Index, series: &[Point]) -> Option<Window> {
    let mut counts = vec![(0u32, 0u32); index.jobs()];
    for point in series {
        counts[point.job as usize].0 += 1;
        counts[point.job as usize].1 += u32::from(point.hit);
    }
    let overall = counts.iter().map(|&(_, hits)| f64::from(hits)).sum::<f64>() / series.len() as f64;
    // A job's early runs show whether its hits are usual. Its overall rate would hide a long, mild regression.
    let mut early = vec![(0u32, 0u32); index.jobs()];
    for point in series {
        let (runs, hits) = &mut early[point.job as usize];
        *runs += 1;
        *hits += u32::from(point.hit && *runs * 2 <= counts[point.job as usize].0);
    }
    let gain = |(&(runs, hits), &(_, early_hits)): (&(u32, u32), &(u32, u32))| match hits.min(2 * early_hits + 2) {
        0 => [0.0; 3],
        hits => SEVERITIES.map(|q| lift(q, (f64::from(hits) + POOLING * overall) / (f64::from(runs) + POOLING))),
    };
    let gains: Vec<_> = counts.iter().zip(&early).map(gain).collect();
    let loss = SEVERITIES.map(|q| (-q).ln_1p());

    let scopes = &index.scopes;
    let mut misses = vec![0u32; scopes.all.len()];
    let mut streaks = vec![Streak::default(); scopes.all.len()];
    let mut best = (WORTH_A_LOOK, None);
    let mut offer = |score: f64, window: Window| {
        let score = score + scopes.all[window.scope as usize].log_prior;
        if score > best.0 {
            best = (score, Some(window));
        }
    };
    for point in series {
        let holders = &scopes.coarse_of_job[point.job as usize];
        if !point.hit {
            holders.iter().for_each(|&scope| misses[scope as usize] += 1);
            continue;
        }
        for &scope in holders {
            let (streak, missed) = (&mut streaks[scope as usize], std::mem::take(&mut misses[scope as usize]));
            for q in 0..SEVERITIES.len() {
                let carried = streak.score[q] + f64::from(missed) * loss[q];
                if carried <= 0.0 {
                    streak.start[q] = point.run;
                }
                streak.score[q] = carried.max(0.0) + gains[point.job as usize][q];
                offer(streak.score[q] - END_COST, Window { scope, start: streak.start[q], end: point.run + 1 });
            }
        }
    }
    for (scope, (streak, &missed)) in streaks.iter().zip(&misses).enumerate() {
        for q in (0..SEVERITIES.len()).filter(|&q| streak.score[q] > 0.0) {
            let window = Window { scope: scope as u32, start: streak.start[q], end: index.at.len() as u32 };
            offer(streak.score[q] + f64::from(missed) * loss[q], window);
        }
    }
    best.1
}
