//! Joins groups that are one incident although no single scope and severity fits all of their tests, as happens
//! when one bug hits each test in its own way.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::background::rates;
use super::grow::Group;
use super::messages::Messages;
use super::twins::are_twins;
use crate::detect::index::run_set::span;
use crate::detect::index::scopes::Candidate;
use crate::detect::index::series::difference;
use crate::detect::index::{Index, Jobs};
use crate::detect::math::bayes::Tally;
use crate::detect::math::contrast;
use crate::detect::params::merge::{
    ASSUMED_ONSETS, HELD_SHARE, MOST_DILUTION, MOST_FROM_NESTING, NEARBY_DAYS, NESTED_JOBS, ONE_CAUSE_ODDS,
    ONSET_SLACK_DAYS, SAME_RUNS_ODDS, UNRELATED_JOBS, WIDTH_PENALTY,
};
use crate::model::{Interval, JobIndex, PerJob, Time};

/// A group, with what each comparison needs of it.
struct Profile {
    group: Group,
    began: Interval,
    ended: Option<Interval>,
    messages: BTreeMap<u32, f64>,
    /// The jobs that ran its tests in its episode, ascending.
    jobs: Vec<JobIndex>,
}

impl Profile {
    fn new(index: &Index, messages: &Messages, group: Group) -> Option<Profile> {
        let episode = &group.episode;
        Some(Profile {
            began: episode.onset.interval()?,
            ended: episode.recovery.as_ref().and_then(|recovery| recovery.interval()),
            messages: messages.shares(&group.tests, episode.window.range(), |run| episode.covers(index, run)),
            jobs: group.jobs(index),
            group,
        })
    }

    fn has(&self, job: JobIndex) -> bool {
        self.jobs.binary_search(&job).is_ok()
    }
}

pub fn merge(index: &Index, messages: &Messages, mut groups: Vec<Group>) -> Vec<Group> {
    groups.sort_by(|a, b| b.episode.evidence.total_cmp(&a.episode.evidence));
    let profiles: Vec<Profile> = groups.into_par_iter().filter_map(|it| Profile::new(index, messages, it)).collect();
    let mut onsets =
        Vec::from_iter(profiles.iter().filter(|it| it.group.episode.evidence >= 0.0).map(|it| it.began.estimate));
    onsets.sort_unstable();
    let (mut merged, enough) = (Vec::<Profile>::new(), ONE_CAUSE_ODDS.exp());
    for new in profiles {
        let rate = onset_rate(index, &onsets, new.began);
        let odds = |other: &Profile| {
            let timing = coincidence(index, new.began, other.began) / rate;
            if timing == 0.0 || other.ended.is_some() != new.ended.is_some() {
                return None;
            }
            let shares_a_job = new.jobs.iter().any(|&job| other.has(job));
            if shares_a_job && are_twins(&other.group, &new.group) {
                return Some(f64::INFINITY);
            }
            // With neither a job nor a message in common, only a rare coincidence in time could make them one.
            let has_nothing_in_common = !shares_a_job && !new.messages.keys().any(|it| other.messages.contains_key(it));
            if has_nothing_in_common && timing * UNRELATED_JOBS < enough {
                return None;
            }
            let end_alike = other.ended.zip(new.ended).is_none_or(|(a, b)| coincidence(index, a, b) > 0.0);
            (other.group.episode.evidence >= 0.0 && end_alike).then(|| {
                let by_place = match shares_a_job {
                    true => same_jobs(index, other, &new) + same_runs(index, &other.group, &new.group),
                    false => UNRELATED_JOBS.ln(),
                };
                timing.ln() + by_place + messages.likeness(&other.messages, &new.messages)
            })
        };
        let all = merged.iter().enumerate().rev().filter_map(|(nth, other)| Some((nth, odds(other)?)));
        match all.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((nth, odds)) if odds > ONE_CAUSE_ODDS => {
                let into = &mut merged[nth];
                join(index, &mut into.group, new.group, odds.is_infinite());
                into.jobs = into.group.jobs(index);
            }
            _ => merged.push(new),
        }
    }
    merged.into_iter().map(|profile| profile.group).collect()
}

