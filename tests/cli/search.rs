//! `onset search`.

use std::fs;

use serde_json::{Value, json};

use crate::prow::fixture::{Files, UNAVAILABLE, pull};
use crate::server::{Reply, Server};
use crate::support::{Outcome, QUICK, Scratch, assert_contains, hour};

fn filled() -> Scratch {
    let rows = [
        ("gcp", 0, "boots", "pass", ""),
        ("gcp", 24, "boots", "fail", "dial 10.0.0.1: No route (x)"),
        ("gcp", 24, "routes", "flake", "no route"),
        ("gcp", 72, "boots", "fail", "no  route with password=hunter2"),
        ("aws", 1, "boots", "fail", "disk full"),
        ("aws", 25, "boots", "fail", ""),
    ];
    let rows = rows.map(|(on, at, test, status, message)| {
        format!("e2e-{on},{at},{},{test},{status},{message},{on},https://ci.example/{at}\n", hour(at))
    });
    let scratch = Scratch::new();
    scratch
        .ingest("r.csv", format!("job,run_id,started_at,test,status,message,variant_platform,url\n{}", rows.concat()));
    scratch
}

fn ids(found: &Value) -> Vec<&str> {
    found["matches"].as_array().unwrap().iter().map(|hit| hit["run_id"].as_str().unwrap()).collect()
}

#[test]
fn it_says_how_often_where_and_since_when() {
    let scratch = filled();
    let found = scratch.json(&["search", "NO ROUTE"]);
    let gcp = json!({"matching_runs": 2, "runs": 3, "first_seen": hour(24), "last_seen": hour(72)});
    assert_eq!((&found["variants"]["platform"]["gcp"], &found["jobs"]["e2e-gcp"]), (&gcp, &gcp));
    assert_eq!((&found["runs_without_text"], &found["failed_runs_without_text"]), (&json!(2), &json!(1)));
    assert_eq!(ids(&found), ["72", "24"]);
    let shown = scratch.ok(&["search", "no route"]);
    for part in ["2 of 5 runs (40%)", "aws (0/2)", "https://ci.example/72", "2 runs had no text", "password=[masked]"] {
        assert_contains(&shown, part);
    }
    assert_eq!(scratch.ok(&["search", "no route", "--format", "csv"]).lines().count(), 3);
    assert_contains(&scratch.ok(&["search", "hunter2"]), "0 of 5 runs");
}

#[test]
fn flags_choose_the_matches_and_the_runs() {
    let scratch = filled();
    for (args, runs, expected) in [
        (&["route (x)"][..], 5, &["24"][..]),
        (&["--regex", r"\d: No|^disk"], 5, &["24", "1"]),
        (&["--regex", "DISK"], 5, &[]),
        (&["no route", "--min-count", "2"], 5, &["24"]),
        (&["no route", "--since", "1d"], 1, &["72"]),
        (&["no route", "--since", "2024-01-02", "--as-of", "2024-01-03"], 2, &["24"]),
        (&["no route", "--variant", "platform=aws"], 2, &[]),
    ] {
        let found = scratch.json(&[&["search"], args].concat());
        assert_eq!((&found["runs"], &ids(&found)[..]), (&json!(runs), expected), "{args:?}");
    }
}

#[test]
fn bad_questions_get_their_cause() {
    let scratch = filled();
    for (args, cause) in [
        (&[" "][..], "no text"),
        (&["--regex", "a("], "unclosed group"),
        (&["a", "--min-count", "0"], "--min-count"),
        (&["a", "--since", "2030-01-01"], "no finished run"),
        (&["a", "--variant", "platform=gpc"], "aws, gcp"),
        (&["a", "--artifacts", "[a"], "--artifacts"),
        (&["a", "--artifacts", "*.log"], "link to Prow"),
    ] {
        assert_contains(&scratch.error(&[&["search"], args].concat()), cause);
    }
    assert_contains(&Scratch::new().error(&["search", "a"]), "onset ingest");
}

const JOURNAL: &str = "artifacts/node/journal.log";

