//! Metrics from their raw input to the answer. Every log is synthetic.

use serde_json::{Value, json};

use crate::server::{Reply, Server};
use crate::support::{Scratch, assert_contains, hour};

/// A payload every six hours.
fn payload(number: usize) -> String {
    format!("4.14.0-0.nightly-{}", hour(number * 6).replace('T', "-").replace([':', 'Z'], ""))
}

/// A passed Prow run of that payload, with these artifacts.
fn prow_run(scratch: &Scratch, platform: &str, number: usize, files: &[(&str, String)]) {
    let (folder, start) =
        (format!("logs/e2e-{platform}-4.14/{}", 1000 + number), 1_704_067_200 + number * 6 * 3600 + 60);
    let finished = json!({"timestamp": start + 3600, "passed": true, "result": "SUCCESS"});
    scratch.write(&format!("{folder}/started.json"), json!({"timestamp": start}).to_string());
    let annotations = json!({"release.openshift.io/tag": payload(number)});
    scratch.write(&format!("{folder}/prowjob.json"), json!({"metadata": {"annotations": annotations}}).to_string());
    scratch.write(&format!("{folder}/finished.json"), finished.to_string());
    scratch.write(&format!("{folder}/artifacts/junit.xml"), "<testsuite><testcase name='works'/></testsuite>");
    files.iter().for_each(|(name, content)| _ = scratch.write(&format!("{folder}/artifacts/{name}"), content));
}

fn only(scratch: &Scratch) -> Value {
    let mut incidents = scratch.json(&["detect"])["incidents"].take();
    assert_eq!(incidents.as_array().unwrap().len(), 1, "{incidents:#}");
    incidents[0].take()
}

/// A table with a run every six hours, whose last columns are `columns`.
fn table(columns: &str, runs: std::ops::Range<usize>, cells: impl Fn(usize) -> String) -> String {
    let row = |run| format!("bench,{run},{},build-{run},restart,pass,{}\n", hour(run * 6), cells(run));
    format!("job,run_id,started_at,payload,test,status,{columns}\n{}", String::from_iter(runs.map(row)))
}

#[test]
fn a_slow_sync_leads_to_its_package() {
    let scratch = Scratch::new();
    scratch.write(
        "onset.toml",
        "[metrics.node_sync]\nfiles = '*daemon.log'\nfrom = 'Starting update'\nto = 'Node is synced'\n",
    );
    for number in 0..50 {
        let end = format!("10:{:02}:{:02}", if number < 40 { 1 } else { 6 }, number * 7 % 20);
        let log = format!(
            "I0101 10:00:00.000000 1 update.go:1] Starting update\nI0101 {end}.000000 1 daemon.go:2] Node is synced\n"
        );
        prow_run(&scratch, "gcp", number, &[("pods/a_daemon.log", log)]);
        let commits = json!([{"subject": "Update the docs", "pullID": number, "pullURL": format!("https://github.com/example/console/pull/{number}")}]);
        let packages = if number == 40 { json!({"cri-o": {"old": "1.18.0-4", "new": "1.18.0-17"}}) } else { json!({}) };
        let changes = json!({"from": {"name": payload(number.max(1) - 1)}, "updatedImages": [{"name": "console", "commits": commits}]});
        let details = json!({"name": payload(number), "phase": "Accepted", "changeLogJson": changes, "nodeImageStreams": [{"rpmDiff": {"changed": packages}}]});
        scratch.write(&format!("payloads/{number}.json"), details.to_string());
    }
    scratch.ok(&["ingest", "logs", "payloads"]);
    let incident = only(&scratch);
    assert_eq!(
        json!([incident["kind"], incident["metric"], incident["payloads"][0]["name"]]),
        json!(["metric", "node_sync", payload(40)])
    );
    assert_eq!(incident["suspects"][0]["component"], "cri-o");
    assert_contains(&scratch.ok(&["detect"]), "1 min 10 s → 6 min");
    assert!(scratch.json(&["report"])["stories"][0]["chart"]["inside"].as_array().unwrap().len() > 10);
}

