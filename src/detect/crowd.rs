//! Batches in which no single test fails often enough to be seen. The number of otherwise healthy tests that fail in
//! a run is a series too.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::episode::{self, Episode};
use super::evidence::Bar;
use super::group::Group;
use super::index::Index;
use super::series::{Counted, Series};
use super::signal::Signal;

/// How many healthy tests a run must fail to be a hit. Each size is a series; a noisy job needs the larger.
const SIZES: [usize; 2] = [3, 8];
/// The log odds beyond the usual bar, since a crowd says less about its cause than a test does.
const MARGIN: f64 = 2.0;
/// A member fails in the struck runs at least this many times as often as elsewhere.
const LIFT: f64 = 5.0;
/// A group with less evidence than this may be only a glimpse of a batch.
const FIRM: f64 = 6.0;

/// Adds the batches that `groups` leave unexplained, in place of the weak groups that were glimpses of them.
pub fn add(index: &Index, signal: &Signal, bar: Bar, groups: &mut Vec<Group>) {
    let mut loose = loose_hits(index, signal, groups);
    for size in SIZES {
        let mut added = false;
        let crowded = index.all_runs().filter(|&run| loose[run as usize].len() >= size);
        let mut series = Series { runs: index.set(index.all_runs()), hits: index.set(crowded) };
        series.remove(index.partial.words());
        for episode in episode::episodes(
            index,
            Counted::new(index, series.clone()),
            Bar { log_odds: bar.log_odds + MARGIN, ..bar },
        ) {
            let real = || groups.iter().filter(|group| group.episode.evidence >= FIRM);
            let explained = |run: &&u32| real().any(|group| group.episode.hits.binary_search(run).is_ok());
            if episode.evidence < 0.0 || episode.hits.iter().filter(explained).count() * 2 > episode.hits.len() {
                continue;
            }
            let mut tests = members(index, signal, &loose, &episode);
            if tests.len() >= size {
                let is_glimpse = |group: &mut Group| {
                    let own = &group.episode;
                    let weak = own.evidence < FIRM && tests.contains(&group.tests[0]);
                    own.evidence < episode.evidence
                        && (weak || own.began_with(&episode))
                        && own.share_within(index, &episode) >= 0.5
                };
                for test in groups.extract_if(.., is_glimpse).flat_map(|group| group.tests).collect::<Vec<_>>() {
                    if !tests.contains(&test) {
                        tests.push(test);
                    }
                }
                groups.push(Group { tests, episode, series: series.clone() });
                added = true;
            }
        }
        if added {
            loose = loose_hits(index, signal, groups);
        }
    }
}

/// For each run, the seldom failing tests that failed in it outside any firm incident of theirs.
fn loose_hits(index: &Index, signal: &Signal, groups: &[Group]) -> Vec<Vec<u32>> {
    let mut incidents: Vec<Vec<&Episode>> = vec![vec![]; signal.hits.len()];
    for group in groups.iter().filter(|group| group.episode.evidence >= FIRM) {
        group.tests.iter().for_each(|&test| incidents[test as usize].push(&group.episode));
    }
    let mut loose = vec![vec![]; index.at.len()];
    for ((test, hits), incidents) in (0..).zip(&signal.hits).zip(incidents) {
        let free = || hits.iter().filter(|hit| !incidents.iter().any(|episode| episode.covers(index, hit.run)));
        if free().count() <= (index.presence.total(test) / 10).max(3) {
            free().for_each(|hit| loose[hit.run as usize].push(test));
        }
    }
    loose
}

/// The commonest first.
fn members(index: &Index, signal: &Signal, loose: &[Vec<u32>], episode: &Episode) -> Vec<u32> {
    let mut sizes: Vec<usize> = episode.hits.iter().map(|&run| loose[run as usize].len()).collect();
    sizes.sort_unstable();
    // A run that failed wholesale would bring in every test.
    let typical = episode.hits.iter().filter(|&&run| loose[run as usize].len() <= 4 * sizes[sizes.len() / 2]);
    let mut counts: BTreeMap<u32, usize> = BTreeMap::new();
    typical.flat_map(|&run| &loose[run as usize]).for_each(|&test| *counts.entry(test).or_default() += 1);
    let stands_out = |&(test, here): &(u32, usize)| {
        let elsewhere = signal.hits[test as usize].iter().filter(|hit| !episode.covers(index, hit.run)).count();
        here as f64 / episode.hits.len() as f64 > LIFT * elsewhere as f64 / index.presence.total(test) as f64
    };
    let mut members: Vec<(u32, usize)> = counts.into_iter().filter(stands_out).collect();
    members.sort_by_key(|&(test, here)| (Reverse(here), test));
    members.into_iter().map(|(test, _)| test).collect()
}
