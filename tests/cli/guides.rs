//! Runs the commands of the guides as they are written.
#![cfg(unix)]

use std::env;
use std::path::Path;
use std::process::Command;

use crate::bisect::Project;
use crate::docs::Page;
use crate::support::{Outcome, Scratch, assert_contains};

const ON_THE_DEMO: &str = "onset demo >/dev/null && export ONSET_LAKE=onset-demo/lake";

/// Runs `setup` and the guide's `sh` blocks.
fn follow(guide: &str, scratch: &Scratch, setup: &str) -> String {
    run(&Page::read(guide).blocks("sh").concat(), scratch, setup)
}

/// Runs `setup` and the commands in one shell, and stops at an error. A gate's verdict is none.
fn run(commands: &str, scratch: &Scratch, setup: &str) -> String {
    let steps: String =
        commands.lines().map(|line| format!("{line}\ncase $? in 0|1|3) ;; *) exit 2 ;; esac\n")).collect();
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
    assert_contains(&follow("docs/quickstart.md", &scratch, setup), "1 passed, 0 failed");
    assert!(scratch.path("onset-report/report.md").exists());
}

#[test]
fn the_gatekeeper_blocks_a_payload_and_ships_it_under_a_waiver() {
    let text = follow("docs/gatekeeper.md", &Scratch::new(), "");
    for part in ["143533: block", "Last fit to ship: 4.14.0-0.ci-2023-04-04-083533", "143533: ship"] {
        assert_contains(&text, part);
    }
}

#[test]
fn the_engineer_gets_from_a_failure_to_its_cause_and_confirms_a_fix() {
    let page = Page::read("docs/engineer.md");
    let text = run(&page.blocks("sh").split_last().unwrap().1.concat(), &Scratch::new(), "");
    for part in ["regressed", "1. example/ovn-kubernetes#1612", "confirmed"] {
        assert_contains(&text, part);
    }
}

#[test]
fn the_engineer_gets_from_a_red_test_to_a_proven_commit_in_a_repository() {
    let project = Project::broken();
    let script = "#!/bin/sh\n[ \"$1\" = totals ] && test ! -e broken";
    let setup = "chmod +x bin/run-test; PATH=$PWD/bin:$PATH; export ONSET_LAKE=$PWD/onset-lake; cd app";
    project.scratch.write("bin/run-test", script);
    let steps = Page::read("docs/engineer.md").blocks("sh").last().unwrap().replace("3f9a1c", &project.id());
    let text = run(&steps, &project.scratch, setup);
    for part in
        ["regressed", "Run next", &format!("The culprit is commit {:.10}", project.hashes[24]), "example/app#124"]
    {
        assert_contains(&text, part);
    }
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    let output = Scratch::new().ok(&["demo"]);
    let mut printed = output.lines();
    for shown in Page::read("README.md").blocks("text")[0].lines().filter(|line| *line != "…") {
        let fits = |line: &str| shown.strip_suffix('…').map_or(line == shown, |start| line.starts_with(start));
        assert!(printed.any(fits), "{shown:?} is not in its place in:\n{output}");
    }
}

#[test]
fn the_first_examples_of_the_reference_pages_run_on_the_demo() {
    let first = |name| Page::read(&format!("docs/{name}.md")).blocks("sh")[0].to_owned();
    let examples = ["gate", "investigating", "jobs", "report", "triage"].map(first).concat();
    let scratch = Scratch::new();
    let text = run(&examples, &scratch, ON_THE_DEMO);
    for part in ["143533: block", "083533: ship", "1. example/ovn-kubernetes#1612", "slower", "confirmed"] {
        assert_contains(&text, part);
    }
    assert!(scratch.path("public/index.html").exists() && scratch.path("reboot.html").exists());
}

#[test]
#[cfg(feature = "sql-system")]
fn the_sql_examples_run_on_the_demo() {
    assert_contains(&follow("queries/README.md", &Scratch::new(), ON_THE_DEMO), "variant_platform");
}
