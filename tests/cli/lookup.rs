//! `onset test`, on synthetic histories.

use std::fs;

use serde_json::json;

use crate::support::{Results, Scratch, assert_contains, hour};

const SANDBOX: &str = "[sig-network] pods should create sandboxes";
const FRIEND: &str = "[sig-network] DNS should resolve";

fn lake() -> Scratch {
    let (clean, broken) = (".".repeat(120), ".".repeat(90) + &"F".repeat(30));
    let results = [
        (SANDBOX, broken.clone()),
        (FRIEND, broken),
        ("mended", ".".repeat(60) + &"F".repeat(25) + &".".repeat(35)),
        ("wobbly", "...F...~..".repeat(12)),
        ("hopeless", "F".repeat(120)),
        ("pytest.tests.test_cart.TestCart.test_add[eu]", clean.clone()),
        ("slipping", ".".repeat(118) + "FF"),
        ("newborn", " ".repeat(117) + "..."),
        ("<script>alert(1)</script>", clean.clone()),
    ];
    let add = |all: Results, (test, outcomes): &(&str, String)| all.series("e2e-gcp", test, 4, outcomes);
    let scratch = Scratch::new();
    scratch.ingest("a.csv", results.iter().fold(Results::default(), add).series("e2e-aws", SANDBOX, 4, &clean).csv());
    scratch
}

/// A restart that takes about 5.2 s up to build 29 and 0.35 s from then on, and now and then times out.
fn restarts() -> Scratch {
    let mut csv = "job,run_id,started_at,payload,test,status,duration_s,message,url\n".to_owned();
    for run in 0..60 {
        let seconds = if run < 30 { 5.2 } else { 0.35 } * [0.96, 1.0, 1.04][run % 3];
        let (status, message) = match run {
            7 | 22 | 43 => ("fail", format!("timed out after {run}.5s")),
            50 => ("fail", "disk is full".to_owned()),
            _ => ("pass", String::new()),
        };
        let (start, url) = (hour(run * 4), format!("https://ci.example.com/{run}"));
        csv += &format!("nightly,{run},{start},build-{run},restart,{status},{seconds},{message},{url}\n");
    }
    let scratch = Scratch::new();
    scratch.ingest("a.csv", csv);
    scratch
}

#[test]
fn each_kind_of_history_gets_its_verdict() {
    let scratch = lake();
    for (name, verdict) in [
        ("[SIG-NETWORK] pods", "regressed"),
        ("mended", "recovered"),
        ("wobbly", "chronically-flaky"),
        ("hopeless", "chronically-failing"),
        ("tests/test_cart.py::TestCart::test_add[eu]", "healthy"),
        ("slipping", "worth-watching"),
        ("newborn", "too-few-runs"),
    ] {
        assert_eq!(scratch.json(&["test", name])["releases"][0]["verdict"], verdict, "{name}");
    }
    let verdict = |flag, value| scratch.json(&["test", "sandboxes", flag, value])["releases"][0]["verdict"].clone();
    assert_eq!(verdict("--variant", "job=e2e-aws"), "healthy");
    assert_eq!(verdict("--as-of", &hour(300)), "healthy");
}

#[test]
fn a_test_that_never_passes_in_one_job_is_not_healthy_for_passing_in_the_others() {
    let scratch = Scratch::new();
    let results = Results::default().series("linux", "saves", 4, &".".repeat(30));
    scratch.ingest("a.csv", results.series("windows", "saves", 4, &"F".repeat(30)).csv());
    assert_eq!(scratch.json(&["test", "saves"])["releases"][0]["verdict"], "chronically-failing");
    assert_contains(&scratch.ok(&["test", "saves"]), "it failed all of its last 30 runs in windows");
}

