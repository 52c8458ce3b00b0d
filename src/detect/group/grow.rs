//! Gathers the episodes that one cause explains better than several, and the tests that fail along with them.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::background::Background;
use super::failure_pattern::FailurePattern;
use super::membership::{self, Exposure};
use super::messages::Messages;
use crate::detect::index::Index;
use crate::detect::index::run_set::singly;
use crate::detect::index::series::{Counted, Series};
use crate::detect::index::signal::{Hit, Signal};
use crate::detect::params::episode::WEAK_EVIDENCE;
use crate::detect::params::follow::FOLLOWED_FOR;
use crate::detect::params::grow::{
    GROW_ROUNDS, GROWN_FROM_ONE_RUN, HOPELESS_ODDS, KEPT_EVIDENCE, KEPT_HITS, MOST_UNRELATED_CHANCE, SELECTION_BIAS,
    SPOKEN_FOR, USUAL_UNRELATED_PART,
};
use crate::detect::search::episode::{Episode, Episodes, fit_episode};
use crate::detect::search::evidence::Threshold;
use crate::model::{Finding, Interval, JobIndex, PerRun, PerTest, RunIndex, TestIndex};

/// Tests with one cause.
pub struct Group {
    /// The test that the group grew from comes first.
    pub tests: Vec<TestIndex>,
    pub episode: Episode,
    /// One series for all the tests, without the runs of the first test's other episodes.
    pub series: Series,
}

impl Group {
    /// The jobs that ran its tests within its episode, ascending.
    pub fn jobs(&self, index: &Index) -> Vec<JobIndex> {
        let counts = self.series.by_job(index, self.episode.runs());
        counts.indices().filter(|&job| counts[job].runs > 0).collect()
    }

    /// Adds those of `tests` that it lacks.
    pub fn add(&mut self, tests: impl IntoIterator<Item = TestIndex>) {
        let mut known = FxHashSet::from_iter(self.tests.iter().copied());
        self.tests.extend(tests.into_iter().filter(|&test| known.insert(test)));
    }
}

/// Grows a group from each episode that no stronger group has taken. Those with negative evidence are only worth
/// watching.
pub fn groups(
    index: &Index,
    signal: &Signal,
    episodes: &Episodes,
    messages: &Messages,
    threshold: Threshold,
) -> Vec<Group> {
    let all = signal.hits.indices().flat_map(|test| episodes.of(test).iter().map(move |episode| (test, episode)));
    // A doubtful episode that is long over would need far more evidence than other tests could lend it.
    let is_long_over =
        |it: &Episode| index.at.get(it.window.end).is_some_and(|&end| index.history.as_of - end > FOLLOWED_FOR);
    let is_seed = |it: &Episode| it.evidence > if is_long_over(it) { 0.0 } else { WEAK_EVIDENCE };
    let mut seeds: Vec<_> = all.filter(|(_, episode)| is_seed(episode)).collect();
    seeds.sort_by(|a, b| b.1.evidence.total_cmp(&a.1.evidence));
    let mut grouper = Grouper::new(index, signal, episodes, messages, threshold);
    let (mut groups, mut grown) = (vec![], FxHashMap::<_, usize>::default());
    for (test, seed) in seeds {
        if grouper.is_taken(test, seed) {
            continue;
        }
        let tries = grown.entry(seed.hits.first()).or_default();
        *tries += 1;
        let grows = *tries <= GROWN_FROM_ONE_RUN;
        if !grows && seed.evidence <= Finding::WORTH_WATCHING {
            continue;
        }
        let (group, claims) = if grows { grouper.grow(test, seed) } else { grouper.alone(test, seed) };
        if group.episode.evidence > Finding::WORTH_WATCHING {
            grouper.claim(claims);
            groups.push(group);
        }
    }
    groups
}

/// Knows which hits a group has accounted for so far.
struct Grouper<'a> {
    index: &'a Index<'a>,
    signal: &'a Signal,
    episodes: &'a Episodes,
    background: Background<'a>,
    threshold: Threshold,
    /// Whether a group has claimed each of `signal.hits`.
    claimed: PerTest<Vec<bool>>,
    /// For each test, the runs of its claimed hits.
    claimed_runs: PerTest<Vec<RunIndex>>,
    /// For each run, the tests with a hit in it that no group has claimed, ascending.
    unclaimed: PerRun<Vec<TestIndex>>,
    /// For each test, its episodes with their onsets.
    onsets: PerTest<Vec<(&'a Episode, Interval)>>,
    messages: &'a Messages<'a>,
}

