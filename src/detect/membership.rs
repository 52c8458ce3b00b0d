//! Weighs whether one more test belongs to an incident: does the incident's cause explain its hits better than
//! chance or a cause of its own?

use std::array::from_fn;
use std::ops::Range;

use once_cell::sync::OnceCell;
use rustc_hash::FxHashMap;

use super::background::rates;
use super::bayes::{BySeverity, MISS, SEVERITIES, lift, over_severities};
use super::episode::Episode;
use super::index::Index;
use super::profile::Profile;
use super::signal::Point;
use crate::model::Counts;
use crate::model::stats::log_sum;

/// The chance that a struck run is a hit for a member, and the prior on each.
const SHARES: [(f64, f64); 5] = [(0.1, 0.1), (0.3, 0.2), (0.6, 0.25), (0.9, 0.2), (0.99, 0.25)];
/// The chance that a run was struck although the members so far passed, and the prior on each. At 1 the tests fail
/// independently, which one cause seldom makes them do.
const LEAKS: [(f64, f64); 5] = [(0.0, 0.6), (0.1, 0.25), (0.3, 0.12), (0.6, 0.028), (1.0, 0.002)];
type ByLeak = [f64; LEAKS.len()];
const MODELS: usize = SHARES.len() * LEAKS.len();
/// Runs less likely than this to have the cause are not looked at.
const REMOTE: f64 = 0.005;
/// The log odds in favour of a test's own cause, since mixing two regressions is worse than listing one twice.
const OWN_CAUSE: f64 = 1.0;
/// How many more members to expect for each that a group has.
const JOINERS: f64 = 0.5;

/// A run that may have the cause.
struct Exposed {
    run: u32,
    /// The chance that it has.
    exposed: f64,
    /// The chance that it was struck, if so.
    struck: f64,
}

impl Exposed {
    /// For each model, the chance that the cause makes a member a hit here.
    fn risks(&self) -> [f64; MODELS] {
        from_fn(|model| {
            let (share, leak) = (SHARES[model % SHARES.len()].0, LEAKS[model / SHARES.len()].0);
            self.exposed * (self.struck + (1.0 - self.struck) * leak) * share
        })
    }
}

/// The runs that an incident's cause may have reached.
pub struct Exposure<'a> {
    index: &'a Index<'a>,
    runs: Vec<Exposed>,
    /// For each run of the history: it is among them with a fair chance.
    reached: Vec<bool>,
    misses: OnceCell<Vec<[f64; MODELS]>>,
    /// Rosters, and how many of their runs were probably struck.
    struck_rosters: Vec<(u32, f64)>,
}

