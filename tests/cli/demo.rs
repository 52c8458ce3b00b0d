//! `onset demo`, and the files that it writes.

use std::collections::BTreeSet;
use std::fs;

use onset::internals::{Planted, demo_truth, write_demo};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::support::{Outcome, Results, Scratch, assert_contains};

#[test]
fn the_demo_keeps_to_its_own_folder_and_can_be_repeated() {
    let scratch = Scratch::new();
    scratch.write("onset.toml", "not even TOML");
    let first = Outcome::from(scratch.command(&["demo"]).env("ONSET_LAKE", "real").output().unwrap()).exits(0);
    for part in ["synthetic", "network=ovn platform=gcp", "example/ovn-kubernetes#1612"] {
        assert_contains(&first.stdout, part);
    }
    assert!(scratch.path("onset-demo/input/results").is_dir());
    assert!(!scratch.path("real").exists() && !scratch.path("onset-lake").exists());

    fs::remove_file(scratch.path("onset.toml")).unwrap();
    scratch.ok(&["demo", "--seed", "2"]);
    let again = scratch.json(&["--lake", "onset-demo/lake", "ingest", "onset-demo/input"]);
    let status = scratch.json(&["--lake", "onset-demo/lake", "status"]);
    assert_eq!(again["tally"]["results_added"], 0);
    assert_eq!(status["sound"], true);
    assert_eq!(status["releases"][0]["results"].as_u64().unwrap(), again["tally"]["results_known"]);
}

#[test]
fn the_demo_never_touches_other_data() {
    let scratch = Scratch::new();
    scratch.write("notes/todo.txt", "keep");
    assert_contains(&scratch.error(&["demo", "--lake", "notes"]), "is not a lake");

    scratch.ok(&["demo", "--lake", "mixed"]);
    assert!(!scratch.path("onset-demo").exists());
    scratch.write("own.csv", Results::default().series("unit", "adds", 1, "..F").csv());
    for lake in ["real", "mixed"] {
        scratch.ok(&["--lake", lake, "ingest", "own.csv"]);
        assert_contains(&scratch.error(&["--lake", lake, "demo"]), "holds data that is not the demo's");
        assert_eq!(scratch.json(&["--lake", lake, "ingest", "own.csv"])["tally"]["results_known"], 3);
    }
}

#[test]
fn a_seed_fixes_every_byte() {
    let scratch = Scratch::new();
    let write = |folder: &str, seed: u64| -> Vec<_> {
        write_demo(&scratch.path(folder), seed).unwrap().iter().map(|file| fs::read(file).unwrap()).collect()
    };
    let first = write("a", 1);
    assert!(first == write("b", 1));
    assert!(first != write("c", 2));
}

#[test]
fn a_changelog_counts_from_the_last_accepted_payload() {
    let scratch = Scratch::new();
    write_demo(&scratch.path("input"), 1).unwrap();
    let truth = demo_truth();
    let mut accepted: Option<&str> = None;
    for name in truth.payloads.iter().filter(|name| name.contains(".ci-")) {
        let text = fs::read_to_string(scratch.path(&format!("input/payloads/{name}.json"))).unwrap();
        let payload: Value = serde_json::from_str(&text).unwrap();
        if let Some(base) = accepted {
            assert_eq!(payload["changeLogJson"]["from"]["name"], base);
        }
        let is_bad = truth.sandbox.payloads.contains(name);
        assert_eq!(text.contains(&format!("{}\"", truth.sandbox.cause.replace('#', "/pull/"))), is_bad, "{name}");
        if payload["phase"] == "Accepted" {
            assert!(!is_bad, "{name} was accepted");
            accepted = Some(name);
        }
    }
    assert!(accepted.is_some());
}

/// The incident that one of a planted regression's tests leads.
pub fn incident_of<'a>(found: &'a Value, planted: &Planted) -> Option<&'a Value> {
    found["incidents"]
        .as_array()?
        .iter()
        .find(|incident| planted.tests.iter().any(|test| incident["tests"][0]["name"] == *test))
}

fn retells_the_story(found: &Value) -> Option<bool> {
    let truth = demo_truth();
    let [sandbox, disruption, slowdown] =
        [&truth.sandbox, &truth.disruption, &truth.slowdown].map(|planted| incident_of(found, planted));
    let (sandbox, disruption, slowdown) = (sandbox?, disruption?, slowdown?);
    let key = |suspect: &Value| format!("{}#{}", suspect["repo"].as_str().unwrap_or_default(), suspect["number"]);
    let suspects = sandbox["suspects"].as_array()?;
    let cleared: BTreeSet<String> = suspects.iter().filter(|suspect| suspect["cleared"] == true).map(key).collect();
    let checks = [
        found["incidents"].as_array()?.len() == 3,
        sandbox["state"] == "open" && sandbox["scope"] == json!({"network": ["ovn"], "platform": ["gcp"]}),
        sandbox["tests"][0]["name"] == truth.sandbox.tests[0] && sandbox["tests"].as_array()?.len() > 30,
        sandbox["payloads"].as_array()?.iter().any(|payload| payload["name"] == "4.14.0-0.ci-2023-04-04-143533"),
        suspects.iter().take(3).any(|suspect| key(suspect) == truth.sandbox.cause),
        cleared == truth.innocent.iter().cloned().collect(),
        key(&disruption["suspects"][0]) == truth.disruption.cause,
        slowdown["suspects"][0]["component"] == truth.slowdown.cause,
        disruption["state"] == "recovered",
        slowdown["kind"] == "duration",
    ];
    Some(checks.into_iter().all(|holds| holds))
}

#[test]
fn nineteen_seeds_in_twenty_give_the_three_planted_incidents_with_their_causes_and_nothing_else() {
    let astray = (1..=20).into_par_iter().filter(|seed| {
        let scratch = Scratch::new();
        scratch.ok(&["demo", "--seed", &seed.to_string()]);
        retells_the_story(&scratch.json(&["--lake", "onset-demo/lake", "detect"])) != Some(true)
    });
    let astray: Vec<u64> = astray.collect();
    println!("seeds astray: {astray:?}");
    assert!(astray.len() <= 1, "{astray:?}");
}
