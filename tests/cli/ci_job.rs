//! `onset ci` in a simulated GitHub Actions, with the lake in a bucket and each job in a fresh folder.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::git::{commit, git};
use crate::server::{Reply, Server};
use crate::store::Store;
use crate::support::{Outcome, Scratch, assert_contains, hour};

const CONFIG: &str = "[[owners]]\nname = '@example/billing'\nwebhook_env = 'BILLING_HOOK'\n";
const FLAKE: (&str, &str) = ("cart", "timed out");
const BREAK: (&str, &str) = ("pay", "wrong tax");

struct Project {
    /// It has the repository, in `app`.
    origin: Scratch,
    store: Store,
    /// GitHub's API, and the webhooks.
    server: Server,
    /// The number of a pull request, and the text of a comment on it.
    comments: Arc<Mutex<Vec<(String, String)>>>,
    runs: Mutex<usize>,
}

/// A job's folder, with a clone of the project in `app`.
struct Job {
    scratch: Scratch,
    command: Command,
}

impl Project {
    fn new() -> Project {
        let (origin, comments) = (Scratch::new(), Arc::<Mutex<Vec<(String, String)>>>::default());
        for path in ["pay/tests/test_pay.py", "cart/tests/test_cart.py"] {
            commit(&origin, 0, path, "Add tests");
        }
        commit(&origin, 0, "CODEOWNERS", "/pay/ @example/billing\n/cart/ @example/web\n");
        commit(&origin, 0, "onset.toml", CONFIG);
        commit(&origin, 0, ".gitignore", "reports");
        let all = comments.clone();
        let server = Server::start(move |asked| {
            let (parts, mut all) = (Vec::from_iter(asked.path().split('/')), all.lock().unwrap());
            let text = || serde_json::from_str::<Value>(&asked.body).unwrap()["body"].as_str().unwrap().to_owned();
            match (&*asked.method, &parts[..]) {
                ("GET", [.., "issues", pr, "comments"]) => {
                    let own = all.iter().enumerate().filter(|it| it.1.0 == *pr);
                    return Reply::json(own.map(|(id, it)| json!({"id": id, "body": it.1})).collect());
                }
                ("POST", [.., "issues", pr, "comments"]) => all.push((pr.to_string(), text())),
                ("PATCH", [.., "issues", "comments", id]) => all[id.parse::<usize>().unwrap()].1 = text(),
                _ => {}
            }
            Reply::ok("{}")
        });
        Project { origin, store: Store::s3(), server, comments, runs: Mutex::default() }
    }

    /// A job in which the first test of each named module fails. `reference` is GitHub's.
    fn job(&self, at: usize, reference: &str, failures: &[(&str, &str)]) -> Job {
        let scratch = Scratch::new();
        git(&self.origin, &["clone", ".", scratch.path("app").to_str().unwrap()]);
        git(&scratch, &["remote", "set-url", "origin", "https://github.com/example/app.git"]);
        let case = |(module, test): (&str, usize)| {
            let failure =
                failures.iter().find(|it| it.0 == module && test == 0).map(|it| format!("<failure>{}</failure>", it.1));
            format!(
                "<testcase classname='tests.test_{module}' name='test_{test}' time='6'>{}</testcase>",
                failure.unwrap_or_default()
            )
        };
        let cases = ["pay", "cart"].into_iter().flat_map(|module| (0..10).map(move |test| (module, test))).map(case);
        scratch.write("app/reports/junit.xml", format!("<testsuite>{}</testsuite>", String::from_iter(cases)));
        let (code, start) = (if failures.is_empty() { "0" } else { "1" }, hour(at));
        let mut command = self.store.command(&scratch, &["ci", "reports", "--exit-code", code, "--started-at", &start]);
        *self.runs.lock().unwrap() += 1;
        let (event, url) = (if reference.contains("pull") { "pull_request" } else { "push" }, &self.server.url);
        command.current_dir(scratch.path("app")).env("GITHUB_STEP_SUMMARY", scratch.path("summary.md"));
        command.envs([("GITHUB_ACTIONS", "true"), ("GITHUB_JOB", "unit"), ("GITHUB_REPOSITORY", "example/app")]);
        command.envs([
            ("GITHUB_EVENT_NAME", event),
            ("GITHUB_REF", reference),
            ("GITHUB_API_URL", url),
            ("GITHUB_TOKEN", "t0ken"),
        ]);
        command
            .env("GITHUB_RUN_ID", self.runs.lock().unwrap().to_string())
            .env("GITHUB_SHA", git(&scratch, &["rev-parse", "HEAD"]));
        command.env("ONSET_WEBHOOK_URL", format!("{url}/team")).env("BILLING_HOOK", format!("{url}/billing"));
        Job { scratch, command }
    }

