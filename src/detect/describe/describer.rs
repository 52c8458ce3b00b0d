//! Turns a group of tests and its episode into a finding.

use std::collections::BTreeSet;

use super::{silence, streams, variants};
use crate::detect::group::grow::Group;
use crate::detect::index::Index;
use crate::detect::index::series::Point;
use crate::detect::index::signal::Signal;
use crate::detect::kinds::duration;
use crate::detect::params::describe::TRACE_LEAD_IN;
use crate::detect::search::episode::{Episode, Episodes};
use crate::model::stats::fisher_drop;
use crate::model::{Finding, Kind, Observation, RunIndex, State, TestChange, TestIndex, Time, Trace};

const HIDDEN: &str =
    "It still fails, but now beside failing tests, so the runs cannot tell whether the set-up is mended.";

pub struct Describer<'a> {
    pub index: &'a Index<'a>,
    pub signal: &'a Signal,
    pub episodes: &'a Episodes,
    /// The failures of jobs and steps, if this signal's hits can cause them.
    pub steps: Option<&'a Signal>,
}

impl Describer<'_> {
    pub fn finding(&self, group: &Group) -> Finding {
        let (index, episode) = (self.index, &group.episode);
        let history = index.history;
        let mut trusted = group.series.clone();
        trusted.remove(group.series.misses_cut_short(index));
        let trusted: Vec<Point> = trusted.points(index, episode.inside.runs.words(index.all_runs())).collect();
        let last_run = trusted.iter().map(|point| index.started_at[point.run]).max().unwrap_or_default();

        let mut tests: Vec<TestChange> =
            group.tests.iter().map(|&test| self.change(self.signal, test, episode)).collect();
        tests.sort_by(|a, b| surprise(b).total_cmp(&surprise(a)).then_with(|| a.name.cmp(&b.name)));
        let failing_steps = self.failing_steps(group);
        tests.extend(failing_steps.iter().map(|(_, change)| change.clone()));

        let plain_onset = episode.onset.interval();
        let trace = self.trace(episode, &trusted, plain_onset.map_or(Time::default(), |onset| onset.earliest));
        let end = index.at.get(episode.window.end).copied();
        let onset =
            plain_onset.and_then(|_| streams::first_arrival(&trace, end)).unwrap_or_else(|| episode.onset.clone());
        let trace = Trace { onset: onset.0.clone(), ..trace };
        let since = group.series.by_job(index, episode.inside.runs.words(episode.window.start..index.end()));
        let ran = history.jobs.iter().zip(since).filter(|(_, counts)| counts.runs > 0);
        let jobs: BTreeSet<&str> = ran.map(|(job, _)| &*job.name).collect();
        let within = group.series.points(index, episode.runs());
        let excess: f64 = within.map(|point| f64::from(u8::from(point.hit)) - episode.usual[point.job]).sum();
        let (hidden, examples) = (self.is_hidden(group), self.examples(group));
        let state = match episode.recovery {
            Some(_) if hidden => State::Stale,
            Some(_) => State::Recovered,
            None if silence::is_stale(index, episode, &trusted, last_run) => State::Stale,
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
            recovery: episode.recovery.as_ref().filter(|_| !hidden).and_then(|recovery| recovery.interval()),
            evidence: (episode.evidence * 10.0).round() / 10.0,
            excess_failed_runs: if self.signal.kind == Kind::PassRate { (excess * 10.0).round() / 10.0 } else { 0.0 },
            variants: variants::findings(index, episode, &group.series),
            signatures: self.messages(group, &failing_steps),
            last_run: examples.iter().map(|example| example.started_at).max().filter(|_| hidden).unwrap_or(last_run),
            remarks: hidden.then(|| HIDDEN.to_owned()).into_iter().collect(),
            examples,
            tests,
            trace,
        }
    }

    pub(super) fn change(&self, signal: &Signal, test: TestIndex, episode: &Episode) -> TestChange {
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

    fn trace(&self, episode: &Episode, points: &[Point], earliest: Time) -> Trace {
        let observe = |point: &Point| Observation {
            run: self.index.observed(point.run),
            hit: point.hit,
            usual: episode.usual[point.job],
        };
        let first = self.index.first_run_from(earliest - TRACE_LEAD_IN);
        let observations = points[points.partition_point(|point| point.run < first)..].iter().map(observe).collect();
        Trace { observations, severity: episode.severity, onset: vec![] }
    }
}

/// The log likelihood ratio of two rates against one. It orders tests where p-values would underflow.
pub(super) fn surprise(test: &TestChange) -> f64 {
    let fit = |runs: u32, passes: u32| {
        let term =
            |count: u32| if count == 0 { 0.0 } else { f64::from(count) * (f64::from(count) / f64::from(runs)).ln() };
        term(passes) + term(runs - passes)
    };
    let (before, after) = (test.before, test.after);
    fit(before.runs, before.passes) + fit(after.runs, after.passes)
        - fit(before.runs + after.runs, before.passes + after.passes)
}
