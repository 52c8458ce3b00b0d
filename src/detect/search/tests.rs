use regex::RegexSet;

use super::episode::{Episode, episodes};
use super::evidence::{Threshold, repeats};
use super::screen::propose;
use crate::detect::index::Index;
use crate::detect::index::signal::Signal;
use crate::model::testing::{daily, day_start, failing, history};
use crate::model::{DetectSettings, HOUR, History, RunIndex, Sensitivity, TestIndex};

const PLATFORMS: [&str; 3] = ["aws", "azure", "gcp"];

/// One test on three platforms for 60 days.
fn one_test(fails: impl Fn(usize, &str) -> bool) -> History {
    daily(&PLATFORMS, 60, 1, |day, platform, _| failing(fails(day, platform)))
}

/// The first test's episodes that have enough evidence, oldest first.
fn incidents(history: &History) -> Vec<Episode> {
    let index = Index::new(history, &RegexSet::empty());
    let signal = Signal::failures(&index);
    let threshold = Threshold::new(&index, &signal, &DetectSettings::default());
    let mut found = episodes(&index, signal.counted(&index, TestIndex::new(0)), threshold);
    found.retain(|episode| episode.evidence >= 0.0);
    found.sort_by_key(|episode| episode.window.start);
    found
}

#[test]
fn the_screen_proposes_the_scope_and_start_of_a_break_and_nothing_for_steady_noise() {
    let proposal = |history: History| {
        let index = Index::new(&history, &RegexSet::empty());
        let window = propose(&index, &Signal::failures(&index).counted(&index, TestIndex::new(0)))?;
        Some((index.scopes.all[window.scope as usize].scope.to_string(), index.at[window.start]))
    };
    let broken = proposal(one_test(|day, platform| day >= 52 && platform == "aws"));
    assert_eq!(broken, Some(("platform=aws".into(), day_start(52))));
    assert_eq!(proposal(one_test(|day, platform| (day + platform.len()) % 7 == 0)), None);
}

#[test]
fn a_break_has_its_scope_and_an_onset_after_its_last_pass() {
    let [episode] = &incidents(&one_test(|day, platform| day >= 50 && platform == "aws"))[..] else { panic!() };
    let onset = episode.onset.interval().unwrap();
    assert_eq!((episode.scope.to_string(), episode.hits.len()), ("platform=aws".into(), 10));
    assert_eq!(onset.estimate, day_start(50));
    assert!((day_start(48)..=day_start(49)).contains(&onset.earliest));
    assert!(episode.recovery.is_none() && episode.severity > 0.85);
}

#[test]
fn two_breaks_with_a_clean_stretch_between_them_are_two_episodes() {
    let found = incidents(&one_test(|day, _| (25..32).contains(&day) || day >= 52));
    let [first, second] = &found[..] else { panic!("{}", found.len()) };
    assert_eq!(first.recovery.as_ref().and_then(|when| when.interval()).unwrap().estimate, day_start(32));
    assert_eq!((second.onset.interval().unwrap().estimate, second.recovery.is_none()), (day_start(52), true));
}

#[test]
fn a_job_that_always_failed_and_two_failures_are_no_incidents() {
    assert!(incidents(&one_test(|_, platform| platform == "gcp")).is_empty());
    assert!(incidents(&one_test(|day, platform| day >= 58 && platform == "gcp")).is_empty());
}

#[test]
fn a_burst_within_an_hour_and_the_runs_of_one_pull_request_count_once() {
    let repeated = |history: &History| {
        let index = Index::new(history, &RegexSet::empty());
        let series = Signal::failures(&index).series(&index, TestIndex::new(0));
        let points: Vec<_> = series.points(&index, series.runs.words()).collect();
        repeats(&index, &points).into_iter().map(RunIndex::index).collect::<Vec<_>>()
    };
    let mut history = history(&["F"; 5]);
    assert!(repeated(&history).is_empty());
    for (run, minutes) in history.runs.iter_mut().zip([0, 100, 110, 150, 170]) {
        run.started_at = day_start(0) + minutes * HOUR / 60;
        run.pr = Some((minutes / 105).to_string());
    }
    assert_eq!(repeated(&history), [2, 3]);
    assert_eq!(repeated(&History { presubmits: true, ..history }), [1, 3, 4]);
}

#[test]
fn the_threshold_is_higher_for_flakes_and_for_low_sensitivity() {
    let history = history(&["."]);
    let index = Index::new(&history, &RegexSet::empty());
    let odds = |signal: Signal, sensitivity| {
        Threshold::new(&index, &signal, &DetectSettings { sensitivity, ..DetectSettings::default() }).log_odds.exp()
    };
    let normal = odds(Signal::failures(&index), Sensitivity::Normal);
    assert!((odds(Signal::failures(&index), Sensitivity::Low) / normal - 10.0).abs() < 1e-9);
    assert!(odds(Signal::flakes(&index), Sensitivity::Normal) > 10.0 * normal);
}
