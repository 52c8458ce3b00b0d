use regex::RegexSet;

use super::messages::Messages;
use super::{batch_failures, grow, merge};
use crate::detect::index::Index;
use crate::detect::index::signal::Signal;
use crate::detect::search::episode::Episodes;
use crate::detect::search::evidence::Threshold;
use crate::model::testing::{daily, failing, history};
use crate::model::{DetectSettings, TestIndex};

/// The tests of each group that has enough evidence, for 100 tests on three platforms over 60 days.
fn groups(outcome: impl Fn(usize, &str, usize) -> char) -> Vec<Vec<usize>> {
    let history = daily(&["aws", "azure", "gcp"], 60, 100, outcome);
    let index = &Index::new(&history, &RegexSet::empty());
    let signal = &Signal::failures(index);
    let threshold = Threshold::new(index, signal, &DetectSettings::default());
    let (episodes, messages) = (&Episodes::find(index, signal, threshold), &Messages::new(signal, 3));
    let mut groups = merge::merge(index, messages, grow::groups(index, signal, episodes, messages, threshold));
    batch_failures::add(index, signal, threshold, &mut groups);
    let mut found = vec![];
    for mut group in groups.into_iter().filter(|group| group.episode.evidence >= 0.0) {
        group.tests.sort();
        found.push(group.tests.into_iter().map(TestIndex::index).collect());
    }
    found.sort();
    found
}

#[test]
fn tests_that_break_together_are_one_group_and_another_cause_is_another() {
    let found = groups(|day, platform, test| match test {
        0..3 => failing(day >= 50 && platform == "aws"),
        3..5 => failing(day >= 40 && platform == "gcp"),
        _ => '.',
    });
    assert_eq!(found, [vec![0, 1, 2], vec![3, 4]]);
}

#[test]
fn a_run_in_which_everything_failed_brings_no_test_into_a_group() {
    let found = groups(|day, platform, test| failing(platform == "aws" && (day == 55 || (test < 2 && day >= 50))));
    assert_eq!(found, [[0, 1]]);
}

#[test]
fn a_batch_is_found_although_each_of_its_tests_fails_once() {
    let found = groups(|day, platform, test| failing(platform == "gcp" && day >= 50 && test / 4 == day - 50));
    assert_eq!(found, [Vec::from_iter(0..40)]);
}

#[test]
fn a_shared_message_counts_for_one_cause_and_different_ones_count_a_little_against() {
    let history = history(&["aabF"]);
    let index = Index::new(&history, &RegexSet::empty());
    let signal = Signal::failures(&index);
    let messages = Messages::new(&signal, 3);
    let of = |test: usize| messages.shares(&[TestIndex::new(test)], index.all_runs(), |_| true);
    assert!(messages.likeness(&of(0), &of(1)) > 2.0);
    assert!((-1.5..0.0).contains(&messages.likeness(&of(0), &of(2))));
    assert_eq!(messages.likeness(&of(0), &of(3)), 0.0);
}
