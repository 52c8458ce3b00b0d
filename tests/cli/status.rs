//! `onset status`, and how commands find the lake.

use std::fs;

use serde_json::json;

use crate::support::{Outcome, Results, Scratch, assert_contains, hour};

fn two_releases() -> Scratch {
    let results = Results::default().series("periodic-ci-openshift-4.10-e2e", "boots", 24, ".F~s").series(
        "periodic-ci-openshift-4.9-e2e",
        "boots",
        1,
        "..",
    );
    let scratch = Scratch::new();
    scratch.ingest("results.csv", results.csv());
    scratch
}

#[test]
fn it_counts_each_release() {
    let scratch = two_releases();
    let status = scratch.json(&["status"]);
    assert_eq!((&status["sound"], &status["days"]), (&json!(true), &json!(4)));
    assert_eq!(status["releases"][0]["release"], "4.9");
    let newer = &status["releases"][1];
    assert_eq!(["runs", "passes", "failures", "flakes", "skips"].map(|key| newer[key].clone()), [4, 1, 1, 1, 1]);
    assert_eq!(newer["results"], 3, "a skip is no result, as in `onset ingest`");
    assert_eq!(newer["newest_run"], hour(72));
    assert_contains(&scratch.ok(&["status"]), "days ago");
}

#[test]
fn an_empty_lake_says_what_to_run_and_is_not_created() {
    let scratch = Scratch::new();
    assert_contains(&scratch.ok(&["status"]), "onset ingest");
    assert!(!scratch.path("onset-lake").exists());
}

#[test]
fn a_damaged_file_is_named() {
    let scratch = two_releases();
    let file = fs::read_dir(scratch.path("onset-lake/runs/day=2024-01-02")).unwrap().next().unwrap().unwrap();
    fs::write(file.path(), "cut short").unwrap();
    let status = scratch.run(&["status", "--format", "json"]).exits(2).json();
    assert_eq!(status["sound"], false);
    assert_contains(status["problems"][0].as_str().unwrap(), file.file_name().to_str().unwrap());
}

#[test]
fn the_flag_beats_the_environment_which_beats_the_configuration() {
    let scratch = Scratch::new();
    let lake = |flags: &[&str], variable: &str| {
        let mut command = scratch.command(&[&["status", "--format", "json"], flags].concat());
        Outcome::from(command.env("ONSET_LAKE", variable).output().unwrap()).exits(0).json()["lake"].clone()
    };
    assert_eq!(lake(&[], ""), "onset-lake");
    scratch.write("onset.toml", "lake = 'configured'");
    assert_contains(lake(&[], "").as_str().unwrap(), "configured");
    assert_eq!(lake(&[], "variable"), "variable");
    assert_eq!(lake(&["--lake", "flag"], "variable"), "flag");
}
