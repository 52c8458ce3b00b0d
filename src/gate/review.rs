//! Holds one run, such as a pull request's, against main as it stood when the run began.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::incident_runs::IncidentRuns;
use super::outlook::{Step, Track, Walk};
use super::params::baseline::{FEWEST_RUNS, MOST_RUNS, SEARCHED_RUNS};
use super::params::carry::{FIXED_ODDS, MAYBE_FIXED_ODDS};
use super::policy::Policy;
use super::runs::{Failed, Runs};
use super::{Input, own};
use crate::facts::{coverage, way};
use crate::model::{History, HistoryRun, Incident, Job, JobIndex, RunIndex, Time};

/// The run under review.
pub struct Candidate<'a> {
    /// Its name is empty if it is not known.
    pub job: &'a Job,
    pub pr: Option<&'a str>,
    pub started_at: Time,
    /// See [`HistoryRun::at`].
    pub at: Time,
    /// It is itself a run of main.
    pub is_of_main: bool,
    pub ran: &'a [String],
    pub skipped: &'a [String],
}

impl Candidate<'_> {
    /// Whether `other` shows how things stood before this run, and without the change that it tests.
    pub(super) fn follows(&self, other: &HistoryRun) -> bool {
        let is_older = if self.is_of_main { other.at < self.at } else { other.at <= self.at };
        other.started_at < self.started_at && is_older && (other.pr.is_none() || other.pr.as_deref() != self.pr)
    }
}

/// A failure that main has too.
pub struct OnMain<'a> {
    pub run: &'a HistoryRun,
    pub job: &'a Job,
    /// In how many runs it has failed there, if that is since the history began.
    pub always: Option<u32>,
    pub is_alike: bool,
}

pub struct Review<'a> {
    pub(super) candidate: &'a Candidate<'a>,
    pub(super) runs: Runs<'a>,
    pub(super) histories: &'a [History],
    incidents: &'a [Incident],
    pub(super) main: &'a History,
    pub(super) tracks: BTreeMap<JobIndex, Track>,
    /// The run's own job on main.
    pub(super) leg: Option<JobIndex>,
}

impl<'a> Review<'a> {
    /// `main` is the one of the input's histories to hold the run against.
    pub fn new(input: &'a Input<'a>, main: &'a History, candidate: &'a Candidate<'a>) -> Result<Review<'a>> {
        let runs = Runs::new(input, &Policy::new(input.settings, input.detect)?);
        let accepted = runs.lineage.acceptances(&input.accepted);
        let counts = |&index: &RunIndex| {
            let run = &runs.all[index];
            let is_dropped = run.payload.is_some_and(|it| runs.lineage.payloads[it].is_dropped());
            runs.legs[run.leg].history.release == main.release && candidate.follows(run.facts) && !is_dropped
        };
        let earlier = Vec::from_iter(runs.all.indices().filter(counts));
        let mut walk = Walk::new(&runs, input.incidents);
        for same in
            earlier.chunk_by(|&a, &b| runs.all[a].payload.is_some() && runs.all[a].payload == runs.all[b].payload)
        {
            let acceptances = runs.all[same[0]].payload.and_then(|it| accepted.get(&it)).map_or(&[][..], Vec::as_slice);
            walk.step(&Step { runs: same, acceptances, ..Step::default() });
        }
        let tracks = walk.tracks;
        let named = tracks.keys().copied().filter(|&leg| runs.legs[leg].job.name == candidate.job.name);
        let leg = named.max_by_key(|&leg| (runs.legs[leg].job == candidate.job, runs.legs[leg].runs.last()));
        Ok(Review { candidate, runs, histories: input.histories, incidents: input.incidents, main, tracks, leg })
    }

    /// Whether the last word of main on `test` is a failure: in the same job or, if that has yet to run on the code that
    /// broke it, in all the jobs that have.
    pub fn on_main(&self, test: &str, way: &str) -> Option<OnMain<'a>> {
        let (runs, test) = (&self.runs, self.runs.test(test)?);
        let last_word = |leg: &JobIndex| {
            let Track { unseen, selection, newest, .. } = &self.tracks[leg];
            let unselected = unseen.get(&test).filter(|open| selection.varies && !open.has_passed);
            newest.iter().copied().rfind(|&run| runs.ran(run, test)).or(unselected.map(|open| open.run))
        };
        let has_failed = |run: &RunIndex| runs.all[*run].failure(test).is_some();
        let own = self.leg.map(|leg| last_word(&leg));
        // A slow job's failure is old news once a job that failed beside it has passed again.
        let is_mended = |run: RunIndex| {
            let mut beside = runs.all[run]
                .payload
                .into_iter()
                .flat_map(|payload| &runs.of_payload[payload])
                .filter(|it| has_failed(it));
            let has_passed = |leg| {
                self.tracks.contains_key(&leg)
                    && last_word(&leg)
                        .is_some_and(|it| !has_failed(&it) && runs.all[it].facts.at > runs.all[run].facts.at)
            };
            beside.any(|&other| has_passed(runs.all[other].leg))
        };
        let (failed, passed): (Vec<_>, Vec<_>) = match own {
            Some(None) => return None,
            Some(Some(run)) if has_failed(&run) && is_mended(run) => return None,
            Some(Some(run)) if has_failed(&run) => (vec![run], vec![]),
            _ => self.tracks.keys().filter_map(last_word).partition(has_failed),
        };
        let newest_pass = passed.iter().map(|&run| runs.all[run].facts.at).max();
        let broke_since = |&run: &RunIndex| {
            let (run, open) = (&runs.all[run], self.tracks[&runs.all[run].leg].seen.get(&test));
            run.payload.is_some() && Some(run.facts.at) > newest_pass && open.is_some_and(|open| !open.is_repeat)
        };
        if !passed.is_empty() && !failed.iter().all(broke_since) {
            return None;
        }
        let is_alike = |failed: &Failed| way::is_known(way, &BTreeSet::from([failed.way.as_str()]));
        let failures = failed.iter().filter_map(|&run| Some((run, runs.all[run].failure(test)?)));
        let (run, failed) = failures.max_by_key(|it| is_alike(it.1))?;
        let always = failed.chronic.map(|before| before + 1).filter(|&all| all as usize >= FEWEST_RUNS);
        Some(OnMain { run: runs.all[run].facts, job: runs.job_of(run), always, is_alike: is_alike(failed) })
    }

