//! A lake of format 1. The fixture is synthetic, and was written by the release that had that format. It has a waived
//! incident of which a digest was sent, a run with an unreadable report, and a run that only a release controller saw.
//! One test's name and message hold a made-up password.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::server::{Reply, Server};
use crate::support::{Results, Scratch, assert_contains};

const INCIDENT: &str = "3b91a5";

fn format_1() -> Scratch {
    let scratch = Scratch::new();
    let packed = flate2::read::GzDecoder::new(&include_bytes!("../fixtures/format-1.tar.gz")[..]);
    tar::Archive::new(packed).unpack(scratch.path("")).unwrap();
    scratch.write("more.csv", Results::default().series("docs", "links", 1, "..").csv());
    scratch
}

fn format(scratch: &Scratch) -> Value {
    scratch.json(&["status"])["format"].clone()
}

#[track_caller]
fn assert_whole(scratch: &Scratch) {
    let incidents = scratch.json(&["detect"])["incidents"].clone();
    assert_eq!([&incidents[0]["id"], &incidents[1]], [&json!(INCIDENT), &Value::Null]);
    assert_eq!(incidents[0]["tests"][0]["before"], json!({"runs": 32, "passes": 32}));
    assert_eq!(incidents[0]["suspects"][0]["title"], "Round prices");
    assert_contains(&scratch.ok(&["gate", "p35"]), "the price is right");
    assert_contains(&scratch.run(&["gate", "p20"]).exits(3).stdout, "b.xml");
    let shown = scratch.ok(&["rates", "--format", "json"]) + &scratch.ok(&["search", "Pwd", "--format", "json"]);
    assert!(!shown.contains("every report is readable") && !shown.contains("Zx9qL2vB"), "{shown}");
    assert_contains(&shown, "db.connects[Pwd=[masked]]");
    let guessed: Vec<_> = scratch.runs().into_iter().filter(|it| it.run.start_is_guess).map(|it| it.run.job).collect();
    assert_eq!(guessed, ["e2e"]);
    if cfg!(feature = "sql-system") {
        let sql = "SELECT DISTINCT file, exit_code FROM results JOIN runs USING (job, run_id)";
        assert_eq!(scratch.json(&["sql", sql])["rows"], json!([{"file": null, "exit_code": null}]));
    }
}

#[test]
fn it_opens_whole_and_its_first_write_migrates_it() {
    let scratch = format_1();
    assert_whole(&scratch);
    assert_eq!((format(&scratch), scratch.path("onset-lake/manifest.json").exists()), (json!(1), false));

    scratch.ok(&["ingest", "more.csv"]);
    assert_eq!(format(&scratch), 2);
    assert_whole(&scratch);
    let runs = scratch.runs();
    assert_eq!(scratch.json(&["forget", "--text", "Zx9qL2vB"])["text"], json!({"messages": 0, "others": 0}));
    assert!(runs.iter().all(|it| it.skip_set.is_empty() == (it.skips == 0)));
    assert_eq!(runs.iter().map(|it| it.failures).sum::<u32>(), 9);

    let webhook = Server::start(|_| Reply::ok("ok"));
    assert!(scratch.command(&["run"]).env("ONSET_WEBHOOK_URL", &webhook.url).output().unwrap().status.success());
    assert!(webhook.asked().is_empty());

    scratch.write("reports/b.xml", "<testsuite name='lint'><testcase name='spelling'/></testsuite>");
    scratch.ok(&["ingest", "reports", "--job", "lint", "--run-id", "1"]);
    scratch.ok(&["gate", "p20"]);
}

#[test]
fn a_migration_that_is_killed_leaves_one_format_or_the_other() {
    for step in 0..24 {
        let scratch = format_1();
        let mut child = scratch.command(&["ingest", "more.csv"]).stdout(Stdio::null()).spawn().unwrap();
        // It is killed once so many files are staged, or once it has begun to move them into place.
        let is_due = || {
            let staged = fs::read_dir(scratch.path("onset-lake/staging")).map_or(0, Iterator::count);
            if step < 16 {
                staged > step
            } else {
                scratch.path("onset-lake/journal.json").exists() && staged < (step - 15) * 2
            }
        };
        while !is_due() && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(scratch.json(&["status"])["sound"], true, "killed at step {step}");
        scratch.ok(&["ingest", "more.csv"]);
        assert_eq!((scratch.runs().len(), format(&scratch)), (44, json!(2)), "killed at step {step}");
    }
}
