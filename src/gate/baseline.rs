//! What went wrong in the earlier runs of a payload's jobs: each test's failures, several steady tests that failed at
//! once (a burst), and outages.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::params::baseline::{
    ASSUMED_FAILURES, BORROWED_RUNS, COMPARABLE_BURST, INDEPENDENT_TESTS, LEAST_BURST_RATE, LEAST_OF_POOLED, LONG_SPELL,
};
use super::params::own::SMALLEST_BURST;
use super::runs::{Failed, Runs};
use super::strays::Strays;
use crate::facts::flaky::FEWEST_OCCASIONS;
use crate::facts::way::signature;
use crate::model::stats::median;
use crate::model::{Counts, JobIndex, RunIndex, TestIndex, Time};

/// Failures of one test in one leg, with no pass between them.
pub struct Spell<'a> {
    pub leg: JobIndex,
    /// The age of the code on which it began.
    since: Time,
    /// The place of its last run among the leg's ordinary runs.
    last: usize,
    pub ways: Vec<&'a str>,
}

/// One leg's earlier runs that have results.
struct Past {
    ordinary: Vec<RunIndex>,
    outages: Vec<RunIndex>,
    /// For each ordinary run, how many steady tests began to fail in it.
    bursts: Vec<usize>,
    /// One of the ordinary runs that ran the same rows, and how many they are.
    alike: Vec<(RunIndex, u32)>,
}

pub struct Baseline<'a> {
    pub runs: &'a Runs<'a>,
    legs: BTreeMap<JobIndex, Past>,
    spells: FxHashMap<TestIndex, Vec<Spell<'a>>>,
    /// The ways in which each test failed before a retry.
    pub retried: FxHashMap<TestIndex, Vec<&'a str>>,
    most_failures: OnceCell<usize>,
    /// How many payloads the past has.
    pub payloads: usize,
    pub strays: Strays<'a>,
}

