//! `onset bisect --run`: tries a command on the commits of a repository until the search is over.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use rustc_hash::FxHashMap;

use super::{Bisected, TRIES, parsed, searches};
use crate::analysis::Context;
use crate::bisect::{Line, Local, Step};
use crate::facts::coverage::before_recovery;
use crate::lake::{Lake, replace_file, restarting};
use crate::model::metric::DURATION;
use crate::model::{Bisection, Catalog, Incident, Payload, Progress, TestChange, Time, Try, TryOutcome, words};
use crate::source::Stop;
use crate::source::git::{Repository, Worktree};
use crate::source::shell::{self, Ran};
use crate::tracking::Searches;

/// The file in the repository's git folder that keeps the tries where the lake cannot.
const LOCAL_TRIES: &str = "onset-bisect.json";
/// The exit code of a command that cannot judge a commit. Higher ones end the search.
const CANNOT_TELL: i32 = 125;

pub struct Request<'a> {
    pub id: &'a str,
    pub command: &'a str,
    /// The most tries to add.
    pub budget: usize,
    /// Forget the command's earlier tries.
    pub restart: bool,
    pub as_of: Option<Time>,
    pub stop: Stop,
}

/// What a person who waits is told.
pub enum Event<'a> {
    Resumed(usize),
    /// The lake cannot be written for this reason, so the tries go into this file.
    KeptLocally(&'a anyhow::Error, &'a PathBuf),
    Begins {
        step: Step,
        commit: &'a Payload,
        known: &'a Bisection,
    },
    /// With the end of the command's output, if it is the first to fail.
    Ended(&'a Try, Option<&'a str>),
}

pub fn run(context: &Context, request: Request, tell: impl Fn(Event)) -> Result<Bisected> {
    let (incident, catalog) = super::incident(context, request.id, request.as_of)?;
    let repository = Repository::around_working_folder()?;
    let commits = mainline(&repository, &incident, &catalog)?;
    let line = Line::of(&incident, commits.iter().collect()).with_context(|| {
        format!(
            "this repository's main line lacks the commits that passed before {} began, or those that failed; \
             fetch them, with `git fetch --unshallow` if the clone is shallow",
            incident.id
        )
    })?;
    let file = repository.git_folder()?.join(LOCAL_TRIES);
    let mut keeper =
        Keeper { lake: Some(context.lake()?), file, ids: incident.ids().collect(), command: request.command };
    let mut tries = if request.restart { vec![] } else { keeper.read()? };
    if !tries.is_empty() {
        tell(Event::Resumed(tries.len()));
        keeper.write(&tries, &tell)?;
    }
    let (mut worktree, limit) = (Worktree::new(&repository)?, tries.len().saturating_add(request.budget));
    let mut known = Local::new(&line, &tries);
    while let Some(step) = known.step.filter(|_| tries.len() < limit) {
        let commit = line.payloads[step.place()];
        tell(Event::Begins { step, commit, known: &known.bisection });
        let Some((new, ran)) = attempt(&mut worktree, &commit.name, &incident, &request)? else { break };
        let is_first_failure = new.outcome == TryOutcome::Fail && tries.iter().all(|it| it.outcome != new.outcome);
        tell(Event::Ended(&new, is_first_failure.then_some(&ran.tail)));
        tries.push(new);
        keeper.write(&tries, &tell)?;
        known = Local::new(&line, &tries);
    }
    let mut bisection = known.bisection;
    for change in bisection.culprit.iter_mut().flat_map(|it| &mut it.changes).filter(|it| it.author.is_none()) {
        change.author = change.commit.as_deref().map(|hash| repository.author(hash)).transpose()?.flatten();
    }
    let is_unknown =
        bisection.culprit.as_ref().is_some_and(|it| catalog.payloads.iter().all(|known| known.name != it.payload));
    let unknown =
        is_unknown.then(|| "The lake lacks this commit. Run `onset ingest .`, and the incident names it too.".into());
    let notes = advice(&bisection, &incident).or(unknown).into_iter().collect();
    Ok(Bisected::new(&incident, bisection, notes))
}

/// The first-parent history that the incident's runs tested, oldest first. It is the default branch's, unless no run of
/// that shows the incident.
fn mainline(repository: &Repository, incident: &Incident, catalog: &Catalog) -> Result<Vec<Payload>> {
    let hits = before_recovery(incident).iter().filter(|seen| seen.hit).filter_map(|seen| seen.payload.as_deref());
    let hits = Vec::from_iter(hits.filter(|name| Payload::is_hash(name)));
    let Some(newest) = hits.last() else {
        bail!(
            "the runs of {} name no commit by its full hash; ingest them with `--payload COMMIT`, and this repository too",
            incident.id
        )
    };
    let default = repository.default_branch()?.map(|branch| repository.tip(&branch)).transpose()?.flatten();
    let mut commits = default.map(|tip| repository.first_parents(&tip)).transpose()?.unwrap_or_default();
    if !commits.iter().any(|commit| hits.contains(&&*commit.hash)) {
        let lacks = || format!("this repository lacks {newest:.10}, on which {} showed; fetch it", incident.id);
        commits = repository.first_parents(&repository.commit(newest)?.with_context(lacks)?)?;
    }
    let (remote, stored) =
        (repository.remote()?, FxHashMap::from_iter(catalog.payloads.iter().map(|it| (&it.name, it))));
    let payloads = commits.iter().map(|commit| Payload {
        name: commit.hash.clone(),
        changes: stored
            .get(&commit.hash)
            .and_then(|it| it.changes.clone())
            .or_else(|| Some(vec![commit.change(&remote)])),
        ..Payload::default()
    });
    Ok(payloads.collect())
}

