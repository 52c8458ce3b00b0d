//! The gate's rules, on a synthetic team's commits.

use crate::detect::only;
use crate::git::{commit, git};
use crate::support::{assert_contains, hour};
use crate::team::{Run, Team, hash, run};

fn unit() -> Run {
    run("unit")
}

#[test]
fn a_gap_is_closed_by_a_person_and_never_by_time() {
    let lost_shard = |n: usize| vec![unit().of(0..if n < 30 { 60 } else { 40 }), run("e2e").of(60..80)];
    let stopped_job = |n: usize| Vec::from_iter([unit()].into_iter().chain((n < 30).then(|| run("e2e").of(60..80))));
    let lost_on_one_leg = |n: usize| vec![run("linux"), run("windows").of(0..if n < 30 { 60 } else { 40 })];
    for runs in [&lost_shard as &dyn Fn(usize) -> Vec<Run>, &stopped_job, &lost_on_one_leg] {
        let team = Team::new(120, runs);
        assert_eq!([team.verdicts(29..32), team.verdicts(119..120)], ["suu", "u"]);
        assert_contains(&team.scratch.ok(&["triage", "--accept", &hash(31)[..7], "--note", "retired"]), "retired");
        assert_eq!([team.verdicts(29..33), team.verdicts(119..120)], ["suss", "s"]);
        assert_contains(&team.scratch.error(&["triage", "--accept", &hash(29)]), "lacks nothing");
    }
}

#[test]
fn everyday_changes_need_no_person() {
    let deleted = |n: usize| vec![unit().of(0..if n < 40 { 60 } else { 58 })];
    let renamed = |n: usize| vec![run(if n < 40 { "python 3.12" } else { "python 3.13" })];
    let moved = |n: usize| vec![run("shard 1").of(0..20 + n % 3 * 10), run("shard 2").of(20 + n % 3 * 10..60)];
    let selected = |n: usize| vec![unit().of(n * n % 7 * 10..n * n % 7 * 10 + 10)];
    let nightly =
        |n: usize| Vec::from_iter([unit()].into_iter().chain(n.is_multiple_of(8).then(|| run("e2e").of(60..80))));
    for runs in [&deleted as &dyn Fn(usize) -> Vec<Run>, &renamed, &moved, &selected, &nightly] {
        assert_eq!(Team::new(43, runs).verdicts(39..43), "ssss");
    }
}

#[test]
fn a_revert_may_take_away_the_tests_that_came_with_the_break() {
    let team = Team::new(32, |n| [if n == 30 { unit().of(0..70).failing(69..70) } else { unit() }]);
    assert_eq!(team.verdicts(30..32), "us");
}

#[test]
fn a_new_leg_that_fails_never_becomes_usual_and_an_old_one_only_warns() {
    let legs = |since| move |n| [run("linux")].into_iter().chain((n >= since).then(|| run("windows").failing(0..3)));
    assert!(!Team::new(300, legs(70)).verdicts(298..300).contains('s'));
    let team = Team::new(30, legs(0));
    assert_eq!(team.verdicts(28..30), "ss");
    assert_contains(&team.scratch.ok(&["gate", &hash(29)]), "since the history began");
}

#[test]
fn a_test_that_always_failed_and_was_mended_can_break() {
    let team = Team::new(34, |n| [unit().flaking(!(30..33).contains(&n), "expected 4")]);
    assert_eq!(team.verdicts(32..34), "su");
}

#[test]
fn a_broken_test_stays_broken_until_it_passes_or_is_skipped() {
    let after_break = |last: Run| {
        let team = Team::new(37, |n| [if n < 34 { unit().flaking(n >= 30, "expected 4") } else { last.clone() }]);
        team.verdicts(36..37)
    };
    assert_eq!([unit().of(1..60), Run { skips: 0..1, ..unit() }, unit()].map(after_break), ["b", "s", "s"]);
}

#[test]
fn a_flake_and_a_waiver_cover_one_way_of_failing() {
    let flaky = |last| {
        Team::new(61, |n| [if n < 60 { unit().flaking(n % 9 == 4, "timed out") } else { unit().flaking(true, last) }])
    };
    assert_eq!(["timed out", "data corrupted"].map(|last| flaky(last).verdicts(60..61)), ["s", "u"]);

    let mut team = Team::new(40, |n| [unit().flaking(n >= 30, "timed out")]);
    let id = only(&team.scratch, &[])["id"].as_str().unwrap().to_owned();
    let waive = |team: &Team| team.scratch.ok(&["triage", &id, "--waive", "a slow mirror", "--until", "14d"]);
    waive(&team);
    team.go_on(40..43, |n| [unit().flaking(true, if n == 40 { "timed out" } else { "data corrupted" })]);
    assert_eq!(team.verdicts(40..43), "sub");
    waive(&team);
    assert_eq!(team.verdicts(42..43), "s");
}

