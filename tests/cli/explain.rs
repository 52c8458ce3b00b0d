//! `onset explain`.

use serde_json::Value;

use crate::support::{Results, Scratch, assert_contains, hour};

/// Sixty runs of each job, six hours apart. `pays` breaks on gcp at run 40, and `mended` is broken from 20 to 34.
fn lake() -> Scratch {
    let scratch = Scratch::new();
    let mut results = Results::default();
    for (job, broken) in [("e2e-gcp", 20), ("e2e-aws", 0)] {
        results = results
            .series(job, "pays", 6, &(".".repeat(60 - broken) + &"F".repeat(broken)))
            .series(job, "mended", 6, &(".".repeat(20) + &"F".repeat(15) + &".".repeat(25)))
            .series(job, "wobbles", 6, &"....F".repeat(12))
            .series(job, "steady", 6, &".".repeat(60));
    }
    scratch.ingest("results.csv", results.series("e2e-aws", "hopeless", 6, &"F".repeat(60)).csv());
    scratch
}

fn junit(failed: &[&str], message: &str) -> String {
    let case = |name| format!(r#"<testcase name="{name}"><failure message="{message}"/></testcase>"#);
    format!("<testsuite>{}</testsuite>", failed.iter().map(case).collect::<String>())
}

fn verdicts(explanation: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["test"].as_str().unwrap(), it["verdict"].as_str().unwrap());
    explanation["failures"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_test_that_differs_only_by_its_suite_is_new_but_pointed_out() {
    let scratch = lake();
    scratch.write("run.xml", junit(&["shop.pays"], "boom"));
    let run = scratch.json(&["explain", "run.xml", "--job", "e2e-gcp"]);
    assert_eq!(verdicts(&run), ["shop.pays new"]);
    assert_contains(run["failures"][0]["reason"].as_str().unwrap(), "If it is \"pays\" under another name");
}

#[test]
fn a_stored_run_is_found_by_id_or_link() {
    let scratch = lake();
    let run = scratch.json(&["explain", "59", "--job", "e2e-gcp", "--fail-on-new"]);
    assert_eq!(verdicts(&run), ["pays incident", "wobbles flake"]);
    assert!((0.15..0.25).contains(&run["failures"][1]["rate"].as_f64().unwrap()));
    assert_eq!(scratch.json(&["explain", "https://prow.example/view/gs/ci/logs/e2e-gcp/59/"]), run);
    assert_contains(&scratch.error(&["explain", "59"]), "choose one with --job");
    assert_contains(&scratch.error(&["explain", "typo.xml"]), "is no file, and no finished run");
    assert_contains(&scratch.ok(&["explain", "0", "--job", "e2e-gcp"]), "No test failed.");
}

#[test]
fn an_incident_excuses_a_failure_only_in_its_scope_and_time() {
    let scratch = lake();
    scratch.write("run.xml", junit(&["pays", "mended"], "no"));
    let on = |job: &str, run: usize| {
        verdicts(&scratch.json(&["explain", "run.xml", "--job", job, "--started-at", &hour(run * 6)]))
    };
    assert_eq!(on("e2e-gcp", 60), ["mended new", "pays incident"]);
    assert_eq!(on("e2e-aws", 60), ["mended new", "pays new"]);
    assert_eq!(on("e2e-gcp", 25), ["pays new", "mended incident"]);
    assert_contains(&scratch.run(&["explain", "run.xml", "--fail-on-new"]).exits(1).stdout, "--variant");
}

#[test]
fn a_presubmit_is_judged_against_the_periodic_runs() {
    let scratch = lake();
    scratch.write("run.xml", junit(&["pays", "steady", "wobbles", "unheard"], "no"));
    scratch.ok(&["ingest", "run.xml", "--job", "e2e-gcp", "--run-id", "pr1", "--pr", "7", "--started-at", &hour(360)]);
    let expected = ["steady new", "unheard new", "pays incident", "wobbles flake"];
    assert_eq!(verdicts(&scratch.json(&["explain", "pr1"])), expected);
    scratch.run(&["explain", "pr1", "--fail-on-new"]).exits(1);
}

#[test]
fn a_test_that_always_fails_is_known_only_in_that_job() {
    let scratch = lake();
    scratch.write("run.xml", junit(&["hopeless"], "no"));
    assert_eq!(verdicts(&scratch.json(&["explain", "run.xml", "--job", "e2e-aws"])), ["hopeless flake"]);
    assert_eq!(verdicts(&scratch.json(&["explain", "run.xml", "--job", "e2e-gcp"])), ["hopeless new"]);
}

#[test]
fn a_file_is_masked_and_a_damaged_one_is_an_error() {
    let scratch = lake();
    scratch.write("reports/a.xml", junit(&["steady", "get[token=hunter22]"], "login with password=hunter22 failed"));
    for format in ["table", "json", "csv", "markdown"] {
        let text = scratch.ok(&["explain", "reports", "--format", format]);
        assert!(text.contains("masked") && !text.contains("hunter22"), "{text}");
    }
    scratch.write("reports/b.xml", "<testsuite><testcase name=");
    assert_contains(&scratch.error(&["explain", "reports"]), "b.xml");
    assert_contains(&scratch.error(&["explain", "results.csv"]), "holds no test report");
}
