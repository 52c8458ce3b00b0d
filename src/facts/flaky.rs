//! Whether a test is flaky: it keeps failing or needing a retry now and then, with no incident or outage to blame.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fixedbitset::FixedBitSet;
use regex::RegexSet;

use super::flake_proof::{self, Proof, Proofs};
use super::timeline::{Timeline, Track};
use super::way;
use crate::model::{
    DAY, Failure, History, HistoryRun, Incident, Job, JobIndex, Kind, PerJob, Scope, TestIndex, Time, UNKNOWN,
};

/// How many days of a test's runs are read. Judged.
pub const WINDOW_DAYS: i64 = 28;
/// A trend holds this many days against the rest of the window. Judged.
pub const TREND_DAYS: i64 = 7;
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
    /// How many of `runs` started in the history's last [`TREND_DAYS`].
    pub recent_runs: u32,
    /// The failures and retries that are counted above, oldest first.
    pub faults: Vec<Failure>,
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

    /// The signature of its commonest message.
    pub fn message<'a>(&self, history: &'a History) -> Option<&'a String> {
        let mut signatures = BTreeMap::<u32, usize>::new();
        self.faults
            .iter()
            .filter(|it| it.signature > 0)
            .for_each(|it| *signatures.entry(it.signature).or_default() += 1);
        signatures.into_iter().min_by_key(|it| std::cmp::Reverse(it.1)).map(|it| &history.signatures[it.0 as usize])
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
    pub timeline: Timeline,
    /// For each job, the places of its runs of those days, and those of them that are no outage.
    windows: PerJob<(Range<usize>, FixedBitSet)>,
}

