//! `onset backtest` on small synthetic histories.

use std::fs;

use serde_json::Value;
use walkdir::WalkDir;

use crate::detect::{lake, runs};
use crate::support::{Results, Scratch, assert_contains, hour};

const QUICK: [&str; 5] = ["backtest", "--plants", "10", "--shuffles", "10"];

/// One job with 30 runs, in which one test really broke.
fn small(every: usize) -> Scratch {
    let broken = Results::default().series("unit", "broke", every, &runs(&[(20, "."), (10, "F")]));
    lake((0..5).fold(broken, |results, test| results.series("unit", &format!("t{test}"), every, &".".repeat(30))))
}

fn quick(scratch: &Scratch, args: &[&str]) -> Value {
    scratch.json(&[&QUICK, args].concat())
}

fn found(result: &Value) -> u64 {
    let drops = result["releases"][0]["measured"]["drops"].as_array().unwrap();
    drops.iter().map(|drop| drop["onset"]["found"].as_u64().unwrap()).sum()
}

#[test]
fn one_job_of_thirty_runs_gets_an_answer_and_the_lake_is_left_alone() {
    let scratch = small(24);
    let files = || {
        let entries = WalkDir::new(scratch.path("onset-lake")).sort_by_file_name().into_iter().map(Result::unwrap);
        entries.map(|entry| (fs::read(entry.path()).ok(), entry.into_path())).collect::<Vec<_>>()
    };
    let before = files();
    let result = quick(&scratch, &[]);
    let measured = &result["releases"][0]["measured"];
    let nights = measured["onset_false_alarms"]["nights_with_any"].as_u64().unwrap();
    assert!(nights < 5, "the real break, which unshuffled would be listed on all 10 nights, is on {nights}");
    let (hard, slight) = (&measured["drops"][0], &measured["drops"][3]);
    assert_eq!([&hard["planted"], &hard["onset"]["found"], &hard["sippy"]["found"]], [10; 3]);
    assert_eq!(hard["sippy"]["median_runs"], 3.0);
    assert!(hard["onset"]["median_runs"].as_f64().unwrap() <= 4.0);
    assert!(slight["onset"]["found"].as_u64().unwrap() < 5);

    let outcome = scratch.run(&QUICK).exits(0);
    let answer = outcome.stdout.split("Can I trust this on my CI?").nth(1).unwrap();
    assert_contains(answer, "Yes");
    assert_contains(answer, "Sippy's rule raised");
    assert_eq!(outcome.stderr, "", "progress is for terminals");
    assert_eq!(scratch.ok(&[&QUICK[..], &["--format", "csv"]].concat()).lines().count(), 9);
    assert!(files() == before);
}

#[test]
fn flags_override_the_configured_settings() {
    let scratch = small(24);
    scratch.write("onset.toml", "[detect]\nsensitivity = 'low'\nmin_drop = 0.9");
    let (strict, keen) = (quick(&scratch, &[]), quick(&scratch, &["--sensitivity", "high", "--min-drop", "0.05"]));
    assert_eq!([&strict["sensitivity"], &keen["sensitivity"]], ["low", "high"]);
    assert_eq!([&strict["min_drop"], &keen["min_drop"]], [0.9, 0.05]);
    assert!(found(&strict) < found(&keen));
}

#[test]
fn it_says_what_a_history_is_too_small_for() {
    let scratch = small(1);
    assert_contains(&scratch.ok(&QUICK), "needs more than a week");
    assert_contains(&scratch.ok(&["backtest", "--as-of", &hour(11)]), "too little history to tell");
    let hopeless = lake(Results::default().series("unit", "adds", 24, &"F".repeat(30)));
    let result = quick(&hopeless, &[]);
    assert_eq!(result["verdict"], "too-little-history");
    assert!(result["releases"][0]["measured"].is_null());
}

#[test]
fn bad_input_is_named() {
    let scratch = small(24);
    assert_contains(&scratch.error(&["backtest", "--min-drop", "5"]), "from 0 to 1");
    assert_contains(&scratch.error(&["backtest", "--sensitivity", "max"]), "low, normal, high");
    assert_contains(&scratch.error(&["backtest", "--plants", "0"]), "--plants");
    assert_contains(&scratch.error(&["backtest", "--release", "4.1"]), "4.1");
    assert_contains(&Scratch::new().error(&["backtest"]), "onset ingest");
}
