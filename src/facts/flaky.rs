//! Whether a test is flaky: it keeps failing or needing a retry now and then, with no incident or outage to blame.

use std::collections::{BTreeMap, BTreeSet};

use regex::RegexSet;

use super::flake_proof::{self, Proof, Proofs};
use super::{coverage, way};
use crate::model::{
    DAY, Failure, History, HistoryRun, Incident, Job, JobIndex, Kind, PerJob, RunIndex, Scope, TestIndex, Time, UNKNOWN,
};

/// How many days of a test's runs are read. Judged.
pub const WINDOW_DAYS: i64 = 28;
/// A flaky test went wrong on at least this many days (UTC) or unrelated commits, so that one short break is not
/// enough. Judged.
pub const FEWEST_OCCASIONS: usize = 3;
/// A way of failing is usual for a flaky test once it has come this many separate times, or is proven. Judged.
pub const FEWEST_OF_A_WAY: usize = 2;
/// Without a proof, a flaky test went wrong in at least this share of its runs. Judged.
pub const LEAST_RATE: f64 = 0.02;
/// Failures in a row are more than a flake once they had less than this chance. Judged.
pub const LEAST_CHANCE: f64 = 0.002;
/// Jobs of one kind are judged apart from the others once they have run a test this often. Judged.
pub const ENOUGH_RUNS: usize = 20;

/// How a test did in the runs that bear on whether it is flaky.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub runs: u32,
    pub failures: u32,
    /// Passes that needed a retry.
    pub retries: u32,
    /// On how many days it failed or needed a retry.
    pub days: usize,
    /// The runs that are counted above, oldest first.
    pub results: Vec<(RunIndex, Option<Failure>)>,
    /// The failures since its last pass. They may be a fresh break, so they are not counted above.
    pub since_last_pass: usize,
    /// On how many unrelated commits it both failed and passed.
    pub proofs: usize,
    /// How many of those are of PRs, whose runs count nowhere above.
    pub proofs_in_prs: usize,
    /// How many separate times it went wrong in each [`way`], by a retry (true) or not. A proof counts as enough.
    ways: BTreeMap<(String, bool), usize>,
}

impl Record {
    /// The share of runs in which it failed or needed a retry.
    pub fn rate(&self) -> f64 {
        f64::from(self.failures + self.retries) / f64::from(self.runs.max(1))
    }

    pub fn is_flaky(&self) -> bool {
        let keeps_failing = self.days + self.proofs_in_prs >= FEWEST_OCCASIONS;
        self.proofs >= FEWEST_OCCASIONS || (keeps_failing && (self.rate() >= LEAST_RATE || self.proofs_in_prs > 0))
    }

    /// Whether failing in this `way` is usual for it.
    pub fn is_usual(&self, way: &str) -> bool {
        let known = || self.ways.iter().filter(|((other, is_retry), _)| !is_retry || way::retry_shows(other, way));
        let alike = way::alike(way, &known().map(|((other, _), _)| other.as_str()).collect());
        known().filter(|((other, _), _)| alike.contains(&other.as_str())).map(|it| it.1).sum::<usize>()
            >= FEWEST_OF_A_WAY
    }

    pub fn with_proofs(mut self, proofs: &[Proof]) -> Record {
        self.proofs = flake_proof::unrelated(proofs);
        self.proofs_in_prs = flake_proof::unrelated(proofs.iter().filter(|proof| proof.run.pr.is_some()));
        self.ways.extend(proofs.iter().map(|proof| ((proof.way.to_owned(), proof.is_retry), FEWEST_OF_A_WAY)));
        self
    }

    /// Whether it went wrong often enough to be flaky, but on too few different days.
    pub fn may_be_flaky(&self) -> bool {
        !self.is_flaky() && (self.failures + self.retries) as usize >= FEWEST_OCCASIONS && self.rate() >= LEAST_RATE
    }
}

/// Reads tests' records over the [`WINDOW_DAYS`] that lead up to one moment of a history.
pub struct Records<'a> {
    pub history: &'a History,
    /// Those of `history`, and then those of its release's PRs.
    proofs: Vec<Proofs<'a>>,
    /// The PR whose own runs prove nothing.
    pub except_pr: Option<&'a str>,
    /// For each job, a number for its [`kind`].
    kinds: PerJob<usize>,
    end: Time,
    /// The runs of those days, by start.
    window: Vec<RunIndex>,
}