impl<'a> Records<'a> {
    /// The window ends with the runs that started at `end`. `steps` matches the rows for jobs and CI steps. The runs of
    /// PRs are looked for among `all`.
    pub fn new(history: &'a History, all: &'a [History], steps: &RegexSet, end: Time) -> Records<'a> {
        Records::on(Timeline::new(history), history, all, steps, end)
    }

    /// Up to now: the history's end, or that of its PRs if they ran a little later.
    pub fn lately(timeline: Timeline, history: &'a History, all: &'a [History], steps: &RegexSet) -> Records<'a> {
        let ends = all.iter().filter(|it| it.is_of_prs_to(history)).map(|it| it.as_of);
        Records::on(
            timeline,
            history,
            all,
            steps,
            ends.fold(history.as_of, Time::max).min(history.as_of + History::OLD),
        )
    }

    fn on(timeline: Timeline, history: &'a History, all: &'a [History], steps: &RegexSet, end: Time) -> Records<'a> {
        let of_prs = all.iter().filter(|other| other.is_of_prs_to(history));
        let proofs: Vec<_> = [history].into_iter().chain(of_prs).map(|history| Proofs::new(history, steps)).collect();
        let window = |job: JobIndex| {
            let (places, runs) = (timeline.between(job, end - WINDOW_DAYS * DAY, end), &timeline.runs[job]);
            let mut ordinary = FixedBitSet::with_capacity(runs.len());
            ordinary.extend(places.clone().filter(|&place| !proofs[0].outages.contains(runs[place])));
            (places, ordinary)
        };
        let windows = history.jobs.indices().map(window).collect();
        let distinct = Vec::from_iter(BTreeSet::from_iter(history.jobs.iter().map(kind)));
        let kinds = history.jobs.iter().map(kind).map(|own| distinct.partition_point(|other| *other < own)).collect();
        Records { history, proofs, except_pr: None, kinds, end, timeline, windows }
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

    /// How often the `chosen` jobs ran `test` in the window.
    pub fn runs(&self, test: TestIndex, chosen: impl Fn(JobIndex) -> bool) -> usize {
        self.timeline.tracks(self.history, test, chosen).iter().map(|track| self.runs_of(track)).sum()
    }

    fn runs_of(&self, track: &Track) -> usize {
        track.ran.count_ones(self.windows[track.job].0.clone())
    }

    /// The record that decides whether `test` is flaky in any of the `chosen` jobs. That is its record in all of them,
    /// unless it is flaky only among the jobs of one [`kind`].
    pub fn anywhere(&self, test: TestIndex, incidents: &[&Incident], chosen: impl Fn(JobIndex) -> bool) -> Record {
        let tracks = self.timeline.tracks(self.history, test, &chosen);
        let proofs = self.proofs(&self.history.tests[test], incidents, &chosen);
        let all = self.record(test, &Vec::from_iter(&tracks), incidents).with_proofs(&proofs);
        if all.is_flaky() || all.days < FEWEST_OCCASIONS {
            return all;
        }
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        tracks.iter().for_each(|track| kinds.entry(self.kinds[track.job]).or_default().push(track));
        let may_be = |tracks: &Vec<&Track>| {
            let faults = tracks.iter().map(|it| it.failures_in(self.windows[it.job].0.clone()).len());
            faults.sum::<usize>() >= FEWEST_OCCASIONS
                && tracks.iter().map(|it| self.runs_of(it)).sum::<usize>() >= ENOUGH_RUNS
        };
        let records = kinds.into_values().filter(may_be).map(|tracks| self.record(test, &tracks, incidents));
        records.filter(Record::is_flaky).max_by(|a, b| a.rate().total_cmp(&b.rate())).unwrap_or(all)
    }

    /// The record of `test` in the `chosen` jobs. `incidents` are those of this history that name the test.
    ///
    /// It leaves out outages, runs that an incident covers, misleading failures, those since the test's last pass, and the
    /// jobs in which the test failed several times and never passed: it is broken there, not flaky.
    pub fn of(&self, test: TestIndex, incidents: &[&Incident], chosen: impl Fn(JobIndex) -> bool) -> Record {
        let proofs = self.proofs(&self.history.tests[test], incidents, &chosen);
        let tracks = self.timeline.tracks(self.history, test, chosen);
        self.record(test, &Vec::from_iter(&tracks), incidents).with_proofs(&proofs)
    }

    fn record(&self, test: TestIndex, tracks: &[&Track], incidents: &[&Incident]) -> Record {
        let (history, timeline) = (self.history, &self.timeline);
        let last_pass = |track: &&Track| {
            let passed = |&place: &usize| track.failure(place).is_none_or(|failure| failure.flake);
            Some(timeline.order(track.job, track.newest_first(self.windows[track.job].0.clone()).find(passed)?))
        };
        let last_pass = tracks.iter().filter_map(last_pass).max();
        let (mut record, mut times, mut counted) = (Record::default(), vec![], FixedBitSet::new());
        for track in tracks {
            let (window, ordinary) = &self.windows[track.job];
            counted.clone_from(ordinary);
            counted.intersect_with(&track.ran);
            let failures = track.failures_in(window.clone());
            for &(place, _) in failures.iter().rev().take_while(|it| Some(timeline.order(track.job, it.0)) > last_pass)
            {
                record.since_last_pass += 1;
                counted.remove(place);
            }
            let misleading = failures.iter().filter(|it| self.proofs[0].misleading.contains(&(it.1.run, test)));
            misleading.for_each(|&(place, _)| counted.remove(place));
            timeline.uncover(history, track.job, &mut counted, incidents);
            let (runs, faults) = (counted.count_ones(..), failures.iter().filter(|it| counted.contains(it.0)));
            if runs > 1 && faults.clone().filter(|it| !it.1.flake).count() == runs {
                continue;
            }
            record.runs += runs as u32;
            let recent = timeline.between(track.job, history.as_of - TREND_DAYS * DAY, Time(i64::MAX));
            record.recent_runs += counted.count_ones(recent) as u32;
            let mut previous = None;
            for &(place, failure) in faults {
                let was_failing =
                    previous.replace(place).is_some_and(|previous| counted.count_ones(previous..place) == 1);
                times.extend(
                    (!was_failing)
                        .then(|| ((history.way(test, &failure), failure.flake), history.runs[failure.run].at)),
                );
                record.faults.push(failure);
            }
        }
        record.faults.sort_unstable_by_key(|it| (history.runs[it.run].started_at, it.run));
        record.retries = record.faults.iter().filter(|it| it.flake).count() as u32;
        record.failures = record.faults.len() as u32 - record.retries;
        let day = |it: &Failure| history.runs[it.run].started_at.0.div_euclid(DAY);
        record.days = record.faults.chunk_by(|a, b| day(a) == day(b)).count();
        times.sort_unstable();
        times.dedup();
        for same in times.chunk_by(|a, b| a.0 == b.0) {
            record.ways.insert((same[0].0.0.clone(), same[0].0.1), same.len());
        }
        record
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
        Record { faults: vec![], recent_runs: 0, ..records.of(TestIndex::new(0), incidents, |_| true) }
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
