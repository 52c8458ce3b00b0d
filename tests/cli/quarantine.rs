//! `onset flakes`, and quarantines.

use serde_json::{Value, json};

use crate::support::{Results, Scratch, assert_contains, hour};
use crate::team::{Team, hash, run};

const UNTIL: &str = "2024-03-01";
const NOW: &str = "2024-02-01";

/// Test 0 has timed out twice, which is too seldom for onset to excuse it.
fn team() -> Team {
    Team::new(40, |commit| [run("unit").flaking([10, 30].contains(&commit), "timed out")])
}

fn quarantine(team: &Team, test: &str) {
    team.scratch.ok(&["triage", "--test", test, "--quarantine", "it races", "--until", UNTIL, "--as-of", NOW]);
}

fn standing(team: &Team) -> Value {
    team.scratch.json(&["flakes", "--as-of", NOW])["quarantined"][0].take()
}

fn is_green(team: &Team, message: &'static str, as_of: &str) -> bool {
    team.explain(39, &run("unit").flaking(true, message), &["--as-of", as_of])["excused"] == true
}

#[test]
fn it_excuses_only_the_known_ways_and_only_until_it_expires_or_is_lifted() {
    let team = team();
    assert!(!is_green(&team, "timed out", NOW));
    quarantine(&team, "t0");
    assert!(is_green(&team, "timed out", NOW));
    assert!(!is_green(&team, "wrong total", NOW) && !is_green(&team, "", NOW) && !is_green(&team, "timed out", UNTIL));
    let both = run("unit").flaking(true, "timed out").failing(0..2);
    let stopped = run("unit").flaking(true, "timed out").of(0..10);
    assert!([both, stopped].iter().all(|it| team.explain(39, it, &["--as-of", NOW])["excused"] == false));

    let names = |as_of| team.scratch.ok(&["flakes", "--quarantined", "--as-of", as_of, "--lake", "none"]);
    assert_eq!([names(NOW), names(UNTIL)], ["t0\n", ""]);
    team.scratch.ok(&["triage", "--test", "t0", "--unquarantine"]);
    assert!(!is_green(&team, "timed out", NOW) && names(NOW).is_empty());
}

#[test]
fn a_way_that_only_a_pull_request_showed_is_not_covered() {
    let mut team = team();
    team.add("feature", "7", 100, &run("unit").flaking(true, "wrong total"));
    team.ingest();
    quarantine(&team, "t0");
    assert!(!is_green(&team, "wrong total", NOW));
}

#[test]
fn the_gate_ships_a_hard_failure_with_a_warning_and_stops_another_way_of_failing() {
    let mut team = team();
    quarantine(&team, "t0");
    team.go_on(40..52, |_| [run("unit").flaking(true, "timed out")]);
    assert_eq!(team.verdicts(40..52), "s".repeat(12));
    assert_contains(&team.scratch.ok(&["gate", &hash(51), "--as-of", NOW]), "hard");
    assert_eq!([&standing(&team)["condition"], &standing(&team)["streak"]], [&json!("hard-failure"), &json!(12)]);
    assert_eq!(team.scratch.run(&["gate", &hash(51), "--as-of", UNTIL]).code, Some(1));

    team.go_on(52..54, |_| [run("unit").flaking(true, "wrong total")]);
    team.go_on(54..55, |_| [run("unit").of(1..60)]);
    assert!(!team.verdicts(52..55).contains('s'), "{}", team.verdicts(52..55));
    assert_eq!(standing(&team)["other_failures"], 2);
}

#[test]
fn a_run_that_stops_at_the_quarantined_failure_does_not_ship() {
    let mut team = team();
    quarantine(&team, "t0");
    team.go_on(40..43, |_| [run("unit").flaking(true, "timed out").of(0..59)]);
    team.go_on(43..45, |_| [run("unit").flaking(true, "timed out")]);
    team.go_on(45..46, |_| [run("unit").flaking(true, "timed out").of(0..59)]);
    assert_eq!(team.verdicts(40..46).replace(|it| it != 's', "-"), "---sss");
}

#[test]
fn a_break_that_was_mended_is_not_covered() {
    let message = |commit| if commit < 10 { "wrong total" } else { "timed out" };
    let team = Team::new(40, |it| [run("unit").flaking([4, 5, 6, 7, 20, 30].contains(&it), message(it))]);
    quarantine(&team, "t0");
    assert_eq!(standing(&team)["ways"], json!(["timed out"]));
    assert!(is_green(&team, "timed out", NOW) && !is_green(&team, "wrong total", NOW));
}