/// Runs that pass, with one boot, two boots and no journal, and one that fails with `no route`.
fn boots() -> Files {
    let files = Files::default();
    files.run("logs/e2e/1", 1, true).put("logs/e2e/1", JOURNAL, "booting\nready\n");
    files.run("logs/e2e/2", 2, true).put("logs/e2e/2", JOURNAL, "up\r\nbooting token=abc123\r\nbooting");
    files.run("logs/e2e/3", 3, true).put("logs/e2e/3", "build-log.txt", "booting booting");
    files.run("logs/e2e/4", 4, false).put("logs/e2e/4", JOURNAL, "no route\n");
    files
}

fn in_bucket(scratch: &Scratch, server: &Server) -> Outcome {
    let mut command = scratch.command(&["search", "booting", "--artifacts", "*/journal.log", "--format", "json"]);
    command.env("STORAGE_EMULATOR_HOST", &server.url).output().unwrap().into()
}

#[test]
fn a_double_reboot_is_found_in_runs_that_passed() {
    let scratch = Scratch::new();
    boots().write(&scratch);
    scratch.ok(&["ingest", "copy"]);
    let twice = |text| scratch.json(&["search", text, "--artifacts", "*/journal.log", "--min-count", "2"]);
    let found = twice("booting");
    assert_eq!(ids(&found), ["2"]);
    assert_eq!(
        found["matches"][0]["places"],
        json!([{"test": null, "file": JOURNAL, "line": 2, "count": 2, "text": "booting token=[masked]"}])
    );
    assert_eq!((&found["runs_below_min_count"], &found["runs_without_text"]), (&json!(1), &json!(1)));
    assert_eq!((&found["artifacts"]["files"], &found["artifacts"]["runs_without_files"]), (&json!(3), &json!(1)));
    assert_eq!(twice("no route")["matching_runs"], 0, "a log that repeats a message is no second time");
    assert_eq!(scratch.json(&["search", "booting"])["matching_runs"], 0, "nothing was stored");
}

#[test]
fn keys_stay_hidden_and_what_is_gone_or_damaged_is_named() {
    let scratch = Scratch::new();
    boots().write(&scratch);
    scratch.ok(&["ingest", "copy"]);
    let key = "-----BEGIN PRIVATE KEY-----\nMIIbootingAAAA\n-----END PRIVATE KEY-----\n";
    scratch.write(&format!("copy/logs/e2e/1/{JOURNAL}"), key);
    scratch.write(&format!("copy/logs/e2e/2/{JOURNAL}"), [0x1f, 0x8b, 8, 0, 1]);
    fs::remove_dir_all(scratch.path("copy/logs/e2e/3")).unwrap();
    let shown = scratch.run(&["search", "booting", "--artifacts", "*.log"]).exits(2).stdout;
    for part in ["1 of 4 runs", "journal.log:2: [masked]", "e2e 2, artifacts/node/journal.log", "e2e 3: cannot open"] {
        assert_contains(&shown, part);
    }
    assert!(!shown.contains("MII"));
}

#[test]
fn a_failed_download_is_named_and_the_rest_is_searched() {
    let (scratch, files) = (Scratch::new(), boots());
    let server = files.serve();
    pull(&scratch, &server, &["gs://ci/logs", "--since", "2024-01-01"]).0.exits(0);
    assert_eq!(ids(&in_bucket(&scratch, &server).exits(0).json()), ["2", "1"]);
    files.put("logs/e2e/1", JOURNAL, UNAVAILABLE);
    let found = in_bucket(&scratch, &server).exits(2).json();
    assert_eq!(ids(&found), ["2"]);
    let unread = &found["artifacts"]["unread"][0];
    assert_eq!((&unread["run_id"], &unread["file"]), (&json!("1"), &json!(JOURNAL)));
    assert_contains(unread["cause"].as_str().unwrap(), "503");
}

#[test]
fn a_bucket_that_refuses_is_not_asked_about_every_run() {
    let (scratch, server) = (Scratch::new(), Server::start(|_| Reply::new(403, "")));
    let rows = (1..=100).map(|run| format!("e2e,{run},{},boots,pass,gs://ci/logs/e2e/{run}\n", hour(run)));
    scratch.write("onset.toml", QUICK);
    scratch.ingest("r.csv", format!("job,run_id,started_at,test,status,url\n{}", rows.collect::<String>()));
    let found = in_bucket(&scratch, &server).exits(2).json();
    assert_eq!(found["artifacts"]["unread"].as_array().unwrap().len(), 100);
    assert!(server.asked().len() < 100);
}
