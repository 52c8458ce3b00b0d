//! What is known about the run that an ingest's test reports belong to.

use anyhow::{Result, bail};

use super::ci::{Ci, Line};
use crate::model::{Run, Time, UNKNOWN, Variants};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunFacts {
    pub job: Option<String>,
    pub id: Option<String>,
    pub started_at: Option<Time>,
    pub payload: Option<String>,
    pub release: Option<String>,
    pub url: Option<String>,
    pub pr: Option<String>,
    pub variants: Variants,
    /// Treat the run as one of the main line, whatever its branch.
    pub mainline: bool,
    pub exit_code: Option<i32>,
    pub attempt: Option<u32>,
    /// onset is running inside this run's CI build, so the clock dates it.
    pub is_live: bool,
    /// It is one of a folder of saved runs.
    pub is_saved: bool,
}

impl RunFacts {
    /// Fills the gaps from `ci`, unless these facts name another run. Also returns a warning, if there is one.
    pub(super) fn completed(self, ci: Option<Ci>) -> (RunFacts, Option<String>) {
        let Some(ci) = ci else { return (self, None) };
        let is_this_run = |ci: &&Ci| match (&self.id, &ci.build) {
            (Some(id), Some(build)) => format!("-{}-", dashed(id)).contains(&format!("-{}-", dashed(build))),
            _ => false,
        };
        let is_named = self.job.is_some() && self.id.is_some() && ci.build.is_some();
        let own = [&ci].into_iter().chain(ci.cause.as_deref()).find(is_this_run).or((!is_named).then_some(&ci));
        let (is_live, Ci { run, line, .. }) = (own.is_some(), own.unwrap_or(&ci).clone());
        let (run, line) = match line {
            line if is_live => (run, line),
            Line::Main => (RunFacts::default(), Line::Main),
            _ => (
                RunFacts::default(),
                Line::Unknown("the run's id is not this build's, which is not main's".into(), None),
            ),
        };
        let mut payload = self.payload.or(run.payload);
        let (pr, doubt) = match line {
            _ if self.pr.is_some() => (self.pr, None),
            Line::PullRequest(pr) => (Some(pr), None),
            Line::Unknown(_, commit) if self.mainline => {
                payload = payload.or(commit);
                (None, None)
            }
            Line::Unknown(why, _) => (Some(UNKNOWN.to_owned()), Some(why)),
            Line::SideBranch { name, is_guess } if !self.mainline => {
                (Some(name.clone()), is_guess.then(|| format!("took {name:?} for a side branch")))
            }
            Line::Main | Line::SideBranch { .. } => (None, None),
        };
        let facts = RunFacts {
            job: self.job.or(run.job),
            id: self.id.or(run.id),
            started_at: self.started_at.or(run.started_at),
            url: self.url.or(run.url),
            attempt: run.attempt,
            payload,
            is_live,
            pr,
            ..self
        };
        (facts, doubt.map(|why| format!("{why}, so this run counts as a PR's; if it is not, add --mainline")))
    }

    /// The facts as an ingest here would complete them, and its warning if it has one.
    pub fn in_this_build(self) -> (RunFacts, Option<String>) {
        self.completed(Ci::detect())
    }

    /// The facts that a folder of saved runs shares. The CI build that reads them gives at most their job's name.
    pub(super) fn of_saved_runs(self) -> RunFacts {
        RunFacts { job: self.job.or_else(|| Ci::detect()?.run.job), ..self }
    }

    /// The run as an ingest here would store it, but with an empty job or id where that is unknown. `reported` is the
    /// start that its reports give.
    pub fn unstored(self, reported: Option<Time>, now: Time) -> Result<Run> {
        let (facts, _) = self.in_this_build();
        let guess = reported.filter(|_| !facts.is_live).unwrap_or(now);
        let (job, id) = (facts.job.clone().unwrap_or_default(), facts.id.clone().unwrap_or_default());
        let run = RunFacts { job: Some(job.clone()), id: Some(id), ..facts }.run(guess)?;
        Ok(if job.is_empty() { Run { job, ..run } } else { run })
    }

    /// The run, which began at `guess` unless its start is known.
    pub(super) fn run(&self, guess: Time) -> Result<Run> {
        let RunFacts { job, id, started_at, payload, release, url, pr, variants, exit_code, attempt, .. } =
            self.clone();
        let (mut job, id) = match (job, id) {
            (Some(job), Some(id)) => (job, id),
            (None, None) => return unknown("job and run", "--job NAME and --run-id ID"),
            (None, _) => return unknown("job", "--job NAME"),
            (_, None) => return unknown("run", "--run-id ID"),
        };
        if !variants.is_empty() {
            let leg: Vec<_> = variants.iter().map(|(dimension, value)| format!("{dimension}={value}")).collect();
            job = format!("{job} ({})", leg.join(", "));
        }
        let (started_at, start_is_guess) = (started_at.unwrap_or(guess), started_at.is_none());
        Ok(Run {
            job,
            id,
            started_at,
            start_is_guess,
            release,
            payload,
            url,
            pr,
            variants: variants.into(),
            exit_code,
            attempt,
            ..Run::default()
        })
    }
}

fn dashed(id: &str) -> String {
    id.replace(|c: char| !c.is_alphanumeric(), "-")
}

fn unknown(what: &str, flags: &str) -> Result<Run> {
    bail!(
        "a test report does not name its {what}; give `onset ingest` {flags}, \
         or run it in GitHub Actions, GitLab CI, Jenkins or Prow"
    )
}
