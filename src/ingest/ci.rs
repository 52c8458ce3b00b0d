//! What a CI system's environment says about the run in progress.

use std::fs::File;
use std::io::BufReader;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::RunFacts;
use crate::source::git::USUAL_BRANCHES;
use crate::source::parse_time;

/// A variable's value, unless it is unset or empty.
type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Ci {
    /// `pr` is set only for a pull request.
    pub run: RunFacts,
    /// What the CI system calls this build, whatever the attempt.
    pub build: Option<String>,
    pub side_branch: Option<SideBranch>,
}

pub struct SideBranch {
    pub name: String,
    /// The environment does not name the default branch.
    pub is_guess: bool,
}

impl Ci {
    pub fn detect() -> Option<Ci> {
        let env = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let any = |names: &[&str]| names.iter().any(|name| env(name).is_some_and(|value| value != "false"));
        // Prow is checked before Jenkins, because Prow can run its jobs on Jenkins.
        if any(&["PROW_JOB_ID", "JOB_SPEC"]) {
            Some(prow(&env))
        } else if any(&["GITHUB_ACTIONS"]) {
            Some(github(&env))
        } else if any(&["GITLAB_CI"]) {
            Some(gitlab(&env))
        } else {
            any(&["JENKINS_URL", "JENKINS_HOME"]).then(|| jenkins(&env))
        }
    }
}

fn side_branch(branch: Option<String>, default: Option<String>) -> Option<SideBranch> {
    let is_main = |name: &str| default.as_ref().map_or(USUAL_BRANCHES.contains(&name), |default| default == name);
    branch.filter(|name| !is_main(name)).map(|name| SideBranch { name, is_guess: default.is_none() })
}

fn github(env: Env) -> Ci {
    let event = env("GITHUB_EVENT_PATH").and_then(|path| File::open(path).ok());
    let event: Value = event.and_then(|file| serde_json::from_reader(BufReader::new(file)).ok()).unwrap_or_default();
    let (build, reference) = (env("GITHUB_RUN_ID"), env("GITHUB_REF").unwrap_or_default());
    let retry = env("GITHUB_RUN_ATTEMPT").filter(|attempt| attempt != "1");
    let with_attempt = |text: String, joint: &str| match &retry {
        Some(attempt) => format!("{text}{joint}{attempt}"),
        None => text,
    };
    let server = env("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".into());
    let url =
        env("GITHUB_REPOSITORY").zip(build.as_ref()).map(|(repo, id)| format!("{server}/{repo}/actions/runs/{id}"));
    // The reference of a `pull_request_target` event is its base branch.
    let pr = (reference.strip_prefix("refs/pull/").and_then(|rest| rest.split('/').next()).map(str::to_owned))
        .or_else(|| event["pull_request"]["number"].as_u64().map(|number| number.to_string()))
        .or_else(|| env("GITHUB_HEAD_REF"));
    // A schedule runs on the default branch, and its event need not name it.
    let scheduled = env("GITHUB_EVENT_NAME").is_some_and(|name| name == "schedule");
    let branch = reference.strip_prefix("refs/heads/").filter(|_| !scheduled).map(str::to_owned);
    let job = [env("GITHUB_WORKFLOW"), env("GITHUB_JOB")].into_iter().flatten().reduce(|a, b| format!("{a}/{b}"));
    Ci {
        run: RunFacts {
            job,
            id: build.clone().map(|id| with_attempt(id, ".")),
            url: url.map(|url| with_attempt(url, "/attempts/")),
            payload: env("GITHUB_SHA"),
            attempt: env("GITHUB_RUN_ATTEMPT").and_then(|attempt| attempt.parse().ok()),
            pr,
            ..RunFacts::default()
        },
        build,
        side_branch: side_branch(branch, event["repository"]["default_branch"].as_str().map(str::to_owned)),
    }
}

/// A retried job has a new id, and the name of a matrix leg holds its values.
fn gitlab(env: Env) -> Ci {
    let branch =
        env("CI_COMMIT_BRANCH").or_else(|| env("CI_COMMIT_REF_NAME").filter(|_| env("CI_COMMIT_TAG").is_none()));
    Ci {
        run: RunFacts {
            job: env("CI_JOB_NAME"),
            id: env("CI_JOB_ID"),
            started_at: env("CI_JOB_STARTED_AT").and_then(|time| parse_time(&time).ok()),
            url: env("CI_JOB_URL"),
            payload: env("CI_COMMIT_SHA"),
            pr: env("CI_MERGE_REQUEST_IID").or_else(|| env("CI_EXTERNAL_PULL_REQUEST_IID")),
            ..RunFacts::default()
        },
        build: env("CI_JOB_ID"),
        side_branch: side_branch(branch, env("CI_DEFAULT_BRANCH")),
    }
}

fn jenkins(env: Env) -> Ci {
    let build = env("BUILD_NUMBER").or_else(|| env("BUILD_ID"));
    let (mut job, mut id) = (env("JOB_NAME"), build.clone());
    // A multibranch project has a job for each branch, named PROJECT/BRANCH, and each numbers its builds from 1.
    if let Some(branch) = env("BRANCH_NAME")
        && let Some((project, last)) = job.as_deref().and_then(|job| job.rsplit_once('/'))
        && percent_decode_str(last).decode_utf8_lossy() == branch
    {
        (job, id) = (Some(project.to_owned()), id.map(|number| format!("{branch}-{number}")));
    }
    let checked_out = env("GIT_BRANCH").map(|branch| {
        let prefixes = ["refs/remotes/", "refs/heads/", "origin/"];
        prefixes.iter().fold(branch.as_str(), |rest, prefix| rest.strip_prefix(prefix).unwrap_or(rest)).to_owned()
    });
    let primary = env("BRANCH_IS_PRIMARY").is_some_and(|value| value == "true");
    let branch = env("BRANCH_NAME").or(checked_out).filter(|_| !primary && env("TAG_NAME").is_none());
    Ci {
        run: RunFacts {
            job,
            id,
            url: env("BUILD_URL"),
            payload: env("GIT_COMMIT"),
            pr: env("CHANGE_ID").or_else(|| env("ghprbPullId")),
            ..RunFacts::default()
        },
        build,
        side_branch: side_branch(branch, None),
    }
}

/// Each branch has jobs of its own, so none is a side branch.
fn prow(env: Env) -> Ci {
    let unmerged = env("JOB_TYPE").filter(|kind| matches!(kind.as_str(), "presubmit" | "batch"));
    Ci {
        run: RunFacts {
            job: env("JOB_NAME"),
            id: env("BUILD_ID"),
            payload: env("PULL_PULL_SHA").or_else(|| env("PULL_BASE_SHA")),
            pr: env("PULL_NUMBER").or(unmerged),
            ..RunFacts::default()
        },
        build: env("BUILD_ID"),
        side_branch: None,
    }
}