impl<'a> Baseline<'a> {
    /// `pasts` has each leg's earlier runs, oldest first.
    pub fn new(runs: &'a Runs<'a>, pasts: BTreeMap<JobIndex, Vec<RunIndex>>, width: usize) -> Baseline<'a> {
        let ages = BTreeSet::from_iter(pasts.values().flatten().map(|&run| runs.all[run].facts.at));
        let mut baseline = Baseline {
            runs,
            legs: BTreeMap::new(),
            spells: FxHashMap::default(),
            retried: FxHashMap::default(),
            most_failures: OnceCell::new(),
            payloads: ages.len(),
            strays: Strays::default(),
        };
        let results = pasts.values().flatten().map(|&run| runs.all[run].tests).sum();
        pasts.into_iter().for_each(|(leg, past)| baseline.add(leg, past));
        baseline.count_strays();
        baseline.strays.close(results, ages.len(), width);
        baseline
    }

    /// The failures of a run that show what is usual. An incident's do not, nor do others in the same way beside them,
    /// nor those of old code that may be one break of today.
    fn plain_failures(&self, run: RunIndex) -> impl Iterator<Item = &'a Failed<'a>> + use<'a> {
        let failed = &self.runs.all[run].failed;
        let covered = BTreeSet::from_iter(failed.iter().filter(|it| it.incident.is_some()).map(|it| signature(it.way)));
        failed.iter().filter(move |it| {
            it.incident.is_none() && !it.is_revisit && (it.way.is_empty() || !covered.contains(signature(it.way)))
        })
    }

    fn add(&mut self, leg: JobIndex, past: Vec<RunIndex>) {
        let runs = self.runs;
        let is_outage =
            |&run: &RunIndex| runs.is_outage(run, self.plain_failures(run).filter(|it| it.chronic.is_none()).count());
        let (outages, ordinary): (Vec<_>, Vec<_>) = past.into_iter().partition(is_outage);
        for (place, &run) in ordinary.iter().enumerate() {
            for retried in &runs.all[run].retried {
                self.retried.entry(retried.test).or_default().push(retried.way);
                self.strays.add_retry(retried.way);
            }
            for failed in self.plain_failures(run) {
                let spells = self.spells.entry(failed.test).or_default();
                let has_passed =
                    |spell: &Spell| ordinary[spell.last + 1..place].iter().any(|&it| runs.passed(it, failed.test));
                match spells.last_mut().filter(|spell| spell.leg == leg && !has_passed(spell)) {
                    Some(spell) => {
                        spell.last = place;
                        spell.ways.push(failed.way);
                    }
                    None => {
                        spells.push(Spell { leg, since: runs.all[run].facts.at, last: place, ways: vec![failed.way] })
                    }
                }
            }
        }
        let mut alike = BTreeMap::new();
        ordinary.iter().for_each(|&run| alike.entry(runs.all[run].roster).or_insert((run, 0)).1 += 1);
        let alike = alike.into_values().collect();
        self.legs.insert(leg, Past { bursts: vec![0; ordinary.len()], alike, ordinary, outages });
    }

    fn count_strays(&mut self) {
        let mut of_run = BTreeMap::<(JobIndex, usize), Vec<&Spell>>::new();
        for (&test, spells) in self.spells.iter().filter(|(test, _)| self.runs.is_test(**test)) {
            let is_steady = occasions(spells) < FEWEST_OCCASIONS;
            for spell in spells.iter().filter(|spell| spell.ways.len() == 1) {
                let Some(past) = self.legs.get_mut(&spell.leg) else { continue };
                let failed = self.runs.all[past.ordinary[spell.last]].failure(test);
                if !is_steady {
                    self.strays.add_failure(spell.ways[0], spell.since, 0.0);
                } else if failed.is_some_and(|it| it.chronic.is_none()) {
                    past.bursts[spell.last] += 1;
                    let is_alone = spells.iter().filter(|other| other.since == spell.since).count() == 1;
                    of_run.entry((spell.leg, spell.last)).or_default().extend(is_alone.then_some(spell));
                }
            }
        }
        // One run with many strays had one accident, so it counts for no more than a bad ordinary run.
        let usual = |past: &Past| median(&mut Vec::from_iter(past.bursts.iter().map(|&it| it as f64))).unwrap_or(0.0);
        let most = BTreeMap::from_iter(self.legs.iter().map(|(&leg, past)| (leg, 1.0 + 2.0 * usual(past))));
        for ((leg, _), strays) in of_run {
            let weight = (most[&leg] / strays.len() as f64).min(1.0);
            strays.iter().for_each(|stray| self.strays.add_failure(stray.ways[0], stray.since, weight));
        }
    }

    /// How many earlier runs a leg has.
    pub fn runs_of(&self, leg: JobIndex) -> usize {
        self.legs.get(&leg).map_or(0, |past| past.ordinary.len() + past.outages.len())
    }

    /// How many results `test` has in each leg's ordinary runs.
    pub fn results_of(&self, test: TestIndex) -> impl Iterator<Item = (JobIndex, u32)> {
        let results = move |past: &Past| past.alike.iter().filter(|it| self.runs.ran(it.0, test)).map(|it| it.1).sum();
        self.legs.iter().map(move |(&leg, past)| (leg, results(past)))
    }

    /// The spells of `test`, but for a long one that has not ended. That is a break, whatever came before it.
    pub fn spells_of(&self, test: TestIndex) -> Vec<&Spell<'a>> {
        let has_ended = |spell: &&Spell| {
            let mut later = self.legs[&spell.leg].ordinary[spell.last + 1..].iter();
            spell.ways.len() < LONG_SPELL || later.any(|&run| self.runs.passed(run, test))
        };
        self.spells.get(&test).into_iter().flatten().filter(has_ended).collect()
    }

    /// Whether `test` also passed in the leg of one of its spells, on the payload on which that ended.
    pub fn is_proven(&self, test: TestIndex, spell: &Spell) -> bool {
        let (runs, last) = (self.runs, self.legs[&spell.leg].ordinary[spell.last]);
        let mut beside = runs.all[last].payload.into_iter().flat_map(|payload| &runs.of_payload[payload]);
        beside.any(|&run| runs.all[run].leg == spell.leg && runs.passed(run, test))
    }

    pub fn most_failures(&self) -> usize {
        *self
            .most_failures
            .get_or_init(|| self.runs.most_failures(self.legs.values().flat_map(|past| &past.ordinary).copied()))
    }

    /// For each leg, the chance that a run fails about as many steady tests as these, or more. An earlier outage counts
    /// only where it failed these tests in the same way, so that it excuses no other break.
    pub fn burst_rates(&self, burst: &[&Failed]) -> BTreeMap<JobIndex, f64> {
        let assumed = ASSUMED_FAILURES / burst.len().clamp(1, INDEPENDENT_TESTS).pow(2) as f64;
        let comparable = burst.len().div_ceil(COMPARABLE_BURST).max(SMALLEST_BURST);
        let mut rates = self.run_rates(assumed, |past| {
            let outages = past.outages.iter().map(|&run| burst.iter().filter(|it| self.failed_alike(run, it)).count());
            past.bursts.iter().copied().chain(outages).filter(|&burst| burst >= comparable).count()
        });
        // Strays also meet by chance.
        let past = || self.legs.values().flat_map(|past| &past.bursts);
        let stray = past().filter(|&&burst| burst > 0).count() as f64 / (past().count() + 1) as f64;
        let by_chance = if burst.len() <= INDEPENDENT_TESTS { stray.powi(burst.len() as i32) } else { 0.0 };
        rates.values_mut().for_each(|rate| *rate = rate.max(by_chance).max(LEAST_BURST_RATE));
        rates
    }

    fn failed_alike(&self, run: RunIndex, failed: &Failed) -> bool {
        self.runs.all[run]
            .failure(failed.test)
            .is_some_and(|other| other.way.is_empty() || signature(other.way) == signature(failed.way))
    }

    fn run_rates(&self, assumed: f64, hits: impl Fn(&Past) -> usize) -> BTreeMap<JobIndex, f64> {
        let count = |(&leg, past): (&JobIndex, &Past)| {
            let runs = self.runs_of(leg);
            (leg, Counts { runs: runs as u32, passes: (runs - hits(past)) as u32 })
        };
        rates(&self.legs.iter().map(count).collect(), assumed, 1.0)
    }
}

