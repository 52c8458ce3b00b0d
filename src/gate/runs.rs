//! The runs of main in all releases as one record, so that a new job or release can borrow the past of the same tests.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use fixedbitset::FixedBitSet;
use index_vec::IndexVec;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lineage::{Lineage, PayloadIndex, PerPayload};
use super::policy::Policy;
use super::{Input, chronic, cover, set_aside};
use crate::facts::outage::Outages;
use crate::facts::quarantine::Cover;
use crate::facts::{revisits, run_size};
use crate::model::{
    History, HistoryRun, Job, JobIndex, OVERALL, OWN_VERDICT, PerJob, PerRun, PerTest, RunIndex, TestIndex, UNKNOWN,
};

/// A set of tests, by their indices in [`Runs::tests`].
pub type Tests = Arc<FixedBitSet>;

/// A job under one set of variants, in one release.
pub struct Leg<'a> {
    pub job: &'a Job,
    pub history: &'a History,
    label: String,
    /// Ascending.
    pub runs: Vec<RunIndex>,
}

/// A failure of a test in a run.
#[derive(Clone, Copy)]
pub struct Failed<'a> {
    pub test: TestIndex,
    /// See [`crate::facts::way`].
    pub way: &'a String,
    /// The place in [`Input::incidents`] of one that covers it.
    pub incident: Option<u32>,
    /// That incident's waiver, or the test's quarantine, covers this way of failing.
    pub is_waived: bool,
    /// For a test that has failed in this job since the history began, how many earlier runs show that.
    pub chronic: Option<u32>,
    /// See [`revisits::misleading`].
    pub is_revisit: bool,
}

pub struct Run<'a> {
    pub facts: &'a HistoryRun,
    pub leg: JobIndex,
    pub payload: Option<PayloadIndex>,
    /// Runs with the same number ran the same rows.
    pub roster: usize,
    /// How many tests it ran. Steps and its own verdict are no tests.
    pub tests: usize,
    /// By test. If only steps failed, one of them stands for the run.
    pub failed: Vec<Failed<'a>>,
    pub has_failed_step: bool,
    /// The tests that passed on a retry.
    pub retried: Vec<Failed<'a>>,
    /// Its number in its own history, and that history's place in [`Runs::outages`].
    origin: (RunIndex, usize),
}

impl<'a> Run<'a> {
    pub fn failure(&self, test: TestIndex) -> Option<&Failed<'a>> {
        self.failed.binary_search_by_key(&test, |it| it.test).ok().map(|place| &self.failed[place])
    }

    /// Whether nothing failed in it but what always has.
    pub fn is_clean(&self) -> bool {
        self.failed.iter().all(|failed| failed.chronic.is_some())
    }

    /// The same, but for what is waived. It may have stopped at such a failure.
    pub fn is_tolerated(&self) -> bool {
        self.failed.iter().all(|failed| failed.chronic.is_some() || failed.is_waived)
    }
}

/// The rows of a run, and those of them that are tests.
struct Roster<'a> {
    rows: &'a [TestIndex],
    history: usize,
    sets: OnceLock<(Tests, Tests)>,
}

pub struct Runs<'a> {
    pub lineage: Lineage<'a>,
    /// Ascending.
    pub tests: PerTest<&'a str>,
    pub legs: PerJob<Leg<'a>>,
    /// By the age of their code, and then by start.
    pub all: PerRun<Run<'a>>,
    pub of_payload: PerPayload<Vec<RunIndex>>,
    /// Each payload's nearest ancestor that has a run.
    tested_parents: PerPayload<Option<PayloadIndex>>,
    /// The rows for jobs and CI steps, and the run's own verdict.
    no_tests: FixedBitSet,
    /// For each incident, the jobs and ids of the runs in which its tests failed only as they did before it.
    pub flaked: Vec<FxHashSet<(&'a str, &'a str)>>,
    pub quarantines: FxHashMap<TestIndex, Cover<'a>>,
    /// For each leg, a number that it shares with those whose names differ only in numbers.
    pub families: PerJob<usize>,
    /// For each leg, the numbers of the words in its name and variants.
    words: PerJob<FixedBitSet>,
    rosters: Vec<Roster<'a>>,
    /// For each history, the index here of each of its tests.
    numbers: Vec<PerTest<TestIndex>>,
    outages: Vec<Outages<'a>>,
    skips: &'a FxHashMap<u64, Vec<String>>,
}

