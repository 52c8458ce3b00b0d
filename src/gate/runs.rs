//! A history seen run by run: what failed in each, and how far it got.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Unread;
use super::attempt::{Attempt, End};
use super::params::required::EXPECTED_AFTER;
use super::policy::{Policy, is_doubtful};
use crate::facts::outage::Outages;
use crate::facts::{coverage, run_size};
use crate::model::{History, Incident, Kind, OVERALL, Payload, PerJob, PerRun, PerTest, RunIndex, RunState, TestIndex};

/// What the gate needs to know of one run.
#[derive(Clone, Default)]
pub struct Summary {
    /// The tests that failed, ascending. If only steps failed, one of them stands for the run.
    pub failed: Vec<TestIndex>,
    /// How many tests it ran, steps aside.
    pub tests: usize,
    /// An incident covers it, so it does not show what is usual.
    pub in_incident: bool,
    cut_short: bool,
    /// How many expected tests it lacks.
    absent: usize,
}

pub struct Runs<'a> {
    pub history: &'a History,
    pub summaries: PerRun<Summary>,
    pub outages: Outages<'a>,
    /// Each job's runs, ascending.
    pub of_job: PerJob<Vec<RunIndex>>,
    of_payload: BTreeMap<&'a str, Vec<RunIndex>>,
    /// Each roster as a set of tests, made when first needed.
    rosters: Vec<OnceLock<FixedBitSet>>,
}

impl<'a> Runs<'a> {
    pub fn new(history: &'a History, incidents: &[Incident], policy: &Policy) -> Runs<'a> {
        let is_step = run_size::step_rows(history, &policy.steps);
        let tests = run_size::tests_run(history, &is_step);
        let cut_short = run_size::cut_short(history, &tests);
        let drops = incidents.iter().filter(|it| history.holds(it) && it.kind == Kind::PassRate && !is_doubtful(it));
        let in_incidents: FxHashSet<(&str, &str)> =
            drops.flat_map(|it| coverage::covered_runs(it)).map(|seen| (&*seen.job, &*seen.run_id)).collect();

        let mut summaries = failures_by_run(history, &is_step);
        let (mut of_job, mut of_payload) = (history.per_job(vec![]), BTreeMap::<_, Vec<_>>::new());
        for (index, run) in history.runs.iter_enumerated() {
            let summary = &mut summaries[index];
            (summary.tests, summary.cut_short) = (tests[index], cut_short[index]);
            summary.in_incident = in_incidents.contains(&(&*history.job_of(run).name, &*run.id));
            of_job[run.job].push(index);
            if let Some(payload) = &run.payload {
                of_payload.entry(&**payload).or_default().push(index);
            }
        }
        for (absent, runs) in absences(history, &is_step, &of_job, &cut_short) {
            for run in runs {
                summaries[run].absent = absent;
            }
        }
        let rosters = vec![OnceLock::new(); history.rosters.len()];
        Runs { history, summaries, outages: Outages::new(history, &is_step, tests), of_job, of_payload, rosters }
    }

    /// As [`History::ran`], but in constant time.
    pub fn ran(&self, run: RunIndex, test: TestIndex) -> bool {
        let roster = self.history.runs[run].roster as usize;
        let tests = || self.history.rosters[roster].iter().map(|test| test.index()).collect();
        self.rosters[roster].get_or_init(tests).contains(test.index())
    }

    pub fn of(&self, payload: &Payload) -> &[RunIndex] {
        self.of_payload.get(&*payload.name).map_or(&[], Vec::as_slice)
    }
}

/// Summaries with only `failed` set.
fn failures_by_run(history: &History, is_step: &PerTest<bool>) -> PerRun<Summary> {
    let mut summaries = history.per_run(Summary::default());
    for (test, failures) in history.failures.iter_enumerated() {
        for failure in failures.iter().filter(|failure| !failure.flake) {
            summaries[failure.run].failed.push(test);
        }
    }
    let overall = history.test_index(OVERALL);
    for Summary { failed, .. } in &mut summaries {
        let step = overall.filter(|test| failed.contains(test)).or(failed.first().copied());
        failed.retain(|&test| !is_step[test]);
        if failed.is_empty() {
            failed.extend(step);
        }
    }
    summaries
}

/// How many expected tests are absent, and from which runs of payloads. Runs with the same change of roster are
/// counted once. A run that was cut short does not show which tests to expect.
fn absences(
    history: &History,
    is_step: &PerTest<bool>,
    of_job: &PerJob<Vec<RunIndex>>,
    cut_short: &PerRun<bool>,
) -> Vec<(usize, Vec<RunIndex>)> {
    let mut changes = FxHashMap::<_, Vec<RunIndex>>::default();
    let full = |runs: &Vec<RunIndex>| Vec::from_iter(runs.iter().copied().filter(|&run| !cut_short[run]));
    for [before @ .., index] in
        Vec::from_iter(of_job.iter().map(full)).iter().flat_map(|runs| runs.array_windows::<{ EXPECTED_AFTER + 1 }>())
    {
        let (before, run) = (before.map(|other| history.runs[other].roster), &history.runs[*index]);
        if run.payload.is_some() && !before.contains(&run.roster) {
            changes.entry((before, run.roster)).or_default().push(*index);
        }
    }
    changes.into_par_iter().map(|((before, now), runs)| (absent(history, is_step, before, now), runs)).collect()
}

/// How many tests are in every earlier roster but not in the roster `now`, steps aside.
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

/// Every run that names a payload, by the payload's name.
pub fn attempts(all: &[Runs], unread: &[Unread], policy: &Policy) -> BTreeMap<String, Vec<Attempt>> {
    let mut attempts = BTreeMap::<String, Vec<Attempt>>::new();
    for runs in all {
        for (run, summary) in runs.history.runs.iter().zip(&runs.summaries) {
            let Some(payload) = &run.payload else { continue };
            let job = runs.history.job_of(run);
            attempts.entry(payload.to_string()).or_default().push(Attempt {
                job: job.name.clone(),
                id: run.id.clone(),
                url: run.url.clone(),
                end: match summary {
                    Summary { cut_short: true, .. } => End::Died,
                    _ if summary.failed.is_empty() && run.unread.is_none() => End::Passed,
                    Summary { tests: 0, .. } => End::FailedUnseen,
                    _ => End::Failed,
                },
                has_variants: policy.has_variants(job),
                unread: run.unread.clone(),
                tests: summary.tests,
                absent: summary.absent,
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
            unread: None,
            tests: 0,
            absent: 0,
        });
    }
    attempts
}