#[test]
fn a_flake_covers_other_numbers_only_where_its_own_vary() {
    let messages = ["got 503 after 31 ms", "got 503 after 12 ms", "got 503 after 40 ms", "got 503 after 7 ms"];
    for (last, is_flake) in [("got 503 after 99 ms", true), ("got 404 after 31 ms", false)] {
        let mut team = Team::new(60, |n| [unit().flaking(n % 9 == 4, messages[n % 4])]);
        assert_eq!(team.is_green(59, &unit().flaking(true, last)), is_flake, "{last}");
        team.go_on(60..61, |_| [unit().flaking(true, last)]);
        assert_eq!(team.verdicts(60..61), if is_flake { "s" } else { "u" }, "{last}");
    }
}

#[test]
fn reruns_of_old_commits_make_no_incident_too_mild_to_hold() {
    let small = |fails| unit().of(0..20).flaking(fails, "not found");
    let mut team = Team::new(72, |n| [small([62, 67, 70].contains(&n))]);
    let held = |team: &Team| [64, 66, 69].map(|commit| team.gate(&hash(commit))["verdict"] != "ship");
    assert_eq!(held(&team), [true; 3]);
    for rerun in 0..6 {
        team.add(&hash(58), "", 214, &small(false).of(0..1));
        team.add(&hash(66), "", 215 + rerun, &small(rerun == 1).of(0..1));
    }
    team.ingest();
    assert_eq!(held(&team), [true; 3]);
}

#[test]
fn the_advice_of_each_kind_of_undecided_is_true() {
    let (sound, e2e) = (|| vec![unit(), run("e2e").of(60..80)], || run("e2e").of(60..80));
    let broken = || vec![unit().failing(0..1), e2e()];
    let without_it = || vec![unit().of(1..60), e2e()];
    // Each has the runs of the last commits, and a part of the reason for which the last is undecided.
    let cases = [
        (100, vec![broken()], "The odds of a break"),
        (100, vec![vec![unit().failing(0..60), e2e()]], "Even if that was an outage"),
        (100, vec![vec![unit()]], "e2e has no run"),
        (100, vec![vec![unit().of(0..30), e2e()]], "did not run 30 tests"),
        (100, vec![vec![Run { skips: 0..60, ..unit() }, e2e()]], "ran none or too few of its tests"),
        (100, vec![broken(), without_it()], "no run has shown a fix"),
        (100, [vec![broken(); 5], vec![sound()]].concat(), "may lack the fix"),
        (100, [vec![broken(); 5], vec![without_it(); 70]].concat(), "the stale incident"),
        (100, vec![[vec![unit().failing(0..1); 4], sound()].concat(), sound()], "just before"),
        (0, vec![broken()], "too few earlier runs"),
    ];
    for (past, last, why) in cases {
        let commits = past + last.len();
        let held = || Team::new(commits, |n| if n < past { sound() } else { last[n - past].clone() });
        let (mut team, payload) = (held(), hash(commits - 1));
        let verdict = team.gate(&payload);
        assert_eq!(verdict["verdict"], "undecided", "{verdict}");
        assert_contains(&verdict.to_string(), why);
        let holds = Vec::from_iter(verdict["reasons"].as_array().unwrap().iter().filter(|it| it["effect"] == "holds"));
        for run in sound() {
            let of_job = holds.iter().filter(|it| it["jobs"].as_array().unwrap().contains(&run.job.into()));
            let needed = of_job.map(|it| it["runs_needed"].as_u64().unwrap()).max().unwrap_or(0);
            (0..needed).for_each(|_| team.add(&payload, "", commits * 3, &run));
        }
        team.ingest();
        assert_eq!(team.gate(&payload)["verdict"], "ship", "{verdict}");
        if let Some(command) = holds[0]["command"].as_str() {
            let team = held();
            team.scratch.ok(&Vec::from_iter(command.split(' ').skip(1)));
            assert_eq!(team.gate(&payload)["verdict"], "ship", "{verdict}");
        }
    }
}

#[test]
fn a_rerun_settles_an_unreadable_report_and_a_job_that_failed_without_a_test() {
    for (report, code) in [("<testsuite><testcase name='t0'/><test".to_owned(), "0"), (unit().report(), "1")] {
        let (mut team, payload) = (Team::new(30, |_| [unit()]), hash(30));
        team.scratch.write("junit.xml", report);
        let flags = ["--payload", &payload, "--started-at", &hour(90), "--exit-code", code];
        team.scratch.run(&[&["ingest", "junit.xml", "--job", "unit", "--run-id", "first"][..], &flags].concat());
        let verdict = team.gate(&payload);
        assert_eq!((&verdict["verdict"], &verdict["reasons"][0]["runs_needed"]), (&"undecided".into(), &1.into()));
        team.go_on(30..31, |_| [unit()]);
        assert_eq!(team.gate(&payload)["verdict"], "ship");
    }
}

#[test]
fn an_acceptance_covers_only_what_was_missing_then() {
    let e2e = || run("e2e").of(60..80);
    let mut team = Team::new(31, |n| if n < 30 { vec![unit(), e2e()] } else { vec![unit().of(0..40)] });
    assert_contains(&team.scratch.ok(&["triage", "--accept", &hash(30)]), "the job e2e and tests of unit");
    team.go_on(30..31, |_| [e2e().of(60..70)]);
    assert_eq!(team.verdicts(30..31), "u");
}

