//! Looks for an account of each failure in a payload's own runs, and weighs the failures that have none.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::baseline::Baseline;
use super::lineage::PayloadIndex;
use super::params::baseline::{FEWEST_RUNS, FEWEST_TESTS};
use super::params::own::{
    ACCIDENT_RATE, BURST_REPEAT_ONE_IN, BURST_SHARE, DOUBT_ODDS, PRIOR_ODDS, SMALLEST_BURST, SMALLEST_CROWD,
};
use super::runs::{Failed, Runs};
use super::symptom::{Symptom, Trial};
use super::usual::Usual;
use super::window;
use crate::facts::flake_proof::Proof;
use crate::model::{JobIndex, RunIndex, TestIndex};

/// What speaks against a payload in its own runs.
#[derive(Default)]
pub struct Doubts {
    /// The likely breaks with their odds, the likeliest first.
    pub symptoms: Vec<(f64, Symptom)>,
    /// The failures of tests with too few earlier runs to compare, each with how many passes it lacks.
    pub unknown: Vec<(RunIndex, TestIndex, usize)>,
    /// The outages, each with how many of the tests that it failed have no other result.
    pub outages: Vec<(RunIndex, usize)>,
}

/// The failures to weigh: those of the payload's runs in some legs, and of the runs that lead up to them.
pub struct Scales<'a> {
    runs: &'a Runs<'a>,
    payload: PayloadIndex,
    legs: Vec<JobIndex>,
    /// Each run with its age, oldest first, and with those of its failures that need an account.
    recent: Vec<(RunIndex, usize, Vec<&'a Failed<'a>>)>,
    /// How many tests the payload's runs ran, and the sum of that number over its legs.
    widths: [usize; 2],
    proofs: &'a dyn Fn(TestIndex) -> Vec<Proof<'a>>,
    known_proofs: RefCell<FxHashMap<TestIndex, Vec<Proof<'a>>>>,
    baseline: OnceCell<Baseline<'a>>,
    usual: RefCell<FxHashMap<(TestIndex, &'a str), Rc<Usual>>>,
}

