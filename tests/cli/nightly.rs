//! `onset init`, `pull`, `report` and `run`, on synthetic histories.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::server::{Reply, Server};
use crate::support::{Outcome, Results, Scratch, assert_contains, hour};

const SOURCE: &str = "[[sources]]\nkind = 'files'\npath = 'results.csv'\n";

/// Four runs a day. The test fails on the days marked `F`.
fn days(marks: &str) -> Vec<u8> {
    let runs: String = marks.chars().flat_map(|mark| [mark; 4]).collect();
    Results::default().series("e2e", "pays <!channel>", 6, &runs).series("e2e", "ok", 6, &".".repeat(runs.len())).csv()
}

fn project(config: &str, marks: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("onset.toml", format!("{SOURCE}{config}"));
    scratch.write("results.csv", days(marks));
    scratch
}

fn run(scratch: &Scratch, webhook: &Server, flags: &[&str]) -> Outcome {
    let mut command = scratch.command(&[&["run"], flags].concat());
    command.env("ONSET_WEBHOOK_URL", format!("{}/hook-secret", webhook.url)).output().unwrap().into()
}

fn digests(webhook: &Server) -> Vec<String> {
    let text = |body: &str| serde_json::from_str::<Value>(body).unwrap()["text"].as_str().unwrap().to_owned();
    webhook.asked().iter().map(|asked| text(&asked.body)).collect()
}

fn read(scratch: &Scratch, name: &str) -> String {
    fs::read_to_string(scratch.path(name)).unwrap()
}

fn report(scratch: &Scratch, folder: &str) -> Value {
    serde_json::from_str(&read(scratch, &format!("{folder}/report.json"))).unwrap()
}

fn events(report: &Value) -> Vec<&str> {
    report["news"]["items"].as_array().unwrap().iter().map(|item| item["event"].as_str().unwrap()).collect()
}

fn stored_days(scratch: &Scratch) -> usize {
    fs::read_dir(scratch.path("onset-lake/results")).unwrap().count()
}

#[test]
fn over_14_nights_in_fresh_folders_a_break_opens_once_keeps_its_id_and_recovers_once() {
    let webhook = Server::start(|_| Reply::ok("ok"));
    let (mut archive, mut ids, mut news) = (Vec::new(), Vec::new(), Vec::new());
    for night in 0..14 {
        let scratch = Scratch::new();
        tar::Archive::new(&archive[..]).unpack(scratch.path("")).unwrap();
        for os in ["linux", "mac", "windows"] {
            let failure = if (7..10).contains(&night) { "<failure message='card declined'/>" } else { "" };
            let cases = format!("<testcase name='pays'>{failure}</testcase><testcase name='browses'/>");
            scratch.write(&format!("{os}/junit.xml"), format!("<testsuite name='shop'>{cases}</testsuite>"));
            let (variant, id, start) = (format!("os={os}"), night.to_string(), hour(night * 24 + 3));
            scratch.ok(&[
                "ingest",
                os,
                "--job",
                "test",
                "--variant",
                &variant,
                "--run-id",
                &id,
                "--started-at",
                &start,
            ]);
        }
        run(&scratch, &webhook, &["--as-of", &hour(night * 24 + 6)]).exits(0);
        let report = report(&scratch, &format!("onset-report/2024-01-{:02}", night + 1));
        let incidents = report["incidents"].as_array().unwrap();
        assert_eq!(incidents.len(), usize::from(!ids.is_empty() || !events(&report).is_empty()), "night {night}");
        ids.extend(incidents.iter().map(|incident| incident["id"].as_str().unwrap().to_owned()));
        news.extend(events(&report).into_iter().map(|event| (event.to_owned(), night)));
        assert_eq!(digests(&webhook).len(), news.len(), "night {night}");

        let mut packer = tar::Builder::new(Vec::new());
        packer.append_dir_all("onset-lake", scratch.path("onset-lake")).unwrap();
        archive = packer.into_inner().unwrap();
    }
    let news: Vec<_> = news.iter().map(|(event, night)| (event.as_str(), *night)).collect();
    assert!(matches!(news[..], [("opened", 7..10), ("recovered", 10..)]), "{news:?}");
    ids.dedup();
    assert_eq!(ids.len(), 1);
    assert_contains(&digests(&webhook)[0], &format!("{} opened*: `shop.pays`", ids[0]));
    assert_contains(&digests(&webhook)[1], &format!("{} recovered*", ids[0]));
}

