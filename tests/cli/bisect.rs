//! From an incident to a proven commit. The repositories are real, and their histories synthetic.
#![cfg(unix)]

use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::git::{commit, git};
use crate::support::{Outcome, Scratch, assert_contains, hour, stop};

const HEAD: &str = "job,run_id,started_at,payload,test,status,metric_bytes\n";
/// Commit 24 is the first with this file.
const TEST: &str = "test ! -e broken";

/// 40 commits in `app`, of which CI skipped 20 to 33.
pub struct Project {
    pub scratch: Scratch,
    pub hashes: Vec<String>,
}

impl Project {
    /// `totals` fails from commit 24 on.
    pub fn broken() -> Project {
        Project::new(|n| if n >= 24 { "fail," } else { "pass," })
    }

    fn new(result: impl Fn(usize) -> &'static str) -> Project {
        let scratch = Scratch::new();
        let path = |n| if n == 24 { "broken" } else { "notes" };
        let hashes =
            Vec::from_iter((0..40).map(|n| commit(&scratch, 6 * n, path(n), &format!("Change {n} (#{})", 100 + n))));
        let project = Project { scratch, hashes };
        project.scratch.ok(&["ingest", "app"]);
        let runs = (0..20).chain(34..40).map(|n| project.run(n, 6 * n + 1, result(n), 9));
        project.scratch.ingest("results.csv", HEAD.to_owned() + &String::from_iter(runs));
        project
    }

    /// The rows of a run of `totals` and of so many `others`.
    fn run(&self, commit: usize, start: usize, result: &str, others: usize) -> String {
        let run = format!("unit,{commit}-{start},{},{}", hour(start), self.hashes[commit]);
        format!("{run},totals,{result}\n") + &String::from_iter((0..others).map(|n| format!("{run},other {n},pass,\n")))
    }

    fn rerun(&self, commit: usize, start: usize, fails: bool) {
        self.scratch
            .ingest("rerun.csv", HEAD.to_owned() + &self.run(commit, start, if fails { "fail," } else { "pass," }, 0));
    }

    /// Does as `bisect` advises until it has an answer. `fails` is given the commit, and whether the whole job is run.
    fn follow(&self, fails: impl Fn(usize, bool) -> bool) -> Value {
        let id = self.scratch.json(&["detect", "--all"])["incidents"][0]["id"].as_str().unwrap().to_owned();
        for start in 300..310 {
            let told = self.scratch.json(&["bisect", &id]);
            let Some(next) = told["next"][0]["payload"].as_str() else { return told };
            let (commit, is_whole) =
                (self.hashes.iter().position(|hash| hash == next).unwrap(), told["whole_job"] == true);
            let result = if fails(commit, is_whole) { "fail," } else { "pass," };
            self.scratch
                .ingest("rerun.csv", HEAD.to_owned() + &self.run(commit, start, result, if is_whole { 9 } else { 0 }));
        }
        panic!("ten runs gave no answer");
    }

    pub fn incident(&self) -> Value {
        let mut found = self.scratch.json(&["detect"])["incidents"].take();
        assert_eq!(found.as_array().unwrap().len(), 1, "{found}");
        found[0].take()
    }

    pub fn id(&self) -> String {
        self.incident()["id"].as_str().unwrap().into()
    }

    fn command(&self, command: &str, more: &[&str]) -> Command {
        let mut onset =
            self.scratch.command(&["bisect", &self.id(), "--lake=../onset-lake", "--format=json", "--run", command]);
        onset.args(more).current_dir(self.scratch.path("app")).env("PATH", env::var("PATH").unwrap());
        onset
    }

    fn bisect(&self, command: &str, more: &[&str]) -> Outcome {
        self.command(command, more).output().unwrap().into()
    }

    fn found(&self, command: &str, more: &[&str]) -> Value {
        self.bisect(command, more).exits(0).json()
    }

    fn state_of_checkout(&self) -> [String; 3] {
        [&["status", "--short", "--branch"][..], &["worktree", "list"], &["for-each-ref"]]
            .map(|args| git(&self.scratch, args))
    }
}