    fn merge(&self, at: usize, path: &str, failures: &[(&str, &str)]) -> Job {
        commit(&self.origin, at, path, &format!("Change {path} (#{at})"));
        self.job(at + 1, "refs/heads/main", failures)
    }

    /// The exit code of a pull request's job, which may only read.
    fn pull_request(&self, at: usize, pr: usize, failures: &[(&str, &str)]) -> i32 {
        self.store.allow_only_reading();
        let code = self.job(at, &format!("refs/pull/{pr}/merge"), failures).run().code.unwrap();
        self.store.behave();
        code
    }

    fn told(&self, hook: &str) -> Vec<String> {
        self.server.asked().into_iter().filter(|asked| asked.path() == hook).map(|asked| asked.body).collect()
    }

    fn comments(&self, pr: usize) -> Vec<String> {
        self.comments.lock().unwrap().iter().filter(|it| it.0 == pr.to_string()).map(|it| it.1.clone()).collect()
    }
}

impl Job {
    fn run(&mut self) -> Outcome {
        self.command.output().unwrap().into()
    }

    fn summary(&self) -> String {
        fs::read_to_string(self.scratch.path("summary.md")).unwrap()
    }
}

#[test]
fn two_weeks_of_a_team() {
    let project = Project::new();
    assert_eq!([project.pull_request(0, 1, &[]), project.pull_request(0, 2, &[FLAKE])], [0, 1]);

    // Ten days of three merges each. A flake fails main twice, and a pull request gets no excuse for it.
    for at in (0..240).step_by(8) {
        let is_flaking = [80, 160].contains(&at);
        project.merge(at, "docs/notes", &[FLAKE][..is_flaking.into()]).run().exits(is_flaking.into());
    }
    assert_eq!([project.pull_request(234, 3, &[]), project.pull_request(235, 4, &[FLAKE])], [0, 1]);
    assert!(project.comments(3).is_empty() && project.comments(4)[0].contains("Not excused"));

    // Someone quarantines it from a laptop. That counts once it is on main, and not in the pull request that brings it.
    let laptop = Scratch::new();
    project.store.allow_only_reading();
    let triage = ["triage", "--test", "cart/tests/test_cart.py::test_0", "--quarantine", "it races", "--until", "30d"];
    project.store.run(&laptop, &triage).exits(0);
    project.store.behave();
    let record = fs::read_to_string(laptop.path("onset-triage.toml")).unwrap();
    let mut own_excuse = project.job(236, "refs/pull/5/merge", &[FLAKE]);
    commit(&own_excuse.scratch, 236, "onset-triage.toml", &record);
    commit(&own_excuse.scratch, 236, "onset.toml", "[detect]\nstep_patterns = ['test_0']\n");
    own_excuse.run().exits(1);
    commit(&project.origin, 237, "onset-triage.toml", &record);
    assert_eq!(project.pull_request(238, 4, &[FLAKE]), 0);
    assert!(matches!(&project.comments(4)[..], [only] if only.contains("Excused") && only.contains("it races")));
    assert_eq!(project.pull_request(239, 6, &[("cart", "cart is empty")]), 1);
    project.merge(240, "docs/notes", &[FLAKE]).run().exits(0);
    assert!(project.told("/team").is_empty());

    // A merge breaks billing's test, and stays in for two days.
    project.merge(248, "pay/tax.py", &[BREAK]).run().exits(1);
    for at in (256..296).step_by(8) {
        let mut job = project.merge(at, "docs/notes", &[BREAK]);
        job.run().exits(1);
        assert_eq!(job.summary().contains("1 open"), project.told("/billing").len() == 1, "hour {at}");
    }
    let told = project.told("/billing");
    assert!(matches!(&told[..], [only] if only.contains("test_pay.test_0") && only.contains("app#248")), "{told:?}");
    assert_contains(&project.told("/team")[0], "example/billing`");
    assert_eq!(
        [project.pull_request(290, 7, &[BREAK, FLAKE]), project.pull_request(290, 8, &[("pay", "no card")])],
        [0, 1]
    );

    // A rerun of that job is another run, and tells nobody again. It also publishes the snapshot for a fork.
    let mut rerun = project.job(291, "refs/heads/main", &[BREAK]);
    let snapshot = laptop.path("snapshot");
    rerun.command.env("GITHUB_RUN_ID", "1").env("GITHUB_RUN_ATTEMPT", "2").arg("--snapshot").arg(&snapshot);
    rerun.run().exits(1);
    let mut fork = project.job(292, "refs/pull/9/merge", &[BREAK, FLAKE]);
    fork.command.env("ONSET_LAKE", &snapshot).env_remove("GITHUB_TOKEN");
    assert!(project.store.requests(|| _ = fork.run().exits(0)).is_empty());
    assert!(
        fork.summary().contains("1 in known incidents")
            && project.comments(9).is_empty()
            && !snapshot.join("results").exists()
    );

    for at in (296..336).step_by(8) {
        project.merge(at, "pay/tax.py", &[]).run().exits(0);
    }
    assert!(matches!(&project.told("/billing")[..], [_, last] if last.contains("recovered")));
    assert_eq!(project.pull_request(335, 7, &[BREAK]), 1);
    let status = project.store.run(&laptop, &["status", "--format", "json"]).exits(0).json();
    assert_eq!([&status["releases"][0]["runs"], &status["releases"][0]["presubmit_runs"]], [43, 0]);
}

