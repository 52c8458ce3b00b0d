//! How often a test fails in one way without a break.

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::{Baseline, occasions, rates};
use super::params::baseline::{OWN_WEIGHT, PAYLOADS_FOR_AN_OCCASION};
use super::params::own::ACCIDENT_RATE;
use crate::facts::flake_proof::{self, Proof};
use crate::facts::flaky::{FEWEST_OCCASIONS, FEWEST_OF_A_WAY, LEAST_RATE};
use crate::facts::way;
use crate::model::{Counts, JobIndex, TestIndex};

pub struct Usual {
    /// It keeps failing so.
    pub is_flaky: bool,
    /// Empty unless it is flaky.
    rates: BTreeMap<JobIndex, f64>,
    least: f64,
}

impl Usual {
    /// For `test` failing in this `way`. `proofs` are those from reruns that it is flaky.
    pub fn new(baseline: &Baseline, test: TestIndex, way: &str, proofs: &[Proof]) -> Usual {
        let (runs, strays, spells) = (baseline.runs, &baseline.strays, baseline.spells_of(test));
        let ways = spells.iter().flat_map(|spell| spell.ways.iter().copied()).chain(proofs.iter().map(|it| it.way));
        let ways = BTreeSet::from_iter(ways);
        let alike = way::alike(way, &ways);
        let alike_spells = || spells.iter().copied().filter(|it| it.ways.iter().any(|way| alike.contains(way)));
        // The baseline has main's proofs too, apart from the newest, so those cannot be added to its occasions.
        let count = |spells: usize, proofs: Vec<&Proof>| {
            let in_prs = flake_proof::unrelated(proofs.iter().copied().filter(|proof| proof.run.pr.is_some()));
            (spells + in_prs).max(flake_proof::unrelated(proofs))
        };
        let alike_proofs = || proofs.iter().filter(|proof| alike.contains(&proof.way));
        let in_way = count(occasions(alike_spells()), alike_proofs().collect());
        let in_all = count(occasions(spells.iter().copied()), proofs.iter().collect());
        let has_new_number = alike.is_empty() && ways.iter().any(|other| way::differ_in_a_number(way, other));
        let is_of_accidents = strays.is_of_accidents(way) && !has_new_number;

        let retried = baseline.retried.get(&test).map_or(&[][..], Vec::as_slice);
        let shows = |other: &&&str| way::retry_shows(other, way) && way::is_known(way, &BTreeSet::from([**other]));
        let (retries, has_failed) = (retried.iter().filter(shows).count(), !spells.is_empty() || !retried.is_empty());
        let clean = |(leg, runs)| (leg, if has_failed { Counts { runs, passes: runs } } else { Counts::default() });
        let mut counts = BTreeMap::from_iter(baseline.results_of(test).map(clean));
        let counts_too = |other: &&&str| alike.contains(other) || (is_of_accidents && strays.is_of_accidents(other));
        for spell in &spells {
            counts.entry(spell.leg).or_default().passes -= spell.ways.iter().filter(counts_too).count() as u32;
        }
        let all: Counts = counts.values().copied().sum();

        // A short past cannot have many occasions, so there a proof stands in for them.
        let is_proven = retries > 0
            || alike_proofs().any(|proof| proof.run.pr.is_some())
            || alike_spells().any(|spell| baseline.is_proven(test, spell));
        let in_short_past = 1 + baseline.payloads / PAYLOADS_FOR_AN_OCCASION;
        let enough = if is_proven { in_short_past.min(FEWEST_OCCASIONS) } else { FEWEST_OCCASIONS };
        let enough_in_way = if is_of_accidents { 1 } else { FEWEST_OF_A_WAY.min(enough) };
        let mostly_fails = spells.len() > 1 && all.failures() * 2 > all.runs && counts.values().any(|it| it.passes > 1);
        let is_flaky = (in_all >= enough && in_way >= enough_in_way) || mostly_fails;

        // A test that needs a retry at some rate fails both tries at the square of it.
        let retry_rate = if retries >= enough { retries as f64 / f64::from(all.runs) } else { 0.0 };
        let stray = if runs.is_test(test) { strays.rate(way) } else { ACCIDENT_RATE }.max(retry_rate.powi(2));
        let own_strays = if is_of_accidents { in_all } else { in_way } as f64;
        let shrunk = stray * (own_strays + OWN_WEIGHT) / (stray * f64::from(all.runs) + OWN_WEIGHT);
        let proven_rate = if is_flaky && alike_proofs().next().is_some() { LEAST_RATE } else { 0.0 };
        let least = [stray, shrunk, proven_rate, strays.assumed(in_way)].into_iter().fold(0.0, f64::max).min(1.0);
        Usual { rates: if is_flaky { rates(&counts, 0.0, 1.0) } else { BTreeMap::new() }, least, is_flaky }
    }

    pub fn rate(&self, leg: JobIndex) -> f64 {
        self.rates.get(&leg).map_or(self.least, |rate| rate.max(self.least))
    }
}
