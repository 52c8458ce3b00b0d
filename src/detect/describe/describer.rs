//! Turns a group of tests and its episode into an incident that a person can read.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::silence;
use super::streams;
use super::variants;
use crate::detect::group::grow::Group;
use crate::detect::index::Index;
use crate::detect::index::series::Point;
use crate::detect::index::signal::Signal;
use crate::detect::kinds::duration;
use crate::detect::search::episode::{Episode, Episodes};
use crate::model::stats::fisher_drop;
use crate::model::{
    DAY, Example, Finding, JobIndex, Kind, Observation, RunIndex, Signature, State, TestChange, TestIndex, Time, Trace,
};

const MESSAGES: usize = 5;
const EXAMPLES: usize = 5;
/// How far before the onset the trace reaches.
const LEAD_IN: i64 = 14 * DAY;
/// An incident is stale without a long silence once its jobs have gone without its tests where they would have run them this many times.
const MISSED_RUNS: f64 = 8.0;
const MASKED: &str =
    "It still fails, but now beside failing tests, so the runs cannot tell whether the set-up is mended.";

pub struct Describer<'a> {
    pub index: &'a Index<'a>,
    pub signal: &'a Signal,
    pub episodes: &'a Episodes,
    /// The failures of jobs and steps, if they can be echoes of this signal.
    pub steps: Option<&'a Signal>,
}