#[test]
fn what_cannot_be_judged_fails_the_job_and_replaces_the_comment() {
    let project = Project::new();
    project.merge(0, "docs/notes", &[]).run().exits(0);
    let spoilt = |spoil: &dyn Fn(&mut Job)| {
        let mut job = project.job(2, "refs/pull/1/merge", &[]);
        spoil(&mut job);
        job.run().exits(2).stderr
    };
    assert_contains(&spoilt(&|job| _ = job.scratch.write("app/reports/more.xml", "<testsuite><testcase")), "more.xml");
    assert_contains(&spoilt(&|job| _ = job.command.args(["--base", "origin/gone"])), "lacks origin/gone");
    assert_contains(&spoilt(&|job| _ = job.command.args(["--lake", "own/lake"])), "is in the checkout");
    assert_contains(&spoilt(&|job| _ = job.scratch.write("app/onset-triage.toml", "[[record]]")), "onset-triage.toml");
    let track = |job: &mut Job| _ = git(&job.scratch, &["add", "--force", "reports"]);
    assert_contains(&spoilt(&track), "reports/junit.xml is in git");
    assert!(matches!(&project.comments(1)[..], [only] if only.contains("Not judged")));
    assert_contains(&spoilt(&|job| fs::remove_dir_all(job.scratch.path("app/reports")).unwrap()), "does not exist");
}

#[test]
fn a_pull_request_can_repair_the_settings_of_main() {
    let project = Project::new();
    commit(&project.origin, 1, "onset.toml", "oops = 1");
    let code = |failures| {
        let mut job = project.job(2, "refs/pull/1/merge", failures);
        job.scratch.write("app/onset.toml", CONFIG);
        job.run().code.unwrap()
    };
    assert_eq!([code(&[]), code(&[FLAKE])], [0, 1]);
    assert_contains(&project.comments(1)[0], "has a mistake");
}

#[test]
fn a_flake_that_keeps_failing_turns_main_red_on_the_third_merge() {
    let project = Project::new();
    let code = |merge: usize, fails: bool| project.merge(merge * 8, "notes", &[FLAKE][..fails.into()]).run().code;
    (0..30).for_each(|merge| _ = code(merge, merge % 10 == 4));
    assert_eq!([30, 31, 32].map(|merge| code(merge, true).unwrap()), [0, 0, 1]);
}

#[test]
fn a_build_that_wrote_no_report_is_recorded_on_main_and_a_pull_request_is_recorded_on_request() {
    let project = Project::new();
    let mut died = project.merge(0, "docs/notes", &[BREAK]);
    fs::remove_dir_all(died.scratch.path("app/reports")).unwrap();
    died.run().exits(1);
    let mut recorded = project.job(2, "refs/pull/1/merge", &[BREAK]);
    recorded.command.arg("--record");
    recorded.run().exits(1);
    let holding = project.store.job(&["status", "--format", "json"]).exits(0).json()["releases"][0].take();
    assert_eq!([&holding["runs"], &holding["presubmit_runs"]], [2, 1]);
}

#[test]
fn thousands_of_failures_fit_into_a_summary_and_a_comment() {
    let project = Project::new();
    let mut job = project.job(0, "refs/pull/1/merge", &[BREAK]);
    let case = |test| format!("<testcase name='t{test}'><failure>@everyone {}</failure></testcase>", "é ".repeat(150));
    job.scratch
        .write("app/reports/junit.xml", format!("<testsuite>{}</testsuite>", String::from_iter((0..3000).map(case))));
    job.run().exits(1);
    for (text, limit) in [(job.summary(), 1 << 20), (project.comments(1).remove(0), 65_536)] {
        assert!(text.len() < limit && text.contains("Not excused") && text.contains("The rest does not fit"));
    }
}
