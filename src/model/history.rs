//! One release's results in the compact form that analysis works on: which run ran which tests, and what went wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use index_vec::{IndexVec, define_index_type, index_vec};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{DAY, Finding, Measured, Reading, Time, Variants};

define_index_type! {
    /// A test's position in [`History::tests`].
    #[derive(Default)]
    pub struct TestIndex = u32;
    DISABLE_MAX_INDEX_CHECK = true;
}

define_index_type! {
    /// A run's position in [`History::runs`]. A lower index means older code under test, or the same code.
    #[derive(Default)]
    pub struct RunIndex = u32;
    DISABLE_MAX_INDEX_CHECK = true;
}

define_index_type! {
    /// A job's position in [`History::jobs`].
    #[derive(Default)]
    pub struct JobIndex = u32;
    DISABLE_MAX_INDEX_CHECK = true;
}

/// One value for each test of a history.
pub type PerTest<T> = IndexVec<TestIndex, T>;
/// One value for each run of a history.
pub type PerRun<T> = IndexVec<RunIndex, T>;
/// One value for each job of a history.
pub type PerJob<T> = IndexVec<JobIndex, T>;

impl RunIndex {
    pub const FIRST: RunIndex = RunIndex::from_raw_unchecked(0);

    /// Iterates over `range`. Stable Rust can do that by itself only for the built-in integers.
    #[inline]
    pub fn each(range: Range<RunIndex>) -> impl DoubleEndedIterator<Item = RunIndex> + Clone {
        (range.start.raw()..range.end.raw()).map(RunIndex::from_raw)
    }
}

/// A job name under one set of variants. A name whose runs state different variants is several jobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    /// Every job of a history has the same dimensions; `release` is not among them.
    pub variants: Variants,
}

impl Job {
    /// Its value in the dimension `job` is its name.
    pub fn value(&self, dimension: &str) -> Option<&str> {
        if dimension == super::Scope::JOB { Some(&self.name) } else { self.variants.get(dimension).map(String::as_str) }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HistoryRun {
    pub job: JobIndex,
    pub id: String,
    pub started_at: Time,
    /// The age of the code under test: the payload's creation if the run names one, else the start.
    pub at: Time,
    pub payload: Option<Arc<str>>,
    /// The payload's stream; empty if it has none.
    pub stream: Arc<str>,
    pub url: Option<String>,
    pub pr: Option<String>,
    /// Index into [`History::rosters`].
    pub roster: u32,
    /// The id of the set of tests that it skipped, if it skipped any.
    pub skip_set: Option<u64>,
    /// At least one of its passes was timed.
    pub timed: bool,
    /// The tests that passed as several cases of one name, ascending, each with the number of those cases.
    pub repeats: Arc<[(TestIndex, u32)]>,
    /// Why one of its reports could not be read.
    pub unread: Option<String>,
}

/// The tests that a run ran, ascending, without those that it skipped. Many runs share one roster.
pub type Roster = Vec<TestIndex>;

/// A result that was not a clean pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Failure {
    pub run: RunIndex,
    /// It passed on a retry. Never set when the configuration counts flakes as failures.
    pub flake: bool,
    /// Index into [`History::signatures`]; 0 when there was no message.
    pub signature: u32,
}

/// The finished runs of one release. Every order in it is fixed by the content, not by how it was ingested.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub release: Option<String>,
    /// Runs of pull requests, which are never mixed with the others.
    pub presubmits: bool,
    /// The moment that the release is judged at: `--as-of`, else its newest run's start, unless that run seems misdated.
    pub as_of: Time,
    /// Sorted by name, then variants.
    pub jobs: PerJob<Job>,
    /// The tests' names after renames, ascending.
    pub tests: PerTest<String>,
    /// Sorted by `at`, then start, job and id.
    pub runs: PerRun<HistoryRun>,
    pub rosters: Vec<Roster>,
    /// Each test's failures, sorted by run.
    pub failures: PerTest<Vec<Failure>>,
    /// The signatures of failure messages, ascending, so the empty one is first.
    pub signatures: Vec<String>,
    /// The ways of the failures whose messages say more than their signatures. They are read only when needed.
    pub ways: OnceLock<FxHashMap<(RunIndex, TestIndex), String>>,
    /// The seconds of each test's clean passes, sorted by run. Has no entries at all when durations were not read.
    pub timings: PerTest<Vec<Reading>>,
    /// The other metrics, by test and then by metric. They are read with the durations.
    pub metrics: Vec<Measured>,
    /// The names of the tests whose newest failure their tool marked as one that must not gate.
    pub informing: BTreeSet<String>,
    /// How many cases of a name failed beside passing ones in a job's newest run of it, if that was no retry.
    pub failing_namesakes: BTreeMap<(String, JobIndex), u32>,
}

impl History {
    /// A release whose newest run is older than this is said to be old.
    pub const OLD: i64 = 2 * DAY;

    pub fn test_index(&self, name: &str) -> Option<TestIndex> {
        self.tests.binary_search_by(|test| test.as_str().cmp(name)).ok()
    }

    pub fn ran(&self, run: &HistoryRun, test: TestIndex) -> bool {
        self.rosters[run.roster as usize].binary_search(&test).is_ok()
    }

    pub fn failure(&self, run: RunIndex, test: TestIndex) -> Option<&Failure> {
        let failures = &self.failures[test];
        failures.binary_search_by_key(&run, |failure| failure.run).ok().map(|place| &failures[place])
    }

    /// A pass on a retry is a pass.
    pub fn passed(&self, run: RunIndex, test: TestIndex) -> bool {
        self.ran(&self.runs[run], test) && self.failure(run, test).is_none_or(|failure| failure.flake)
    }

