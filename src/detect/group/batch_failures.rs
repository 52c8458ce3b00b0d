//! Batches in which no single test fails often enough to be seen. The number of otherwise healthy tests that fail in
//! a run is a series too.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::grow::Group;
use crate::detect::index::Index;
use crate::detect::index::series::{Counted, Series};
use crate::detect::index::signal::Signal;
use crate::detect::search::episode::{self, Episode};
use crate::detect::search::evidence::Bar;
use crate::model::{PerRun, PerTest, RunIndex, TestIndex};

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
        let crowded = RunIndex::each(index.all_runs()).filter(|&run| loose[run].len() >= size);
        let mut series = Series { runs: index.set(RunIndex::each(index.all_runs())), hits: index.set(crowded) };
        series.remove(index.partial.words());
        for episode in episode::episodes(
            index,
            Counted::new(index, series.clone()),
            Bar { log_odds: bar.log_odds + MARGIN, ..bar },
        ) {
            let real = || groups.iter().filter(|group| group.episode.evidence >= FIRM);
            let explained = |run: &&RunIndex| real().any(|group| group.episode.hits.binary_search(run).is_ok());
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
fn loose_hits(index: &Index, signal: &Signal, groups: &[Group]) -> PerRun<Vec<TestIndex>> {
    let mut incidents: PerTest<Vec<&Episode>> = index.history.per_test(vec![]);
    for group in groups.iter().filter(|group| group.episode.evidence >= FIRM) {
        group.tests.iter().for_each(|&test| incidents[test].push(&group.episode));
    }
    let mut loose = index.history.per_run(vec![]);
    for ((test, hits), incidents) in signal.hits.iter_enumerated().zip(incidents) {
        let free = || hits.iter().filter(|hit| !incidents.iter().any(|episode| episode.covers(index, hit.run)));
        if free().count() <= (index.presence.total(test) / 10).max(3) {
            free().for_each(|hit| loose[hit.run].push(test));
        }
    }
    loose
}

/// The commonest first.
fn members(index: &Index, signal: &Signal, loose: &PerRun<Vec<TestIndex>>, episode: &Episode) -> Vec<TestIndex> {
    let mut sizes: Vec<usize> = episode.hits.iter().map(|&run| loose[run].len()).collect();
    sizes.sort_unstable();
    // A run that failed wholesale would bring in every test.
    let typical = episode.hits.iter().filter(|&&run| loose[run].len() <= 4 * sizes[sizes.len() / 2]);
    let mut counts: BTreeMap<TestIndex, usize> = BTreeMap::new();
    typical.flat_map(|&run| &loose[run]).for_each(|&test| *counts.entry(test).or_default() += 1);
    let stands_out = |&(test, here): &(TestIndex, usize)| {
        let elsewhere = signal.hits[test].iter().filter(|hit| !episode.covers(index, hit.run)).count();
        here as f64 / episode.hits.len() as f64 > LIFT * elsewhere as f64 / index.presence.total(test) as f64
    };
    let mut members: Vec<(TestIndex, usize)> = counts.into_iter().filter(stands_out).collect();
    members.sort_by_key(|&(test, here)| (Reverse(here), test));
    members.into_iter().map(|(test, _)| test).collect()
}