impl<'a> Grouper<'a> {
    fn new(
        index: &'a Index,
        signal: &'a Signal,
        episodes: &'a Episodes,
        messages: &'a Messages,
        threshold: Threshold,
    ) -> Self {
        let mut unclaimed = index.history.per_run(vec![]);
        for (test, hits) in signal.hits.iter_enumerated() {
            hits.iter().for_each(|hit| unclaimed[hit.run].push(test));
        }
        let claimed = signal.hits.iter().map(|hits| vec![false; hits.len()]).collect();
        let onsets = |test| episodes.of(test).iter().filter_map(|it| Some((it, it.onset.interval()?))).collect();
        Grouper {
            onsets: signal.hits.indices().map(onsets).collect(),
            index,
            signal,
            episodes,
            background: Background::new(index, signal, episodes),
            threshold,
            claimed,
            claimed_runs: index.history.per_test(vec![]),
            unclaimed,
            messages,
        }
    }

    fn claim(&mut self, hits: Vec<(TestIndex, usize)>) {
        let mut taken = vec![];
        for (test, nth) in hits {
            if !std::mem::replace(&mut self.claimed[test][nth], true) {
                let run = self.signal.hits[test][nth].run;
                self.claimed_runs[test].push(run);
                taken.push((run, test));
            }
        }
        taken.sort_unstable();
        for of_run in taken.chunk_by(|a, b| a.0 == b.0) {
            self.unclaimed[of_run[0].0].retain(|test| of_run.binary_search_by_key(test, |it| it.1).is_err());
        }
    }

    fn unclaimed_hits(&self, test: TestIndex, range: Range<RunIndex>) -> impl Iterator<Item = (usize, &Hit)> {
        let unclaimed = self.signal.places(test, range).filter(move |&nth| !self.claimed[test][nth]);
        unclaimed.map(move |nth| (nth, &self.signal.hits[test][nth]))
    }

    /// Whether groups have claimed half of the episode's hits.
    fn is_taken(&self, test: TestIndex, episode: &Episode) -> bool {
        let claimed = self.claimed_runs[test].iter().filter(|run| episode.hits.binary_search(run).is_ok());
        claimed.count() * 2 >= episode.hits.len()
    }

    /// The group of one test, and the hits that it claims.
    fn alone(&self, lead: TestIndex, seed: &Episode) -> (Group, Vec<(TestIndex, usize)>) {
        let index = self.index;
        let series = self.episodes.apart_from_others(index, lead, seed, self.signal.series(index, lead));
        let own = self.unclaimed_hits(lead, seed.window.range()).filter(|(_, hit)| seed.covers(index, hit.run));
        (Group { tests: vec![lead], episode: seed.clone(), series }, own.map(|(nth, _)| (lead, nth)).collect())
    }

    /// The group that grows from `seed`, and the hits that it claims.
    fn grow(&self, lead: TestIndex, seed: &Episode) -> (Group, Vec<(TestIndex, usize)>) {
        let (index, (mut group, own)) = (self.index, self.alone(lead, seed));
        // One stray failure beside it is no reason to look for members.
        if seed.hits.iter().flat_map(|&run| &self.unclaimed[run]).filter(|&&test| test != lead).nth(1).is_none() {
            return (group, own);
        }
        let mut pattern = FailurePattern::new(index, self.signal, &self.background, &group.tests, seed, |_| 0.0);
        let mut exposure = Exposure::new(index, seed, &pattern);
        for _ in 0..GROW_ROUNDS {
            let new_members = self.new_members(&group, &exposure);
            if new_members.is_empty() {
                break;
            }
            group.tests.extend(new_members);
            pattern = FailurePattern::new(
                index,
                self.signal,
                &self.background,
                &group.tests,
                &group.episode,
                self.unrelated(&group),
            );
            let series = self.episodes.apart_from_others(self.index, lead, seed, pattern.series(index));
            let counted = Counted::new(index, series);
            let joint = fit_episode(index, &counted, &Series::of(index, &[]), group.episode.window, self.threshold);
            if let Some(mut joint) = joint.filter(|joint| {
                joint.evidence > WEAK_EVIDENCE + seed.evidence.max(0.0) * KEPT_EVIDENCE
                    && seed.share_within(index, joint) > KEPT_HITS
            }) {
                joint.evidence = seed.evidence.max(joint.evidence - SELECTION_BIAS);
                (group.episode, group.series) = (joint, counted.series);
            }
            exposure = Exposure::new(index, &group.episode, &pattern);
        }
        let reached = |test: TestIndex| {
            let hits = self
                .unclaimed_hits(test, index.all_runs())
                .filter(|(_, hit)| exposure.reached.contains(hit.run) || group.episode.covers(index, hit.run));
            hits.map(move |(nth, _)| (test, nth))
        };
        let claims = group.tests.iter().flat_map(|&test| reached(test)).chain(own).collect();
        (group, claims)
    }

