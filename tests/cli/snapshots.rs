//! What each command prints for one small synthetic lake. `INSTA_UPDATE=always` accepts a change.

use regex::Regex;
use serde_json::Value;

use crate::support::{Outcome, Scratch, hour};

/// The time of the lake's last run.
const END: &str = "2024-01-20T12:00Z";
/// The id of the lake's one incident.
const INCIDENT: &str = "aed863";

/// Each begins as a spreadsheet's formula does, and the first has a terminal's escape code.
const MESSAGE: &str = "=timed out waiting for the \x1b[31msandbox";
const TITLE: &str = "+1 retry for the sandbox network";
const BROKEN: &str = "@network pods in a new namespace should get a sandbox before the deadline passes";
const FLAKY: &str = "@network pods in a new namespace should get a route before the deadline passes";

/// A name, and the arguments after `onset`, of every way to ask about [`lake`].
pub const QUESTIONS: &[(&str, &[&str])] = &[
    ("ingest", &["ingest", "results.csv"]),
    ("pull", &["pull"]),
    ("status", &["status"]),
    ("forget", &["forget", "--run-id", "3"]),
    ("rates", &["rates", "--test", "network", "--by", "platform", "--step", "7d", "--as-of", END]),
    ("against", &["rates", "--variant", "platform=gcp", "--against", "platform=aws", "--as-of", END]),
    ("jobs", &["jobs", "e2e", "--as-of", END]),
    ("detect", &["detect", "--as-of", END]),
    ("incident", &["detect", INCIDENT, "--as-of", END]),
    ("flakes", &["flakes", "--as-of", END]),
    ("suspects", &["suspects", INCIDENT]),
    ("payload_suspects", &["suspects", "build-31"]),
    ("bisect", &["bisect", INCIDENT]),
    ("test", &["test", "sandbox", "--split", "build-30", "--as-of", END]),
    ("matches", &["test", "network", "--as-of", END]),
    ("search", &["search", "timed out", "--as-of", END]),
    ("explain", &["explain", "gcp-35", "--as-of", END]),
    ("changes", &["changes", "--from", "build-29", "--to", "build-31"]),
    ("gate", &["gate", "build-35", "--as-of", END]),
    ("payloads", &["payloads", "--limit", "3", "--as-of", END]),
    ("triage", &["triage", INCIDENT, "--as-of", END]),
    ("report", &["report", "--as-of", END]),
    ("run", &["run", "--as-of", END]),
    ("backtest", &["backtest", "--shuffles", "5", "--plants", "10", "--as-of", END]),
];

/// Two jobs run on each of 40 payloads. One test breaks on gcp with `build-30`, and another is a chronic flake.
pub fn lake() -> Scratch {
    let mut results =
        String::from("job,variant_platform,run_id,started_at,payload,url,test,status,duration_s,message\n");
    let mut changes = String::from("payload,stream,created_at,repo,number,title,url\n");
    for n in 0..40 {
        let at = hour(n * 12);
        for platform in ["aws", "gcp"] {
            let run =
                format!("e2e-{platform},{platform},{platform}-{n},{at},build-{n},https://ci.example/{platform}/{n}");
            let broken = (platform == "gcp" && n >= 30).then_some(MESSAGE);
            let flaky = (n % 5 == 0).then_some("connection reset");
            let steady = ["boots", "logs in", "stores a file", "shuts down"].map(|test| (test, None));
            for (test, failure) in [(BROKEN, broken), (FLAKY, flaky)].into_iter().chain(steady) {
                let (status, message) = failure.map_or(("pass", ""), |message| ("fail", message));
                results += &format!("{run},{test},{status},{},{message}\n", 20 + n % 3);
            }
        }
        let title = if n == 30 { TITLE } else { "Update a dependency" };
        changes += &format!("build-{n},main,{at},example/app,{0},{title},https://git.example/{0}\n", 100 + n);
    }
    let scratch = Scratch::new();
    scratch.ingest("results.csv", results);
    scratch.ingest("changes.csv", changes);
    scratch.write("onset.toml", "[[sources]]\nkind = 'files'\npath = 'results.csv'\n");
    scratch.ok(&["triage", INCIDENT, "--bug", "https://bugs.example/7", "--note", "=only on gcp"]);
    scratch
}

/// Runs a command that must give an answer, which may be a gate's "block".
#[track_caller]
pub fn answer(scratch: &Scratch, args: &[&str], format: &str, columns: usize) -> Outcome {
    let mut command = scratch.command(args);
    command.args(["--format", format]).env("COLUMNS", columns.to_string());
    Outcome::from(command.output().unwrap()).exits(i32::from(args[0] == "gate"))
}

/// Hides what depends on the clock or on the Parquet writer.
fn steady_text(text: &str) -> String {
    let varying = [(r"[\d,.]+ (days|years) (old|ago)", "[age] $2"), (r"[\d,.]+ [kKM]i?B", "[size]")];
    varying.iter().fold(text.into(), |text, (part, mask)| Regex::new(part).unwrap().replace_all(&text, *mask).into())
}

/// Also rounds to four digits, since the last ones depend on the machine.
fn steady_json(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            *value = format!("{:.3e}", number.as_f64().unwrap()).parse::<f64>().unwrap().into();
        }
        Value::String(text) => *text = steady_text(text),
        Value::Array(items) => items.iter_mut().for_each(steady_json),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| match key.as_str() {
            "checked_at" | "bytes" => *value = "[varies]".into(),
            _ => steady_json(value),
        }),
        _ => {}
    }
}

fn compare(format: &str, shown: impl Fn(Outcome) -> String) {
    let scratch = lake();
    for (name, args) in QUESTIONS {
        let text = shown(answer(&scratch, args, format, 100));
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("{name}-{format}"), text);
        });
    }
}

#[test]
fn tables() {
    compare("table", |outcome| steady_text(&outcome.stdout));
}

#[test]
fn markdown() {
    compare("markdown", |outcome| steady_text(&outcome.stdout));
}

#[test]
fn json() {
    compare("json", |outcome| {
        let mut value = outcome.json();
        steady_json(&mut value);
        format!("{value:#}")
    });
}
