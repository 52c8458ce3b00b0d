//! What changed when, and which payloads have it.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::scenario::{Package, Pull, Scenario, Stream};
use super::text::pick;
use crate::model::{DAY, HOUR, Time};

/// One payload of a stream.
#[derive(Clone, Copy)]
pub(super) struct Tag<'a> {
    pub release: &'a str,
    pub stream: &'a Stream,
    pub created: Time,
}

impl<'a> Tag<'a> {
    /// The payloads of every stream, oldest first.
    pub(super) fn all(scenario: &'a Scenario) -> Vec<Tag<'a>> {
        let mut tags = Vec::new();
        for stream in &scenario.streams {
            let times = (0..).map(|index| stream.first + index * stream.every_hours * HOUR);
            let times = times.take_while(|&created| created < scenario.end);
            tags.extend(times.map(|created| Tag { release: &scenario.release, stream, created }));
        }
        tags.sort_by_key(|tag| tag.created);
        tags
    }

    pub(super) fn name(&self) -> String {
        format!("{}.0-0.{}-{}", self.release, self.stream.name, self.created.utc().format("%Y-%m-%d-%H%M%S"))
    }

    /// The payload's position in its stream, from 0.
    pub(super) fn position(&self) -> usize {
        ((self.created - self.stream.first) / (self.stream.every_hours * HOUR)) as usize
    }

    pub(super) fn previous(&self) -> Tag<'a> {
        Tag { created: self.created - self.stream.every_hours * HOUR, ..*self }
    }

    /// Whether the payload contains a change that was made at this time.
    pub(super) fn has(&self, change: Time) -> bool {
        change <= self.created - self.stream.lag_hours * HOUR
    }

    /// Whether the payload contains the pull request, and does not contain its revert.
    pub(super) fn carries(&self, pull: &Pull) -> bool {
        self.has(pull.at) && !pull.revert.as_ref().is_some_and(|revert| self.has(revert.at))
    }
}

/// An image built again with no change to its source.
pub(super) struct Rebuild<'a> {
    pub at: Time,
    pub repo: &'a str,
}

pub(super) struct OsImage<'a> {
    pub at: Time,
    pub updates: Vec<&'a Package>,
}

/// Every change, oldest first.
pub(super) struct Timeline<'a> {
    pub start: Time,
    pub pulls: Vec<Pull>,
    pub rebuilds: Vec<Rebuild<'a>>,
    pub os_images: Vec<OsImage<'a>>,
}

impl<'a> Timeline<'a> {
    pub(super) fn new(scenario: &'a Scenario, rng: &mut Rng) -> Timeline<'a> {
        let background = &scenario.background;
        let repos: Vec<_> = background.repos.keys().collect();
        let pulls = pulls(scenario, rng);
        let rebuilds = random_times(scenario, background.rebuilds_per_day, rng);
        let rebuilds = rebuilds.into_iter().map(|at| Rebuild { at, repo: pick(&repos, rng).as_str() }).collect();

        let mut builds = random_times(scenario, background.os_images_per_day, rng);
        builds.push(scenario.slowdown.at);
        builds.sort_unstable();
        let image = |at| {
            let mut updates = rng.choose_multiple(&background.packages, background.packages_per_image);
            updates.extend((at == scenario.slowdown.at).then_some(&scenario.slowdown.package));
            OsImage { at, updates }
        };
        Timeline { start: start(scenario), pulls, rebuilds, os_images: builds.into_iter().map(image).collect() }
    }
}

/// The scenario's planted pull requests and their reverts, mixed with random harmless ones, oldest first.
fn pulls(scenario: &Scenario, rng: &mut Rng) -> Vec<Pull> {
    let mut pulls = Vec::new();
    for pull in scenario.regressions.iter().map(|regression| &regression.cause).chain(&scenario.innocent) {
        pulls.push(pull.clone());
        if let Some(revert) = pull.revert.clone() {
            let repo = pull.repo.clone();
            pulls.push(Pull { repo, number: revert.number, title: revert.title, at: revert.at, revert: None });
        }
    }
    let repos: Vec<_> = scenario.background.repos.iter().collect();
    let mut numbers = BTreeMap::new();
    for at in random_times(scenario, scenario.background.pulls_per_day, rng) {
        let &(repo, subjects) = pick(&repos, rng);
        // Numbering starts above the repository's planted pull requests, so that no number is used twice.
        let number = numbers.entry(repo).or_insert_with(|| {
            let planted = pulls.iter().filter(|pull| pull.repo == *repo).map(|pull| pull.number);
            planted.max().unwrap_or_else(|| rng.u64(200..3000))
        });
        *number += rng.u64(1..4);
        let title = format!("{} {}", pick(&scenario.background.titles, rng), pick(subjects, rng));
        pulls.push(Pull { repo: repo.clone(), number: *number, title, at, revert: None });
    }
    pulls.sort_by_key(|pull| pull.at);
    pulls
}

/// When changes begin: a day before the first payload, so that the first payloads have changes too.
fn start(scenario: &Scenario) -> Time {
    scenario.streams.iter().map(|stream| stream.first).fold(scenario.end, Time::min) - DAY
}

/// Random times, ascending.
fn random_times(scenario: &Scenario, per_day: f64, rng: &mut Rng) -> Vec<Time> {
    let start = start(scenario);
    let count = per_day * (scenario.end - start) as f64 / DAY as f64;
    let mut times: Vec<_> = (0..count as usize).map(|_| Time(rng.i64(start.0..scenario.end.0))).collect();
    times.sort_unstable();
    times
}
