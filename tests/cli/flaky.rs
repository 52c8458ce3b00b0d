//! `test`, `explain` and the report agree on whether a test is flaky.

use serde_json::Value;

use crate::support::{Results, Scratch};

/// Four runs a day for 40 days.
const RUNS: usize = 160;

/// Outcomes with `bad` in these runs, and passes in the others.
fn with(bad: char, runs: impl IntoIterator<Item = usize>) -> String {
    let mut outcomes = vec!['.'; RUNS];
    runs.into_iter().for_each(|run| outcomes[run] = bad);
    outcomes.into_iter().collect()
}

#[test]
fn test_explain_and_the_report_agree() {
    let outages = [70, 100, 130];
    let cases = [
        ("often", with('F', (3..RUNS - 1).step_by(7)), true),
        ("only retried", with('~', (5..RUNS).step_by(16)), true),
        ("three days, weeks apart", with('F', [55, 90, 125]), true),
        ("two days", with('F', [110, 150]), false),
        ("thrice in one day", with('F', [120, 121, 123]), false),
        ("long ago", with('F', [2, 20, 40]), false),
        ("only in outages", with('F', outages), false),
        ("broken for a while", with('F', 80..120), false),
        ("just broken", with('F', [60, 140, 159]), false),
        ("never", with('F', []), false),
    ];
    let mut results = Results::default();
    for (test, outcomes, _) in &cases {
        results = results.series("e2e", test, 6, outcomes);
    }
    for other in 0..40 {
        let failed = outages.into_iter().filter(|_| other < 12);
        results = results.series("e2e", &format!("other {other}"), 6, &with('F', failed));
    }
    let scratch = Scratch::new();
    scratch.ingest("results.csv", results.csv());
    let failed = cases.iter().map(|(test, ..)| format!(r#"<testcase name="{test}"><failure/></testcase>"#));
    scratch.write("run.xml", format!("<testsuite>{}</testsuite>", failed.collect::<String>()));
    let (report, run) = (scratch.json(&["report"]), scratch.json(&["explain", "run.xml", "--job", "e2e"]));
    let entry = |list: &Value, test: &str| list.as_array().unwrap().iter().find(|it| it["test"] == test).cloned();

    for (test, _, is_flaky) in cases {
        let (listed, explained) = (entry(&report["flakes"], test), entry(&run["failures"], test).unwrap());
        let looked_up = &scratch.json(&["test", test])["releases"][0];
        let costs_nothing = test == "only retried";
        assert!(!costs_nothing || listed.is_none());
        let says = [
            listed.is_some() || costs_nothing,
            explained["verdict"] == "flake",
            looked_up["verdict"] == "chronically-flaky",
        ];
        assert_eq!(says, [is_flaky; 3], "{test}: {explained}\n{}", looked_up["reason"]);
        assert!(costs_nothing || listed.map_or(Value::Null, |it| it["rate"].clone()) == explained["rate"], "{test}");
    }
}

#[test]
fn a_test_that_is_flaky_in_one_job_is_flaky_and_is_excused_only_there() {
    let scratch = Scratch::new();
    let results = Results::default().series("windows", "pays", 6, &with('F', [55, 90, 125]));
    scratch.ingest("results.csv", results.series("linux", "pays", 6, &with('F', [])).csv());
    scratch.write("run.xml", r#"<testsuite><testcase name="pays"><failure/></testcase></testsuite>"#);
    let explained = |job| scratch.json(&["explain", "run.xml", "--job", job])["failures"][0]["verdict"].clone();
    assert_eq!(["windows", "linux"].map(explained), ["flake", "new"]);
    assert_eq!(scratch.json(&["test", "pays"])["releases"][0]["verdict"], "chronically-flaky");
    assert_eq!(scratch.json(&["report"])["flakes"][0]["test"], "pays");
}