#[test]
fn the_phase_that_grew_is_named() {
    let scratch = Scratch::new();
    scratch.write(
        "onset.toml",
        "[metrics.phase_s]\nfiles = '*.log'\nfrom = 'begin (?<test>\\w+)'\nto = 'end (?<test>\\w+)'\n",
    );
    for run in 0..40 {
        let (mut log, mut now) = (String::new(), 0);
        let mut line = |seconds: usize, text: &str| {
            now += seconds;
            log += &format!("{}T10:{:02}:{:02}Z {text}\n", &hour(run * 24)[..10], now / 60, now % 60);
        };
        line(0, "begin recovery");
        for (phase, seconds) in [("restore", 40), ("election", if run < 30 { 20 } else { 50 }), ("catchup", 30)] {
            line(0, &format!("begin {phase}"));
            line(seconds + (run * phase.len()) % 3, &format!("end {phase}"));
        }
        line(0, "end recovery");
        scratch.write("test.log", log);
        let (id, start) = (run.to_string(), hour(run * 24));
        scratch.ok(&[
            "ingest",
            "test.log",
            "--job",
            "etcd",
            "--run-id",
            &id,
            "--started-at",
            &start,
            "--exit-code",
            "0",
        ]);
    }
    let incident = only(&scratch);
    assert_eq!(
        Vec::from_iter(incident["tests"].as_array().unwrap().iter().map(|it| &it["name"])),
        ["election", "recovery"]
    );
    assert_contains(
        incident["notes"][0].as_str().unwrap(),
        "The phase that grew is election · phase_s: by 30 s, where recovery",
    );
}

#[test]
fn the_fix_of_a_restarts_cpu_time_is_confirmed_and_told_once() {
    let (scratch, slack) = (Scratch::new(), Server::start(|_| Reply::ok("ok")));
    scratch.write(
        "onset.toml",
        "[metrics.restart_cpu]\nfiles = 'journal'\ncapture = 'Consumed (.+) CPU time'\nunit = 's'\n[[sources]]\nkind = 'prow'\npath = 'logs'\n",
    );
    for number in 0..50 {
        let time = if number < 35 { format!("5.2{}s", number % 7) } else { format!("35{}ms", number % 5) };
        prow_run(
            &scratch,
            "aws",
            number,
            &[("nodes/a/journal", format!("systemd[1]: ovs.service: Consumed {time} CPU time\n"))],
        );
    }
    scratch.ok(&["ingest", "logs"]);
    let args = ["test", "restart_cpu", "--split", &payload(35)];
    let median = scratch.json(&args)["releases"][0]["metrics"][0]["split"]["median"].take();
    assert_eq!(json!([median["direction"], median["after"]["value"]]), json!(["fell", 0.352]));
    assert!(median["change"]["interval"][1].as_f64().unwrap() < -4.8);
    assert_contains(&scratch.ok(&args), "better: 5.2 s → 0.35 s");

    let listing = scratch.json(&["detect"]);
    assert_eq!(json!([listing["incidents"], listing["improvements"][0]["test"]]), json!([[], "restart_cpu"]));
    for _ in 0..2 {
        assert!(scratch.command(&["run"]).env("ONSET_WEBHOOK_URL", &slack.url).output().unwrap().status.success());
    }
    assert!(matches!(&slack.asked()[..], [only] if only.body.contains("*improved*")));
}

#[test]
fn one_nodes_two_boots_are_not_two_nodes_one() {
    let scratch = Scratch::new();
    scratch
        .write("onset.toml", "[metrics.boots]\nfiles = 'nodes/*/journal'\ncount = 'Linux version'\ncombine = 'max'\n");
    let is_double = |number: usize| number >= 60 && number.is_multiple_of(3);
    for number in 0..90 {
        let journal = |boots| "kernel: Linux version 5.14\nsystemd: up\n".repeat(boots);
        let nodes = [("nodes/a/journal", journal(1)), ("nodes/b/journal", journal(1 + usize::from(is_double(number))))];
        prow_run(&scratch, "aws", number, &nodes);
    }
    scratch.ok(&["ingest", "logs"]);
    assert_contains(&scratch.ok(&["detect"]), "P95 1 → 2");
    assert_eq!(only(&scratch)["examples"][0]["run_id"], "1060");
    let search = ["search", "Linux version", "--artifacts", "*/journal", "--min-count", "2"];
    assert_eq!(scratch.json(&search)["matching_runs"], 90);
    let found = scratch.json(&[&search[..], &["--per-file"]].concat());
    assert_eq!(
        json!([found["matching_runs"], found["matches"][0]["places"][0]["file"]]),
        json!([10, "artifacts/nodes/b/journal"])
    );
}

