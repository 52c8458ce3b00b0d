//! `onset suspects`, on synthetic histories.

use serde_json::Value;

use crate::support::{Scratch, assert_contains, hour};

/// A stream has a payload every 6 hours, with three runs, and `broken` says at which hours they fail.
fn results(stream: &str, named: bool, broken: impl Fn(usize) -> bool) -> String {
    let run = |(at, attempt): (usize, usize)| {
        let payload = if named { format!("{stream}-{at}") } else { String::new() };
        let status = if broken(at) { "fail" } else { "pass" };
        format!("e2e-{stream},{at}-{attempt},{},{payload},LoginForm accepts passwords,{status}\n", hour(at))
    };
    (0..60).flat_map(|step| (0..3).map(move |attempt| (step * 6, attempt))).map(run).collect()
}

/// Every payload of a stream; each change is its payload's hour and `repo,number,title`.
fn changelog(stream: &str, changes: &[(usize, &str)]) -> String {
    let rows = (0..60).map(|step| (step * 6, ",,")).chain(changes.iter().copied());
    rows.map(|(at, change)| format!("{stream}-{at},{stream},{},{change}\n", hour(at))).collect()
}

fn lake(results: &str, changes: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.ingest("results.csv", format!("job,run_id,started_at,payload,test,status\n{results}"));
    if !changes.is_empty() {
        scratch.ingest("changes.csv", format!("payload,stream,created_at,repo,number,title\n{changes}"));
    }
    scratch
}

fn id(scratch: &Scratch) -> String {
    scratch.json(&["detect", "--all"])["incidents"][0]["id"].as_str().unwrap().into()
}

fn lineup(scratch: &Scratch) -> Value {
    scratch.json(&["suspects", &id(scratch)])
}

fn numbers(lineup: &Value) -> Vec<u64> {
    lineup["suspects"].as_array().unwrap().iter().map(|suspect| suspect["number"].as_u64().unwrap()).collect()
}

#[test]
fn words_order_what_timing_cannot_and_the_map_outweighs_them() {
    let changes = [(240, "x/a,1,Update the README"), (240, "x/b,2,Pool sockets"), (240, "x/c,3,Hash each password")];
    let scratch = lake(&results("ci", true, |at| at >= 240), &changelog("ci", &changes));
    assert_eq!(numbers(&lineup(&scratch)), [3, 2, 1]);
    let text = scratch.ok(&["suspects", &id(&scratch)]);
    for part in ["ci-240", "1. x/c#3", "shares \"password\" with the tests", "60 of 60 runs with it", "documentation"] {
        assert_contains(&text, part);
    }
    assert_contains(&scratch.ok(&["detect"]), "likely the first with the cause");
    assert_contains(&scratch.ok(&["suspects", &id(&scratch), "--format", "csv"]), "1,pr,x/c#3,");
    assert_contains(&scratch.error(&["suspects", "nothing"]), "there is no payload or incident nothing");

    scratch.write("onset.toml", "[[suspects.map]]\ntests = '^Login'\nrepos = ['b']\n");
    assert_eq!(numbers(&lineup(&scratch)), [2, 3, 1]);
    scratch.write("onset.toml", "[[suspects.map]]\ntests = '('\nrepos = ['b']\n");
    assert_contains(&scratch.error(&["detect"]), "line 2");
}

#[test]
fn a_second_stream_tells_apart_the_changes_of_one_payload() {
    let (likely, cause) = ("x/login,1,Hash each password", "x/b,2,Pool sockets");
    let runs = results("ci", true, |at| at >= 240) + &results("slow", true, |at| at >= 252);
    let changes = changelog("ci", &[(240, likely), (240, cause)]) + &changelog("slow", &[(240, likely), (252, cause)]);
    assert_eq!(numbers(&lineup(&lake(&runs, &changes))), [2, 1]);
}

#[test]
fn a_revert_clears_a_change_or_puts_it_first() {
    let changes = [
        (240, "x/login,1,Hash each password"),
        (240, "x/b,2,Pool sockets"),
        (240, "x/form,3,Accept long passwords"),
        (258, "x/login,4,Revert #1"),
        (300, "x/b,5,Revert: Pool sockets"),
    ];
    let found = lineup(&lake(&results("ci", true, |at| (240..300).contains(&at)), &changelog("ci", &changes)));
    assert_eq!(numbers(&found), [2, 3, 1]);
    assert_eq!(found["suspects"][0]["reasons"][0], "its revert, x/b#5, came with the recovery");
    assert_eq!([0, 1, 2].map(|place| found["suspects"][place]["cleared"] == true), [false, false, true]);
}

