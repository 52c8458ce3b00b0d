//! Runs the commands of the guides as they are written.
#![cfg(unix)]

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::{Outcome, Scratch, assert_contains};

/// Runs `setup` and the guide's `sh` blocks in one shell, and stops at an error. A gate's verdict is none.
fn follow(guide: &str, scratch: &Scratch, setup: &str) -> String {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(guide)).unwrap();
    let lines = page.split("```sh\n").skip(1).flat_map(|block| block.split("```").next().unwrap().lines());
    let steps: String = lines.map(|line| format!("{line}\ncase $? in 0|1|3) ;; *) exit 2 ;; esac\n")).collect();
    let binaries = Path::new(env!("CARGO_BIN_EXE_onset")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-xc", &format!("{setup}\n{steps}")]).current_dir(scratch.path("")).env_clear();
    shell.env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
    Outcome::from(shell.output().unwrap()).exits(0).stdout
}

#[test]
fn the_quick_start_needs_only_junit_and_git() {
    let scratch = Scratch::new();
    scratch.write("reports/unit.xml", r#"<testsuite name="unit"><testcase name="adds"/></testsuite>"#);
    let setup =
        "git init -qb main && git -c user.name=ci -c user.email=ci@example.com commit -q --allow-empty -m Begin";
    assert_contains(&follow("quickstart.md", &scratch, setup), "1 passed, 0 failed");
    assert!(scratch.path("onset-report/report.md").exists());
}

#[test]
fn the_gatekeeper_blocks_a_payload_and_ships_it_under_a_waiver() {
    let text = follow("gatekeeper.md", &Scratch::new(), "");
    for part in ["143533: block", "Last fit to ship: 4.14.0-0.ci-2023-04-04-083533", "143533: ship"] {
        assert_contains(&text, part);
    }
}

#[test]
fn the_engineer_gets_from_a_failure_to_its_cause_and_confirms_a_fix() {
    let text = follow("engineer.md", &Scratch::new(), "");
    for part in ["regressed", "1. example/ovn-kubernetes#1612", "confirmed"] {
        assert_contains(&text, part);
    }
}