#[test]
fn the_first_digest_tells_only_what_is_open_and_a_rerun_keeps_the_news_but_sends_nothing() {
    let webhook = Server::start(|_| Reply::ok("ok"));
    let scratch = project("", "..........FFF..........FFF");
    let night = ["--as-of", "2024-01-27", "--fail-on-regression"];
    for _ in 0..2 {
        run(&scratch, &webhook, &night).exits(1);
        let report = report(&scratch, "onset-report/2024-01-27");
        assert_eq!((report["incidents"].as_array().unwrap().len(), events(&report)), (2, vec!["opened"]));
    }
    run(&scratch, &webhook, &["--as-of", "2024-01-14"]).exits(0);
    run(&scratch, &webhook, &["--as-of", "2024-01-28"]).exits(0);
    assert_contains(&read(&scratch, "onset-report/report.md"), "Nothing opened or recovered since");
    let [digest] = &digests(&webhook)[..] else { panic!("{:?}", digests(&webhook)) };
    assert_contains(digest, "first digest, 1 open incident");
    assert_contains(digest, "pays &lt;!channel&gt;");
    assert!(!digest.contains("recovered"), "{digest}");
}

#[test]
fn what_a_failing_webhook_missed_is_told_later_even_if_it_is_over() {
    let up = Arc::new(AtomicBool::new(false));
    let seen = up.clone();
    let webhook = Server::start(move |_| Reply::new(if seen.load(Ordering::SeqCst) { 200 } else { 500 }, ""));
    let scratch = project("", "..........FFF");
    let failed = run(&scratch, &webhook, &[]).exits(2);
    assert_contains(&failed.stderr, "the digest was not sent");
    assert!(!failed.stderr.contains("hook-secret") && scratch.path("onset-report/report.md").exists());

    up.store(true, Ordering::SeqCst);
    scratch.write("results.csv", days("..........FFF....."));
    run(&scratch, &webhook, &[]).exits(0);
    run(&scratch, &webhook, &[]).exits(0);
    assert_eq!(digests(&webhook).len(), 2);
    assert_contains(&digests(&webhook)[1], "opened and recovered");
}

#[test]
fn a_webhook_that_the_configuration_names_must_be_set() {
    let scratch = project("[notify]\nwebhook_env = 'TEAM_HOOK'", "...");
    assert_contains(&scratch.error(&["run"]), "TEAM_HOOK, which `webhook_env` names, is not set");
}

#[test]
fn a_source_that_is_down_heads_a_report_of_the_rest() {
    let scratch = project("[[sources]]\nkind = 'files'\npath = 'gone'", "..........FFF");
    scratch.run(&["run", "--fail-on-regression"]).exits(2);
    let text = read(&scratch, "onset-report/report.md");
    let top: Vec<_> = text.lines().filter(|line| !line.is_empty()).collect();
    assert_contains(top[1], "This report is incomplete");
    assert_contains(top[2], "gone");
    assert_contains(&text, "1 open");
}

#[test]
fn a_report_tells_what_is_new_since_the_last() {
    let scratch = project("", "..........");
    let next = |marks: &str| {
        scratch.ingest("results.csv", days(marks));
        scratch.ok(&["report", "--out", "public"]);
        events(&report(&scratch, "public")).join(" ")
    };
    let marks = ["..........", "..........FFF", "..........FFF", "..........FFF....."];
    assert_eq!(marks.map(next), ["", "opened", "", "recovered"]);
    assert_contains(&read(&scratch, "public/report.md"), "UTC: 1 recovered.");
}