impl<'a> Exposure<'a> {
    pub fn new(index: &'a Index, episode: &Episode, profile: &Profile) -> Exposure<'a> {
        let first = episode.onset.0.first().map_or(episode.window.start, |gap| index.first_run_from(gap.from));
        let last_gap = episode.recovery.as_ref().and_then(|recovery| recovery.0.last());
        let range = first..last_gap.map_or(index.at.len() as u32, |gap| index.first_run_from(gap.to));
        let times = || range.clone().map(|run| index.at[run as usize]);
        let none = Default::default();
        let lasting = episode.onset.by(times()).zip(episode.recovery.as_ref().unwrap_or(&none).by(times()));
        let prior = (episode.severity / (1.0 - episode.severity)).ln();
        let mut runs = vec![];
        let mut struck_rosters: FxHashMap<u32, f64> = FxHashMap::default();
        for (run, (begun, ended)) in range.clone().zip(lasting) {
            let exposed = (begun * (1.0 - ended) * episode.chance_inside[index.job[run as usize] as usize]).min(1.0);
            if exposed > REMOTE {
                let struck = 1.0 / (1.0 + (-prior - profile.log_odds(index, run)).exp());
                runs.push(Exposed { run, exposed, struck });
                if exposed * struck > 0.5 {
                    *struck_rosters.entry(index.roster[run as usize]).or_default() += 1.0;
                }
            }
        }
        let mut reached = vec![false; index.at.len()];
        runs.iter().for_each(|run| reached[run.run as usize] = run.exposed > 0.3);
        Exposure { index, runs, reached, misses: OnceCell::new(), struck_rosters: struck_rosters.into_iter().collect() }
    }

    pub fn reaches(&self, run: u32) -> bool {
        self.reached.get(run as usize).is_some_and(|&reached| reached)
    }

    pub fn struck_runs(&self) -> impl Iterator<Item = u32> {
        self.runs.iter().filter(|run| run.exposed * run.struck > 0.5).map(|run| run.run)
    }

    /// A quick, generous guess at [`Exposure::log_odds`] for a test with these hits in the struck runs.
    pub fn guess(&self, test: u32, hits_here: &[u32], hits_elsewhere: usize, noise: impl Fn(u32) -> f64) -> f64 {
        let rosters = self.index.rosters_of(test);
        let ran = self.struck_rosters.iter().filter(|(roster, _)| rosters.binary_search(roster).is_ok());
        let (hits, runs) = (hits_here.len() as f64, ran.map(|(_, runs)| runs).sum::<f64>());
        let share = (hits / runs).clamp(SHARES[0].0, 0.99);
        let usual = (hits_elsewhere as f64 + 0.3) / (self.index.runs_of_test(test) as f64 + 1.0);
        let lifts: f64 = hits_here.iter().map(|&run| lift(share, usual.max(noise(run)).min(0.9))).sum();
        lifts + (runs - hits).max(0.0) * (-share).ln_1p()
    }

    /// The stretch of the history that holds the exposed runs and a test's `own` episode.
    pub fn range(&self, own: Option<&Episode>) -> Range<u32> {
        let exposed = self.runs.first().zip(self.runs.last()).map_or(0..0, |(first, last)| first.run..last.run + 1);
        own.map_or(exposed.clone(), |own| exposed.start.min(own.window.start)..exposed.end.max(own.window.end))
    }

    /// For each leak, the log odds for the series being a member's, against its hits being chance or its `own`
    /// episode's. `background` has each job's runs that neither would explain.
    pub fn log_odds(
        &self,
        series: &[Point],
        own: Option<&Episode>,
        background: &[Counts],
        noise: impl Fn(u32) -> f64,
    ) -> ByLeak {
        let in_own = |run: u32| own.is_some_and(|own| own.covers(self.index, run));
        let usual = rates(background);
        let chance = |point: &Point| usual[point.job as usize].max(noise(point.run));

        let misses =
            self.misses.get_or_init(|| self.runs.iter().map(|run| run.risks().map(|risk| (-risk).ln_1p())).collect());
        let mut shared: [f64; MODELS] = from_fn(|model| SHARES[model % SHARES.len()].1.ln());
        let mut apart = BySeverity::default();
        let mut exposed = self.runs.iter().zip(misses).peekable();
        // A job in which the test never passed otherwise has nothing to say about what broke it.
        for point in series.iter().filter(|point| background[point.job as usize].passes > 0) {
            while exposed.next_if(|(run, _)| run.run < point.run).is_some() {}
            if let Some((run, miss)) = exposed.next_if(|(run, _)| run.run == point.run) {
                let terms = if point.hit { run.risks().map(|risk| lift(risk, chance(point))) } else { *miss };
                shared = from_fn(|model| shared[model] + terms[model]);
            }
            if in_own(point.run) {
                let terms = if point.hit { SEVERITIES.map(|q| lift(q, chance(point))) } else { *MISS };
                apart = from_fn(|q| apart[q] + terms[q]);
            }
        }
        let apart = own.map_or(f64::NEG_INFINITY, |own| over_severities(&apart) + own.log_prior + OWN_CAUSE);
        from_fn(|leak| log_sum(&shared[leak * SHARES.len()..][..SHARES.len()]) - log_sum(&[0.0, apart]))
    }
}

/// The log prior odds that a given test joins a group of `members`. Each member makes one more likelier.
pub fn log_prior(members: usize, tests: usize) -> f64 {
    (JOINERS * members as f64 / tests as f64).min(1.0).ln()
}

/// The likeliest set of new members. They are chosen together, because many tests that each fit a little are a
/// coincidence that none of them is alone.
pub fn choose(candidates: &[(u32, ByLeak)], members: usize, tests: usize) -> Vec<u32> {
    let mut best = (0.0, vec![]);
    for (leak, (_, leak_prior)) in LEAKS.into_iter().enumerate() {
        let mut ranked: Vec<(u32, f64)> = candidates.iter().map(|(test, odds)| (*test, odds[leak])).collect();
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