#[test]
fn a_command_proves_the_commit_and_leaves_the_checkout_and_the_runs_alone() {
    let project = Project::broken();
    let hook = project
        .scratch
        .write("app/.git/hooks/post-checkout", format!("#!/bin/sh\ntouch {:?}", project.scratch.path("hooked")));
    Command::new("chmod").arg("+x").arg(hook).status().unwrap();
    project.scratch.write("app/notes", "not committed");
    let (checkout, runs) = (project.state_of_checkout(), project.scratch.runs().len());
    // What one try leaves behind must not reach the next.
    let told = project.found(&format!("echo noise; test ! -e litter && touch litter && {TEST}"), &[]);
    let (culprit, change) = (&told["culprit"], &told["culprit"]["changes"][0]);
    assert_eq!(
        json!([culprit["payload"], change["number"], change["author"]]),
        json!([project.hashes[24], 124, "dev"])
    );
    assert!(culprit["probability"].as_f64() >= Some(0.95) && told["tries"].as_u64() <= Some(8), "{told}");
    assert_eq!((project.state_of_checkout(), project.scratch.runs().len()), (checkout, runs));
    assert!(!project.scratch.path("hooked").exists());

    let incident = project.incident();
    assert_eq!(json!([incident["suspects"][0]["number"], incident["bisect"]["culprit"]]), json!([124, culprit]));
    assert_contains(&project.scratch.ok(&["detect"]), "example/app#124, in commit");
    project.scratch.run(&["gate", &project.hashes[23]]).exits(3);
}

#[test]
fn a_search_goes_on_after_its_budget_or_a_signal_and_keeps_no_half_try() {
    let project = Project::broken();
    let (hang, hanging) = (project.scratch.path("hang"), project.scratch.path("hanging"));
    let command =
        format!("trap 'exit 1' TERM; if [ -e {hang:?} ]; then touch {hanging:?}; sleep 600; fi; {TEST} # ghp_secret");
    let first = project.found(&command, &["--budget", "2"]);
    assert_eq!(json!([first["progress"], first["tries"], first["culprit"]]), json!(["searching", 2, null]));
    let checkout = project.state_of_checkout();
    fs::write(&hang, "").unwrap();
    assert_contains(&stop(&mut project.command(&command, &[]), "TERM", || hanging.exists()), "Stopped.");
    assert_eq!(project.state_of_checkout(), checkout);
    fs::remove_file(hang).unwrap();
    let rest = project.bisect(&command, &[]).exits(0);
    assert_contains(&rest.stderr, "Going on from 2 earlier tries.");
    assert_eq!(rest.json()["culprit"]["payload"], project.hashes[24]);
    assert!(!fs::read_to_string(project.scratch.path("onset-lake/state/bisect.json")).unwrap().contains("secret"));
    assert_eq!(project.found(&command, &["--restart", "--budget", "1"])["tries"], 1);
}

#[test]
fn tries_are_kept_beside_the_repository_where_the_lake_cannot_be_written() {
    let project = Project::broken();
    // A try puts a folder in place of the lake's lock, which stops root too.
    let lock = project.scratch.path("onset-lake/state/.lock");
    let command = format!("rm -f {lock:?}; mkdir -p {lock:?}; {TEST}");
    assert_contains(&project.bisect(&command, &["--budget", "2"]).exits(0).stderr, "the tries are kept in");
    fs::remove_dir(&lock).unwrap();
    let rest = project.bisect(&command, &[]).exits(0);
    assert_contains(&rest.stderr, "Going on from 2 earlier tries.");
    assert_eq!(rest.json()["culprit"]["payload"], project.hashes[24]);
}

#[test]
fn a_command_that_always_fails_never_fails_or_cannot_run_names_no_commit() {
    let project = Project::broken();
    let outside = project.found("false", &[]);
    assert_eq!(json!([outside["culprit"], outside["outside_the_code"]]), json!([null, true]));
    assert_eq!(project.incident()["outside_the_code"], true);
    assert_eq!(project.found("true", &[])["progress"], "not-reproduced");
    assert_eq!(project.incident()["outside_the_code"], false);
    assert_contains(&project.bisect("./missing.sh", &[]).exits(2).stderr, "exited with 127");
    let command = format!("grep -q 'Change 2[6-9]' notes && exit 125; {TEST}");
    assert_eq!(project.found(&command, &[])["culprit"]["payload"], project.hashes[24]);
}

#[test]
fn a_metric_is_bisected_by_the_value_that_the_command_prints() {
    let project = Project::new(|n| if n >= 24 { "pass,900" } else { "pass,500" });
    let told = project.found("[ -e broken ] && echo 'bytes: 18 kB' || echo bytes=10; echo done", &[]);
    assert_eq!(told["culprit"]["payload"], project.hashes[24]);
    assert_contains(project.found("true", &[])["notes"][0].as_str().unwrap(), "bytes=NUMBER");
}

