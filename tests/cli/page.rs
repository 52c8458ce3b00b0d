//! The report's HTML page. `tests/browser` tests how it behaves.

use std::fs;

use serde_json::{Value, json};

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

#[test]
fn many_incidents_make_a_bounded_page_and_summary_and_a_short_first_screen() {
    let mut results = Results::default();
    for job in 0..220 {
        let outcomes = ".".repeat(20 + job % 17) + &"F".repeat(24 - job % 17);
        results = results.series(&format!("job {job}"), &format!("test {job} {}", "x".repeat(300)), 6, &outcomes);
    }
    let scratch = Scratch::new();
    scratch.ingest("results.csv", results.csv());
    let page = page(&scratch, &[]);
    assert_contains(&page, "To stay small, this page only names the last");
    assert!(page.len() < 1_500_000, "{} bytes", page.len());
    let markdown = fs::read_to_string(scratch.path("onset-report/report.md")).unwrap();
    assert_contains(&markdown, "and 20 more, which report.json has.");
    assert!(markdown.len() < 300_000, "{} bytes", markdown.len());

    let screen = scratch.ok(&["detect"]);
    assert!(screen.lines().count() <= 24, "{screen}");
    assert_contains(&screen, "Today: start with");
    assert_contains(&screen, "`onset detect --full` adds 215 more incidents");
    assert!(scratch.ok(&["detect", "--full"]).lines().count() > 220);
}

#[test]
fn one_job_is_never_all_jobs_and_a_bug_has_no_advice_on_setting_up() {
    let scratch = Scratch::new();
    scratch.ingest("results.csv", Results::default().series("e2e", "login", 6, &(".".repeat(40) + "FFFFFF")).csv());
    let report = scratch.json(&["report"]);
    let bug = report["stories"][0]["bug"].as_str().unwrap();
    assert!(bug.contains("Where: e2e\n") && !bug.contains("onset ingest"), "{bug}");
    for text in [page(&scratch, &[]), scratch.ok(&["report"]), scratch.ok(&["test", "login"])] {
        assert!(!text.to_lowercase().contains("all jobs"), "{text}");
    }
}

#[test]
fn a_tests_own_page_shows_the_variants_that_differ() {
    let mut results = Results::default();
    for platform in ["aws", "azure", "gcp", "metal", "openstack", "vsphere"] {
        let outcomes = if platform == "vsphere" { ".F" } else { ".." }.repeat(30);
        results = results.series(&format!("e2e-{platform}"), "login", 6, &outcomes);
    }
    let scratch = Scratch::new();
    scratch.ingest("results.csv", results.csv());
    let text = scratch.ok(&["test", "login", "--html", "login.html"])
        + &fs::read_to_string(scratch.path("login.html")).unwrap();
    assert!(text.contains("vsphere") && !text.contains("azure"), "{text}");
    assert_contains(&text, "None of 5 other variants clearly fails more than the rest.");
}

#[test]
fn help_groups_the_commands_by_who_uses_them() {
    let help = Scratch::new().ok(&["--help"]);
    for part in [
        "For everyone:\n  demo",
        "For the engineer:\n  test",
        "For the gatekeeper:\n  gate",
        "\n  completions",
        "--lake",
    ] {
        assert_contains(&help, part);
    }
}

/// Jobs `e2e`, `lint` and `unit`, in which `pay.tax` has these outcomes and `pay.rounds` always passes.
fn three_jobs(outcomes: [String; 3]) -> Scratch {
    let add = |all: Results, (job, outcomes): (&str, String)| {
        all.series(job, "pay.tax", 6, &outcomes).series(job, "pay.rounds", 6, &".".repeat(120))
    };
    let scratch = Scratch::new();
    scratch.ingest("a.csv", ["e2e", "lint", "unit"].into_iter().zip(outcomes).fold(Results::default(), add).csv());
    scratch
}

fn states(report: &Value) -> Value {
    report["grids"][0]["rows"][0]["cells"].as_array().unwrap().iter().map(|cell| cell["state"].clone()).collect()
}

#[test]
fn a_job_with_a_mild_but_clear_drop_is_not_spared() {
    let after = |last: &str| ".".repeat(96) + last;
    let scratch = three_jobs([after(&".".repeat(24)), after("...F......F.....F......F"), after(&"F".repeat(24))]);
    let report = scratch.json(&["report"]);
    assert_eq!(report["stories"][0]["variants"], json!(["job=lint", "job=unit"]));
    assert_eq!(states(&report), json!(["regressed", "healthy", "regressed", "regressed"]));
}

#[test]
fn a_headline_names_the_jobs_that_show_it_unless_all_do() {
    let after = |last: &str| ".".repeat(108) + last;
    let scratch = three_jobs([after("F.F..F.F..FF"), after("............"), after(".F.F.FF..F.F")]);
    let summary = scratch.json(&["report"])["stories"][0]["summary"].take();
    assert_contains(summary.as_str().unwrap(), "in e2e and unit");
}

#[test]
fn a_new_test_that_has_only_failed_in_one_job_is_not_healthy() {
    let scratch = three_jobs(["......", "......", "FFFFFF"].map(|last| " ".repeat(114) + last));
    assert_ne!(scratch.json(&["test", "pay.tax"])["releases"][0]["verdict"], "healthy");
    assert_ne!(states(&scratch.json(&["report"]))[3], "healthy");
}

#[test]
fn a_narrowed_report_says_so() {
    let scratch = three_jobs([(); 3].map(|()| ".".repeat(120)));
    assert_contains(&scratch.ok(&["report", "--variant", "job=lint"]), "This report is only of job=lint");
    assert!(!scratch.ok(&["report"]).contains("only of"));
}