#[test]
fn disruption_adds_up_over_a_runs_files_and_is_compared_across_variants() {
    let scratch = Scratch::new();
    for (number, (platform, span)) in (0..20).flat_map(|it| [(it, ("aws", "0s")), (it, ("gcp", "1m2s"))]) {
        let file =
            |span| json!({"BackendDisruptions": {"kube-api-new-connections": {"DisruptedDuration": span}}}).to_string();
        let files = [("junit/backend-disruption_1.json", file(span)), ("junit/backend-disruption_2.json", file("1s"))];
        prow_run(&scratch, platform, number, &files);
    }
    scratch.write("logs/e2e-aws-4.14/1003/artifacts/junit/backend-disruption_2.json", "{\"BackendDis");
    assert_contains(&scratch.run(&["ingest", "logs"]).exits(0).stderr, "so the run has no value of disruption");
    let args = ["rates", "--metric", "disruption", "--variant", "platform=gcp", "--against", "platform=aws"];
    let level = scratch.json(&args)["levels"][0]["windows"][0].take();
    assert_eq!(
        json!([level["current"]["p95"], level["other"]["median"], level["other"]["runs"]]),
        json!([63.0, 1.0, 19])
    );
    assert_contains(&scratch.ok(&args), "worse: +1 min 2 s");
    assert_contains(&scratch.ok(&["test", "kube-api"]), "platform=gcp");
    assert_contains(&scratch.error(&["rates", "--metric", "disruptoin"]), "did you mean disruption");
}

#[test]
fn a_metric_keeps_its_id_until_it_recovers_and_blocks_only_if_configured() {
    let scratch = Scratch::new();
    let cells = |run: usize| format!("{},{}", if (40..52).contains(&run) { 900 } else { 1000 } + run % 7, 50 + run % 3);
    scratch.write("onset.toml", "[metrics.ops]\nbetter = 'higher'\nunit = 'op/s'\n");
    let mut ids = vec![];
    for runs in [0..46, 46..49, 49..52, 52..58, 58..70] {
        scratch.ingest("new.csv", table("metric_ops,metric_steady", runs.clone(), cells));
        let incident = only(&scratch);
        assert_eq!(incident["state"], if runs.end > 52 { "recovered" } else { "open" });
        ids.push(incident["id"].clone());
    }
    assert!(ids.iter().all(|id| *id == ids[0]));
    let gate = |build| scratch.run(&["gate", build]);
    assert_contains(&gate("build-50").exits(0).stdout, "restart · ops");
    scratch.write("onset.toml", "[metrics.ops]\nbetter = 'higher'\n[gate]\nkinds = ['pass-rate', 'metric']\n");
    assert_eq!(["build-30", "build-50", "build-69"].map(|build| gate(build).code.unwrap()), [0, 1, 0]);
    let score = scratch.json(&["backtest", "--shuffles", "5", "--plants", "10"])["releases"][0]["metrics"].take();
    assert_eq!(json!([score["series"], score["shifts"][0]["found"]]), json!([2, 10]));
}

#[test]
fn neither_a_partial_fix_nor_a_dropped_metric_ships() {
    let later = |value: &str| {
        let scratch = Scratch::new();
        scratch.write("onset.toml", "[gate]\nkinds = ['pass-rate', 'metric']\n");
        let cell = |run: usize| {
            if run < 60 { format!("{}.0{}", if run < 40 { 10 } else { 30 }, run % 5) } else { value.into() }
        };
        scratch.ingest("all.csv", table("metric_cpu_s", 0..100, cell));
        (scratch.run(&["gate", "build-99"]), scratch)
    };
    let (partial, scratch) = later("15");
    partial.exits(1);
    assert_eq!(only(&scratch)["notes"][0], "It came part of the way back, to 15 s.");
    assert_contains(&later("").0.exits(3).stdout, "has a value");
    later("10").0.exits(0);
}

#[test]
fn metrics_that_were_told_as_one_and_part_are_both_kept() {
    let scratch = Scratch::new();
    let boots = |run: usize| u8::from(run >= 60 && [0, 1, 2, 7, 10, 13, 16].contains(&(run % 20)));
    let cells = |run: usize| format!("{},{}", if run < 55 { 130 } else { 200 } + run % 2, boots(run));
    let mut told = String::new();
    for runs in [0..63, 63..70, 70..80, 80..100, 100..120] {
        scratch.ingest("new.csv", table("metric_rss,metric_boots", runs, cells));
        told = scratch.ok(&["detect"]);
        let incidents = scratch.json(&["detect"])["incidents"].take();
        assert!(incidents.as_array().unwrap().iter().any(|it| it["metric"] == "rss"), "{told}");
    }
    assert_contains(&told, "restart · boots");
}

