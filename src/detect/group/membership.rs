//! Weighs whether one more test belongs to an incident: does the incident's cause explain its hits better than
//! chance or a cause of its own?

use std::array::from_fn;
use std::ops::Range;

use once_cell::sync::OnceCell;

use super::background::rates;
use super::failure_pattern::FailurePattern;
use crate::detect::index::Index;
use crate::detect::index::run_set::{RunSet, Word, Words, span};
use crate::detect::index::series::Series;
use crate::detect::math::bayes::{BySeverity, MISS, lift, over_severities, ratio};
use crate::detect::math::log_product::Product;
use crate::detect::params::grow::{ASSUMED_HITS, MOST_UNRELATED_CHANCE};
use crate::detect::params::math::SEVERITIES;
use crate::detect::params::membership::{
    EXPECTED_JOINERS, LEAKS, LEAST_EXPOSURE, OWN_CAUSE_BIAS, REACHED_CHANCE, SHARES, STRUCK_CHANCE,
};
use crate::detect::search::episode::Episode;
use crate::model::stats::log_sum;
use crate::model::{Counts, PerJob, RunIndex, TestIndex};

type ByLeak = [f64; LEAKS.len()];
/// A model is one leak with one share.
const MODELS: usize = SHARES.len() * LEAKS.len();

/// A run that may have the cause.
#[derive(Clone, Copy, Default)]
struct Exposed {
    /// The chance that it has the cause.
    exposed: f64,
    /// The chance that it was struck, given that it has the cause.
    struck: f64,
}

impl Exposed {
    /// For each model, `factor` of the chance that the cause makes a member a hit here. The last chance is highest.
    #[inline(always)]
    fn factors(self, factor: impl Fn(f64) -> f64) -> [f64; MODELS] {
        let reach: ByLeak = from_fn(|leak| self.exposed * (self.struck + (1.0 - self.struck) * LEAKS[leak].0));
        let mut factors = [0.0; MODELS];
        for (factors, reach) in factors.chunks_exact_mut(SHARES.len()).zip(reach) {
            factors.iter_mut().zip(SHARES).for_each(|(one, (share, _))| *one = factor(reach * share));
        }
        factors
    }
}

/// The runs that an incident's cause may have reached.
pub struct Exposure<'a> {
    index: &'a Index<'a>,
    /// The stretch of the history that holds them.
    pub range: Range<RunIndex>,
    /// One for each run of `range`.
    chances: Vec<Exposed>,
    exposed: Vec<Word>,
    /// For each roster among them, one of its runs, and each model's log odds if all of its runs are misses.
    all_missed: OnceCell<Vec<(RunIndex, [f64; MODELS])>>,
    /// The runs that have the cause with a fair chance.
    pub reached: RunSet,
    /// The runs that it probably struck.
    pub struck: RunSet,
    struck_words: Vec<Word>,
}