    /// For a run, the chance that any one test is a hit for reasons unrelated to the group. It is the share of its
    /// tests that are hits and not members, beyond the number that is usual in the group's runs. A test gains little
    /// from failing with the group in a run in which many other tests failed too.
    fn unrelated(&self, group: &Group) -> impl Fn(RunIndex) -> f64 + Sync + use<'_, 'a> {
        let mut members_in = self.index.history.per_run(0u32);
        for (_, hit) in group.tests.iter().flat_map(|&test| self.unclaimed_hits(test, self.index.all_runs())) {
            members_in[hit.run] += 1;
        }
        let outsiders = move |run: RunIndex| self.unclaimed[run].len() - members_in[run] as usize;
        let mut counts: Vec<usize> = group.episode.hits.iter().map(|&run| outsiders(run)).collect();
        counts.sort_unstable();
        let typical = counts.get(counts.len() / USUAL_UNRELATED_PART).copied().unwrap_or(0).max(1);
        move |run| {
            (outsiders(run).saturating_sub(typical) as f64 / self.index.tests_in(run) as f64).min(MOST_UNRELATED_CHANCE)
        }
    }

    /// The tests that may join, ascending: those with a hit in the `struck` runs that no other cause clearly accounts for.
    fn candidates(&self, group: &Group, struck: impl Iterator<Item = RunIndex>) -> Vec<TestIndex> {
        let (mut seen, mut all) = (FixedBitSet::with_capacity(self.signal.hits.len()), vec![]);
        group.tests.iter().for_each(|test| seen.insert(test.index()));
        let Some(began) = group.episode.onset.interval() else { return all };
        for run in struck {
            let is_spoken_for = |test: TestIndex| {
                self.onsets[test].iter().any(|(own, since)| {
                    own.evidence >= SPOKEN_FOR && !began.overlaps(*since) && own.covers(self.index, run)
                })
            };
            for &test in &self.unclaimed[run] {
                if !seen.contains(test.index()) && !is_spoken_for(test) {
                    seen.insert(test.index());
                    all.push(test);
                }
            }
        }
        all.sort_unstable();
        all
    }

    fn new_members(&self, group: &Group, exposure: &Exposure) -> Vec<TestIndex> {
        let (index, tests) = (self.index, self.signal.hits.len());
        let candidates = self.candidates(group, exposure.struck.words().flatten());

        let messages_of = |tests: &[TestIndex]| {
            self.messages.shares(tests, exposure.range.clone(), |run| exposure.reached.contains(run))
        };
        let (unrelated, members_messages) = (self.unrelated(group), messages_of(&group.tests));
        let prior = membership::log_prior(group.tests.len(), tests);
        let weigh = |test: TestIndex| {
            let by_message = self.messages.likeness(&members_messages, &messages_of(&[test]));
            let (own, claimed) = (self.own_episode(test, exposure), &self.claimed_runs[test]);
            if own.is_none() {
                let unclaimed = self.unclaimed_hits(test, exposure.range.clone()).map(|(_, hit)| hit.run);
                let here: Vec<RunIndex> = unclaimed.filter(|&run| exposure.struck.contains(run)).collect();
                let elsewhere = self.signal.hits[test].len() - claimed.len() - here.len();
                if prior + by_message + exposure.guess(test, &here, elsewhere, &unrelated) < HOPELESS_ODDS {
                    return None;
                }
            }
            let mut series = self.signal.series(index, test);
            let background = self.background.counts(test, &series, exposure.explained(own));
            series.remove(singly(claimed));
            // A job in which the test never passed otherwise has nothing to say about what broke it.
            self.background
                .never_passed(test, &series, &background)
                .into_iter()
                .for_each(|runs| series.remove(singly(runs)));
            let series = self.episodes.apart_from_others(index, test, own.unwrap_or(&group.episode), series);
            Some((test, exposure.log_odds(test, &series, own, &background, &unrelated).map(|odds| odds + by_message)))
        };
        let weighed: Vec<_> = candidates.into_par_iter().filter_map(weigh).collect();
        membership::choose(&weighed, group.tests.len(), tests)
    }

    /// The test's own episode with the most hits among the exposed runs.
    fn own_episode(&self, test: TestIndex, exposure: &Exposure) -> Option<&Episode> {
        let shared = |episode: &Episode| {
            episode.hits_in(exposure.range.clone()).iter().filter(|&&run| exposure.reached.contains(run)).count()
        };
        let episodes = self.episodes.of(test).iter().map(|episode| (shared(episode), episode));
        episodes.filter(|&(shared, _)| shared > 0).max_by_key(|&(shared, _)| shared).map(|(_, episode)| episode)
    }
}