#[test]
fn the_floor_of_durations_can_be_lowered() {
    let scratch = Scratch::new();
    scratch
        .ingest("all.csv", table("duration_s", 0..50, |run| format!("0.{}{}", if run < 40 { 2 } else { 4 }, run % 3)));
    assert_eq!(scratch.json(&["detect"])["incidents"], json!([]));
    scratch.write("onset.toml", "[metrics.duration]\nfloor = 0.05\n");
    assert_eq!(only(&scratch)["kind"], "duration");
}

#[test]
fn values_are_stored_replaced_kept_through_rewrites_and_refused_with_their_place() {
    let scratch = Scratch::new();
    scratch.write("a.csv", table("metric_cpu_s,rss", 0..3, |run| format!("\"{run},5\",7")));
    assert_contains(
        &scratch.run(&["ingest", "a.csv"]).exits(0).stderr,
        "ignored the numbers in rss; to track a column",
    );
    assert_eq!(scratch.json(&["ingest", "a.csv"])["tally"]["runs_known"], 3);
    scratch.ingest("b.csv", table("metric_cpu_s", 2..4, |_| "-9".into()));
    scratch.ingest("c.csv", table("message", 0..2, |_| String::new()));
    scratch.ok(&["forget", "--run-id", "3", "--yes"]);
    let spread = scratch.json(&["rates", "--metric", "cpu_s"])["levels"][0]["windows"][0]["current"].take();
    assert_eq!(json!([spread["runs"], spread["p5"], spread["median"], spread["p95"]]), json!([3, -9.0, 0.5, 1.5]));
    for (cell, cause) in [("fast", "is not a number"), ("\"1,234\"", "thousands or decimals"), ("inf", "too large")] {
        scratch.write("bad.csv", table("metric_cpu_s", 0..1, |_| cell.into()));
        let error = scratch.run(&["ingest", "bad.csv"]).exits(2).stderr;
        assert!(error.contains("row 2: column metric_cpu_s") && error.contains(cause), "{error}");
    }
}

#[test]
fn only_the_named_properties_are_metrics_and_a_bad_line_spoils_only_its_own() {
    let scratch = Scratch::new();
    let rules =
        "[metrics.rss]\nproperty = 'max_rss'\n[metrics.heap]\n[metrics.load]\nfiles = '*.log'\ncapture = 'load (.*)'\n";
    scratch.write("onset.toml", rules);
    let properties = |all: &str| format!("<properties>{all}<property name='seed' value='4'/></properties>");
    let (suite, case) =
        (properties("<property name='heap' value='3'/>"), properties("<property name='max_rss' value='12.5'/>"));
    scratch.write("out/r.xml", format!("<testsuite name='s'>{suite}<testcase name='t'>{case}</testcase></testsuite>"));
    scratch.write("out/run.log", "load 3\nload high\n");
    let outcome = scratch.run(&["ingest", "out", "--job", "unit", "--run-id", "1", "--format", "json"]).exits(0);
    assert_contains(&outcome.stderr, "out/run.log, line 2: \"high\" is no number, so the run has no value of load");
    assert_eq!(outcome.json()["tally"]["metric_values_added"], 2);
    let first = |metric| scratch.json(&["rates", "--metric", metric])["levels"][0].take();
    assert_eq!(
        json!([first("rss")["test"], first("rss")["windows"][0]["current"]["mean"], first("heap")["test"]]),
        json!(["s.t", 12.5, "s"])
    );
}

#[test]
fn values_stay_with_their_tests_when_masking_gives_those_one_name() {
    let scratch = Scratch::new();
    let row = |(letter, value): (&str, u32)| format!("unit,1,{},t ghp_{},pass,{value}\n", hour(0), letter.repeat(18));
    let rows = String::from_iter([("a1", 7), ("b2", 9)].map(row));
    scratch.ingest("results.csv", format!("job,run_id,started_at,test,status,metric_cpu\n{rows}"));
    let has_metric = |name| scratch.json(&["test", name])["releases"][0]["metrics"][0]["metric"] == "cpu";
    assert!(has_metric("t ghp_[masked]") && has_metric("t ghp_[masked] (2)"));
}
