//! Joins groups that are one incident although no single scope and severity fits all of their tests, as happens
//! when one bug hits each test in its own way.

use std::collections::BTreeMap;

use super::background::rates;
use super::grow::Group;
use super::messages::Messages;
use crate::detect::index::Index;
use crate::detect::index::run_set::span;
use crate::detect::index::scopes::Candidate;
use crate::detect::index::series::difference;
use crate::detect::math::bayes::Tally;
use crate::detect::math::contrast;
use crate::detect::params::merge::{
    ASSUMED_ONSETS, HELD_SHARE, MOST_FROM_NESTING, NEARBY_DAYS, NESTED_JOBS, ONE_CAUSE_ODDS, ONSET_SLACK_DAYS,
    SAME_RUNS_ODDS, UNRELATED_JOBS, WIDTH_PENALTY,
};
use crate::model::{Interval, JobIndex, PerJob};

pub fn merge(index: &Index, messages: &Messages, mut groups: Vec<Group>) -> Vec<Group> {
    groups.sort_by(|a, b| b.episode.evidence.total_cmp(&a.episode.evidence));
    let onset = |group: &Group| group.episode.onset.interval();
    let onsets: Vec<Interval> = groups.iter().filter(|group| group.episode.evidence >= 0.0).filter_map(onset).collect();
    let messages_of = |group: &Group| {
        messages.shares(&group.tests, group.episode.window.range(), |run| group.episode.covers(index, run))
    };
    let mut merged: Vec<(Group, Interval, BTreeMap<u32, f64>)> = vec![];
    for group in groups {
        let Some(began) = onset(&group) else { continue };
        let rate = onset_rate(index, &onsets, began);
        let own_messages = messages_of(&group);
        let odds = |(other, its_onset, its_messages): &(Group, Interval, BTreeMap<u32, f64>)| {
            let timing = (coincidence(index, began, *its_onset) / rate).ln();
            let possible = timing.is_finite() && other.episode.evidence >= 0.0 && end_alike(index, other, &group);
            possible.then(|| {
                timing
                    + same_jobs(index, other, &group)
                    + same_runs(index, other, &group)
                    + messages.likeness(its_messages, &own_messages)
            })
        };
        let best = merged
            .iter()
            .enumerate()
            .filter_map(|(nth, other)| Some((nth, odds(other)?)))
            .max_by(|a, b| a.1.total_cmp(&b.1));
        match best {
            Some((nth, odds)) if odds > ONE_CAUSE_ODDS => join(index, &mut merged[nth].0, group),
            _ => merged.push((group, began, own_messages)),
        }
    }
    merged.into_iter().map(|(group, ..)| group).collect()
}

/// How often, per millisecond, other things began around this time.
fn onset_rate(index: &Index, onsets: &[Interval], began: Interval) -> f64 {
    let reach = NEARBY_DAYS * index.day.max((began.latest - began.earliest) as f64);
    let is_near = |other: &&Interval| ((other.estimate - began.estimate).abs() as f64) < reach;
    let others = onsets.iter().filter(is_near).filter(|other| other.estimate != began.estimate).count();
    (others as f64 + ASSUMED_ONSETS) / (2.0 * reach)
}

/// The density, per millisecond, of two moments being the same.
fn coincidence(index: &Index, a: Interval, b: Interval) -> f64 {
    let slack = (ONSET_SLACK_DAYS * index.day) as i64;
    let [(a_from, a_to), (b_from, b_to)] = [a, b].map(|interval| (interval.earliest - slack, interval.latest + slack));
    (a_to.min(b_to) - a_from.max(b_from)).max(0) as f64 / (a_to - a_from) as f64 / (b_to - b_from) as f64
}

fn end_alike(index: &Index, a: &Group, b: &Group) -> bool {
    match [a, b].map(|group| group.episode.recovery.as_ref().and_then(|recovery| recovery.interval())) {
        [Some(a), Some(b)] => coincidence(index, a, b) > 0.0,
        [a, b] => a.is_none() && b.is_none(),
    }
}

fn share_in(index: &Index, group: &Group, inside: impl Fn(JobIndex) -> bool) -> f64 {
    let hits = &group.episode.hits;
    hits.iter().filter(|&&run| inside(index.job[run])).count() as f64 / hits.len().max(1) as f64
}

/// The log odds for one cause, from the jobs that the two share. The fewer jobs those are, the more they count.
fn same_jobs(index: &Index, a: &Group, b: &Group) -> f64 {
    let nesting = |outer: &Group, inner: &Group| {
        let counts = outer.series.by_job(index, outer.episode.runs());
        let breadth = counts.iter().filter(|counts| counts.runs > 0).count().max(1) as f64 / index.jobs() as f64;
        (share_in(index, inner, |job| counts[job].runs > 0) / breadth).min(MOST_FROM_NESTING)
    };
    let nested = nesting(a, b) + nesting(b, a);
    (UNRELATED_JOBS + NESTED_JOBS * nested).ln()
}

/// The log odds for one cause, from whether `b` is struck in the same runs as `a` within each job.
fn same_runs(index: &Index, a: &Group, b: &Group) -> f64 {
    let mut tallies = index.per_job(Tally::default());
    for point in b.series.points(index, b.episode.runs().map(|word| a.series.runs.keep(word))) {
        if a.episode.covers(index, point.run) {
            tallies[point.job].add(a.series.hits.contains(point.run), point.hit);
        }
    }
    contrast::log_factor(&tallies.raw).clamp(SAME_RUNS_ODDS.0, SAME_RUNS_ODDS.1)
}

/// Joins two groups, with the stronger one's times. Its scope widens only if much of the other lies outside it.
fn join(index: &Index, into: &mut Group, other: Group) {
    let unseen = into.episode.runs().map(|word| into.series.runs.lack(word));
    let runs_elsewhere = other.series.points(index, unseen).any(|point| !other.episode.inside.has(point.job));
    if runs_elsewhere
        || (other.episode.evidence >= 0.0 && share_in(index, &other, |job| into.episode.inside.has(job)) < HELD_SHARE)
    {
        let hits_by_job = [&*into, &other].map(|group| {
            let mut hits = index.per_job(0);
            group.episode.hits.iter().for_each(|&run| hits[index.job[run]] += 1);
            (hits, group.episode.hits.len().max(1))
        });
        let holds_both = |scope: &Candidate| {
            let held = |hits: &PerJob<usize>| scope.jobs.iter().map(|&job| hits[job]).sum::<usize>();
            hits_by_job.iter().all(|(hits, all)| held(hits) as f64 / *all as f64 >= HELD_SHARE)
        };
        let wide_enough = (0u32..).zip(&index.scopes.all).filter(|(_, scope)| holds_both(scope));
        let looseness = |scope: &Candidate| WIDTH_PENALTY * (scope.jobs.len() as f64).ln() - scope.log_prior;
        if let Some((id, wider)) = wide_enough.min_by(|a, b| looseness(a.1).total_cmp(&looseness(b.1))) {
            (into.episode.scope, into.episode.inside) = (wider.scope.clone(), index.jobs_in(id).clone());
        }
    }
    into.tests.extend(other.tests.into_iter().filter(|test| !into.tests.contains(test)).collect::<Vec<_>>());
    // Where the stronger group's tests ran, they go on deciding whether a run was struck.
    let Group { series, episode, .. } = into;
    series.extend(&other.series, span(index.all_runs()));
    let outside = difference(&series.by_job(index, series.runs.words()), &series.by_job(index, episode.runs()));
    episode.usual = outside.indices().map(rates(&outside)).collect();
    episode.hits = series.hits(episode.runs()).collect();
}
