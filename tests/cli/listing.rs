//! How `onset detect` and `onset demo` read.

use crate::detect::{lake, only, runs};
use crate::support::{Outcome, Results, Scratch, assert_contains};

#[test]
fn a_test_that_only_runs_in_upgrades_says_so() {
    let mut results = Results::default();
    for rest in ["aws", "gcp", "aws-upgrade", "gcp-upgrade"] {
        let job = format!("periodic-ci-openshift-4.14-e2e-{rest}");
        results = results.series(&job, "boots", 12, &runs(&[(70, ".")]));
        if rest.ends_with("upgrade") {
            results = results.series(&job, "stays up", 12, &runs(&[(60, "."), (10, "F")]));
        }
    }
    let scratch = lake(results);
    let finding = &only(&scratch, &[])["variants"][0];
    assert_eq!(
        [&finding["relevance"], &finding["text"]],
        ["only-runs-there", "upgrade: the test only runs with upgrade"]
    );
    let text = scratch.ok(&["detect"]);
    for part in ["all jobs with upgrade", "both jobs of 4.14 that run the test", "the test only runs there"] {
        assert_contains(&text, part);
    }
    assert!(!text.contains("Too few runs"), "{text}");
}

#[test]
fn an_unknown_variant_is_not_a_place_where_a_test_runs() {
    let mut results = Results::default();
    for rest in ["aws", "gcp", "first", "second"] {
        let job = format!("periodic-ci-openshift-4.14-e2e-{rest}");
        results = results.series(&job, "boots", 12, &runs(&[(70, ".")]));
        if rest.len() > 3 {
            results = results.series(&job, "stays up", 12, &runs(&[(60, "."), (10, "F")]));
        }
    }
    let text = lake(results).ok(&["detect"]);
    assert_contains(&text, "both jobs of 4.14 that run the test");
    assert!(!text.contains("other jobs"), "{text}");
}

#[test]
fn the_demo_cuts_no_name_at_80_columns_and_lists_the_likeliest_payload_first() {
    let scratch = Scratch::new();
    let text = Outcome::from(scratch.command(&["demo"]).env("COLUMNS", "80").output().unwrap()).exits(0).stdout;
    assert_contains(&text, "2023-04-04  network=ovn");
    for line in text.lines() {
        assert!(line.starts_with('…') || !line.contains('…'), "{line}");
        assert!(line.chars().count() <= 80 || line.contains("https://") || !line.trim().contains(' '), "{line}");
    }
    assert!(!text.contains("days old") && !text.contains("(0%)"), "{text}");
    for incident in scratch.json(&["--lake", "onset-demo/lake", "detect"])["incidents"].as_array().unwrap() {
        let chances = incident["payloads"].as_array().unwrap().iter().map(|payload| payload["probability"].as_f64());
        assert!(chances.rev().is_sorted(), "{}", incident["payloads"]);
    }
}