#[test]
fn bisecting_names_the_changes_that_reverts_point_to_and_then_proposes_no_more() {
    let landed = [(240, "x/a,1,Hash each password"), (240, "x/a,2,Pool sockets"), (240, "x/a,3,Trim names")];
    let (first, second, both) = ("x/a,4,Revert #1", "x/a,5,Revert #2", "x/a,4,Revert #1 and #2");
    for (reverts, mended, expected, words) in [
        (&[(258, first), (300, second)][..], 300, &[2][..], "gone with this change reverted"),
        (&[(300, both)], 300, &[1, 2], "the cause is among them"),
        (&[(354, first)], 354, &[1], "gone with this change reverted"),
        (&[(360, first)], 360, &[1], "Revert no more for now"),
        (&[(258, both)], 360, &[3], "This one is left"),
        (&[(258, first)], 360, &[], "Revert together"),
    ] {
        let changes = changelog("ci", &[&landed[..], reverts].concat());
        let scratch = lake(&results("ci", true, |at| (240..mended).contains(&at)), &changes);
        let told = scratch.json(&["bisect", &id(&scratch)]);
        let named = told["narrowed_to"].as_array().unwrap().iter().map(|it| it["number"].as_u64().unwrap());
        assert_eq!(Vec::from_iter(named), expected, "{words}");
        assert_eq!(told["reverts"].as_array().unwrap().is_empty(), !expected.is_empty(), "{words}");
        assert_contains(&scratch.ok(&["bisect", &id(&scratch)]), words);
    }
}

/// A lake whose main is broken from hour 240 on, with a trial build for each title of a revert and its runs' statuses.
fn with_trials(trials: &[(&str, &str)]) -> Scratch {
    let landed = [(240, "x/a,1,Hash each password"), (240, "x/a,2,Pool sockets"), (240, "x/a,3,Trim names")];
    let (mut runs, mut changes) = (results("ci", true, |at| at >= 240), changelog("ci", &landed));
    for (n, (title, statuses)) in trials.iter().enumerate() {
        changes += &format!("try-{n},try{n},{},x/a,{},{title}\n", hour(355 + n), 10 + n);
        for (attempt, status) in statuses.split_whitespace().enumerate() {
            runs += &format!("e2e-ci,t{n}-{attempt},{},try-{n},LoginForm accepts passwords,{status}\n", hour(360));
        }
    }
    lake(&runs, &changes)
}

#[test]
fn each_trial_build_speaks_of_its_own_reverts() {
    let (one, two, both, passes, fails) = ("Revert #1", "Revert #2", "Revert #1 and #2", "pass pass", "fail fail");
    for (trials, expected, words) in [
        (&[(one, "")][..], &[1][..], "Revert no more for now"),
        (&[(one, "fail")], &[1], "Revert no more for now"),
        (&[(one, fails)], &[], "Run the test 2 times"),
        (&[(both, fails)], &[3], "This one is left"),
        (&[(both, passes)], &[1, 2], "the cause is among them"),
        (&[(both, passes), (one, fails)], &[2], "gone with this change reverted"),
        (&[(both, passes), (two, passes)], &[2], "gone with this change reverted"),
        (&[(one, fails), (two, fails), (both, passes)], &[1, 2], "the cause is among them"),
    ] {
        let scratch = with_trials(trials);
        let told = scratch.json(&["bisect", &id(&scratch)]);
        let named = told["narrowed_to"].as_array().unwrap().iter().map(|it| it["number"].as_u64().unwrap());
        assert_eq!(Vec::from_iter(named), expected, "{trials:?}");
        assert_contains(&scratch.ok(&["bisect", &id(&scratch)]), words);
    }
}

#[test]
fn a_trial_build_that_passes_mends_nothing() {
    let scratch = with_trials(&[("Revert #1", "fail fail"), ("Revert #3", &"pass ".repeat(30))]);
    let incidents = &scratch.json(&["detect", "--all"])["incidents"];
    assert_eq!((incidents.as_array().unwrap().len(), &incidents[0]["state"]), (1, &"open".into()));
    for asked in [&*id(&scratch), "ci-354"] {
        assert_eq!(numbers(&scratch.json(&["suspects", asked])), [3, 2, 1]);
    }
    let streams = &scratch.json(&["payloads"])["streams"];
    assert_eq!((streams.as_array().unwrap().len(), &streams[0]["payloads"][0]["verdict"]), (1, &"block".into()));
    assert_contains(&scratch.run(&["gate", "try-1"]).exits(3).stdout, "trial build");
}

#[test]
fn a_trial_build_that_fails_in_another_way_clears_nothing() {
    let scratch = with_trials(&[("Revert #1", "")]);
    let row = |run: usize, payload: &str, message: &str| {
        format!("e2e-ci,x{run},{},{payload},LoginForm accepts passwords,fail,{message}\n", hour(360))
    };
    let runs = row(0, "ci-354", "wrong hash") + &row(1, "try-0", "ImportError") + &row(2, "try-0", "ImportError");
    scratch.ingest("more.csv", format!("job,run_id,started_at,payload,test,status,message\n{runs}"));
    assert_eq!(lineup(&scratch)["suspects"][0]["revert_result"], "awaited");
}