impl<'a> Records<'a> {
    /// The window ends with the runs that started at `end`. `steps` matches the rows for jobs and CI steps. The runs of
    /// PRs are looked for among `all`.
    pub fn new(history: &'a History, all: &'a [History], steps: &RegexSet, end: Time) -> Records<'a> {
        let of_prs = all.iter().filter(|other| other.is_of_prs_to(history));
        let proofs = [history].into_iter().chain(of_prs).map(|history| Proofs::new(history, steps)).collect();
        let mut window: Vec<RunIndex> =
            history.runs.indices().filter(|&run| in_window(&history.runs[run], end)).collect();
        window.sort_by_key(|&run| history.runs[run].started_at);
        let distinct = Vec::from_iter(BTreeSet::from_iter(history.jobs.iter().map(kind)));
        let kinds = history.jobs.iter().map(kind).map(|own| distinct.partition_point(|other| *other < own)).collect();
        Records { history, proofs, except_pr: None, kinds, end, window }
    }

    /// The histories of main and of its PRs.
    pub fn histories(&self) -> &[Proofs<'a>] {
        &self.proofs
    }

    pub fn is_in_window(&self, run: &HistoryRun) -> bool {
        in_window(run, self.end)
    }

    /// How often `test` failed or needed a retry in the window, for whatever reason, in PRs too.
    pub fn failures_in_window(&self, test: TestIndex) -> usize {
        let failures = |history: &History| {
            let failures = &history.failures[history.test_index(&self.history.tests[test])?];
            Some(failures.iter().filter(|failure| in_window(&history.runs[failure.run], self.end)).count())
        };
        self.proofs.iter().filter_map(|proofs| failures(proofs.history)).sum()
    }

    /// The proofs that `test` is flaky in jobs of the `chosen` kinds, or of a kind that only PRs run.
    pub fn proofs(&self, test: &str, incidents: &[&Incident], chosen: impl Fn(JobIndex) -> bool) -> Vec<Proof<'a>> {
        let incidents = Vec::from_iter(incidents.iter().copied().filter(|incident| incident.kind == Kind::PassRate));
        let counts =
            |run: &HistoryRun| in_window(run, self.end) && (run.pr.is_none() || run.pr.as_deref() != self.except_pr);
        let mut proofs = Vec::from_iter(
            self.proofs.iter().flat_map(|proofs| proofs.of(test, &incidents, Time(i64::MIN)..Time(i64::MAX), counts)),
        );
        let jobs = &self.history.jobs;
        if !jobs.indices().all(&chosen) {
            let kinds = |wanted| {
                BTreeSet::from_iter(jobs.indices().filter(|&it| chosen(it) == wanted).map(|it| kind(&jobs[it])))
            };
            let (wanted, others) = (kinds(true), kinds(false));
            proofs.retain(|proof| wanted.contains(&kind(proof.job)) || !others.contains(&kind(proof.job)));
        }
        proofs
    }

    /// Every result of `test` in the window, oldest first. A clean pass has no [`Failure`].
    pub fn results(&self, test: TestIndex) -> impl Iterator<Item = (RunIndex, Option<Failure>)> {
        let (history, failures) = (self.history, &self.history.failures[test]);
        let ran = self.window.iter().copied().filter(move |&run| history.ran(&history.runs[run], test));
        ran.map(|run| (run, failures.binary_search_by_key(&run, |failure| failure.run).ok().map(|at| failures[at])))
    }

    /// The record that decides whether `test` is flaky in any of the `chosen` jobs. That is its record in all of them,
    /// unless it is flaky only among the jobs of one [`kind`].
    pub fn anywhere(&self, test: TestIndex, incidents: &[&Incident], chosen: impl Fn(JobIndex) -> bool) -> Record {
        let (all, results) = (self.of(test, incidents, &chosen), self.results_in(test, &chosen));
        if all.is_flaky() || all.days < FEWEST_OCCASIONS {
            return all;
        }
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for result in results {
            kinds.entry(self.kinds[self.history.runs[result.0].job]).or_default().push(result);
        }
        let records =
            kinds.into_values().filter(|it| it.len() >= ENOUGH_RUNS).map(|it| self.record(test, it, incidents));
        records.filter(Record::is_flaky).max_by(|a, b| a.rate().total_cmp(&b.rate())).unwrap_or(all)
    }

    /// The record of `test` in the `chosen` jobs. `incidents` are those of this history that name the test.
    ///
    /// It leaves out outages, runs that an incident covers, the failures since the test's last pass, and the jobs in
    /// which the test failed several times and never passed: it is broken there, not flaky.
    pub fn of(&self, test: TestIndex, incidents: &[&Incident], chosen: impl Fn(JobIndex) -> bool) -> Record {
        let proofs = self.proofs(&self.history.tests[test], incidents, &chosen);
        self.record(test, self.results_in(test, chosen), incidents).with_proofs(&proofs)
    }

    fn results_in(&self, test: TestIndex, chosen: impl Fn(JobIndex) -> bool) -> Vec<(RunIndex, Option<Failure>)> {
        self.results(test).filter(|&(run, _)| chosen(self.history.runs[run].job)).collect()
    }

    fn record(
        &self,
        test: TestIndex,
        mut results: Vec<(RunIndex, Option<Failure>)>,
        incidents: &[&Incident],
    ) -> Record {
        let history = self.history;
        let passed = |failure: &Option<Failure>| failure.is_none_or(|failure| failure.flake);
        let since_last_pass = results.iter().rev().take_while(|(_, failure)| !passed(failure)).count();
        results.truncate(results.len() - since_last_pass);
        results.retain(|&(run, _)| !self.proofs[0].outages.contains(run) && !self.is_covered(run, incidents));

        let (mut runs_in, mut passes_in) = (history.per_job(0), history.per_job(false));
        for (run, failure) in &results {
            runs_in[history.runs[*run].job] += 1;
            passes_in[history.runs[*run].job] |= passed(failure);
        }
        let (mut record, mut days) = (Record { since_last_pass, ..Record::default() }, BTreeSet::new());
        let (mut is_failing, mut times) = (history.per_job(false), BTreeSet::new());
        for (index, failure) in results {
            let run = &history.runs[index];
            let was_failing = std::mem::replace(&mut is_failing[run.job], failure.is_some());
            if runs_in[run.job] > 1 && !passes_in[run.job] {
                continue;
            }
            record.runs += 1;
            record.results.push((index, failure));
            if let Some(failure) = failure {
                record.retries += u32::from(failure.flake);
                record.failures += u32::from(!failure.flake);
                days.insert(run.started_at.0.div_euclid(DAY));
                times.extend((!was_failing).then_some(((history.way(test, &failure), failure.flake), run.at)));
            }
        }
        for same in Vec::from_iter(times).chunk_by(|a, b| a.0 == b.0) {
            record.ways.insert((same[0].0.0.clone(), same[0].0.1), same.len());
        }
        Record { days: days.len(), ..record }
    }

    /// A slowdown accounts for no failure, so it covers nothing here.
    fn is_covered(&self, run: RunIndex, incidents: &[&Incident]) -> bool {
        let run = &self.history.runs[run];
        let mut of_failures = incidents.iter().filter(|incident| !incident.kind.is_measured());
        of_failures.any(|incident| coverage::covers(incident, self.history.job_of(run), run))
    }
}