/// On how many payloads these spells began. A long one is more likely a break, and counts for a fraction.
pub fn occasions<'a>(spells: impl IntoIterator<Item = &'a Spell<'a>>) -> usize {
    let mut is_short = BTreeMap::<Time, bool>::new();
    spells.into_iter().for_each(|spell| *is_short.entry(spell.since).or_default() |= spell.ways.len() < LONG_SPELL);
    let short = is_short.values().filter(|&&it| it).count();
    short + (is_short.len() - short) / LONG_SPELL
}

/// Each leg's rate of failure, shrunk toward the pooled rate of all legs. The pooled rate has a prior of `failures`
/// in `runs`.
pub fn rates(counts: &BTreeMap<JobIndex, Counts>, failures: f64, runs: f64) -> BTreeMap<JobIndex, f64> {
    let all: Counts = counts.values().copied().sum();
    let pooled = (f64::from(all.failures()) + failures) / (f64::from(all.runs) + runs);
    let rate = |own: &Counts| {
        let shrunk = (f64::from(own.failures()) + BORROWED_RUNS * pooled) / (f64::from(own.runs) + BORROWED_RUNS);
        shrunk.max(pooled * LEAST_OF_POOLED).min(1.0)
    };
    counts.iter().map(|(&leg, own)| (leg, rate(own))).collect()
}
