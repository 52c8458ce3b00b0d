use regex::RegexSet;

use super::Index;
use super::signal::Signal;
use crate::model::testing::{daily, history};
use crate::model::{Counts, DAY, RunIndex, TestIndex};

fn numbers(runs: impl Iterator<Item = RunIndex>) -> Vec<usize> {
    runs.map(RunIndex::index).collect()
}

#[test]
fn presence_agrees_with_the_rosters_for_common_and_rare_tests() {
    let history = daily(&["aws", "gcp"], 150, 70, |day, _, test| if day % (test + 1) == 0 { '.' } else { ' ' });
    let index = Index::new(&history, &RegexSet::empty());
    for test in history.tests.indices() {
        let expected = numbers(history.runs.indices().filter(|&run| history.ran(&history.runs[run], test)));
        assert_eq!(numbers(index.presence.runs(test).words().flatten()), expected);
        assert_eq!(index.presence.total(test), expected.len());
        assert_eq!(index.presence.by_job(test).raw, [expected.len() as u32 / 2; 2]);
    }
}

#[test]
fn a_failure_says_nothing_about_flakes_and_a_flake_is_no_failure() {
    let history = history(&[".", "F", "r", " ", "r"]);
    let (index, test) = (Index::new(&history, &RegexSet::empty()), TestIndex::new(0));
    let counts = |signal: Signal| {
        let counted = signal.counted(&index, test);
        assert_eq!(counted.by_job, counted.series.by_job(&index, counted.series.runs.words()));
        counted.by_job.raw
    };
    assert_eq!(counts(Signal::failures(&index)), [Counts { runs: 4, passes: 3 }]);
    assert_eq!(counts(Signal::flakes(&index)), [Counts { runs: 3, passes: 1 }]);
}

#[test]
fn a_failed_step_is_a_set_up_failure_only_if_no_test_failed() {
    let history = history(&["FF", "F.", "Fr", ".."]);
    let index = Index::new(&history, &RegexSet::new(["test 000"]).unwrap());
    let hits = |signal: Signal| numbers(signal.hits.raw[0].iter().map(|hit| hit.run));
    assert_eq!(hits(Signal::setup(&index)), [1, 2]);
    assert_eq!(hits(Signal::steps(&index)), [0, 1, 2]);
    assert!(hits(Signal::failures(&index)).is_empty());
}

#[test]
fn a_day_is_shorter_in_a_young_history() {
    let day = |days: usize| Index::new(&history(&vec!["."; days + 1]), &RegexSet::empty()).day / DAY as f64;
    assert_eq!([day(15), day(30), day(90)], [0.5, 1.0, 1.0]);
}
