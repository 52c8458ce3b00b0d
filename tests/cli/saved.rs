//! Files as Windows, spreadsheets and people save them.

use crate::support::{Scratch, assert_contains};

const CLEAN: &str = "job,run_id,started_at,test,status
e2e,1,2024-01-15T10:00:00Z,café opens,pass
e2e,2,2024-01-16T10:00:00Z,café opens,fail
";

/// Asserts that each form, ingested after the clean file, gives all its results again and changes nothing.
fn assert_same(forms: impl IntoIterator<Item = Vec<u8>>) {
    let scratch = Scratch::new();
    scratch.ingest("clean", CLEAN);
    let again = scratch.json(&["ingest", "clean"]);
    for form in forms {
        scratch.write("saved", &form);
        assert_eq!(scratch.json(&["ingest", "saved"]), again, "{}", String::from_utf8_lossy(&form));
    }
}

fn on_windows(text: &str) -> [Vec<u8>; 2] {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into()]
}

#[test]
fn each_habit_gives_the_clean_result() {
    let habits = [
        (",", ";"),
        (",", "\t"),
        ("job,run_id,started_at,test,status", "JOB,Run ID,Started At,Test,Status"),
        ("job,", "Nightly results,,,,\n\njob,"),
        ("pass\n", "pass\n,,,,\n\n"),
        ("pass", "PASSED"),
        ("pass", "ok"),
        (",1,", ",1.0,"),
        ("pass", "success"),
        ("2024-01-15T10:00:00Z", "1705312800"),
        ("2024-01-15T10:00:00Z", "1705312800000"),
        ("2024-01-15T10:00:00Z", "2024-01-15 11:00:00+01:00"),
    ];
    assert_same(habits.iter().flat_map(|(from, to)| on_windows(&CLEAN.replace(from, to))));
}

#[test]
fn json_and_the_configuration_may_come_from_windows() {
    let one = r#"{"Job": "e2e", "Run ID": 1, "startedAt": 1705312800, "Test": "café opens", "Status": "OK"}"#;
    let two = r#"{"job": "e2e", "run_id": 2, "started_at": 1705399200, "test": "café opens", "status": "FAILED"}"#;
    assert_same([format!("{one}\n\n{two}\n"), format!("[\n{one},\n{two}\n]")].iter().flat_map(|json| on_windows(json)));
    for saved in on_windows("# Ours\nlake = 'café'\n") {
        let scratch = Scratch::new();
        scratch.write("onset.toml", saved);
        assert_contains(scratch.json(&["status"])["lake"].as_str().unwrap(), "café");
    }
}

#[test]
fn an_ambiguous_date_or_unknown_status_names_row_and_cause() {
    for (from, to, column) in [("2024-01-16T10:00:00Z", "04/05/2024", "started_at"), ("fail", "maybe", "status")] {
        let scratch = Scratch::new();
        scratch.write("saved.csv", CLEAN.replace(from, to));
        let error = scratch.error(&["ingest", "saved.csv"]);
        assert_contains(&error, &format!("saved.csv: row 3: column {column}: \"{to}\""));
        assert!(!scratch.path("onset-lake").exists());
    }
}

#[test]
fn utf16_without_a_byte_order_mark_is_refused_by_name() {
    let json = r#"{"job": "e2e", "run_id": 1, "started_at": 1705312800, "test": "opens", "status": "ok"}"#;
    let xml = "<testsuite><testcase name='opens'/></testsuite>";
    for (name, text) in [("results.csv", CLEAN), ("results.txt", CLEAN), ("results.json", json), ("junit.xml", xml)] {
        let scratch = Scratch::new();
        for (name, text) in [(name, text), ("build.log", "no input of ours")] {
            scratch.write(&format!("in/{name}"), Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
        }
        let error = scratch.error(&["ingest", "in", "--job", "e2e", "--run-id", "1"]);
        assert_contains(&error, &format!("{name}: it is UTF-16 with no byte-order mark"));
        assert!(!error.contains("build.log"), "{error}");
    }
}
