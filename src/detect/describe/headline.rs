//! Each test's rates around an episode, and which test leads a finding.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::Regex;

use super::clock;
use super::describer::Describer;
use crate::detect::group::grow::Group;
use crate::detect::index::run_set::Word;
use crate::detect::index::signal::Signal;
use crate::detect::params::describe::{FEWEST_RUNS_BEFORE, SHORTEST_SILENCE, TRACE_LEAD_IN, VISIBLE_DROP};
use crate::model::stats::fisher_drop;
use crate::model::{Interval, JobIndex, TestChange, TestIndex, Time};

/// The names of steps that run after the tests. They fail when something before them has.
static CLEAN_UP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)gather|deprovision|destroy|tear.?down|clean.?up|post phase").expect("a valid pattern")
});

/// The runs that a group's rates are taken over.
pub struct Frame<'a> {
    pub group: &'a Group,
    /// The last runs before its episode, in the jobs that ran its tests within it.
    before: Vec<Word>,
    after: Vec<Word>,
}

impl Describer<'_> {
    pub(super) fn frame<'a>(&self, group: &'a Group, by_clock: Option<Interval>) -> Frame<'a> {
        let (index, start) = (self.index, group.episode.window.start);
        let jobs = group.jobs(index);
        let from = index.at.get(start).map_or(Time::default(), |&at| at - TRACE_LEAD_IN);
        let last_runs = |&job: &JobIndex| {
            let (runs, mut seen) = (&index.runs_of_job[job], 0);
            runs[..runs.partition_point(|&run| run < start)].iter().rev().copied().take_while(move |&run| {
                seen += usize::from(group.series.runs.contains(run));
                seen <= FEWEST_RUNS_BEFORE || index.at[run] >= from
            })
        };
        let before = index.set(jobs.iter().flat_map(last_runs)).used_words();
        let [before, after] = clock::sides(index, before.into_iter(), group.episode.runs(), by_clock);
        Frame { group, before, after }
    }

    pub(super) fn change(&self, signal: &Signal, test: TestIndex, frame: &Frame) -> TestChange {
        let (index, episode) = (self.index, &frame.group.episode);
        let whole = signal.series(index, test);
        let since_recovery =
            episode.recovery.as_ref().map(|_| whole.counts(episode.inside.runs.words(episode.window.end..index.end())));
        let series = self.episodes.apart_from_others(index, test, episode, whole);
        let [before, after] = [&frame.before, &frame.after].map(|runs| series.counts(runs.iter().copied()));
        TestChange {
            name: index.history.tests[test].clone(),
            p_value: fisher_drop(before, after),
            step: index.is_step[test],
            duration: None,
            metric: None,
            before,
            after,
            since_recovery,
        }
    }

    /// The group's tests. The first shows a true drop and any recovery, still runs and is no clean-up step, if any of them is so. Among
    /// equals, the clearest is first.
    pub(super) fn ranked_tests(&self, frame: &Frame) -> Vec<TestChange> {
        let (index, episode) = (self.index, &frame.group.episode);
        let last_run = |test: TestIndex| {
            let ran = index.presence.runs(test);
            episode.runs().flat_map(|word| ran.keep(word)).next_back().map(|run| index.at[run])
        };
        let tests = frame.group.tests.iter().map(|&test| (self.change(self.signal, test, frame), last_run(test)));
        let mut tests = Vec::from_iter(tests);
        let lately = tests.iter().filter_map(|(_, last)| *last).max().map(|newest| newest - SHORTEST_SILENCE);
        let fitness = |(test, last): &(TestChange, Option<Time>)| {
            let has_mended = test.since_recovery.is_none_or(|since| since.rate() > test.after.rate());
            Reverse((shows_a_drop(test), has_mended, *last >= lately, !(test.step && CLEAN_UP.is_match(&test.name))))
        };
        tests.sort_by(|a, b| surprise(&b.0).total_cmp(&surprise(&a.0)).then_with(|| a.0.name.cmp(&b.0.name)));
        tests.sort_by_cached_key(fitness);
        tests.into_iter().map(|(test, _)| test).collect()
    }
}

/// Whether a reader sees a fall in its rate, or else failures with no past.
pub fn shows_a_drop(test: &TestChange) -> bool {
    test.drop().map_or(test.after.failures() > 0, |drop| drop >= VISIBLE_DROP)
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
