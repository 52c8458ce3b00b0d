//! All histories are synthetic: one job ran commits 0 to 39 and 104 to 133, three hours apart.

use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::model::{
    Bisection, Change, Finding, HOUR, Interval, Observation, ObservedRun, Payload, Progress, Slowdown, Suspect,
    TestChange, Time, Try, TryOutcome,
};

const UNTESTED: std::ops::Range<usize> = 40..104;

fn at(commit: usize) -> Time {
    Time(commit as i64 * 3 * HOUR)
}

fn commits() -> Vec<Payload> {
    (0..134).map(|commit| Payload { name: commit.to_string(), created_at: at(commit), ..Payload::default() }).collect()
}

fn seen(commit: usize, started_at: Time, hit: bool) -> Observation {
    let payload = Some(commit.to_string().into());
    let run = ObservedRun { job: "unit".into(), at: at(commit), started_at, payload, ..ObservedRun::default() };
    Observation { run: Arc::new(run), hit, usual: 0.005 }
}

/// Every `nth` run after the gap fails.
fn finding(nth: usize) -> Finding {
    let mut finding = Finding { tests: vec![TestChange::default()], ..Finding::default() };
    let tested = (0..134).filter(|commit| !UNTESTED.contains(commit));
    finding.trace.observations = tested.map(|n| seen(n, at(n), n >= 104 && (n - 104) % nth == 0)).collect();
    finding.onset = Some(Interval { earliest: at(39), estimate: at(104), latest: at(104) });
    finding
}

fn search(finding: &Finding, mut command: impl FnMut(usize) -> (TryOutcome, Option<f64>)) -> Bisection {
    let (commits, mut tries) = (commits(), vec![]);
    let line = Line::of(finding, commits.iter().collect()).unwrap();
    loop {
        let Local { bisection, step, .. } = Local::new(&line, &tries);
        let Some(step) = step.filter(|_| tries.len() < 200) else { return bisection };
        let payload = line.payloads[step.place()].name.clone();
        let (outcome, value) = command(payload.parse().unwrap());
        tries.push(Try { payload, at: Time::default(), outcome, value });
    }
}

fn failing(fails: bool) -> (TryOutcome, Option<f64>) {
    (if fails { TryOutcome::Fail } else { TryOutcome::Pass }, None)
}

fn culprit(bisection: &Bisection) -> Option<usize> {
    bisection.culprit.as_ref().map(|it| it.payload.parse().unwrap())
}

#[test]
fn a_hard_break_is_found_wherever_it_is_in_ten_tries() {
    for first in 40..=104 {
        let found = search(&finding(1), |commit| failing(commit >= first));
        assert_eq!((culprit(&found), found.tries <= 10), (Some(first), true), "{found:?}");
    }
}

#[test]
fn an_intermittent_break_is_mostly_found() {
    let is_right = |seed: &u64| {
        let mut rng = Rng::with_seed(*seed);
        let first = rng.usize(UNTESTED);
        culprit(&search(&finding(3), |n| failing(rng.f64() < if n >= first { 0.31 } else { 0.01 }))) == Some(first)
    };
    assert!((0..10).filter(is_right).count() >= 9);
}

#[test]
fn no_commit_is_named_if_all_fail_or_none_does() {
    let [all, none] = [true, false].map(|fails| search(&finding(1), |_| failing(fails)));
    assert_eq!([all.progress, none.progress], [Progress::OutsideTheCode, Progress::NotReproduced]);
    assert_eq!([all.culprit, none.culprit], [None, None]);
}

#[test]
fn commits_that_do_not_build_are_passed_over_or_named_together() {
    let with = |first: usize| {
        search(&finding(1), |n| {
            if (60..80).contains(&n) || n == 104 { (TryOutcome::CannotTell, None) } else { failing(n >= first) }
        })
    };
    assert_eq!([with(50), with(90)].each_ref().map(culprit), [Some(50), Some(90)]);
    let stuck = with(70);
    assert_eq!((stuck.progress, &stuck.culprit), (Progress::Untestable, &None));
    assert!(stuck.candidates.len() <= 23 && stuck.candidates.iter().any(|it| it.name == "70"), "{stuck:?}");
    assert_eq!(search(&finding(1), |_| (TryOutcome::CannotTell, None)).progress, Progress::Untestable);
}

#[test]
fn a_slowdown_is_found_by_its_values_on_any_machine_or_by_the_exit_code() {
    let (mut slower, mut rng) = (finding(1), Rng::with_seed(1));
    slower.tests[0].duration = Some(Slowdown { before_s: 100.0, after_s: 130.0, recovered_s: None });
    let mut timed =
        |first| search(&slower, |n| (TryOutcome::Pass, Some(if n >= first { 1.3 } else { 1.0 } + rng.f64() / 5.0)));
    assert_eq!(culprit(&timed(77)), Some(77));
    assert_eq!(timed(999).progress, Progress::NotReproduced);
    let judged = search(&slower, |n| if n >= 77 { failing(true) } else { (TryOutcome::Pass, Some(1.0)) });
    assert_eq!(culprit(&judged), Some(77));
}

#[test]
fn following_the_advice_finds_the_culprit_in_about_as_many_runs_as_it_expects() {
    for (parallel, rounds) in [(None, 6..=8), (Some(7), 2..=3)] {
        let (mut finding, commits, mut round) = (finding(1), commits(), 0);
        let found = loop {
            let advice = advise(&Line::of(&finding, commits.iter().collect()).unwrap(), &[], parallel);
            assert!(round > 0 || rounds.contains(&advice.expected_rounds), "{advice:?}");
            if advice.next.is_empty() {
                break advice;
            }
            round += 1;
            assert!(advice.next.iter().map(|it| it.runs).sum::<u32>() <= parallel.unwrap_or(1));
            for commit in advice.next.iter().map(|it| it.payload.parse().unwrap()) {
                finding.trace.observations.push(seen(commit, at(200 + round as usize), commit >= 61));
            }
            finding.trace.observations.sort_by_key(|seen| seen.at);
        };
        assert_eq!((culprit(&found), rounds.contains(&round)), (Some(61), true), "{round} rounds");
    }
}

#[test]
fn a_rare_failure_is_run_several_times_on_one_payload() {
    let (finding, commits) = (finding(3), commits());
    let advice = advise(&Line::of(&finding, commits.iter().collect()).unwrap(), &[], None);
    assert!(matches!(&advice.next[..], [only] if (4..=8).contains(&only.runs)), "{advice:?}");
}

#[test]
fn the_likeliest_changes_are_reverted_in_small_groups_and_one_is_always_left() {
    let (finding, commits) = (finding(1), commits());
    let line = Line::of(&finding, commits.iter().collect()).unwrap();
    let found = search(&finding, |commit| failing(commit >= 50));
    let sizes = |changes: u64, groups| {
        let change = |number| Change { number: Some(number), ..Change::default() };
        let suspect = |number| Suspect { change: change(number), payloads: vec!["50".into()], ..Suspect::default() };
        let groups = reverts(&line, &found, &Vec::from_iter((0..changes).map(suspect)), groups);
        Vec::from_iter(groups.iter().map(|it| it.changes.len()))
    };
    assert_eq!([sizes(1, 1), sizes(2, 5), sizes(60, 1), sizes(60, 3)], [vec![], vec![1], vec![6], vec![2, 5, 14]]);
}
