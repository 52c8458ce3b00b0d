//! Pulls what is new from a Prow tree.

mod memory;
mod pull;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Error, Result, anyhow, bail};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use self::memory::{Memory, Note, Notes};
use self::pull::{Pull, Visit};
use super::work::Work;
use super::{Outcome, files};
use crate::config::ProwSource;
use crate::lake::Lake;
use crate::model::{Time, words};
use crate::source::prow::{self, Candidate, Jobs, Tree};
use crate::source::{self, Found, parse_since};

const THREADS: usize = 16;
/// How many runs are fetched before they are stored.
const ROUND: usize = 64;
/// How far back a pull from a bucket reaches, unless it is told.
const DEFAULT_SINCE: &str = "30d";

/// The source that a command-line argument stands for, if it is Prow's.
pub fn source_of(argument: &str) -> Option<ProwSource> {
    if prow::is_link(argument) {
        return Some(ProwSource { url: Some(argument.to_owned()), ..ProwSource::default() });
    }
    prow::holds_runs(Path::new(argument)).then(|| ProwSource { path: Some(argument.into()), ..ProwSource::default() })
}

/// The pulls of one ingest.
#[derive(Default)]
pub struct Pulls {
    notes: Notes,
    /// Runs that were not read again.
    known: u64,
    /// Each warning, with the runs that it is about. The same warning tends to recur in many runs.
    warnings: BTreeMap<String, Vec<String>>,
}

impl Pulls {
    pub fn ingest(&mut self, work: &mut Work, source: &ProwSource) -> Result<()> {
        let name = source.to_string();
        let (tree, jobs, since) = match open(work, source) {
            Ok(opened) => opened,
            Err(cause) => {
                work.refuse(&name, cause);
                return Ok(());
            }
        };
        let pool = ThreadPoolBuilder::new().num_threads(THREADS).build()?;
        let (finds, memory) = (pool.install(|| tree.search(&jobs)), Memory::load(work.lake)?);
        let pull = Pull { tree: &tree, jobs: &jobs, since, memory: &memory, metrics: &work.options.metrics };
        let mut runs = pool.install(|| pull.without_old_ids(&finds.runs));
        // A run that keeps failing must not use up a pull's time before the others are asked for.
        runs.sort_by_key(|run| matches!(memory.note(run), Some(Note::Open | Note::Damaged { .. })));
        let (mut old, mut in_reach) = (finds.runs.len() - runs.len(), finds.failures.len());
        finds.failures.into_iter().for_each(|(folder, cause)| work.refuse(&folder, cause));
        for (done, round) in (1..).map(|rounds| rounds * ROUND).zip(runs.chunks(ROUND)) {
            let visits: Vec<_> = pool.install(|| round.par_iter().map(|run| pull.visit(run)).collect());
            let has_failed = visits.iter().all(|visit| matches!(visit, Visit::Failed(_, Note::Open)));
            for (run, visit) in round.iter().zip(visits) {
                old += usize::from(matches!(visit, Visit::Old(_)));
                in_reach += usize::from(matches!(visit, Visit::Known | Visit::Read(..) | Visit::Failed(..)));
                self.take(work, &pull, run, visit)?;
            }
            if work.is_stopping() {
                return Ok(());
            }
            if tree.is_remote() {
                self.save(work)?;
            }
            if has_failed
                && done < runs.len()
                && let Err(cause) = tree.check(round[0])
            {
                work.give_up(&name, &words::count(runs.len() - done, "run"), cause);
                break;
            }
        }
        let is_news =
            in_reach == 0 || source.since.is_none() && finds.runs.iter().all(|run| memory.note(run).is_none());
        if let Some(since) = since.filter(|_| old > 0 && is_news) {
            let (old, day) = (words::count(old, "run"), since.date());
            work.outcome.warnings.push(format!("{name}: left out {old} from before {day}; `since` sets that bound"));
        } else if in_reach == 0 {
            let of =
                if source.jobs.is_empty() { "".into() } else { format!(" of {}", words::list(&source.jobs, "or")) };
            work.refuse(&name, anyhow!("it holds no Prow run{of}"));
        }
        finds.strays.iter().try_for_each(|path| take_stray(work, Path::new(path)))
    }