#[test]
fn a_regressed_test_shows_where_since_when_and_with_what() {
    let scratch = lake();
    let found = &scratch.json(&["test", "sandboxes", "--by", "job"])["releases"][0];
    assert_eq!(found["variants"][0]["current"], json!({"runs": 84, "passes": 54, "flakes": 0}));
    assert_eq!(found["variants"][1]["scope"], json!({"job": ["e2e-gcp"]}));
    assert_eq!(found["variants"][1]["previous"], json!({"runs": 42, "passes": 42, "flakes": 0}));
    assert_eq!(found["failures"]["fails_with"][0]["test"], FRIEND);
    assert_eq!(found["failures"]["fails_with"].as_array().unwrap().len(), 1);
    let unasked = &scratch.json(&["test", "sandboxes"])["releases"][0];
    assert_eq!(unasked["variants"][1]["scope"], unasked["incidents"][0]["scope"]);
    let screen = scratch.ok(&["test", "sandboxes"]);
    for part in [found["incidents"][0]["id"].as_str().unwrap(), "Began", "█████████▁▁▁▁▁", "e2e-gcp run 119"]
    {
        assert_contains(&screen, part);
    }
}

#[test]
fn several_matches_are_listed_and_a_typo_gets_a_suggestion() {
    let scratch = lake();
    let list = scratch.ok(&["test", "[sig-network]"]);
    ["2 tests match", SANDBOX, FRIEND].iter().for_each(|part| assert_contains(&list, part));
    assert_contains(&scratch.error(&["test", "[sig-network]", "--html", "a.html"]), "fits one test");
    assert_contains(&scratch.error(&["test", "sandbxes"]), &format!("did you mean {SANDBOX:?}?"));
    assert_contains(&scratch.error(&["test", " "]), "empty");
    assert_contains(&Scratch::new().error(&["test", "any"]), "onset ingest");
}

#[test]
fn a_split_confirms_a_faster_restart_at_a_time_or_a_payload() {
    let scratch = restarts();
    for cut in [&hour(120), "build-30"] {
        let split = &scratch.json(&["test", "restart", "--split", cut])["releases"][0]["split"];
        assert_eq!((&split["before"]["runs"], &split["after"]["runs"]), (&json!(30), &json!(30)));
        assert_eq!(split["pass_rate"]["direction"], "no-clear-change");
        assert_eq!(split["duration_s"]["direction"], "fell");
        assert_contains(&scratch.ok(&["test", "restart", "--split", cut]), "faster: 5.2 s → 0.35 s");
    }
    assert_contains(&scratch.ok(&["test", "restart", "--split", "2030-01-01"]), "too few runs to tell");
    assert_contains(&scratch.error(&["test", "restart", "--split", "build-30", "--format", "csv"]), "no CSV form");
    assert_contains(&scratch.error(&["test", "restart", "--split", "biuld-30"]), "did you mean build-30");
}

#[test]
fn messages_are_grouped_by_signature_and_failures_are_linked() {
    let scratch = restarts();
    let messages = &scratch.json(&["test", "restart"])["releases"][0]["failures"]["messages"];
    assert_eq!((&messages[0]["count"], &messages[0]["text"]), (&json!(3), &json!("timed out after 43.5s")));
    assert_eq!((&messages[1]["count"], &messages[0]["first_seen"]), (&json!(1), &json!(hour(28))));
    assert_contains(&scratch.ok(&["test", "restart"]), "https://ci.example.com/50");
}

#[test]
fn the_page_has_a_chart_for_each_measure_and_keeps_a_name_as_text() {
    let page = |scratch: Scratch, name| {
        scratch.ok(&["test", name, "--html", "test.html"]);
        assert_contains(&scratch.error(&["test", name, "--html", "a.csv/test.html"]), "cannot write a.csv/test.html");
        fs::read_to_string(scratch.path("test.html")).unwrap()
    };
    assert_eq!(page(restarts(), "restart").matches("<figure>").count(), 2);
    let marked_up = page(lake(), "alert");
    assert_eq!(marked_up.matches("<figure>").count(), 1);
    assert!(marked_up.contains("&lt;script&gt;alert(1)") && !marked_up.contains("<script"));
}

#[test]
fn a_long_record_groups_the_digits_of_both_counts() {
    let scratch = Scratch::new();
    let add = |all: Results, job: &&str| all.series(job, "steady", 1, &".".repeat(300));
    scratch.ingest("a.csv", ["a", "b", "c", "d"].iter().fold(Results::default(), add).csv());
    assert_contains(&scratch.ok(&["test", "steady"]), "it passed 1,200 of its last 1,200 runs");
}
