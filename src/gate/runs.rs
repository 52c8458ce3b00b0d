//! A history seen run by run: what failed in each, and how far it got.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Unread;
use super::attempt::{Attempt, End};
use super::policy::{Policy, is_doubtful};
use crate::facts::coverage;
use crate::model::{
    History, Incident, Kind, LOST, OVERALL, Payload, PerJob, PerRun, PerTest, RunIndex, RunState, TestIndex,
};

/// How many of a job's runs show how many tests it usually has.
const USUAL_RUNS: usize = 20;
/// A test is expected in a run if this many of the job's runs before it all had the test.
const EXPECTED_AFTER: usize = 3;
/// A run fails wholesale when this share of its tests fail, and at least this many.
const WHOLESALE: (f64, usize) = (0.6, 10);

#[derive(Clone, Default)]
pub struct Facts {
    /// The tests that failed, ascending. If none did, one failed step stands for the run.
    pub failed: Vec<TestIndex>,
    /// How many tests it ran, steps aside.
    pub size: usize,
    pub wholesale: bool,
    /// It lies within an incident, so it does not show what is usual.
    pub troubled: bool,
    /// It lacks most of its job's usual tests.
    died: bool,
    /// How many expected tests it lacks.
    absent: usize,
    unreadable: bool,
}

pub struct Runs<'a> {
    pub history: &'a History,
    pub facts: PerRun<Facts>,
    /// For each job, ascending.
    pub of_job: PerJob<Vec<RunIndex>>,
    of_payload: BTreeMap<&'a str, Vec<RunIndex>>,
    /// For each roster, a bit for each test.
    holds: Vec<OnceLock<Vec<u64>>>,
}

