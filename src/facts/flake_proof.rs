//! Proofs that a test is flaky: it both failed and passed on one commit, by a retry or in a rerun of the job.

use std::collections::BTreeSet;
use std::ops::Range;

use regex::RegexSet;

use super::coverage;
use super::outage::Outages;
use crate::model::{Failure, History, HistoryRun, Incident, Job, PerJob, RunIndex, TestIndex, Time};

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
}

impl<'a> Proofs<'a> {
    pub fn new(history: &'a History, steps: &RegexSet) -> Proofs<'a> {
        Proofs { history, outages: Outages::of(history, steps), runs_of_jobs: history.runs_of_jobs() }
    }

    /// The proofs among the `chosen` runs of code of these `ages`, oldest first. A failure in an outage proves nothing, nor does one that any of
    /// the test's `incidents` covers.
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
            let passed_later = || self.reruns(failure.run).any(|it| chosen(&history.runs[it]) && self.passed(it, test));
            chosen(run)
                && !self.outages.contains(failure.run)
                && !incidents.iter().any(|incident| coverage::covers(incident, history.job_of(run), run))
                && (failure.flake || passed_later())
        };
        let mut proofs = Vec::<Proof>::new();
        let failures = &history.failures[test];
        let [from, to] = [ages.start, ages.end].map(|age| failures.partition_point(|it| history.runs[it.run].at < age));
        for failure in failures[from..to].iter().filter(is_proof) {
            let run = &history.runs[failure.run];
            let is_apart = |last: &Proof| {
                let earlier = self.around(failure.run).0.iter().rev();
                let mut between = earlier.take_while(|&&other| history.runs[other].at > last.run.at);
                between.any(|&other| history.runs[other].at < run.at && self.passed(other, test))
            };
            let since = proofs.last().filter(|last| !is_apart(last)).map_or(run.at, |last| last.since);
            let way = history.way(test, failure);
            proofs.push(Proof { run, job: history.job_of(run), way, is_retry: failure.flake, since });
        }
        proofs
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

    fn passed(&self, run: RunIndex, test: TestIndex) -> bool {
        let failures = &self.history.failures[test];
        let failure = failures.binary_search_by_key(&run, |failure| failure.run).ok().map(|place| failures[place]);
        self.history.ran(&self.history.runs[run], test) && failure.is_none_or(|failure| failure.flake)
    }
}

/// On how many unrelated commits these proofs were seen. The commits of one PR are related, and so are commits of main
/// with no clean one between them, since one change may be behind them all.
pub fn unrelated<'a>(proofs: impl IntoIterator<Item = &'a Proof<'a>>) -> usize {
    let occasion = |proof: &'a Proof| proof.run.pr.as_deref().ok_or(proof.since);
    BTreeSet::from_iter(proofs.into_iter().map(occasion)).len()
}
