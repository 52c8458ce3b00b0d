//! Joins groups that are one incident although no single scope and severity fits all of their tests, as happens
//! when one bug hits each test in its own way.

use std::collections::BTreeMap;

use super::background::{by_job, rates};
use super::bayes::Tally;
use super::group::Group;
use super::index::Index;
use super::messages::Messages;
use super::signal::Point;
use super::{contrast, fit};
use crate::model::Interval;

/// Onsets this many days apart count as neighbours, whose number says how remarkable a coincidence is.
const NEAR_DAYS: f64 = 3.0;
/// One cause can reach two scopes this many days apart.
const SLACK: f64 = 1.0 / 12.0;
/// The least and the most that failing in the same runs can say, in log odds.
const TOGETHER: (f64, f64) = (-4.0, 6.0);
/// The log odds at which two groups become one.
const ONE_CAUSE: f64 = 2.0;

pub fn merge(index: &Index, messages: &Messages, mut groups: Vec<Group>) -> Vec<Group> {
    groups.sort_by(|a, b| b.episode.evidence.total_cmp(&a.episode.evidence));
    let onset = |group: &Group| group.episode.onset.interval();
    let onsets: Vec<Interval> = groups.iter().filter(|group| group.episode.evidence >= 0.0).filter_map(onset).collect();
    let voice = |group: &Group| messages.shares(&group.tests, |run| group.episode.covers(index, run));
    let mut merged: Vec<(Group, Interval, BTreeMap<u32, f64>)> = vec![];
    for group in groups {
        let Some(began) = onset(&group) else { continue };
        let rate = onset_rate(index, &onsets, began);
        let words = voice(&group);
        let odds = |(other, its_onset, its_words): &(Group, Interval, BTreeMap<u32, f64>)| {
            let timing = (coincidence(index, began, *its_onset) / rate).ln();
            let possible = timing.is_finite() && other.episode.evidence >= 0.0 && end_alike(index, other, &group);
            possible.then(|| {
                timing
                    + place(index, other, &group)
                    + together(index, other, &group)
                    + messages.likeness(its_words, &words)
            })
        };
        let best = merged
            .iter()
            .enumerate()
            .filter_map(|(nth, other)| Some((nth, odds(other)?)))
            .max_by(|a, b| a.1.total_cmp(&b.1));
        match best {
            Some((nth, odds)) if odds > ONE_CAUSE => join(index, &mut merged[nth].0, group),
            _ => merged.push((group, began, words)),
        }
    }
    merged.into_iter().map(|(group, ..)| group).collect()
}

/// How often, per millisecond, other things began around this time.
fn onset_rate(index: &Index, onsets: &[Interval], began: Interval) -> f64 {
    let reach = NEAR_DAYS * index.day.max((began.latest - began.earliest) as f64);
    let is_near = |other: &&Interval| ((other.estimate - began.estimate).abs() as f64) < reach;
    let others = onsets.iter().filter(is_near).filter(|other| other.estimate != began.estimate).count();
    (others as f64 + 0.5) / (2.0 * reach)
}

/// The density, per millisecond, of two moments being the same.
fn coincidence(index: &Index, a: Interval, b: Interval) -> f64 {
    let slack = (SLACK * index.day) as i64;
    let [(a_from, a_to), (b_from, b_to)] = [a, b].map(|interval| (interval.earliest - slack, interval.latest + slack));
    (a_to.min(b_to) - a_from.max(b_from)).max(0) as f64 / (a_to - a_from) as f64 / (b_to - b_from) as f64
}

fn end_alike(index: &Index, a: &Group, b: &Group) -> bool {
    match [a, b].map(|group| group.episode.recovery.as_ref().and_then(|recovery| recovery.interval())) {
        [Some(a), Some(b)] => coincidence(index, a, b) > 0.0,
        [a, b] => a.is_none() && b.is_none(),
    }
}

fn share_in(index: &Index, group: &Group, inside: &[bool]) -> f64 {
    let hits = &group.episode.hits;
    hits.iter().filter(|&&run| inside[index.job[run as usize] as usize]).count() as f64 / hits.len().max(1) as f64
}

/// The log odds from where the two strike: the narrower the place that they share, the more it says.
fn place(index: &Index, a: &Group, b: &Group) -> f64 {
    let struck_jobs = |group: &Group| {
        let mut struck = vec![false; index.jobs()];
        group
            .series
            .iter()
            .filter(|point| group.episode.covers(index, point.run))
            .for_each(|point| struck[point.job as usize] = true);
        struck
    };
    let (in_a, in_b) = (struck_jobs(a), struck_jobs(b));
    let breadth = |inside: &[bool]| inside.iter().filter(|&&inside| inside).count().max(1) as f64 / index.jobs() as f64;
    let nested =
        (share_in(index, b, &in_a) / breadth(&in_a)).min(10.0) + (share_in(index, a, &in_b) / breadth(&in_b)).min(10.0);
    (0.2 + 0.4 * nested).ln()
}

/// The log odds from whether, job by job, `b` is struck in the runs in which `a` is.
fn together(index: &Index, a: &Group, b: &Group) -> f64 {
    let mut tallies = vec![Tally::default(); index.jobs()];
    for point in
        b.series.iter().filter(|point| b.episode.covers(index, point.run) && a.episode.covers(index, point.run))
    {
        if let Ok(place) = a.series.binary_search_by_key(&point.run, |other| other.run) {
            tallies[point.job as usize].add(a.series[place].hit, point.hit);
        }
    }
    contrast::log_factor(&tallies).clamp(TOGETHER.0, TOGETHER.1)
}

/// Keeps the stronger group's times. Its scope widens only if much of the other lies outside it.
fn join(index: &Index, into: &mut Group, other: Group) {
    let holds_both = |inside: &[bool]| share_in(index, into, inside) >= 0.8 && share_in(index, &other, inside) >= 0.8;
    let is_new = |point: &&Point| into.series.binary_search_by_key(&point.run, |own| own.run).is_err();
    let unseen: Vec<Point> = other.series.iter().filter(is_new).copied().collect();
    let spills =
        unseen.iter().any(|point| into.episode.covers(index, point.run) && !other.episode.inside[point.job as usize]);
    if spills || (other.episode.evidence >= 0.0 && share_in(index, &other, &into.episode.inside) < 0.8) {
        let wide_enough = (0u32..).zip(&index.scopes.all).filter(|&(id, _)| holds_both(&fit::members(index, id)));
        let looseness = |scope: &super::scopes::Candidate| 3.0 * (scope.jobs.len() as f64).ln() - scope.log_prior;
        if let Some((id, wider)) = wide_enough.min_by(|a, b| looseness(a.1).total_cmp(&looseness(b.1))) {
            (into.episode.scope, into.episode.inside) = (wider.scope.clone(), fit::members(index, id));
        }
    }
    into.tests.extend(other.tests.into_iter().filter(|test| !into.tests.contains(test)).collect::<Vec<_>>());
    // Where the stronger group's tests ran, they go on deciding whether a run was struck.
    let unseen = other
        .series
        .into_iter()
        .filter(|point| into.series.binary_search_by_key(&point.run, |own: &Point| own.run).is_err());
    into.series.extend(unseen.collect::<Vec<_>>());
    into.series.sort_by_key(|point| point.run);
    let episode = &mut into.episode;
    episode.usual = rates(&by_job(index, into.series.iter().filter(|point| !episode.covers(index, point.run))));
    episode.hits = into
        .series
        .iter()
        .filter(|point| point.hit && episode.covers(index, point.run))
        .map(|point| point.run)
        .collect();
}