impl Describer<'_> {
    pub fn incident(&self, group: &Group) -> Finding {
        let (index, episode) = (self.index, &group.episode);
        let history = index.history;
        let mut firm = group.series.clone();
        firm.remove(group.series.hollow_passes(index));
        let firm: Vec<Point> = firm.points(index, episode.inside.runs.words(index.all_runs())).collect();
        let last_run = firm.iter().map(|point| index.started_at[point.run]).max().unwrap_or_default();

        let mut tests: Vec<TestChange> =
            group.tests.iter().map(|&test| self.change(self.signal, test, episode)).collect();
        tests.sort_by(|a, b| surprise(b).total_cmp(&surprise(a)).then_with(|| a.name.cmp(&b.name)));
        let echoes = self.echoes(group);
        tests.extend(echoes.iter().map(|(_, change)| change.clone()));

        let plain_onset = episode.onset.interval();
        let trace = self.trace(episode, &firm, plain_onset.map_or(Time::default(), |onset| onset.earliest));
        let end = index.at.get(episode.window.end).copied();
        let onset =
            plain_onset.and_then(|_| streams::first_arrival(&trace, end)).unwrap_or_else(|| episode.onset.clone());
        let trace = Trace { onset: onset.0.clone(), ..trace };
        let since = group.series.by_job(index, episode.inside.runs.words(episode.window.start..index.end()));
        let ran = history.jobs.iter().zip(since).filter(|(_, counts)| counts.runs > 0);
        let jobs: BTreeSet<&str> = ran.map(|(job, _)| &*job.name).collect();
        let within = group.series.points(index, episode.runs());
        let excess: f64 = within.map(|point| f64::from(u8::from(point.hit)) - episode.usual[point.job]).sum();
        let (masked, examples) = (self.is_masked(group), self.examples(group));
        let state = match episode.recovery {
            Some(_) if masked => State::Stale,
            Some(_) => State::Recovered,
            None if self.is_stale(episode, &firm, last_run) => State::Stale,
            None => State::Open,
        };
        Finding {
            state,
            kind: self.signal.kind,
            setup: self.signal.setup && self.records_tests(episode),
            presubmits: history.presubmits,
            release: history.release.clone(),
            scope: episode.scope.clone(),
            jobs: jobs.into_iter().map(str::to_owned).collect(),
            onset: onset.interval(),
            recovery: episode.recovery.as_ref().filter(|_| !masked).and_then(|recovery| recovery.interval()),
            evidence: (episode.evidence * 10.0).round() / 10.0,
            excess_failed_runs: if self.signal.kind == Kind::PassRate { (excess * 10.0).round() / 10.0 } else { 0.0 },
            variants: variants::findings(index, episode, &group.series),
            signatures: self.messages(group, &echoes),
            last_run: examples.iter().map(|example| example.started_at).max().filter(|_| masked).unwrap_or(last_run),
            remarks: masked.then(|| MASKED.to_owned()).into_iter().collect(),
            examples,
            tests,
            trace,
        }
    }

    /// A step that used to fail because of tests, and now fails as often without them, has not got worse.
    pub fn is_a_loss(&self, group: &Group) -> bool {
        let steps = self.steps.filter(|_| self.signal.setup);
        steps
            .is_none_or(|steps| group.tests.iter().any(|&test| self.change(steps, test, &group.episode).p_value < 0.01))
    }

    /// A struck job has at some time recorded a test. If none has, its failures may be of any kind.
    fn records_tests(&self, episode: &Episode) -> bool {
        let index = self.index;
        let jobs: BTreeSet<JobIndex> = episode.hits.iter().map(|&run| index.job[run]).collect();
        let runs = jobs.into_iter().flat_map(|job| &index.runs_of_job[job]);
        runs.flat_map(|&run| &index.history.rosters[index.roster[run] as usize]).any(|&test| !index.is_step[test])
    }

    /// A set-up failure seems to have ended only because tests now fail with it in nearly every run.
    fn is_masked(&self, group: &Group) -> bool {
        let episode = &group.episode;
        let Some(steps) = self.steps.filter(|_| self.signal.setup && episode.recovery.is_some()) else { return false };
        let later = episode.inside.runs.words(episode.window.end..self.index.end());
        let later = steps.series(self.index, group.tests[0]).counts(later);
        later.failures() * 10 > later.runs * 9
    }

    fn change(&self, signal: &Signal, test: TestIndex, episode: &Episode) -> TestChange {
        let series = self.episodes.apart_from_others(self.index, test, episode, signal.series(self.index, test));
        let before = series.counts(episode.inside.runs.words(RunIndex::FIRST..episode.window.start));
        let after = series.counts(episode.runs());
        TestChange {
            name: self.index.history.tests[test].clone(),
            p_value: fisher_drop(before, after),
            step: self.index.is_step[test],
            duration: (signal.kind == Kind::Duration)
                .then(|| duration::slowdown(self.index, test, episode, self.episodes.of(test)))
                .flatten(),
            before,
            after,
        }
    }

    /// The jobs and steps that fail in nearly every struck run of theirs, and more often than they used to.
    fn echoes(&self, group: &Group) -> Vec<(TestIndex, TestChange)> {
        let Some(steps) = self.steps else { return vec![] };
        let (history, struck) = (self.index.history, &group.episode.hits);
        let is_struck = self.index.set(struck.iter().copied());
        let echo = |test: TestIndex| {
            let failed = steps.hits[test].iter().filter(|hit| is_struck.contains(hit.run)).count();
            let ran = || struck.iter().filter(|&&run| history.ran(&history.runs[run], test)).count();
            let change = (failed >= 2 && failed * 10 >= ran() * 8).then(|| self.change(steps, test, &group.episode))?;
            (change.p_value < 0.05).then_some((test, change))
        };
        let mut echoes: Vec<_> = steps
            .hits
            .indices()
            .filter(|&test| self.index.is_step[test] && !group.tests.contains(&test))
            .filter_map(echo)
            .collect();
        echoes.sort_by(|a, b| surprise(&b.1).total_cmp(&surprise(&a.1)).then(a.0.cmp(&b.0)));
        echoes
    }

    fn is_stale(&self, episode: &Episode, points: &[Point], last_run: Time) -> bool {
        let (index, history) = (self.index, self.index.history);
        let recent = &points[points.len().saturating_sub(silence::RECENT_RUNS)..];
        let Some((first, last)) = recent.first().zip(recent.last()) else { return true };
        let silence = history.as_of - last_run;
        let runs_it = |job: JobIndex| recent.iter().any(|point| point.job == job) && episode.inside.has(job);
        let full_runs = |runs: std::ops::Range<RunIndex>| {
            RunIndex::each(runs).filter(|&run| !index.partial.contains(run) && runs_it(index.job[run])).count() as f64
        };
        let presence = recent.len() as f64 / full_runs(first.run..last.run + 1).max(recent.len() as f64);
        silence > silence::patience(index, points.iter().map(|point| point.run))
            || (silence as f64 > index.day && full_runs(last.run + 1..index.end()) * presence >= MISSED_RUNS)
    }

    fn trace(&self, episode: &Episode, points: &[Point], earliest: Time) -> Trace {
        let observe = |point: &Point| Observation {
            run: self.index.observed(point.run),
            hit: point.hit,
            usual: episode.usual[point.job],
        };
        let first = self.index.first_run_from(earliest - LEAD_IN);
        let observations = points[points.partition_point(|point| point.run < first)..].iter().map(observe).collect();
        Trace { observations, severity: episode.severity, onset: vec![] }
    }

    fn example(&self, test: TestIndex, run: RunIndex) -> Example {
        let history = self.index.history;
        let run = &history.runs[run];
        Example {
            job: history.job_of(run).name.clone(),
            run_id: run.id.clone(),
            started_at: run.started_at,
            test: history.tests[test].clone(),
            url: run.url.clone(),
        }
    }

    /// The first struck run and the newest ones.
    fn examples(&self, group: &Group) -> Vec<Example> {
        let struck = &group.episode.hits;
        let chosen = struck.iter().take(1).chain(struck.iter().skip(1).rev().take(EXAMPLES - 1).rev());
        let hit_in =
            |run: RunIndex, test: TestIndex| self.signal.hits[test].binary_search_by_key(&run, |hit| hit.run).is_ok();
        chosen
            .filter_map(|&run| Some(self.example(*group.tests.iter().find(|&&test| hit_in(run, test))?, run)))
            .collect()
    }

    /// The tests' commonest signatures, and then the echoes'. Their whole texts are not in a history.
    fn messages(&self, group: &Group, echoes: &[(TestIndex, TestChange)]) -> Vec<Signature> {
        let members = group.tests.iter().map(|&test| (self.signal, test, false));
        let echoes = self.steps.iter().flat_map(|&steps| echoes.iter().map(move |&(test, _)| (steps, test, true)));
        let mut seen: BTreeMap<u32, (bool, Reverse<u32>, RunIndex, TestIndex)> = BTreeMap::new();
        let mut earlier = FxHashSet::default();
        let onset = group.episode.onset.interval().map_or(Time::default(), |onset| onset.earliest);
        let after_onset = self.index.first_run_from(onset + 1);
        for (signal, test, echo) in members.chain(echoes) {
            let hits = signal.hits_in(test, RunIndex::FIRST..after_onset.max(group.episode.window.end));
            for hit in hits.iter().filter(|hit| hit.signature != 0) {
                if group.episode.covers(self.index, hit.run) {
                    let (_, count, newest_run, its_test) =
                        seen.entry(hit.signature).or_insert((echo, Reverse(0), hit.run, test));
                    count.0 += 1;
                    (*newest_run, *its_test) = (*newest_run, *its_test).max((hit.run, test));
                } else if hit.run < after_onset {
                    earlier.insert(hit.signature);
                }
            }
        }
        let mut ranked: Vec<_> = seen.into_iter().collect();
        ranked.sort_by_key(|&(signature, (echo, count, ..))| (echo, count, signature));
        let message =
            |(signature, (_, count, run, test)): (u32, (bool, Reverse<u32>, RunIndex, TestIndex))| Signature {
                signature: self.index.history.signatures[signature as usize].clone(),
                count: count.0,
                new: !earlier.contains(&signature),
                example: self.example(test, run),
            };
        ranked.into_iter().take(MESSAGES).map(message).collect()
    }
}

/// The log likelihood ratio of two rates against one. It orders tests where p-values would underflow.
fn surprise(test: &TestChange) -> f64 {
    let fit = |runs: u32, passes: u32| {
        let term =
            |count: u32| if count == 0 { 0.0 } else { f64::from(count) * (f64::from(count) / f64::from(runs)).ln() };
        term(passes) + term(runs - passes)
    };
    let (before, after) = (test.before, test.after);
    fit(before.runs, before.passes) + fit(after.runs, after.passes)
        - fit(before.runs + after.runs, before.passes + after.passes)
}