    /// The ways in which an incident's tests had failed before the run. `None` if the passes since then hint at a fix.
    pub fn ways_of(&self, incident: &Incident) -> Option<BTreeSet<&'a str>> {
        let (candidate, history) = (self.candidate, self.histories.iter().find(|history| history.holds(incident))?);
        let before = incident
            .trace
            .observations
            .iter()
            .filter(|it| it.started_at < candidate.started_at && it.at <= candidate.at);
        let since_onset = before.filter(|seen| incident.onset.is_none_or(|onset| seen.at >= onset.estimate));
        let flaked = &self.runs.flaked[self.incidents.iter().position(|other| other.id == incident.id)?];
        let incident_runs = IncidentRuns::new(incident, flaked.clone());
        let passes = since_onset.rev().take_while(|seen| !incident_runs.is_hit(seen));
        // A flake that only got worse is no PR's doing, even if it has been quiet of late.
        let enough = if incident.is_in_old_ways() { FIXED_ODDS } else { MAYBE_FIXED_ODDS };
        if -passes.map(|seen| incident_runs.log_odds(seen)).sum::<f64>() >= enough.ln() {
            return None;
        }
        let tests = incident.tests.iter().filter(|it| !it.step || it.name == incident.lead());
        let counts = |run: &HistoryRun| candidate.follows(run) && coverage::covers(incident, history.job_of(run), run);
        let ways = tests.filter_map(|test| history.test_index(&test.name)).flat_map(|test| {
            let failures = history.failures[test].iter().filter(move |it| !it.flake && counts(&history.runs[it.run]));
            failures.map(move |failure| history.way(test, failure).as_str())
        });
        Some(ways.collect())
    }

    /// Whether `test` had failed under an incident before the run. The run's own failure may be what made it a member.
    pub fn has_shown(&self, incident: &Incident, test: &str) -> bool {
        let Some(history) = self.histories.iter().find(|history| history.holds(incident)) else { return false };
        let failures = history.test_index(test).into_iter().flat_map(|test| &history.failures[test]);
        let mut runs = failures.rev().filter(|failure| !failure.flake).map(|failure| &history.runs[failure.run]);
        runs.any(|run| self.candidate.follows(run) && coverage::covers(incident, history.job_of(run), run))
    }

    /// Whether `test` passes again in this job on main, after failing for at most one stretch of an incident that goes on.
    pub fn has_mended(&self, incident: &Incident, test: &str) -> bool {
        let runs = &self.runs;
        let Some((own, test)) = self.leg.zip(runs.test(test)).filter(|_| !incident.presubmits) else { return false };
        let results = |leg: JobIndex| {
            let before =
                runs.legs[leg].runs.iter().copied().rev().filter(|&run| self.candidate.follows(runs.all[run].facts));
            let covered =
                before.take_while(|&run| incident.onset.is_none_or(|it| runs.all[run].facts.at > it.earliest));
            Vec::from_iter(covered.take(MOST_RUNS).filter(|&run| runs.ran(run, test)))
        };
        if !results(own).first().is_some_and(|&newest| runs.passed(newest, test)) {
            return false;
        }
        let mut stretches = BTreeSet::new();
        for results in
            self.tracks.keys().filter(|&&leg| incident.scope.contains(runs.legs[leg].job)).map(|&leg| results(leg))
        {
            let alike = results.chunk_by(|&a, &b| runs.passed(a, test) == runs.passed(b, test));
            stretches
                .extend(alike.filter(|it| !runs.passed(it[0], test)).map(|it| runs.all[it[it.len() - 1]].facts.at));
        }
        stretches.len() <= 1
    }

    /// Whether so many flakes failed in the run that they are no account.
    pub fn is_crowd(&self, flakes: usize) -> bool {
        let runs = self.runs.all.indices().rev().filter(|&run| self.candidate.follows(self.runs.all[run].facts));
        own::is_crowd(flakes, self.runs.most_failures(runs.take(SEARCHED_RUNS)))
    }

    pub fn knows_its_job(&self) -> bool {
        self.leg.is_some()
    }
}
