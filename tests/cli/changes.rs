//! `onset changes`.

use serde_json::Value;

use crate::support::{Scratch, assert_contains, shared_data};

const CHANGES: &str = "\
payload,created_at,stream,repo,number,title,url
main-1,2024-01-01T00:00:00Z,main,example/app,1,Add a page,https://example.com/1
main-2,2024-01-02T00:00:00Z,main,example/app,2,Cache the page,https://example.com/2
main-2,2024-01-02T00:00:00Z,main,example/api,3,Rename a field,javascript:void(0)
nightly-1,2024-01-02T12:00:00Z,nightly,example/app,2,Cache the page,https://example.com/2
nightly-1,2024-01-02T12:00:00Z,nightly,example/docs,4,Fix a typo,
main-3,2024-01-03T00:00:00Z,main,,,,
";

fn two_streams() -> Scratch {
    let scratch = Scratch::new();
    scratch.ingest("changes.csv", CHANGES);
    scratch
}

fn pr_numbers(found: &Value) -> Vec<u64> {
    let prs = found["changes"].as_array().unwrap().iter().filter(|change| change["kind"] == "pr");
    let mut numbers: Vec<u64> = prs.map(|change| change["number"].as_u64().unwrap()).collect();
    numbers.sort();
    numbers
}

#[test]
fn payloads_keep_to_their_stream_and_times_take_all() {
    let scratch = two_streams();
    assert_eq!(pr_numbers(&scratch.json(&["changes", "--from", "main-1", "--to", "main-3"])), [2, 3]);
    assert_eq!(pr_numbers(&scratch.json(&["changes", "--from", "2024-01-01", "--to", "2024-01-03"])), [2, 3, 4]);
    assert_eq!(pr_numbers(&scratch.json(&["changes", "--from", "2023-12-31", "--to", "main-1"])), [1]);
}

#[test]
fn only_web_addresses_are_linked() {
    let text = two_streams().ok(&["changes", "--from", "main-1", "--to", "main-2", "--format", "markdown"]);
    assert_contains(&text, r"| [example/app\#2](https://example.com/2) | Cache the page | main-2 |");
    assert_contains(&text, r"| example/api\#3 |");
}

#[test]
fn a_wrong_bound_says_what_would_do() {
    let scratch = two_streams();
    assert_contains(&scratch.error(&["changes", "--from", "nigthly-1", "--to", "main-3"]), "did you mean nightly-1?");
    assert_contains(&scratch.error(&["changes", "--from", "main-1", "--to", "soon"]), "neither a payload");
    assert_contains(&Scratch::new().error(&["changes", "--from", "a", "--to", "b"]), "onset ingest");
}

#[test]
#[ignore = "needs ../shared/data"]
fn two_recorded_payloads_bring_sixteen_prs() {
    let scratch = Scratch::new();
    scratch.ok(&["ingest", &shared_data("payloads")]);
    let (from, to) = ("5.0.0-0.ci-2026-07-24-015533", "5.0.0-0.ci-2026-07-24-135543");
    let found = scratch.json(&["changes", "--from", from, "--to", to]);
    assert_eq!(pr_numbers(&found).len(), 16);
    assert_eq!(found["payloads"].as_array().unwrap().len(), 2);
}