impl<'a> Exposure<'a> {
    pub fn new(index: &'a Index, episode: &Episode, pattern: &FailurePattern) -> Exposure<'a> {
        let first = episode.onset.0.first().map_or(episode.window.start, |gap| index.first_run_from(gap.from));
        let last_gap = episode.recovery.as_ref().and_then(|recovery| recovery.0.last());
        let range = first..last_gap.map_or(index.end(), |gap| index.first_run_from(gap.to));
        let moment = |run: RunIndex| index.moment.get(run).map_or(index.moments.len(), |&moment| moment as usize);
        let moments = index.moments.get(moment(range.start)..moment(range.end)).unwrap_or_default();
        let (times, none) = (|| moments.iter().map(|&(at, _)| at), Default::default());
        let lasting = episode.onset.by(times()).zip(episode.recovery.as_ref().unwrap_or(&none).by(times()));
        let prior = (episode.severity / (1.0 - episode.severity)).ln();
        // Most runs have no hit, and so the same odds as the last run with their roster.
        let mut known = vec![(f64::NAN, 0.0); index.history.rosters.len()];
        let mut struck = |run: RunIndex| {
            let (log_odds, known) = (pattern.log_odds(index, run), &mut known[index.roster[run] as usize]);
            if known.0 != log_odds {
                *known = (log_odds, 1.0 / (1.0 + (-prior - log_odds).exp()));
            }
            known.1
        };
        let mut chances = Vec::with_capacity(range.end.index().saturating_sub(range.start.index()));
        for ((_, runs), (begun, ended)) in moments.iter().zip(lasting) {
            chances.extend(RunIndex::each(runs.clone()).map(|run| {
                let exposed = (begun * (1.0 - ended) * episode.chance_inside[index.job[run]]).min(1.0);
                if exposed > LEAST_EXPOSURE { Exposed { exposed, struck: struck(run) } } else { Exposed::default() }
            }));
        }
        let [mut exposed, mut reached, mut struck] = from_fn(|_| index.set([]));
        for (run, chances) in RunIndex::each(range.clone()).zip(&chances).filter(|(_, chances)| chances.exposed > 0.0) {
            exposed.add(Word::of(run, true));
            reached.add(Word::of(run, chances.exposed > REACHED_CHANCE));
            struck.add(Word::of(run, chances.exposed * chances.struck > STRUCK_CHANCE));
        }
        Exposure {
            index,
            exposed: exposed.used_words(),
            all_missed: OnceCell::new(),
            reached,
            struck_words: struck.used_words(),
            struck,
            range,
            chances,
        }
    }

    /// A quick, generous guess at [`Exposure::log_odds`] for a test with these hits in the struck runs.
    pub fn guess(
        &self,
        test: TestIndex,
        hits_here: &[RunIndex],
        hits_elsewhere: usize,
        unrelated: impl Fn(RunIndex) -> f64,
    ) -> f64 {
        let ran = self.index.presence.runs(test);
        let runs = f64::from(self.struck_words.iter().map(|&word| ran.keep(word).size()).sum::<u32>());
        let hits = hits_here.len() as f64;
        let share = (hits / runs).clamp(SHARES[0].0, SHARES[SHARES.len() - 1].0);
        let usual = (hits_elsewhere as f64 + ASSUMED_HITS) / (self.index.presence.total(test) as f64 + 1.0);
        let lifts: f64 =
            hits_here.iter().map(|&run| lift(share, usual.max(unrelated(run)).min(MOST_UNRELATED_CHANCE))).sum();
        lifts + (runs - hits).max(0.0) * (-share).ln_1p()
    }

    /// The runs that the cause reached, or that a test's `own` episode covers.
    pub fn explained(&self, own: Option<&Episode>) -> impl Words {
        let own = own.into_iter().flat_map(|own| own.runs()).map(|word| self.reached.lack(word));
        span(self.range.clone()).map(|word| self.reached.keep(word)).chain(own)
    }

    fn chances(&self, run: RunIndex) -> Exposed {
        self.chances[(run - self.range.start).index()]
    }

    /// For each model, the log odds that a miss in each of these exposed runs gives.
    fn missed(&self, runs: impl Iterator<Item = RunIndex>) -> [f64; MODELS] {
        let mut product = Product::ONE;
        runs.for_each(|run| product.times(self.chances(run).factors(|risk| 1.0 - risk)));
        product.logs()
    }

    /// The same for all of the exposed runs that a test `ran` in. The sums are cached by roster.
    fn all_missed(&self, ran: &RunSet) -> [f64; MODELS] {
        let rosters = self.all_missed.get_or_init(|| {
            let roster = |run: &RunIndex| self.index.roster[*run];
            let mut runs: Vec<RunIndex> = self.exposed.iter().copied().flatten().collect();
            runs.sort_by_cached_key(roster);
            let alike = runs.chunk_by(|a, b| roster(a) == roster(b));
            alike.map(|runs| (runs[0], self.missed(runs.iter().copied()))).collect()
        });
        let mut total = [0.0; MODELS];
        for (_, logs) in rosters.iter().filter(|(run, _)| ran.contains(*run)) {
            total.iter_mut().zip(logs).for_each(|(total, log)| *total += log);
        }
        total
    }

    /// For each leak, the log odds for a test's series being a member's, against its hits being chance or its `own`
    /// episode's. `background` has each job's runs that neither would explain.
    pub fn log_odds(
        &self,
        test: TestIndex,
        series: &Series,
        own: Option<&Episode>,
        background: &PerJob<Counts>,
        unrelated: impl Fn(RunIndex) -> f64,
    ) -> ByLeak {
        let (index, usual) = (self.index, rates(background));
        let chance = |run: RunIndex| usual(index.job[run]).max(unrelated(run));
        let (ran, exposed) = (index.presence.runs(test), self.exposed.iter().copied());
        let mut hits = Product::ONE;
        for run in series.hits(exposed.clone()) {
            let chance = chance(run);
            hits.times(self.chances(run).factors(|risk| ratio(risk, chance)));
        }
        let not_missed = exposed.flat_map(|word| Word { bits: ran.keep(word).bits ^ series.misses(word).bits, ..word });
        let (hits, all_missed, not_missed) = (hits.logs(), self.all_missed(&ran), self.missed(not_missed));
        let shared: [f64; MODELS] =
            from_fn(|model| SHARES[model % SHARES.len()].1.ln() + hits[model] + all_missed[model] - not_missed[model]);

        let apart = own.map_or(f64::NEG_INFINITY, |own| {
            let mut hits = Product::ONE;
            series
                .hits(own.runs())
                .map(chance)
                .for_each(|chance| hits.times(from_fn(|q| ratio(SEVERITIES[q], chance))));
            let (hits, misses): (BySeverity, _) = (hits.logs(), f64::from(series.counts(own.runs()).passes));
            over_severities(&from_fn(|q| hits[q] + misses * MISS[q])) + own.log_prior + OWN_CAUSE_BIAS
        });
        from_fn(|leak| log_sum(&shared[leak * SHARES.len()..][..SHARES.len()]) - log_sum(&[0.0, apart]))
    }
}

/// The log prior odds that a given test joins a group of `members`. Each member makes one more likelier.
pub fn log_prior(members: usize, tests: usize) -> f64 {
    (EXPECTED_JOINERS * members as f64 / tests as f64).min(1.0).ln()
}

/// The likeliest set of new members. They are chosen together, because many tests that each fit a little are strong
/// evidence, even if none of them would join alone.
pub fn choose(candidates: &[(TestIndex, ByLeak)], members: usize, tests: usize) -> Vec<TestIndex> {
    let mut best = (0.0, vec![]);
    for (leak, (_, leak_prior)) in LEAKS.into_iter().enumerate() {
        let mut ranked: Vec<(TestIndex, f64)> = candidates.iter().map(|(test, odds)| (*test, odds[leak])).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (mut total, mut top) = (leak_prior.ln(), (f64::NEG_INFINITY, 0));
        for (joined, (_, odds)) in ranked.iter().enumerate() {
            total += odds + log_prior(members + joined, tests);
            if total > top.0 {
                top = (total, joined + 1);
            }
        }
        if top.0 > best.0 {
            best = (top.0, ranked[..top.1].iter().map(|(test, _)| *test).collect());
        }
    }
    best.1
}