#[test]
fn retention_is_off_until_set_and_expired_days_stay_out() {
    let scratch = project("", &".".repeat(30));
    scratch.ok(&["run"]);
    assert_eq!(stored_days(&scratch), 30);
    scratch.write("onset.toml", format!("{SOURCE}[retention]\ndays = 10"));
    assert_contains(&scratch.run(&["run"]).exits(0).stderr, "Expired 19 days.");
    assert_eq!(scratch.json(&["pull"])["tally"]["runs_added"], 0);
    assert_eq!(stored_days(&scratch), 11);
    scratch.ok(&["status"]);
    scratch.write("onset.toml", SOURCE);
    assert_eq!(scratch.json(&["pull"])["tally"]["runs_added"], 19 * 4);
}

#[test]
fn retention_spares_an_open_incident_and_its_baseline_until_it_is_long_over() {
    let marks = ".".repeat(30) + &"F".repeat(20);
    let scratch = project("[retention]\ndays = 10", &marks);
    let before = scratch.json(&["run"])["incidents"][0].clone();
    assert_eq!(stored_days(&scratch), 31);
    let after = scratch.json(&["run"])["incidents"][0].clone();
    assert_eq!((&after["id"], after["state"].as_str()), (&before["id"], Some("open")));
    assert_eq!(after["tests"][0]["before"]["passes"], 44);

    scratch.write("results.csv", days(&(marks + &".".repeat(20))));
    assert_eq!(events(&scratch.json(&["run", "--as-of", "2024-03-12"])), ["recovered"]);
    assert_eq!(stored_days(&scratch), 11);
}

#[test]
fn paths_are_relative_to_the_configuration_and_no_sources_is_an_error() {
    let scratch = Scratch::new();
    for command in ["pull", "run"] {
        assert_contains(&scratch.error(&[command]), "add [[sources]]");
    }
    scratch.ok(&["init", "--config", "ci/onset.toml"]);
    scratch.write("a.csv", days("..."));
    scratch.ok(&["ingest", "a.csv", "--config", "ci/onset.toml"]);
    scratch.ok(&["run", "--config", "ci/onset.toml"]);
    assert!(scratch.path("ci/onset-lake/runs").exists() && scratch.path("ci/onset-report/report.md").exists());
}

#[test]
fn a_source_that_holds_junit_is_refused_with_advice_that_works_inside_ci() {
    let scratch = project("[[sources]]\nkind = 'files'\npath = 'junit'\n", "...");
    scratch.write("junit/a.xml", "<testsuite><testcase name='a'/></testsuite>");
    let ci = [("GITHUB_ACTIONS", "true"), ("GITHUB_JOB", "unit"), ("GITHUB_RUN_ID", "1")];
    let outcome = Outcome::from(scratch.command(&["run"]).envs(ci).output().unwrap()).exits(2);
    assert_contains(&outcome.stdout, "a source in the configuration cannot read it, even inside CI");
}

#[test]
fn runs_that_lack_a_report_are_a_warning_in_the_report() {
    let scratch = Scratch::new();
    scratch.write("reports/a.xml", "<testsuite><testcase name='a'/></testsuite>");
    for day in 0..12 {
        if day == 9 {
            scratch.write("reports/b.xml", "");
        }
        let (id, start) = (day.to_string(), hour(day * 24));
        scratch.run(&["ingest", "reports", "--job", "unit", "--run-id", &id, "--started-at", &start]);
    }
    let text = scratch.ok(&["run"]);
    assert_contains(&text, "3 runs of the last 7 days had a report that could not be read");
}

#[test]
fn init_never_overwrites() {
    let scratch = Scratch::new();
    scratch.ok(&["init", "--openshift"]);
    assert_contains(&read(&scratch, "onset.toml"), "release-controller");
    scratch.write("onset.toml", "not even TOML");
    assert_contains(&scratch.error(&["init"]), "already exists");
    assert_eq!(read(&scratch, "onset.toml"), "not even TOML");
}