    /// How `test` failed, as `facts::way` compares it.
    pub fn way(&self, test: TestIndex, failure: &Failure) -> &String {
        let read = self.ways.get().and_then(|ways| ways.get(&(failure.run, test)));
        read.unwrap_or(&self.signatures[failure.signature as usize])
    }

    /// Whether the finding was made in this history.
    pub fn holds(&self, finding: &Finding) -> bool {
        self.release == finding.release && self.presubmits == finding.presubmits
    }

    /// Whether it has the runs of PRs that would merge into the code of `main`.
    pub fn is_of_prs_to(&self, main: &History) -> bool {
        self.presubmits && !main.presubmits && (self.release.is_none() || self.release == main.release)
    }

    /// The jobs of one name, which differ in their variants.
    pub fn jobs_named(&self, name: &str) -> &[Job] {
        let later = &self.jobs.raw[self.jobs.raw.partition_point(|job| *job.name < *name)..];
        &later[..later.partition_point(|job| job.name == name)]
    }

    pub fn job_of(&self, run: &HistoryRun) -> &Job {
        &self.jobs[run.job]
    }

    /// Each job's name, with the variants that tell it from the other jobs of that name.
    pub fn job_labels(&self) -> PerJob<String> {
        let mut labels = PerJob::new();
        for namesakes in self.jobs.raw.chunk_by(|a, b| a.name == b.name) {
            let first = &namesakes[0].variants;
            let differs = |key: &&String| namesakes.iter().any(|job| job.variants.get(*key) != first.get(*key));
            let telling = Vec::from_iter(first.keys().filter(differs));
            for Job { name, variants } in namesakes {
                let own =
                    Vec::from_iter(telling.iter().filter_map(|&key| Some(format!("{key}={}", variants.get(key)?))));
                labels.push(if own.is_empty() { name.clone() } else { format!("{name} ({})", own.join(", ")) });
            }
        }
        labels
    }

    /// The start of the newest run, apart from one that seems misdated.
    pub fn newest_start(&self) -> Option<Time> {
        self.runs.iter().map(|run| run.started_at).filter(|&start| start <= self.as_of).max()
    }

    /// Each job's runs, ascending.
    pub fn runs_of_jobs(&self) -> PerJob<Vec<RunIndex>> {
        let mut runs = self.per_job(vec![]);
        self.runs.iter_enumerated().for_each(|(index, run)| runs[run.job].push(index));
        runs
    }

    /// For each test, how many runs ran it.
    pub fn runs_per_test(&self) -> PerTest<usize> {
        let (mut uses, mut runs) = (vec![0; self.rosters.len()], self.per_test(0));
        self.runs.iter().for_each(|run| uses[run.roster as usize] += 1);
        for (roster, uses) in self.rosters.iter().zip(uses) {
            roster.iter().for_each(|&test| runs[test] += uses);
        }
        runs
    }

    /// Adds tests that no run has, each at its place in the order of names. That changes the indices of other tests.
    pub fn insert_tests(&mut self, mut names: BTreeSet<String>) {
        names.retain(|name| self.test_index(name).is_none());
        let mut new = names.into_iter().peekable();
        let mut moved = PerTest::new();
        for old in std::mem::take(&mut self.tests) {
            self.tests.extend(std::iter::from_fn(|| new.next_if(|name| *name < old)));
            moved.push(self.tests.push(old));
        }
        self.tests.extend(new);
        self.rosters.iter_mut().flatten().for_each(|test| *test = moved[*test]);
        for run in self.runs.iter_mut().filter(|run| !run.repeats.is_empty()) {
            run.repeats = run.repeats.iter().map(|&(test, cases)| (moved[test], cases)).collect();
        }
        let (mut failures, mut timings) = (self.per_test(vec![]), self.per_test(vec![]));
        self.failures.iter_mut().zip(&moved).for_each(|(old, &test)| failures[test] = std::mem::take(old));
        self.timings.iter_mut().zip(&moved).for_each(|(old, &test)| timings[test] = std::mem::take(old));
        self.failures = failures;
        if !self.timings.is_empty() {
            self.timings = timings;
        }
    }

    /// Makes each run also have run the tests that `more` gives for it.
    pub fn add_to_rosters<'a>(&mut self, more: impl Fn(RunIndex, &HistoryRun) -> &'a [TestIndex]) {
        let (mut numbers, mut wanted) = (FxHashMap::default(), vec![]);
        let mut uses = vec![0; self.rosters.len()];
        for (index, run) in self.runs.iter_mut_enumerated() {
            let key = (run.roster as usize, more(index, run));
            run.roster = *numbers.entry(key).or_insert_with(|| {
                uses[key.0] += 1;
                wanted.push(key);
                wanted.len() as u32 - 1
            });
        }
        let mut old = std::mem::take(&mut self.rosters);
        for (number, more) in wanted {
            uses[number] -= 1;
            let mut roster = if uses[number] == 0 { std::mem::take(&mut old[number]) } else { old[number].clone() };
            roster.reserve_exact(more.len());
            for &test in more {
                if let Err(place) = roster.binary_search(&test) {
                    roster.insert(place, test);
                }
            }
            self.rosters.push(roster);
        }
    }

    /// A copy of `value` for each test.
    pub fn per_test<T: Clone>(&self, value: T) -> PerTest<T> {
        index_vec![value; self.tests.len()]
    }

    /// A copy of `value` for each run.
    pub fn per_run<T: Clone>(&self, value: T) -> PerRun<T> {
        index_vec![value; self.runs.len()]
    }

    /// A copy of `value` for each job.
    pub fn per_job<T: Clone>(&self, value: T) -> PerJob<T> {
        index_vec![value; self.jobs.len()]
    }
}