impl<'a> Runs<'a> {
    pub fn new(history: &'a History, incidents: &[Incident], policy: &Policy) -> Runs<'a> {
        let is_step: PerTest<bool> = history.tests.iter().map(|test| policy.steps.is_match(test)).collect();
        let size = |roster: &Vec<TestIndex>| roster.iter().filter(|&&test| !is_step[test]).count();
        let sizes: Vec<usize> = history.rosters.par_iter().map(size).collect();
        let mut facts = history.per_run(Facts::default());
        for (test, failures) in history.failures.iter_enumerated() {
            let lost = history.tests[test] == LOST;
            for failure in failures {
                let facts = &mut facts[failure.run];
                facts.unreadable |= lost;
                facts.failed.extend((!failure.flake && !lost).then_some(test));
            }
        }
        let (of_job, holds) = (history.per_job(vec![]), vec![OnceLock::new(); history.rosters.len()]);
        let mut runs = Runs { history, facts, of_job, of_payload: BTreeMap::new(), holds };
        let drops = incidents.iter().filter(|it| history.holds(it) && it.kind == Kind::PassRate && !is_doubtful(it));
        let troubled: FxHashSet<(&str, &str)> =
            drops.flat_map(|it| coverage::covered_runs(it)).map(|seen| (&*seen.job, &*seen.run_id)).collect();
        let mut changes = FxHashMap::<_, Vec<RunIndex>>::default();
        let overall = history.test_index(OVERALL);
        for ((place, run), facts) in history.runs.iter_enumerated().zip(&mut runs.facts) {
            let step = overall.filter(|test| facts.failed.contains(test)).or(facts.failed.first().copied());
            facts.failed.retain(|&test| !is_step[test]);
            facts.failed.extend(step.filter(|_| facts.failed.is_empty()));
            facts.size = sizes[run.roster as usize];
            facts.wholesale =
                facts.failed.len() >= WHOLESALE.1 && facts.failed.len() as f64 >= WHOLESALE.0 * facts.size as f64;
            facts.troubled = troubled.contains(&(&*history.job_of(run).name, &*run.id));

            let earlier = &mut runs.of_job[run.job];
            let recent = || earlier.iter().rev().map(|&other| sizes[history.runs[other].roster as usize]);
            let much_larger = recent().take(USUAL_RUNS).filter(|&size| size > 2 * facts.size).count();
            facts.died = much_larger * 5 > earlier.len().min(USUAL_RUNS)
                || history.rosters[run.roster as usize].is_empty()
                || (facts.size == 0 && !facts.failed.is_empty() && recent().any(|size| size > 0));
            if let Some(last) = earlier.last_chunk::<EXPECTED_AFTER>().filter(|_| run.payload.is_some()) {
                let last = last.map(|other| history.runs[other].roster);
                if !last.contains(&run.roster) {
                    changes.entry((last, run.roster)).or_default().push(place);
                }
            }
            earlier.push(place);
            if let Some(payload) = &run.payload {
                runs.of_payload.entry(payload).or_default().push(place);
            }
        }
        let count = |((last, roster), places)| (absent(history, &is_step, last, roster), places);
        for (absent, places) in changes.into_par_iter().map(count).collect::<Vec<_>>() {
            places.into_iter().for_each(|place| runs.facts[place].absent = absent);
        }
        runs
    }

    /// As [`History::ran`], but quick enough to ask for every run, past and test.
    pub fn ran(&self, run: RunIndex, test: TestIndex) -> bool {
        let roster = self.history.runs[run].roster as usize;
        let bits = self.holds[roster].get_or_init(|| {
            let mut bits = vec![0; self.history.tests.len().div_ceil(64)];
            self.history.rosters[roster].iter().for_each(|&test| bits[test.index() / 64] |= 1 << (test.index() % 64));
            bits
        });
        bits[test.index() / 64] >> (test.index() % 64) & 1 == 1
    }

    pub fn of(&self, payload: &Payload) -> &[RunIndex] {
        self.of_payload.get(&*payload.name).map_or(&[], Vec::as_slice)
    }
}

/// How many tests all of the rosters `before` have and the one `now` lacks, steps aside.
fn absent(history: &History, is_step: &PerTest<bool>, [before @ .., last]: [u32; EXPECTED_AFTER], now: u32) -> usize {
    let roster = |number: u32| &history.rosters[number as usize][..];
    let gone = difference(roster(last), roster(now));
    let others = before.into_iter().filter(|&other| other != last);
    let unsteady: Vec<_> = others.map(|other| difference(&gone, roster(other))).collect();
    let is_steady = |test: &TestIndex| unsteady.iter().all(|tests| tests.binary_search(test).is_err());
    gone.iter().filter(|&test| !is_step[*test] && is_steady(test)).count()
}

/// The tests of `had` that `has` lacks. Both are ascending.
fn difference(had: &[TestIndex], has: &[TestIndex]) -> Vec<TestIndex> {
    let mut has = has.iter().peekable();
    let is_gone = |test: &&TestIndex| {
        while has.next_if(|other| other < test).is_some() {}
        has.peek() != Some(test)
    };
    had.iter().filter(is_gone).copied().collect()
}

/// Every run that names a payload, by that name.
pub fn attempts(all: &[Runs], unread: &[Unread], policy: &Policy) -> BTreeMap<String, Vec<Attempt>> {
    let mut attempts = BTreeMap::<String, Vec<Attempt>>::new();
    for runs in all {
        for (run, facts) in runs.history.runs.iter().zip(&runs.facts) {
            let Some(payload) = &run.payload else { continue };
            let job = runs.history.job_of(run);
            attempts.entry(payload.to_string()).or_default().push(Attempt {
                job: job.name.clone(),
                id: run.id.clone(),
                url: run.url.clone(),
                end: match facts {
                    Facts { died: true, .. } => End::Died,
                    _ if facts.failed.is_empty() && !facts.unreadable => End::Passed,
                    Facts { size: 0, .. } => End::FailedUnseen,
                    _ => End::Failed,
                },
                has_variants: policy.has_variants(job),
                unreadable: facts.unreadable,
                tests: facts.size,
                absent: facts.absent,
            });
        }
    }
    for Unread { run, job, passed } in unread {
        let Some(payload) = &run.payload else { continue };
        attempts.entry(payload.clone()).or_default().push(Attempt {
            job: job.name.clone(),
            id: run.id.clone(),
            url: run.url.clone(),
            end: match run.state {
                RunState::Pending => End::Pending,
                RunState::Aborted => End::Died,
                RunState::Finished if *passed => End::Passed,
                RunState::Finished => End::FailedUnseen,
            },
            has_variants: policy.has_variants(job),
            unreadable: false,
            tests: 0,
            absent: 0,
        });
    }
    attempts
}