impl<'a> Scales<'a> {
    /// The payload still has to run `lacking` tests. They count already, so that running them moves no odds.
    /// `needs_account` says whether a failure in a run of one of the `legs` is to be weighed. `proofs` gives those
    /// from reruns that a test is flaky.
    pub fn new(
        runs: &'a Runs<'a>,
        payload: PayloadIndex,
        (legs, lacking): (Vec<JobIndex>, usize),
        needs_account: impl Fn(RunIndex, &Failed) -> bool,
        proofs: &'a dyn Fn(TestIndex) -> Vec<Proof<'a>>,
    ) -> Scales<'a> {
        let failures = |run: RunIndex| runs.all[run].failed.iter().filter(|it| needs_account(run, it)).collect();
        let recent = Vec::from_iter(
            window::recent(runs, payload, &legs).into_iter().map(|(run, age)| (run, age, failures(run))),
        );
        let own = Vec::from_iter(recent.iter().filter(|it| it.1 == 0).map(|it| it.0));
        let size = |own: &[RunIndex]| runs.tests_of(own).count_ones(..).max(1);
        let widths = [size(&own), runs.by_leg(&own).iter().map(|(_, own)| size(own)).sum()]
            .map(|it| (it + lacking).max(FEWEST_TESTS));
        Scales {
            runs,
            payload,
            legs,
            recent,
            widths,
            proofs,
            known_proofs: RefCell::default(),
            baseline: OnceCell::new(),
            usual: RefCell::default(),
        }
    }

    /// It has at least all that concerns the `wanted` tests.
    pub fn doubts(&self, wanted: impl Fn(TestIndex) -> bool) -> Doubts {
        let mut doubts = Doubts::default();
        let mut symptoms = vec![];
        for test in self.suspects().into_iter().filter(|&test| wanted(test)) {
            let unknown = self.own().filter_map(|(run, failed)| self.lacking_passes(run, find(failed, test)?));
            let unknown = Vec::from_iter(unknown);
            if unknown.is_empty() {
                symptoms.push(self.single(test));
            }
            doubts.unknown.extend(unknown.into_iter().find(|it| it.2 > 0));
        }
        for (run, age, failed) in self.recent.iter().filter(|it| it.1 <= 1 && it.2.iter().any(|it| wanted(it.test))) {
            let is_news =
                *age == 0 || (self.runs.is_outage(*run, failed.len()) && failed.iter().all(|it| it.incident.is_none()));
            symptoms.extend(is_news.then(|| self.burst(*run, failed)).flatten());
        }
        for (run, failed) in self.own() {
            if self.runs.is_outage(run, failed.len()) {
                let others = self.own().filter(|&(other, failed)| {
                    self.runs.all[other].leg == self.runs.all[run].leg && !self.runs.is_outage(other, failed.len())
                });
                let shown = self.runs.tests_of(&Vec::from_iter(others.map(|it| it.0)));
                let unshown = failed.iter().filter(|it| self.runs.is_test(it.test) && !shown.contains(it.test.index()));
                doubts.outages.extend(Some((run, unshown.count())).filter(|it| it.1 > 0));
            }
        }
        doubts.symptoms = symptoms.into_iter().map(|it| (it.odds(), it)).filter(|it| it.0 >= DOUBT_ODDS).collect();
        doubts.symptoms.sort_by(|a, b| b.0.total_cmp(&a.0));
        doubts
    }

    fn own(&self) -> impl Iterator<Item = (RunIndex, &[&'a Failed<'a>])> {
        self.recent.iter().filter(|it| it.1 == 0).map(|(run, _, failed)| (*run, &failed[..]))
    }

    /// The tests that the payload failed, and those that its ancestors failed too often for one pass to clear. An incident
    /// speaks for the failures that it covers.
    fn suspects(&self) -> BTreeSet<TestIndex> {
        let (mut suspects, mut failures) = (BTreeSet::new(), FxHashMap::<TestIndex, usize>::default());
        for (_, age, failed) in self.recent.iter().filter(|it| it.1 == 0 || !self.runs.is_outage(it.0, it.2.len())) {
            for failed in failed.iter().filter(|it| *age == 0 || it.incident.is_none()) {
                let count = failures.entry(failed.test).or_default();
                *count += 1;
                suspects.extend((*age == 0 || *count == 2).then_some(failed.test));
            }
        }
        suspects.retain(|&test| self.own().any(|(run, _)| self.runs.ran(run, test)));
        suspects
    }

    fn baseline(&self) -> &Baseline<'a> {
        self.baseline.get_or_init(|| {
            Baseline::new(self.runs, window::pasts(self.runs, self.payload, &self.legs), self.widths[1])
        })
    }

    fn usual(&self, failed: &Failed<'a>) -> Rc<Usual> {
        let work_out = || {
            let mut known = self.known_proofs.borrow_mut();
            let proofs = known.entry(failed.test).or_insert_with(|| (self.proofs)(failed.test));
            Rc::new(Usual::new(self.baseline(), failed.test, failed.way, proofs))
        };
        self.usual.borrow_mut().entry((failed.test, failed.way)).or_insert_with(work_out).clone()
    }

    /// Whether neither a run's leg nor the test has enough of a past to weigh its failure.
    fn is_unknown(&self, run: RunIndex, failed: &Failed) -> bool {
        let is_young = self.baseline().runs_of(self.runs.all[run].leg) < FEWEST_RUNS;
        let results = || self.baseline().results_of(failed.test).map(|it| it.1 as usize).sum::<usize>();
        failed.chronic.is_some() || (is_young && results() < FEWEST_RUNS)
    }

    /// For a failure that cannot be weighed, how many more passes the test needs in that leg to have as many as failures.
    fn lacking_passes(&self, run: RunIndex, failed: &Failed) -> Option<(RunIndex, TestIndex, usize)> {
        let (runs, test) = (self.runs, failed.test);
        let results = self.own().filter(|it| runs.all[it.0].leg == runs.all[run].leg && runs.ran(it.0, test));
        let lacking: isize = results.map(|(other, _)| if runs.passed(other, test) { -1 } else { 1 }).sum();
        self.is_unknown(run, failed).then_some((run, test, lacking.max(0) as usize))
    }

    fn single(&self, test: TestIndex) -> Symptom {
        let mut trials = vec![];
        for &(run, age, ref failures) in &self.recent {
            let leg = self.runs.all[run].leg;
            if let Some(failed) = find(failures, test) {
                // An outage says little about any one test. It is weighed as a burst.
                let hit = || Trial { run, leg, age, hit: true, usual: self.usual(failed).rate(leg) };
                trials.extend((!self.runs.is_outage(run, failures.len())).then(hit));
            } else if self.runs.passed(run, test) {
                trials.push(Trial { run, leg, age, hit: false, usual: 0.0 });
            }
        }
        // The prior is shared among all tests, since the break could have been in any of them.
        Symptom { tests: vec![test], priors: self.widths.map(|width| PRIOR_ODDS / width as f64), trials }
    }

    /// The steady tests that one run failed, if they are several. In a crowd, flakes count too.
    fn burst(&self, run: RunIndex, failed: &[&'a Failed<'a>]) -> Option<Symptom> {
        let is_crowd = failed.len() >= SMALLEST_BURST && is_crowd(failed.len(), self.baseline().most_failures());
        let is_steady = |it: &&Failed<'a>| !self.is_unknown(run, it) && (is_crowd || !self.usual(it).is_flaky);
        let burst = Vec::from_iter(failed.iter().copied().filter(|_| failed.len() >= SMALLEST_BURST).filter(is_steady));
        if burst.len() < SMALLEST_BURST {
            return None;
        }
        let rates: BTreeMap<JobIndex, f64> = self.baseline().burst_rates(&burst);
        let least = if self.runs.is_most_of(run, failed.len()) { ACCIDENT_RATE } else { 0.0 };
        let enough = (burst.len() / BURST_REPEAT_ONE_IN).max(SMALLEST_BURST);
        let trial = |&(run, age, ref failed): &(RunIndex, usize, Vec<&'a Failed<'a>>)| {
            let hit = burst.iter().filter(|it| find(failed, it.test).is_some()).nth(enough - 1).is_some();
            let passed = || burst.iter().filter(|it| self.runs.passed(run, it.test)).nth(enough - 1).is_some();
            let leg = self.runs.all[run].leg;
            (hit || passed()).then(|| Trial { run, leg, age, hit, usual: rates[&leg].max(least) })
        };
        let priors = self.widths.map(|width| PRIOR_ODDS * BURST_SHARE * self.widths[0] as f64 / width as f64);
        Some(Symptom {
            tests: burst.iter().map(|it| it.test).collect(),
            priors,
            trials: self.recent.iter().filter_map(trial).collect(),
        })
    }
}

/// Whether so many tests failed in one run that their being flakes is no account. No earlier run had more than `most`.
pub fn is_crowd(failed: usize, most: usize) -> bool {
    failed >= SMALLEST_CROWD && failed > 2 * most
}

fn find<'a>(failures: &[&'a Failed<'a>], test: TestIndex) -> Option<&'a Failed<'a>> {
    failures.binary_search_by_key(&test, |it| it.test).ok().map(|place| failures[place])
}