#[test]
fn a_new_stream_that_picks_up_a_landed_revert_is_no_trial() {
    let changes = changelog("ci", &[(240, "x/a,1,Pool sockets"), (300, "x/a,2,Revert #1")]);
    let changes = changes + &format!("slow-306,slow,{},x/a,2,Revert #1\n", hour(306));
    let scratch = lake(&results("ci", true, |_| false), &changes);
    assert_eq!(scratch.json(&["payloads"])["streams"].as_array().unwrap().len(), 2);
}

#[test]
fn a_trial_build_of_a_slowdown_is_judged_by_its_durations() {
    let row = |run: &str, at: usize, payload: &str, seconds: usize| {
        format!("e2e,{run},{},{payload},LoginForm accepts passwords,pass,{}\n", hour(at), seconds + at % 7)
    };
    let of_main = (0..60)
        .map(|step| step * 6)
        .map(|at| row(&at.to_string(), at, &format!("ci-{at}"), if at < 240 { 100 } else { 300 }));
    let trials = (0..10).map(|n| row(&format!("t{n}"), 360 + n, &format!("try-{}", n % 2), [300, 100][n % 2]));
    let scratch = Scratch::new();
    let runs = String::from_iter(of_main.chain(trials));
    scratch.ingest("results.csv", format!("job,run_id,started_at,payload,test,status,duration_s\n{runs}"));
    let changes =
        changelog("ci", &[(240, "x/a,1,Hash each password"), (240, "x/a,2,Pool sockets"), (240, "x/a,3,Trim")]);
    let reverts = format!("try-0,a,{0},x/a,4,Revert #1\ntry-1,b,{0},x/a,5,Revert #3\n", hour(356));
    scratch.ingest("changes.csv", format!("payload,stream,created_at,repo,number,title\n{changes}{reverts}"));
    let found = lineup(&scratch);
    assert_eq!(numbers(&found), [3, 2, 1]);
    assert_eq!([0, 2].map(|place| &found["suspects"][place]["revert_result"]), ["helped", "cleared"]);
}

#[test]
fn a_payload_is_told_of_a_cause_outside_the_code_that_showed_on_older_payloads() {
    let row = |run: usize, at: usize, payload: usize, status: &str| {
        format!("e2e,{run},{},ci-{payload},LoginForm accepts passwords,{status}\n", hour(at))
    };
    let mut runs =
        String::from_iter((0..=40).map(|step| row(step, step * 6, step * 6, if step < 40 { "pass" } else { "fail" })));
    runs += &(row(41, 242, 228, "fail") + &row(42, 243, 234, "fail"));
    let scratch = lake(&runs, &changelog("ci", &[(240, "x/a,1,Hash each password")]));
    assert_contains(&scratch.json(&["suspects", "ci-240"])["notes"].to_string(), "No commit seems to be to blame");
}

#[test]
fn without_payloads_a_change_may_reach_the_runs_late() {
    let changes = [(204, "x/a,1,Too early"), (228, "x/b,2,Hash each password"), (258, "x/c,3,Too late")];
    let scratch = lake(&results("ci", false, |at| at >= 240), &changelog("ci", &changes));
    let found = lineup(&scratch);
    assert_eq!(numbers(&found), [2]);
    assert_contains(&found["notes"].to_string(), "go by time");
    scratch.write("onset.toml", "[suspects]\nmax_lag_hours = 0\n");
    assert_eq!(numbers(&lineup(&scratch)), [0; 0]);
}

#[test]
fn no_changelog_is_told_from_no_change() {
    let runs = results("ci", true, |at| at >= 240);
    let notes = lineup(&lake(&runs, ""))["notes"].to_string();
    assert_contains(&notes, "no changelog for ci-240");
    assert_contains(&notes, "onset ingest");
    assert_contains(&lineup(&lake(&runs, &changelog("ci", &[])))["notes"].to_string(), "Nothing changed");
}

#[test]
fn the_suite_of_a_step_is_no_shared_word() {
    let step = "operator.Run multi-stage test e2e - e2e-gather container test";
    let runs = results("ci", true, |at| at >= 240).replace("LoginForm accepts passwords", step);
    let changes = [(240, "x/dns-operator,1,Pool sockets"), (240, "x/b,2,Gather more logs")];
    let found = lineup(&lake(&runs, &changelog("ci", &changes)));
    assert_eq!(numbers(&found), [2, 1]);
    assert!(!found["suspects"][1]["reasons"].to_string().contains("shares"), "{found:#}");
}
