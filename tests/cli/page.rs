//! The report's HTML page. `tests/browser` tests how it behaves.

use std::fs;

use crate::support::{Results, Scratch, assert_contains, hour, shared_data};

fn page(scratch: &Scratch, flags: &[&str]) -> String {
    scratch.ok(&[&["report"], flags].concat());
    fs::read_to_string(scratch.path("onset-report/index.html")).unwrap()
}

#[test]
fn an_incident_is_new_then_continuing_then_recovered() {
    let scratch = Scratch::new();
    let outcomes = ".".repeat(60) + &"F".repeat(30) + &".".repeat(30);
    let results = Results::default().series("e2e", "<b>login</b>", 2, &outcomes);
    scratch.ingest("results.csv", results.series("e2e", "steady", 2, &".".repeat(120)).csv());
    for (run, standing) in [(75, "new"), (88, "continuing"), (119, "recovered")] {
        let page = page(&scratch, &["--as-of", &hour(run * 2)]);
        assert_contains(&page, &format!("<details class=\"card {standing}\""));
        assert_contains(&page, "&lt;b&gt;login");
        assert_contains(&page, "<polyline fill=\"none\" class=\"s0\"");
        assert!(!page.contains("<b>login") && !page.contains("\"#0000"));
    }
}

#[test]
fn too_little_history_is_not_called_healthy() {
    let scratch = Scratch::new();
    scratch.ingest("results.csv", Results::default().series("e2e", "login", 2, "..F").csv());
    let page = page(&scratch, &[]);
    assert_contains(&page, "There is too little history to judge.");
    assert!(!page.contains("No incidents"));
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_page_of_the_recorded_history_is_under_3_mb() {
    let scratch = Scratch::new();
    scratch.ok(&["ingest", &shared_data("testgrid/4.9.tar.xz")]);
    let page = page(&scratch, &[]);
    assert_contains(&page, "<details class=\"card new\"");
    assert!(page.len() < 3_000_000, "{} bytes", page.len());
}