#[test]
fn a_test_that_passes_when_it_runs_alone_is_bisected_by_whole_runs() {
    let told = Project::broken().follow(|commit, is_whole| is_whole && commit >= 24);
    assert_eq!(told["culprit"]["changes"][0]["number"], 124);
}

#[test]
fn a_recovered_incident_is_bisected_to_its_commit_or_to_none() {
    let recovered = || Project::new(|n| if (8..14).contains(&n) { "fail," } else { "pass," });
    assert_eq!(recovered().follow(|commit, _| commit >= 8)["culprit"]["changes"][0]["number"], 108);
    for is_still_there in [false, true] {
        assert_eq!(recovered().follow(|_, _| is_still_there)["progress"], "outside-the-code");
    }
}

#[test]
fn reruns_that_fail_more_often_than_main_make_no_pass_a_fix() {
    for (outcomes, commit) in
        [("F....FF.FF.....F.....F", 69), ("..FF.......F.......FFF", 68), ("..F.F..F..F....FFF....", 71)]
    {
        let run = |commit: usize, start: usize, fails: bool| {
            let run = format!("unit,{start},{},b{commit}", hour(start));
            format!("{run},totals,{},\n{run},login,pass,\n", if fails { "fail" } else { "pass" })
        };
        let main = (0..40).map(|n| (n, false)).chain((50..).zip(outcomes.chars().map(|it| it == 'F')));
        let main = String::from_iter(main.map(|(n, fails)| run(n, n, fails)));
        let reruns = String::from_iter((0..24).map(|n| run(50 + n % 3, 80 + n, true)));
        let scratch = Scratch::new();
        scratch.ingest("results.csv", HEAD.to_owned() + &main + &reruns);
        assert_eq!(scratch.run(&["gate", &format!("b{commit}")]).code, Some(3), "{outcomes}");
        let states = Vec::from_iter(
            scratch.json(&["detect"])["incidents"].as_array().unwrap().iter().map(|it| it["state"].clone()),
        );
        assert_eq!(states, ["open"], "{outcomes}");
    }
}

#[test]
fn old_commits_that_fail_between_green_runs_of_main_prove_no_flake() {
    let project = Project::new(|n| if n == 39 { "fail," } else { "pass," });
    [(2, 50), (9, 100), (16, 226)].into_iter().for_each(|(commit, start)| project.rerun(commit, start, true));
    assert_eq!(project.scratch.run(&["gate", &project.hashes[39]]).code, Some(3));
    assert_eq!(project.scratch.json(&["flakes"])["flakes"], json!([]));
}

#[test]
fn runs_of_the_one_test_that_the_advice_asks_for_prove_the_commit() {
    let project = Project::broken();
    let id = project.id();
    assert_eq!(project.scratch.json(&["bisect", &id, "--parallel", "3"])["next"].as_array().unwrap().len(), 3);
    assert_contains(&project.scratch.ok(&["report", "--format", "markdown"]), "once in unit; about 5 runs in all");
    assert_eq!(project.follow(|commit, _| commit >= 24)["culprit"]["payload"], project.hashes[24]);
}

#[test]
fn old_code_that_fails_now_puts_the_cause_outside_it() {
    let project = Project::broken();
    assert_eq!(project.incident()["outside_the_code"], false);
    [15, 18].into_iter().for_each(|commit| project.rerun(commit, 300 + commit, true));
    let incident = project.incident();
    assert_eq!(
        json!([incident["outside_the_code"], incident["suspects"], incident["payloads"]]),
        json!([true, [], []])
    );
    assert_eq!(
        json!([incident["tests"][0]["after"], incident["onset"]["estimate"]]),
        json!([{"runs": 8, "passes": 0}, hour(205)])
    );
    assert_contains(incident["notes"][0].as_str().unwrap(), &format!("commit {:.10} passed at", project.hashes[15]));
    assert_eq!(project.scratch.json(&["bisect", &project.id()])["progress"], "outside-the-code");
    assert_eq!(project.scratch.json(&["flakes"])["flakes"], json!([]));
}

#[test]
fn a_metric_that_rose_outside_the_code_has_its_levels_by_the_clock() {
    let project = Project::new(|n| if n >= 24 { "pass,900" } else { "pass,500" });
    let reruns = (0..40).map(|n| project.run(n % 20, 300 + n, "pass,900", 9));
    project.scratch.ingest("reruns.csv", HEAD.to_owned() + &String::from_iter(reruns));
    let incident = project.incident();
    let metric = &incident["tests"][0]["metric"];
    assert_eq!(json!([incident["outside_the_code"], metric["before"], metric["after"]]), json!([true, 500.0, 900.0]));
}