    fn take(&mut self, work: &mut Work, pull: &Pull, run: &Candidate, visit: Visit) -> Result<()> {
        let (name, before) = (pull.tree.name(run), pull.memory.note(run));
        let refuse = |work: &mut Work, cause: Error, note: &Note| {
            // The user cannot repair a file in the bucket, so it must not fail every night's pull.
            if pull.tree.is_remote() && *note != Note::Open && before == Some(note) {
                work.outcome.warnings.push(format!("{name} still has a damaged file: {cause:#}"));
            } else {
                work.refuse(&name, cause);
            }
        };
        match visit {
            Visit::Known => self.known += 1,
            Visit::Old(start) if before.is_none() => self.notes.set(run, Note::Old { start }),
            Visit::Old(_) | Visit::OtherJob | Visit::Empty => {}
            // Its downloads were cut off. It is noted, since it may be what the pull was stuck on.
            Visit::Read(results, Note::Open) if work.is_stopping() && !results.faults.is_empty() => {
                self.notes.set(run, Note::Open)
            }
            Visit::Read(results, note) => {
                work.unit(&name, |_, emit| emit(results.batch).map(|()| Vec::new()))?;
                for warning in results.warnings {
                    self.warnings.entry(warning).or_default().push(name.clone());
                }
                work.outcome.files_read += results.reports;
                for fault in &results.faults {
                    refuse(work, anyhow!("{:#}; the rest of the run went in", fault.cause()), &note);
                }
                self.notes.set(run, note);
            }
            Visit::Failed(cause, note) => {
                refuse(work, cause, &note);
                self.notes.set(run, note);
            }
        }
        Ok(())
    }

    /// Stores the runs that have been read, and then remembers them.
    fn save(&mut self, work: &mut Work) -> Result<()> {
        if self.notes.is_empty() {
            return Ok(());
        }
        work.save()?;
        self.remember(work.lake, &mut work.outcome);
        Ok(())
    }

    fn remember(&mut self, lake: &Lake, outcome: &mut Outcome) {
        if let Err(error) = std::mem::take(&mut self.notes).save(lake) {
            outcome.warnings.push(format!("the next pull will read Prow's runs again: {error:#}"));
        }
    }

    /// Remembers the runs, now that the lake has them.
    pub fn finish(mut self, lake: &Lake, mut outcome: Outcome) -> Outcome {
        outcome.tally.runs_known += self.known;
        outcome.warnings.extend(self.warnings.iter().map(|(warning, runs)| match runs.len() - 1 {
            0 => format!("{}: {warning}", runs[0]),
            more => format!("{}: {warning} (and in {})", runs[0], words::count(more, "other run")),
        }));
        self.remember(lake, &mut outcome);
        outcome
    }
}

fn open(work: &Work, source: &ProwSource) -> Result<(Tree, Jobs, Option<Time>)> {
    let tree = match (&source.url, &source.path) {
        (Some(url), None) => Tree::at(url, work.http.clone())?,
        (None, Some(path)) => Tree::on_disk(path)?,
        _ => bail!("give either `url` or `path`"),
    };
    let default = (tree.is_remote() && !tree.is_one_run()).then_some(DEFAULT_SINCE);
    let since = source.since.as_deref().or(default).map(parse_since).transpose()?;
    Ok((tree, Jobs::new(&source.jobs)?, since.max(work.options.horizon)))
}

/// Other input may lie beside the runs.
fn take_stray(work: &mut Work, path: &Path) -> Result<()> {
    source::walk(path, work.lake.path(), &mut |found| match found {
        Found::File { entry, .. } => files::take(work, Found::File { entry, named: false }),
        other => files::take(work, other),
    })
}