/// How often, per millisecond, other things began around this time. `onsets` are ascending.
fn onset_rate(index: &Index, onsets: &[Time], began: Interval) -> f64 {
    let reach = NEARBY_DAYS * index.day.max((began.latest - began.earliest) as f64);
    let within = |reach: f64| {
        let place = |limit: f64| onsets.partition_point(|&other| ((other - began.estimate) as f64) < limit);
        place(reach) - place(-reach)
    };
    ((within(reach) - within(0.5)) as f64 + ASSUMED_ONSETS) / (2.0 * reach)
}

/// The density, per millisecond, of two moments being the same.
fn coincidence(index: &Index, a: Interval, b: Interval) -> f64 {
    let slack = (ONSET_SLACK_DAYS * index.day) as i64;
    let [(a_from, a_to), (b_from, b_to)] = [a, b].map(|interval| (interval.earliest - slack, interval.latest + slack));
    (a_to.min(b_to) - a_from.max(b_from)).max(0) as f64 / (a_to - a_from) as f64 / (b_to - b_from) as f64
}

fn share_in(index: &Index, group: &Group, inside: impl Fn(JobIndex) -> bool) -> f64 {
    let hits = &group.episode.hits;
    hits.iter().filter(|&&run| inside(index.job[run])).count() as f64 / hits.len().max(1) as f64
}

/// The log odds for one cause, from the jobs that the two share. The fewer jobs those are, the more they count.
fn same_jobs(index: &Index, a: &Profile, b: &Profile) -> f64 {
    let nesting = |outer: &Profile, inner: &Profile| {
        let breadth = outer.jobs.len().max(1) as f64 / index.jobs() as f64;
        (share_in(index, &inner.group, |job| outer.has(job)) / breadth).min(MOST_FROM_NESTING)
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

/// Joins two groups, with the stronger one's times. Its scope widens only if much of the other lies outside it. Twins
/// last until the later of them ends.
fn join(index: &Index, into: &mut Group, other: Group, are_twins: bool) {
    if are_twins && other.episode.window.end > into.episode.window.end {
        let later = other.episode.inside.runs.words(into.episode.window.end..other.episode.window.end);
        into.series.remove(later.map(|word| other.series.runs.keep(word)));
        into.episode.window.end = other.episode.window.end;
        into.episode.recovery.clone_from(&other.episode.recovery);
    }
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
        let runs = into.series.by_job(index, span(into.episode.window.range()));
        let own: u32 = runs
            .indices()
            .filter(|&job| [&*into, &other].iter().any(|it| it.episode.inside.has(job)))
            .map(|job| runs[job].runs)
            .sum();
        let is_tight = |scope: &Candidate| {
            f64::from(scope.jobs.iter().map(|&job| runs[job].runs).sum::<u32>()) <= MOST_DILUTION * f64::from(own)
        };
        let wide_enough = (0u32..).zip(&index.scopes.all).filter(|(_, scope)| holds_both(scope) && is_tight(scope));
        let looseness = |scope: &Candidate| WIDTH_PENALTY * (scope.jobs.len() as f64).ln() - scope.log_prior;
        if let Some((id, wider)) = wide_enough.min_by(|a, b| looseness(a.1).total_cmp(&looseness(b.1))) {
            (into.episode.scope, into.episode.inside) = (wider.scope.clone(), index.jobs_in(id).clone());
        } else {
            let struck = |job: JobIndex| into.episode.inside.has(job) || hits_by_job[1].0[job] > 0;
            let scope = index.scopes.name(
                &index.history.jobs,
                |job| struck(job) && (runs[job].runs > 0 || hits_by_job[1].0[job] > 0),
                struck,
            );
            (into.episode.inside, into.episode.scope) = (Jobs::of(index, &scope), scope);
        }
    }
    into.add(other.tests);
    // Where the stronger group's tests ran, they go on deciding whether a run was struck.
    let Group { series, episode, .. } = into;
    series.extend(&other.series, span(index.all_runs()));
    let outside = difference(&series.by_job(index, series.runs.words()), &series.by_job(index, episode.runs()));
    episode.usual = outside.indices().map(rates(&outside)).collect();
    episode.hits = series.hits(episode.runs()).collect();
}