#[test]
fn a_subtest_takes_its_parent_along_but_not_the_parents_own_failure() {
    let report = |failures: &[(&str, &str)]| {
        let names = (0..20).map(|it| format!("Test{it}")).chain(["TestC/race".into(), "TestC".into()]);
        let case = |name: String| {
            let own = failures.iter().filter(|it| it.0 == name);
            let cases = own.map(|it| format!("<testcase name='{name}'><failure message='{}'/></testcase>", it.1));
            Some(String::from_iter(cases)).filter(|it| !it.is_empty()).unwrap_or(format!("<testcase name='{name}'/>"))
        };
        format!("<testsuite name='pytest'>{}</testsuite>", String::from_iter(names.map(case)))
    };
    let (scratch, flake) = (Scratch::new(), [("TestC/race", "not ready"), ("TestC", "a subtest failed")]);
    for number in 0..12 {
        scratch.write("r.xml", report(if number == 5 { &flake } else { &[] }));
        let (id, start) = (number.to_string(), hour(number).to_string());
        scratch.ok(&["ingest", "r.xml", "--job", "unit", "--run-id", &id, "--started-at", &start]);
    }
    scratch.ok(&["triage", "--test", "race", "--quarantine", "it races", "--until", "9d"]);
    let is_green = |failures: &[(&str, &str)]| {
        scratch.write("r.xml", report(failures));
        scratch.json(&["explain", "r.xml", "--job", "unit"])["excused"] == true
    };
    assert!(is_green(&flake) && !is_green(&[flake[0], ("TestC", "wrong total")]));
    assert!(!is_green(&[flake[0], ("TestC/race", "failed on teardown"), flake[1]]));
    assert_eq!(scratch.json(&["flakes"])["quarantined"].as_array().unwrap().len(), 1);
}

#[test]
fn it_says_when_the_test_is_healthy() {
    let mut team = Team::new(40, |commit| [run("unit").flaking(commit % 4 == 3, "timed out")]);
    quarantine(&team, "t0");
    assert_eq!([&standing(&team)["condition"], &standing(&team)["runs_needed"]], [&json!("still-flaky"), &json!(17)]);
    team.go_on(40..57, |_| [run("unit")]);
    assert_contains(
        &team.scratch.ok(&["report", "--as-of", NOW, "--format", "markdown"]),
        "healthy for 17 runs in a row",
    );
}

#[test]
fn a_wrong_request_or_record_names_its_fault() {
    let team = team();
    let error = |args: &[&str]| team.scratch.error(&[&["triage", "--test"], args].concat());
    assert_contains(&error(&["t", "--quarantine", "why", "--until", "3d"]), "fits 60 tests");
    assert_contains(&error(&["quorum", "--quarantine", "why", "--until", "3d"]), "no test of main has");
    assert_contains(&error(&["t0", "--quarantine", "why"]), "--until");
    assert_contains(&error(&["t0", "--unquarantine"]), "no quarantined test has");
    team.scratch.write("onset-triage.toml", "\n[[quarantine]]\ntest = 't0'\nreason = 'why'\n");
    assert_contains(&team.scratch.error(&["flakes"]), "line 2: a quarantine needs an expiry");
}

#[test]
fn a_flake_has_its_cost_and_one_that_only_retries_is_left_out() {
    let mut rows = String::from("job,run_id,started_at,payload,pr,test,status,duration_s,message\n");
    let mut add = |id: String, at: usize, pr: &str, failure: &str| {
        let (start, payload) = (hour(at), format!("build-{}{pr}", at / 12));
        let status = if failure.is_empty() { "pass" } else { "fail" };
        let retried = if at.is_multiple_of(48) { "flake" } else { "pass" };
        rows += &format!("unit,{id},{start},{payload},{pr},pays,{status},30,{failure}\n");
        rows += &format!(
            "unit,{id},{start},{payload},{pr},retries,{retried},0,\nunit,{id},{start},{payload},{pr},slow,pass,90,\n"
        );
    };
    for commit in 0..80 {
        add(format!("m{commit}"), commit * 12, "", if commit % 10 == 5 { "timed out" } else { "" });
    }
    add("again".into(), 75 * 12 + 1, "", "");
    add("p1".into(), 900, "1", "timed out");
    add("p1-again".into(), 901, "1", "");
    add("p2".into(), 910, "2", "timed out");
    add("p3".into(), 920, "3", "its own fault");
    let scratch = Scratch::new();
    scratch.ingest("results.csv", rows);
    let all = scratch.json(&["flakes"]);
    assert_eq!((all["flakes"].as_array().unwrap().len(), &all["only_retried"]), (1, &json!(1)));
    let flake = &all["flakes"][0];
    assert_eq!(flake["cost"], json!({"failed_runs": 8, "pull_requests": 2, "reruns": 2, "rerun_minutes": 4.0}));
    assert_eq!([&flake["since"], &flake["trend"], &flake["message"]], [&hour(60), "steady", "timed out"]);
    assert_eq!(scratch.json(&["report"])["flakes"], all["flakes"]);
}

#[test]
fn a_flake_that_has_calmed_down_is_falling() {
    let (scratch, outcomes) = (Scratch::new(), "F......".repeat(24) + &".".repeat(56));
    scratch.write("onset.toml", "[detect]\nsensitivity = 'low'");
    let results = Results::default().series("unit", "pays", 3, &outcomes).series("unit", "adds", 3, &".".repeat(224));
    scratch.ingest("results.csv", results.csv());
    let flake = scratch.json(&["flakes"])["flakes"][0].take();
    assert_eq!((&flake["trend"], &flake["cost"]["pull_requests"]), (&json!("falling"), &Value::Null));
}
