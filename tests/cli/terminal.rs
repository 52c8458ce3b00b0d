//! What holds for the output of every command.

use std::io;

use unicode_width::UnicodeWidthStr;

use crate::snapshots::{QUESTIONS, answer, lake};
use crate::support::{Outcome, Scratch, assert_contains};

#[test]
fn lines_fit_the_width_and_a_pipe_gets_no_escape_codes() {
    let scratch = lake();
    for (name, args) in QUESTIONS {
        for columns in [60, 80] {
            let Outcome { stdout, stderr, .. } = answer(&scratch, args, "table", columns);
            assert!(!stdout.contains('\x1b') && !stderr.contains('\x1b'), "{name}: {stdout:?} {stderr:?}");
            assert!(stdout.lines().all(|line| line.width() <= columns), "{name} is wider than {columns}:\n{stdout}");
        }
    }
}

#[test]
fn a_narrow_table_keeps_the_words_that_tell_tests_apart() {
    let text = answer(&lake(), &["rates", "--test", "network"], "table", 70).stdout;
    assert_contains(&text, "sandbox");
    assert_contains(&text, "route");
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_code() {
    let scratch = lake();
    let others: [&[&str]; 3] = [&["--help"], &["schema"], &["completions", "bash"]];
    for args in QUESTIONS.iter().map(|question| question.1).chain(others) {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let outcome = Outcome::from(scratch.command(args).stdout(writer).output().unwrap());
        let stderr = outcome.exits(i32::from(args[0] == "gate")).stderr;
        assert!(!stderr.contains("error") && !stderr.contains("pipe"), "{args:?}: {stderr}");
    }
}

#[test]
fn no_csv_cell_is_a_formula() {
    let scratch = lake();
    let mut guarded = 0;
    for (name, args) in QUESTIONS {
        // A split has no CSV form.
        let args = args.split(|arg| *arg == "--split").next().unwrap();
        let text = answer(&scratch, args, "csv", 80).stdout;
        for record in csv::Reader::from_reader(text.as_bytes()).records() {
            for cell in &record.unwrap() {
                assert!(!cell.starts_with(['=', '+', '-', '@']) || cell.parse::<f64>().is_ok(), "{name}: {cell}");
                guarded += usize::from(cell.starts_with('\''));
            }
        }
    }
    assert!(guarded > 0);
}

#[test]
fn an_empty_lake_says_what_to_run() {
    let scratch = Scratch::new();
    for (name, args) in QUESTIONS.iter().filter(|(name, _)| *name != "ingest") {
        let Outcome { stdout, stderr, .. } = scratch.run(args);
        assert!(format!("{stdout}{stderr}").contains("`onset ingest"), "{name}: {stdout}{stderr}");
    }
}

#[test]
fn completions_know_commands_and_flags_whatever_the_configuration() {
    let scratch = Scratch::new();
    scratch.write("onset.toml", "not TOML");
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = scratch.ok(&["completions", shell]);
        assert_contains(&script, "suspects");
        assert_contains(&script, "fail-on-regression");
    }
    assert_contains(&scratch.error(&["completions", "csh"]), "bash");
}
