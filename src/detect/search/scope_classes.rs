//! Picks the scopes that fit a stretch of time best.

use std::array::from_fn;
use std::ops::Range;

use rustc_hash::FxHashMap;
use twox_hash::XxHash3_64;

use crate::detect::index::Index;
use crate::detect::index::run_set::span;
use crate::detect::index::series::Counted;
use crate::detect::math::bayes::{BySeverity, MISS, NEGLIGIBLE, SEVERITIES, over_severities, top};
use crate::detect::math::window_factors::Baseline;
use crate::model::RunIndex;

/// How many scopes get an onset search of their own.
const RIVALS: usize = 8;

/// A scope, which also stands for those that differ only in jobs that the series lacks.
#[derive(Clone, Copy)]
pub struct Rival {
    pub scope: u32,
    pub log_prior: f64,
}

/// The scopes that one series can tell apart.
pub struct Rivals {
    all: Vec<Rival>,
    /// Some scope has none of the series' jobs.
    has_empty: bool,
}

impl Rivals {
    pub fn new(index: &Index, counted: &Counted) -> Rivals {
        let scopes = &index.scopes;
        let mut marks = vec![0u64; scopes.all.len()];
        for (job, _) in counted.by_job.iter_enumerated().filter(|(_, counts)| counts.runs > 0) {
            let mark = XxHash3_64::oneshot(&job.raw().to_le_bytes());
            scopes.of_job[job].iter().for_each(|&scope| marks[scope as usize] ^= mark);
        }
        let mut alike: FxHashMap<u64, (u32, f64)> = FxHashMap::default();
        alike.reserve(marks.len());
        for ((scope, candidate), &mark) in (0u32..).zip(&scopes.all).zip(&marks).filter(|(_, mark)| **mark != 0) {
            let (likeliest, prior) = alike.entry(mark).or_insert((scope, 0.0));
            *prior += candidate.prior;
            if candidate.log_prior > scopes.all[*likeliest as usize].log_prior {
                *likeliest = scope;
            }
        }
        let all = alike.into_values().map(|(scope, prior)| {
            let own = &scopes.all[scope as usize];
            Rival { scope, log_prior: if prior == own.prior { own.log_prior } else { prior.ln() } }
        });
        Rivals { all: all.collect(), has_empty: marks.contains(&0) }
    }

    /// The few that fit these runs best.
    pub fn best(&self, index: &Index, counted: &Counted, baseline: &Baseline, range: Range<RunIndex>) -> Vec<Rival> {
        let scopes = &index.scopes;
        let (mut misses, mut gains) = (vec![0; scopes.all.len()], vec![BySeverity::default(); scopes.all.len()]);
        for (job, counts) in
            counted.series.by_job(index, span(range)).into_iter_enumerated().filter(|(_, it)| it.runs > 0)
        {
            let holders = scopes.of_job[job].iter().map(|&scope| scope as usize);
            holders.clone().for_each(|scope| misses[scope] += counts.passes);
            if counts.failures() > 0 {
                let gain = baseline.factor(job, counts.failures(), 0);
                holders.for_each(|scope| gains[scope] = from_fn(|q| gains[scope][q] + gain[q]));
            }
        }
        let miss = *MISS;
        let factors = |rival: &Rival| -> BySeverity {
            from_fn(|q| gains[rival.scope as usize][q] + f64::from(misses[rival.scope as usize]) * miss[q])
        };
        let mut ranked: Vec<(f64, Rival)> = self.all.iter().map(|rival| (top(&factors(rival)), *rival)).collect();
        let empty = if self.has_empty { 0.0 } else { f64::NEG_INFINITY };
        let floor = ranked.iter().map(|&(top, _)| top).fold(empty, f64::max) - NEGLIGIBLE;
        ranked.retain(|&(top, _)| top > floor);

        // A mean over severities lies close below their top, so most scopes need not have it worked out.
        let ceiling = |(top, rival): &(f64, Rival)| top + rival.log_prior;
        if ranked.len() > RIVALS {
            let (_, last, _) = ranked.select_nth_unstable_by(RIVALS - 1, |a, b| ceiling(b).total_cmp(&ceiling(a)));
            let needed = ceiling(last) - (SEVERITIES.len() as f64).ln() - 1e-9;
            ranked.retain(|rival| ceiling(rival) >= needed);
        }
        ranked.iter_mut().for_each(|(score, rival)| *score = rival.log_prior + over_severities(&factors(rival)));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.scope.cmp(&b.1.scope)));
        ranked.into_iter().take(RIVALS).map(|(_, rival)| rival).collect()
    }
}