/// `None` if it was told to stop.
fn attempt(
    worktree: &mut Worktree,
    commit: &str,
    incident: &Incident,
    request: &Request,
) -> Result<Option<(Try, Ran)>> {
    let moved = worktree.check_out(commit);
    if request.stop.is_asked() {
        return Ok(None);
    }
    let (moved, metric) = (moved?, incident.tests.first().and_then(TestChange::level).map(|level| level.name));
    let variables = [("ONSET_COMMIT", commit), ("ONSET_TEST", incident.lead())];
    let once = || shell::run(request.command, worktree.path(), &variables, &request.stop);
    let value_in = |ran: &Ran| match metric.as_deref()? {
        DURATION => ran.named_value(DURATION),
        name => ran.named_value(name).or_else(|| ran.last_value()),
    };
    let Some(mut ran) = once()? else { return Ok(None) };
    let is_timed = metric.as_deref() == Some(DURATION) && value_in(&ran).is_none();
    if is_timed && moved && ran.code == Some(0) {
        // The first run on a commit also builds it.
        let Some(again) = once()? else { return Ok(None) };
        ran = again;
    }
    let outcome = match ran.code {
        Some(0) => TryOutcome::Pass,
        Some(1..CANNOT_TELL) => TryOutcome::Fail,
        Some(CANNOT_TELL) => TryOutcome::CannotTell,
        code => {
            let how = code.map_or("was killed by a signal".into(), |code| format!("exited with {code}"));
            let hint = match code {
                Some(126 | 127) => {
                    "it runs in a fresh checkout, so name a script that is not committed by its absolute path"
                }
                _ => "if a crash is the failure, end the command with `|| exit 1`",
            };
            bail!("the command {how} on {commit:.10}, which stops the search; {hint}\n{}", ran.tail)
        }
    };
    let value = if is_timed { Some(ran.seconds) } else { value_in(&ran) }.filter(|_| outcome == TryOutcome::Pass);
    Ok(Some((Try { payload: commit.into(), at: Time::now(), outcome, value }, ran)))
}

/// What to do about a search that named no culprit.
fn advice(bisection: &Bisection, incident: &Incident) -> Option<String> {
    let metric = incident.tests.first().and_then(|lead| lead.metric.as_ref());
    let is_unmeasured = bisection.tried.iter().all(|it| it.values.is_empty());
    Some(match (bisection.progress, metric) {
        (Progress::Found, _) => return None,
        (Progress::Searching, _) => "The budget is spent. Run the same command again to go on.".into(),
        (Progress::OutsideTheCode, _) => {
            "If the command fails here for a reason of its own, mend that and add --restart. If not, look at dependencies \
             that are not pinned, services, certificates and the date."
                .into()
        }
        (Progress::NotReproduced, Some(metric)) if is_unmeasured => {
            format!("The command printed no value. Let it print `{}=NUMBER`, or fail if the value is bad.", metric.name)
        }
        (Progress::NotReproduced, _) => format!(
            "Check that the command runs {} as CI does. `onset bisect {}` says what to run in CI instead.",
            words::excerpt(incident.lead(), 80),
            incident.id
        ),
        (Progress::Untestable, _) => "Make the command build those commits, and add --restart if it stays the same.".into(),
    })
}

/// Keeps one command's tries in the lake, or in a file where the lake cannot be written.
struct Keeper<'a> {
    /// `None` once a write has failed.
    lake: Option<Lake>,
    file: PathBuf,
    ids: Vec<&'a String>,
    command: &'a str,
}

impl Keeper<'_> {
    /// From the place that has the newest.
    fn read(&self) -> Result<Vec<Try>> {
        let places = [self.lake.as_ref().map(searches).transpose()?.unwrap_or_default(), self.in_file()?];
        let tries = places.map(|it| it.tries(&self.ids, Some(self.command), None));
        Ok(tries.into_iter().max_by_key(|tries| tries.last().map(|it| it.at)).unwrap_or_default())
    }

    fn in_file(&self) -> Result<Searches> {
        let bytes = self.file.exists().then(|| fs::read(&self.file)).transpose();
        parsed(bytes.with_context(|| format!("cannot read {}", self.file.display()))?, &self.file)
    }

    fn write(&mut self, tries: &[Try], tell: impl Fn(Event)) -> Result<()> {
        let with_them = |mut searches: Searches| {
            searches.keep(&self.ids, self.command, tries);
            anyhow::Ok(serde_json::to_vec(&searches)?)
        };
        if let Some(lake) = &self.lake {
            let update = |stored| with_them(parsed(stored, &lake.state_path(TRIES))?).map(Some);
            let Err(cause) = restarting(|| lake.update_state(TRIES, update)) else { return Ok(()) };
            tell(Event::KeptLocally(&cause, &self.file));
            self.lake = None;
        }
        replace_file(self.file.parent().unwrap_or(&self.file), LOCAL_TRIES, &with_them(self.in_file()?)?)
    }
}