#[test]
fn a_new_leg_of_a_matrix_succeeds_only_one_that_is_named_like_it() {
    let with = |new| Team::new(31, |n| [run("linux"), run(if n < 30 { "windows 2022" } else { new })]).verdicts(30..31);
    assert_eq!(["windows 2025", "macos"].map(with), ["s", "u"]);
}

#[test]
fn small_deletions_do_not_add_up_to_a_large_one() {
    let team = Team::new(40, |n| [unit().of(0..60 - 2 * n.saturating_sub(30))]);
    assert_eq!([team.verdicts(31..33), team.verdicts(39..40)], ["ss", "u"]);
}

#[test]
fn neither_a_flake_nor_another_shard_makes_up_for_a_crash() {
    let mut team = Team::new(60, |n| [unit().flaking(n % 9 == 4, "timed out")]);
    team.exit(60, &unit().flaking(true, "timed out"), "139");
    assert_eq!(team.verdicts(60..61), "u");
    team.exit(60, &unit().of(0..30), "0");
    assert_eq!(team.verdicts(60..61), "u");
    team.exit(60, &unit(), "0");
    assert_eq!(team.verdicts(60..61), "s");
}

#[test]
fn a_waiver_does_not_spread_to_a_test_or_a_job_that_was_sound() {
    for next in
        [[run("linux").failing(0..1), run("windows").failing(0..1)], [run("linux"), run("windows").failing(0..2)]]
    {
        let mut team = Team::new(35, |n| [run("linux"), run("windows").failing(0..(n >= 30).into())]);
        let id = only(&team.scratch, &[])["id"].as_str().unwrap().to_owned();
        team.scratch.ok(&["triage", &id, "--waive", "a wrong test", "--until", "14d"]);
        team.go_on(35..41, |_| next.clone());
        assert!(!team.verdicts(35..41).contains('s'));
    }
}

#[test]
fn ten_flakes_at_once_are_no_flakes() {
    let team = Team::new(61, |n| [unit().failing(if n < 60 { n % 10..n % 10 + 1 } else { 0..10 })]);
    assert_eq!(team.verdicts(59..61), "sb");
    assert!(!team.is_green(59, &unit().failing(0..10)));
}

#[test]
fn a_mended_flaky_test_may_flake_as_before() {
    let outcome = |n: usize| {
        if (60..66).contains(&n) {
            unit().flaking(true, "data corrupted")
        } else {
            unit().flaking(n % 9 == 4, "timed out")
        }
    };
    assert_eq!(Team::new(70, |n| [outcome(n)]).verdicts(68..70), "ss");
}

/// Commits and tests the next change, which is PR `number`.
fn merge(team: &mut Team, number: usize, runs: &[Run]) -> String {
    let name = commit(&team.scratch, number * 3, "main.rs", &format!("Change (#{number})"));
    runs.iter().for_each(|run| team.add(&name, "", number * 3 + 1, run));
    name
}

fn sync(team: &mut Team) {
    team.ingest();
    let mut ingest = team.scratch.command(&["ingest", "app"]);
    assert!(ingest.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap().status.success());
}

#[test]
fn a_fix_that_a_force_push_dropped_counts_for_nothing() {
    let mut team = Team::new(0, |_| []);
    let names = Vec::from_iter((0..40).map(|n| merge(&mut team, n, &[unit().flaking((30..34).contains(&n), "boom")])));
    let last_fit =
        |team: &Team| team.scratch.json(&["payloads", "--limit", "1"])["streams"][0]["last_fit_to_ship"].clone();
    sync(&mut team);
    assert_eq!(last_fit(&team), names[39]);
    git(&team.scratch, &["reset", "--hard", &names[33]]);
    sync(&mut team);
    assert_eq!(last_fit(&team), names[29]);
    let child = merge(&mut team, 40, &[unit().of(1..60)]);
    sync(&mut team);
    assert_ne!(team.gate(&child)["verdict"], "ship");
    assert_eq!(last_fit(&team), names[29]);

    git(&team.scratch, &["reset", "--hard", &names[29]]);
    let sound = merge(&mut team, 41, &[unit()]);
    sync(&mut team);
    assert_eq!(last_fit(&team), sound);
}

#[test]
fn a_run_in_the_merge_queue_counts_and_one_of_another_pr_on_top_of_the_commit_does_not() {
    let mut team = Team::new(0, |_| []);
    (0..10).for_each(|n| drop(merge(&mut team, n, &[unit()])));
    let verdicts = [(10, "gh-readonly-queue/main/pr-10-abc"), (11, "11"), (12, "99")].map(|(number, pr)| {
        let name = merge(&mut team, number, &[]);
        team.add(&name, pr, number * 3, &unit());
        sync(&mut team);
        team.gate(&name)["verdict"].clone()
    });
    assert_eq!(verdicts, ["ship", "ship", "undecided"]);
}