impl<'a> Runs<'a> {
    pub fn new(input: &'a Input<'a>, policy: &Policy) -> Runs<'a> {
        let histories = Vec::from_iter(input.histories.iter().filter(|history| !history.presubmits));
        let names = BTreeSet::from_iter(histories.iter().flat_map(|it| it.tests.iter().map(String::as_str)));
        let lineage = Lineage::new(&input.payloads);
        let mut runs = Runs {
            of_payload: lineage.payloads.iter().map(|_| vec![]).collect(),
            lineage,
            tests: names.into_iter().collect(),
            legs: IndexVec::new(),
            all: IndexVec::new(),
            tested_parents: IndexVec::new(),
            no_tests: FixedBitSet::new(),
            flaked: vec![],
            quarantines: FxHashMap::default(),
            families: IndexVec::new(),
            words: IndexVec::new(),
            rosters: vec![],
            numbers: vec![],
            outages: vec![],
            skips: &input.skips,
        };
        histories.into_iter().for_each(|history| runs.add(history, policy));
        let mut families = FxHashMap::default();
        for leg in &runs.legs {
            let words = Vec::from_iter(leg.job.name.split(|c: char| c.is_ascii_digit()).filter(|it| !it.is_empty()));
            let next = families.len();
            runs.families.push(*families.entry(words).or_insert(next));
        }
        let mut numbers = FxHashMap::default();
        for Leg { job: Job { name, variants }, .. } in &runs.legs {
            let texts = variants.values().filter(|value| *value != UNKNOWN).chain([name]);
            let words = texts.flat_map(|text| text.split(|c: char| !c.is_alphabetic())).filter(|it| !it.is_empty());
            let number = |word| {
                let next = numbers.len();
                *numbers.entry(word).or_insert(next)
            };
            runs.words.push(words.map(number).collect());
        }
        runs.all.sort_by_key(|run| (run.facts.at, run.facts.started_at));
        for (index, run) in runs.all.iter_enumerated() {
            runs.legs[run.leg].runs.push(index);
            run.payload.into_iter().for_each(|payload| runs.of_payload[payload].push(index));
        }
        for payload in runs.lineage.payloads.indices() {
            let tested =
                |it: PayloadIndex| if runs.of_payload[it].is_empty() { runs.tested_parents[it] } else { Some(it) };
            let parent = runs.lineage.parent(payload).and_then(tested);
            runs.tested_parents.push(parent);
        }
        cover::mark(&mut runs, input.incidents);
        let covers = Cover::of_all(&input.quarantines, input.histories, &policy.steps);
        runs.quarantines = covers.into_iter().filter_map(|(test, cover)| Some((runs.test(test)?, cover))).collect();
        set_aside::mark(&mut runs);
        chronic::mark(&mut runs);
        runs
    }

    fn add(&mut self, history: &'a History, policy: &Policy) {
        let numbers: Vec<_> = history.tests.raw.par_iter().filter_map(|name| self.test(name)).collect();
        let (numbers, place) = (PerTest::from_vec(numbers), self.numbers.len());
        let is_step = run_size::step_rows(history, &policy.steps);
        let rows = run_size::tests_run(history, &is_step);
        let own_verdict = history.test_index(OWN_VERDICT);
        let steps = history.tests.indices().filter(|&test| is_step[test]);
        self.no_tests.extend(steps.chain(own_verdict).map(|test| numbers[test].index()));

        let misleading = revisits::misleading(history);
        let mut results = history.per_run((vec![], vec![], None));
        for (test, failures) in history.failures.iter_enumerated() {
            for failure in failures {
                let way = history.way(test, failure);
                let is_revisit = misleading.contains(&(failure.run, test));
                let result =
                    Failed { test: numbers[test], way, incident: None, is_waived: false, chronic: None, is_revisit };
                let (failed, retried, step) = &mut results[failure.run];
                match (is_step[test], failure.flake) {
                    (false, false) => failed.push(result),
                    (false, true) => retried.push(result),
                    (true, false) if step.is_none() || history.tests[test] == OVERALL => *step = Some(result),
                    (true, _) => {}
                }
            }
        }
        let (first_leg, first_roster) = (self.legs.next_idx(), self.rosters.len());
        for ((index, facts), (failed, retried, step)) in history.runs.iter_enumerated().zip(results) {
            self.all.push(Run {
                facts,
                leg: first_leg + facts.job,
                payload: facts.payload.as_deref().and_then(|name| self.lineage.find(name)),
                roster: first_roster + facts.roster as usize,
                tests: rows[index] - usize::from(own_verdict.is_some_and(|row| history.ran(facts, row))),
                has_failed_step: step.is_some(),
                failed: if failed.is_empty() { Vec::from_iter(step) } else { failed },
                retried,
                origin: (index, place),
            });
        }
        let jobs = history.jobs.iter().zip(history.job_labels());
        self.legs.extend(jobs.map(|(job, label)| Leg { job, history, label, runs: vec![] }));
        self.rosters.extend(history.rosters.iter().map(|rows| Roster { rows, history: place, sets: OnceLock::new() }));
        self.outages.push(Outages::new(history, &is_step, rows));
        self.numbers.push(numbers);
    }

    pub fn test(&self, name: &str) -> Option<TestIndex> {
        self.tests.binary_search(&name).ok()
    }

    pub fn is_test(&self, row: TestIndex) -> bool {
        !self.no_tests.contains(row.index())
    }

    pub fn job_of(&self, run: RunIndex) -> &'a Job {
        self.legs[self.all[run].leg].job
    }

    /// A leg's name, with its variants if another leg of its release has that name too.
    pub fn label(&self, leg: JobIndex) -> String {
        self.legs[leg].label.clone()
    }

    /// Whether two legs look like shards of one job: their names differ only in numbers.
    pub fn are_shards(&self, a: JobIndex, b: JobIndex) -> bool {
        self.families[a] == self.families[b]
    }

    /// Whether one leg's name and variants have all the words of the other's, whatever their numbers.
    pub fn are_akin(&self, a: JobIndex, b: JobIndex) -> bool {
        self.words[a].is_subset(&self.words[b]) || self.words[b].is_subset(&self.words[a])
    }

    /// The most tests that failed in one of these runs, outside incidents and outages.
    pub fn most_failures(&self, runs: impl Iterator<Item = RunIndex>) -> usize {
        let failures = |run: RunIndex| {
            self.all[run].failed.iter().filter(|it| it.incident.is_none() && it.chronic.is_none()).count()
        };
        runs.map(|run| (run, failures(run))).filter(|it| !self.is_outage(it.0, it.1)).map(|it| it.1).max().unwrap_or(0)
    }

    /// Whether the run has a result for a test or any other row.
    pub fn ran(&self, run: RunIndex, row: TestIndex) -> bool {
        self.sets(run).0.contains(row.index())
    }

    pub fn passed(&self, run: RunIndex, row: TestIndex) -> bool {
        self.ran(run, row) && self.all[run].failure(row).is_none()
    }

    pub fn has_results(&self, run: RunIndex) -> bool {
        !self.rosters[self.all[run].roster].rows.is_empty()
    }

    /// The tests that any of these runs ran.
    pub fn tests_of(&self, runs: &[RunIndex]) -> Tests {
        let mut sets = runs.iter().map(|&run| &self.sets(run).1);
        let mut all = sets.next().cloned().unwrap_or_default();
        for set in sets {
            if !set.is_subset(&all) {
                Arc::make_mut(&mut all).union_with(set);
            }
        }
        all
    }

    fn sets(&self, run: RunIndex) -> &(Tests, Tests) {
        let Roster { rows, history, sets } = &self.rosters[self.all[run].roster];
        sets.get_or_init(|| {
            let mut all = FixedBitSet::with_capacity(self.tests.len());
            rows.iter().for_each(|&row| all.insert(self.numbers[*history][row].index()));
            let all = Arc::new(all);
            let mut tests = all.clone();
            if !all.is_disjoint(&self.no_tests) {
                Arc::make_mut(&mut tests).difference_with(&self.no_tests);
            }
            (all, tests)
        })
    }

    /// The tests that these runs skipped in so many words, among those that have ever failed.
    pub fn skipped(&self, runs: &[RunIndex]) -> FxHashSet<TestIndex> {
        let sets = runs.iter().filter_map(|&run| self.skips.get(&self.all[run].facts.skip_set?));
        sets.flatten().filter_map(|name| self.test(name)).collect()
    }

    /// Whether the run would be an outage if only `failed` tests had failed in it.
    pub fn is_outage(&self, run: RunIndex, failed: usize) -> bool {
        let (run, history) = self.all[run].origin;
        self.outages[history].would_contain(run, failed)
    }

    /// Whether `failed` tests are so many of the run's that they would make an outage in any job.
    pub fn is_most_of(&self, run: RunIndex, failed: usize) -> bool {
        let (run, history) = self.all[run].origin;
        self.outages[history].is_most_of(run, failed)
    }

    /// The ancestors of a payload that have a run, the nearest first.
    pub fn tested_ancestors(&self, payload: PayloadIndex) -> impl Iterator<Item = PayloadIndex> {
        std::iter::successors(self.tested_parents[payload], |&it| self.tested_parents[it])
    }

    /// These runs by leg, each leg's in their order.
    pub fn by_leg(&self, runs: &[RunIndex]) -> Vec<(JobIndex, Vec<RunIndex>)> {
        let mut runs = runs.to_vec();
        runs.sort_by_key(|&run| self.all[run].leg);
        let legs = runs.chunk_by(|&a, &b| self.all[a].leg == self.all[b].leg);
        legs.map(|runs| (self.all[runs[0]].leg, runs.to_vec())).collect()
    }
}
