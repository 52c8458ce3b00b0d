//! What a report says beside its incidents.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Results, Scratch, assert_contains, hour};

fn lake() -> Scratch {
    let scratch = Scratch::new();
    let mut results = Results::default();
    for (job, broken) in [("e2e-gcp", 20), ("e2e-aws", 0)] {
        results = results
            .series(job, "[sig-network] routes", 6, &(".".repeat(60 - broken) + &"F".repeat(broken)))
            .series(job, "cart.wobbles", 6, &"..~.F".repeat(12));
    }
    scratch.ingest("results.csv", results.series("e2e-aws", "[sig-storage] mounts", 6, &".".repeat(60)).csv());
    scratch
}

fn cell<'a>(report: &'a Value, component: &str, value: &str) -> &'a Value {
    let grid = &report["grids"][0];
    let column = grid["columns"].as_array().unwrap().iter().position(|it| it["value"] == value).unwrap();
    &grid["rows"].as_array().unwrap().iter().find(|row| row["component"] == component).unwrap()["cells"][column]
}

#[test]
fn the_grid_tells_regressed_from_healthy_from_no_runs() {
    let scratch = lake();
    let report = scratch.json(&["report"]);
    let id = &report["incidents"][0]["id"];
    let regressed = json!({"state": "regressed", "runs": 28, "passes": 8, "incidents": [id], "watched": []});
    assert_eq!(cell(&report, "sig-network", "gcp"), &regressed);
    assert_eq!(cell(&report, "sig-network", "aws")["state"], "healthy");
    assert_eq!(cell(&report, "sig-storage", "gcp")["state"], "no-runs");
    assert_eq!(cell(&report, "cart", "")["state"], "healthy");

    scratch.write("onset.toml", "[[suspects.map]]\ntests = 'routes'\ncomponents = ['router']\n");
    assert_eq!(cell(&scratch.json(&["report"]), "router", "gcp"), &regressed);
}

#[test]
fn an_incident_has_a_story_and_flakes_stand_apart() {
    let report = lake().json(&["report", "--as-of", &hour(357)]);
    assert_eq!((&report["freshness"][0]["age_hours"], &report["freshness"][0]["old"]), (&json!(3), &json!(false)));
    let story = &report["stories"][0];
    assert_contains(story["summary"].as_str().unwrap(), "100% → 0% in e2e-gcp since about 2024-01-1");
    assert_contains(story["bug"].as_str().unwrap(), "- [sig-network] routes: 100% (40/40) → 0% (0/20)");
    let ends = |side: &str| {
        let points = story["chart"][side].as_array().unwrap();
        assert!(points.len() <= 91);
        [&points[0], points.last().unwrap()].map(|point| point["value"].as_f64().unwrap())
    };
    assert_eq!((ends("inside"), ends("outside")), ([1.0, 0.0], [1.0, 1.0]));
    let [flake] = &report["flakes"].as_array().unwrap()[..] else { panic!("{}", report["flakes"]) };
    assert_eq!([&flake["runs"], &flake["failures"], &flake["retries"]], [118, 22, 24]);
}

#[test]
fn the_demo_writes_a_report_with_verdicts() {
    let scratch = Scratch::new();
    assert_contains(&scratch.ok(&["demo"]), "onset-demo/report");
    let read = |name: &str| fs::read_to_string(scratch.path("onset-demo/report").join(name)).unwrap();
    for part in ["on gcp + ovn since payload 4.14.0-0.ci-2023-04-04-143533", "## Readiness", "## Flaky tests"] {
        assert_contains(&read("report.md"), part);
    }
    let report: Value = serde_json::from_str(&read("report.json")).unwrap();
    assert_eq!(report["streams"][0]["newest"]["verdict"], "block");
    assert_eq!(report["streams"][0]["last_fit_to_ship"], "4.14.0-0.ci-2023-04-04-083533");
    assert_eq!(report["stories"][1]["chart"]["measure"], "duration");
}