#[test]
fn a_commit_that_passed_for_days_and_then_fails_is_dated_by_the_clock() {
    let project = Project::new(|_| "pass,");
    let nights = (0..14).map(|night| project.run(39, 250 + 24 * night, if night < 10 { "pass," } else { "fail," }, 9));
    project.scratch.ingest("nights.csv", HEAD.to_owned() + &String::from_iter(nights));
    let merged = format!(
        "payload,stream,created_at,repo,number,title\n{},deploy,{},example/deploy,7,New image\n",
        "a".repeat(40),
        hour(480)
    );
    project.scratch.ingest("deploy.csv", merged);
    let incident = project.incident();
    assert_eq!(
        json!([incident["onset"]["latest"], incident["tests"][0]["after"]]),
        json!([hour(490), {"runs": 4, "passes": 0}])
    );
    assert_eq!(Vec::from_iter(incident["suspects"].as_array().unwrap().iter().map(|it| &it["number"])), [7]);
    assert_eq!(project.scratch.json(&["bisect", &project.id()])["outside_the_code"], true);
    assert_eq!(
        project.scratch.json(&["suspects", &project.hashes[39]])["failures"][0]["last_pass"],
        project.hashes[39]
    );
}

#[test]
fn a_payloads_failures_get_suspects_before_there_is_an_incident() {
    let project = Project::new(|n| if n >= 38 { "fail," } else { "pass," });
    let told = project.scratch.json(&["suspects", &project.hashes[39][..8]]);
    let [failure] = &told["failures"].as_array().unwrap()[..] else { panic!("{told}") };
    assert_eq!(json!([failure["since"], failure["last_pass"]]), json!([project.hashes[38], project.hashes[37]]));
    assert_eq!(Vec::from_iter(told["suspects"].as_array().unwrap().iter().map(|it| &it["number"])), [138, 139]);
    assert_contains(&project.scratch.ok(&["suspects", &project.hashes[37]]), "0 of 1 job failed on it.");
    assert_contains(&project.scratch.error(&["suspects", "0123456789"]), "there is no payload or incident");
}

#[test]
fn a_payloads_suspects_begin_with_a_proven_culprit_and_lose_no_other() {
    let project = Project::broken();
    let numbers = |commit: usize| {
        let told = project.scratch.json(&["suspects", &project.hashes[commit]]);
        Vec::from_iter(told["suspects"].as_array().unwrap().iter().map(|it| it["number"].as_u64().unwrap()))
    };
    let (before, _, after) = (numbers(39), project.found(TEST, &[]), numbers(39));
    assert!(before[0] != 124 && after[0] == 124 && [before.len(), after.len()] == [20, 20], "{before:?} {after:?}");
    project.rerun(38, 300, false);
    assert_eq!(numbers(39), [139]);
}

#[test]
fn a_payloads_suspects_say_so_if_tries_or_reruns_found_old_code_failing() {
    let (tried, rerun) = (Project::broken(), Project::broken());
    tried.found("false", &[]);
    [15, 18].into_iter().for_each(|commit| rerun.rerun(commit, 300 + commit, true));
    for project in [tried, rerun] {
        assert_contains(&project.scratch.ok(&["suspects", &project.hashes[39]]), "No commit seems to be to blame");
    }
}

#[test]
fn old_commits_that_fail_now_prove_no_flake_and_let_nothing_ship() {
    for hours_apart in [0, 1] {
        let project = Project::new(|n| if n == 39 { "fail," } else { "pass," });
        [2, 9, 16].into_iter().for_each(|commit| project.rerun(commit, 300 + commit * hours_apart, true));
        assert_ne!(project.scratch.run(&["gate", &project.hashes[39]]).code, Some(0));
        assert_eq!(project.scratch.json(&["flakes"])["only_retried"], 0);
        assert!(hours_apart == 0 || project.incident()["outside_the_code"] == true);
        project.rerun(5, 400, false);
        assert_ne!(project.scratch.run(&["gate", &project.hashes[39]]).code, Some(0));
    }
}

#[test]
fn a_slip_in_the_command_does_not_undo_a_proof_and_a_shallow_clone_is_refused() {
    let project = Project::broken();
    [TEST, "exit 4"].into_iter().for_each(|command| _ = project.found(command, &[]));
    assert_eq!(project.incident()["bisect"]["culprit"]["payload"], project.hashes[24]);
    project.scratch.write("app/.git/shallow", &project.hashes[30]);
    assert_contains(&project.bisect("false", &[]).exits(2).stderr, "git fetch --unshallow");
}
