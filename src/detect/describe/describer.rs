//! Turns a group of tests and its episode into a finding.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::examples::examples;
use super::{clock, ending, silence, streams, variants};
use crate::detect::group::grow::Group;
use crate::detect::index::Index;
use crate::detect::index::series::{Point, Series};
use crate::detect::index::signal::Signal;
use crate::detect::params::describe::TRACE_LEAD_IN;
use crate::detect::search::episode::{Episode, Episodes};
use crate::model::{Finding, Interval, Kind, Observation, ObservedRun, RunIndex, State, Time, Trace};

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
        let outline = outline(index, episode, &group.series);
        let frame = self.frame(group, outline.by_clock);
        let (mut tests, failing_steps) = (self.ranked_tests(&frame), self.failing_steps(&frame));
        tests.extend(failing_steps.iter().map(|(_, change)| change.clone()));
        let excess: f64 = group.series.points(index, episode.runs()).map(|point| point.excess(&episode.usual)).sum();
        let shows = |run| group.tests.iter().find(|&&test| self.signal.is_hit(test, run));
        let mut finding = Finding {
            kind: self.signal.kind,
            setup: self.signal.setup && self.records_tests(episode),
            excess_failed_runs: if self.signal.kind == Kind::PassRate { (excess * 10.0).round() / 10.0 } else { 0.0 },
            signatures: self.messages(group, &failing_steps),
            examples: examples(index, &episode.hits, |run| shows(run).map(|&test| &*index.history.tests[test])),
            tests,
            ..outline
        };
        if self.is_hidden(group) {
            finding.state = if finding.recovery.take().is_some() { State::Stale } else { finding.state };
            finding.last_run = finding.examples.iter().map(|it| it.started_at).max().unwrap_or(finding.last_run);
            finding.remarks.insert(0, HIDDEN.into());
        }
        finding
    }
}

/// What a finding of any kind has: its state, its scope, its times and its runs.
pub fn outline(index: &Index, episode: &Episode, series: &Series) -> Finding {
    let (history, mut trusted) = (index.history, series.clone());
    trusted.remove(series.misses_cut_short(index));
    let trusted: Vec<Point> = trusted.points(index, episode.inside.runs.words(index.all_runs())).collect();
    let last_run = trusted.iter().map(|point| index.started_at[point.run]).max().unwrap_or_default();

    let plain_onset = episode.onset.interval();
    let trace = trace(index, episode, &trusted, plain_onset.map_or(Time::default(), |onset| onset.earliest));
    let end = index.at.get(episode.window.end).copied();
    let onset = plain_onset.and_then(|_| streams::first_arrival(&trace, end)).unwrap_or_else(|| episode.onset.clone());
    let since = series.by_job(index, episode.inside.runs.words(episode.window.start..index.end()));
    let ran = history.jobs.iter().zip(since).filter(|(_, counts)| counts.runs > 0);
    let jobs: BTreeSet<&str> = ran.map(|(job, _)| &*job.name).collect();
    let state = match episode.recovery {
        Some(_) => State::Recovered,
        None if silence::is_stale(index, &trusted, last_run) => State::Stale,
        None => State::Open,
    };
    let finding = Finding {
        presubmits: history.presubmits,
        release: history.release.clone(),
        scope: episode.scope.clone(),
        jobs: jobs.into_iter().map(str::to_owned).collect(),
        onset: onset.interval(),
        recovery: episode.recovery.as_ref().and_then(|recovery| recovery.interval()),
        evidence: (episode.evidence * 10.0).round() / 10.0,
        remarks: Vec::from_iter(
            (state == State::Open).then(|| ending::mended_in_part(index, episode, &trusted)).flatten(),
        ),
        trace: Trace { onset_runs: onset_runs(index, onset.interval()), onset: onset.0, ..trace },
        last_run,
        state,
        ..Finding::default()
    };
    let by_clock = clock::onset(&finding);
    Finding { variants: variants::findings(index, episode, series, by_clock), by_clock, ..finding }
}

fn trace(index: &Index, episode: &Episode, points: &[Point], earliest: Time) -> Trace {
    let observe =
        |point: &Point| Observation { run: index.observed(point.run), hit: point.hit, usual: episode.usual[point.job] };
    let first = index.first_run_from(earliest - TRACE_LEAD_IN);
    let observations = points[points.partition_point(|point| point.run < first)..].iter().map(observe).collect();
    Trace { observations, severity: episode.severity, ..Trace::default() }
}

fn onset_runs(index: &Index, onset: Option<Interval>) -> Vec<Arc<ObservedRun>> {
    let Some(onset) = onset else { return vec![] };
    let runs = RunIndex::each(index.first_run_from(onset.earliest + 1)..index.first_run_from(onset.latest + 1));
    let mut named = Vec::from_iter(runs.filter(|&run| index.history.runs[run].payload.is_some()));
    named.dedup_by_key(|run| &index.history.runs[*run].payload);
    named.into_iter().map(|run| index.observed(run)).collect()
}
