//! Picks the scopes that fit a stretch of time best.

use std::array::from_fn;
use std::ops::Range;

use rustc_hash::FxHashMap;
use twox_hash::XxHash3_64;

use crate::detect::index::Index;
use crate::detect::index::run_set::span;
use crate::detect::index::series::Counted;
use crate::detect::math::bayes::{BySeverity, MISS, over_severities, top};
use crate::detect::math::window_factors::WindowFactors;
use crate::detect::params::fit::SCOPES_SEARCHED;
use crate::detect::params::math::SEVERITIES;
use crate::detect::params::numeric::NEGLIGIBLE;
use crate::model::RunIndex;

/// Scopes that differ only in jobs without runs in the series. `scope` is the likeliest, and the prior is that of all.
#[derive(Clone, Copy)]
pub struct ScopeClass {
    pub scope: u32,
    pub log_prior: f64,
}

/// The scopes that one series can tell apart.
pub struct ScopeClasses {
    all: Vec<ScopeClass>,
    /// Some scope has none of the series' jobs.
    has_empty: bool,
}

impl ScopeClasses {
    pub fn new(index: &Index, counted: &Counted) -> ScopeClasses {
        let scopes = &index.scopes;
        let mut hashes = vec![0u64; scopes.all.len()];
        for (job, _) in counted.by_job.iter_enumerated().filter(|(_, counts)| counts.runs > 0) {
            let hash = XxHash3_64::oneshot(&job.raw().to_le_bytes());
            scopes.of_job[job].iter().for_each(|&scope| hashes[scope as usize] ^= hash);
        }
        let mut alike: FxHashMap<u64, (u32, f64)> = FxHashMap::default();
        alike.reserve(hashes.len());
        for ((scope, candidate), &hash) in (0u32..).zip(&scopes.all).zip(&hashes).filter(|(_, hash)| **hash != 0) {
            let (likeliest, prior) = alike.entry(hash).or_insert((scope, 0.0));
            *prior += candidate.prior;
            if candidate.log_prior > scopes.all[*likeliest as usize].log_prior {
                *likeliest = scope;
            }
        }
        let all = alike.into_values().map(|(scope, prior)| {
            let own = &scopes.all[scope as usize];
            ScopeClass { scope, log_prior: if prior == own.prior { own.log_prior } else { prior.ln() } }
        });
        ScopeClasses { all: all.collect(), has_empty: hashes.contains(&0) }
    }

    /// The classes that best fit a regression over `range`, best first.
    pub fn best(
        &self,
        index: &Index,
        counted: &Counted,
        window_factors: &WindowFactors,
        range: Range<RunIndex>,
    ) -> Vec<ScopeClass> {
        let scopes = &index.scopes;
        let (mut misses, mut gains) = (vec![0; scopes.all.len()], vec![BySeverity::default(); scopes.all.len()]);
        for (job, counts) in
            counted.series.by_job(index, span(range)).into_iter_enumerated().filter(|(_, it)| it.runs > 0)
        {
            let holders = scopes.of_job[job].iter().map(|&scope| scope as usize);
            holders.clone().for_each(|scope| misses[scope] += counts.passes);
            if counts.failures() > 0 {
                let gain = window_factors.factor(job, counts.failures(), 0);
                holders.for_each(|scope| gains[scope] = from_fn(|q| gains[scope][q] + gain[q]));
            }
        }
        let miss = *MISS;
        let factors = |class: &ScopeClass| -> BySeverity {
            from_fn(|q| gains[class.scope as usize][q] + f64::from(misses[class.scope as usize]) * miss[q])
        };
        let mut ranked: Vec<(f64, ScopeClass)> = self.all.iter().map(|class| (top(&factors(class)), *class)).collect();
        let empty = if self.has_empty { 0.0 } else { f64::NEG_INFINITY };
        let floor = ranked.iter().map(|&(top, _)| top).fold(empty, f64::max) - NEGLIGIBLE;
        ranked.retain(|&(top, _)| top > floor);

        // A mean over severities lies close below their top, so most scopes need not have it worked out.
        let ceiling = |(top, class): &(f64, ScopeClass)| top + class.log_prior;
        if ranked.len() > SCOPES_SEARCHED {
            let (_, last, _) =
                ranked.select_nth_unstable_by(SCOPES_SEARCHED - 1, |a, b| ceiling(b).total_cmp(&ceiling(a)));
            let needed = ceiling(last) - (SEVERITIES.len() as f64).ln() - 1e-9;
            ranked.retain(|class| ceiling(class) >= needed);
        }
        ranked.iter_mut().for_each(|(score, class)| *score = class.log_prior + over_severities(&factors(class)));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.scope.cmp(&b.1.scope)));
        ranked.into_iter().take(SCOPES_SEARCHED).map(|(_, class)| class).collect()
    }
}