/// What jobs of one kind share: their known variants, or their name if they have none.
pub fn kind(job: &Job) -> Vec<(&str, &str)> {
    let known = job.variants.iter().filter(|(_, value)| *value != UNKNOWN);
    let kind: Vec<_> = known.map(|(dimension, value)| (&**dimension, &**value)).collect();
    if kind.is_empty() { vec![(Scope::JOB, &job.name)] } else { kind }
}

fn in_window(run: &HistoryRun, end: Time) -> bool {
    (0..WINDOW_DAYS * DAY).contains(&(end - run.started_at))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::history;
    use crate::model::{Finding, Interval};

    /// The record of a test with these outcomes, a day each. `O` is an outage, in which 19 other tests fail with it.
    fn record(outcomes: &str, incidents: &[&Incident]) -> Record {
        let run = |outcome| if outcome == 'O' { "F".repeat(20) } else { format!("{outcome}{}", ".".repeat(19)) };
        let runs: Vec<String> = outcomes.chars().map(run).collect();
        let history = history(&Vec::from_iter(runs.iter().map(String::as_str)));
        let records = Records::new(&history, &[], &RegexSet::empty(), history.as_of);
        Record { results: vec![], ..records.of(TestIndex::new(0), incidents, |_| true) }
    }

    #[test]
    fn failures_and_retries_on_three_days_make_a_test_flaky() {
        let flaky = record(".F..r..F..", &[]);
        assert_eq!((flaky.runs, flaky.failures, flaky.retries, flaky.is_flaky()), (10, 2, 1, true));
        assert!(!record(".F.....F..", &[]).is_flaky());
    }

    #[test]
    fn outages_old_failures_and_a_fresh_break_do_not() {
        assert_eq!(record(".O..O..O..", &[]), Record { runs: 7, ..Record::default() });
        assert_eq!(record(&format!("F.F.F{}", ".".repeat(28)), &[]), Record { runs: 28, ..Record::default() });
        assert_eq!(record(".......FFF", &[]), Record { runs: 7, since_last_pass: 3, ..Record::default() });
    }

    #[test]
    fn an_incident_accounts_for_its_failures_and_a_slowdown_does_not() {
        let day = |day: i64| {
            Some(Interval { earliest: Time((day - 1) * DAY), estimate: Time(day * DAY), latest: Time(day * DAY) })
        };
        let incident = |kind| Incident {
            finding: Finding { kind, onset: day(3), recovery: day(6), ..Finding::default() },
            ..Incident::default()
        };
        assert!(!record("...FFF....", &[&incident(Kind::PassRate)]).is_flaky());
        assert!(record("...FFF....", &[&incident(Kind::Duration)]).is_flaky());
    }
}
