//! Proofs that a test is flaky: it both failed and passed on one commit, by a retry or in a rerun of the job.

use std::collections::BTreeSet;
use std::ops::Range;

use regex::RegexSet;
use rustc_hash::FxHashSet;

use super::outage::Outages;
use super::{coverage, revisits};
use crate::model::{Failure, History, HistoryRun, Incident, Job, PerJob, PerRun, RunIndex, TestIndex, Time};

/// How many runs to each side of a failed one are searched for a rerun. Judged.
const MOST_NEIGHBOURS: usize = 1000;

pub struct Proof<'a> {
    /// The run in which it failed.
    pub run: &'a HistoryRun,
    pub job: &'a Job,
    /// See [`super::way`].
    pub way: &'a str,
    /// It passed within the same run.
    pub is_retry: bool,
    /// The age of the first commit among the proofs that lead up to this one without a clean commit between.
    since: Time,
}

/// Finds the proofs in one history.
pub struct Proofs<'a> {
    pub history: &'a History,
    pub outages: Outages<'a>,
    runs_of_jobs: PerJob<Vec<RunIndex>>,
    /// Whether its job has another run of code of the same age.
    is_rerun: PerRun<bool>,
    /// See [`revisits::misleading`].
    pub misleading: FxHashSet<(RunIndex, TestIndex)>,
}

impl<'a> Proofs<'a> {
    pub fn new(history: &'a History, steps: &RegexSet) -> Proofs<'a> {
        let (runs_of_jobs, mut is_rerun) = (history.runs_of_jobs(), history.per_run(false));
        let same_code =
            runs_of_jobs.iter().flat_map(|runs| runs.chunk_by(|&a, &b| history.runs[a].at == history.runs[b].at));
        same_code.filter(|runs| runs.len() > 1).flatten().for_each(|&run| is_rerun[run] = true);
        Proofs {
            history,
            outages: Outages::of(history, steps),
            runs_of_jobs,
            is_rerun,
            misleading: revisits::misleading(history),
        }
    }

    /// The proofs among the `chosen` runs of code of these `ages`, oldest first. A failure in an outage proves nothing, nor does one that any of
    /// the test's `incidents` covers, or that is [misleading](revisits::misleading).
    pub fn of(
        &self,
        test: &str,
        incidents: &[&Incident],
        ages: Range<Time>,
        chosen: impl Fn(&HistoryRun) -> bool,
    ) -> Vec<Proof<'a>> {
        let history = self.history;
        let Some(test) = history.test_index(test) else { return vec![] };
        let is_proof = |failure: &&Failure| {
            let run = &history.runs[failure.run];
            let passed_too =
                || self.reruns(failure.run).any(|it| chosen(&history.runs[it]) && history.passed(it, test));
            chosen(run)
                && !self.outages.contains(failure.run)
                && (failure.flake || (passed_too() && !self.misleading.contains(&(failure.run, test))))
                && !incidents.iter().any(|incident| coverage::covers(incident, history.job_of(run), run))
        };
        let mut proofs = Vec::<Proof>::new();
        for failure in self.failures(test, ages).iter().filter(|it| it.flake || self.is_rerun[it.run]).filter(is_proof)
        {
            let run = &history.runs[failure.run];
            let is_apart = |last: &Proof| {
                let earlier = self.around(failure.run).0.iter().rev();
                let mut between = earlier.take_while(|&&other| history.runs[other].at > last.run.at);
                between.any(|&other| history.runs[other].at < run.at && history.passed(other, test))
            };
            let since = proofs.last().filter(|last| !is_apart(last)).map_or(run.at, |last| last.since);
            let way = history.way(test, failure);
            proofs.push(Proof { run, job: history.job_of(run), way, is_retry: failure.flake, since });
        }
        proofs
    }

    /// Whether `test` failed on code of these `ages` that its job ran again. Only then can a rerun prove anything.
    pub fn was_rerun(&self, test: &str, ages: Range<Time>) -> bool {
        let failures = self.history.test_index(test).map_or(&[][..], |test| self.failures(test, ages));
        failures.iter().any(|it| !it.flake && self.is_rerun[it.run])
    }

    fn failures(&self, test: TestIndex, ages: Range<Time>) -> &'a [Failure] {
        let (history, failures) = (self.history, &self.history.failures[test]);
        let [from, to] = [ages.start, ages.end].map(|age| failures.partition_point(|it| history.runs[it.run].at < age));
        &failures[from..to]
    }

    /// The other runs of the same job on the same commit.
    pub fn reruns(&self, run: RunIndex) -> impl Iterator<Item = RunIndex> {
        let runs = &self.history.runs;
        let own = &runs[run];
        let is_beside = move |other: &RunIndex| own.payload.is_some() && runs[*other].at == own.at;
        let (before, after) = self.around(run);
        let before = before.iter().rev().copied().take(MOST_NEIGHBOURS).take_while(is_beside);
        let after = after.iter().copied().take(MOST_NEIGHBOURS).take_while(is_beside);
        before.chain(after).filter(move |&other| runs[other].payload == own.payload)
    }

    /// The runs of the same job before and after `run`.
    fn around(&self, run: RunIndex) -> (&[RunIndex], &[RunIndex]) {
        let all = &self.runs_of_jobs[self.history.runs[run].job];
        let place = all.partition_point(|&other| other < run);
        (&all[..place], &all[place + 1..])
    }
}

/// On how many unrelated commits these proofs were seen. The commits of one PR are related, and so are commits of main
/// with no clean one between them, since one change may be behind them all.
pub fn unrelated<'a>(proofs: impl IntoIterator<Item = &'a Proof<'a>>) -> usize {
    let occasion = |proof: &'a Proof| proof.run.pr.as_deref().ok_or(proof.since);
    BTreeSet::from_iter(proofs.into_iter().map(occasion)).len()
}
