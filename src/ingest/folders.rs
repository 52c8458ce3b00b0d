//! `ingest --each-folder`: a folder of saved runs, each in a folder or an archive of its own.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};
use chrono::{DateTime, Utc};
use rayon::prelude::*;

use super::reports::{Reports, date_after_payload};
use super::work::Work;
use super::{Outcome, Refusal, RunFacts};
use crate::model::{Batch, Payload, Time, words};
use crate::source::metrics::Gauge;
use crate::source::{self, Format, Found};

/// How many runs are read before they are staged, which bounds the memory.
const RUNS_AT_ONCE: usize = 32;

/// The words of a name that may be a commit's hash.
pub fn hashes_in(name: &str) -> impl Iterator<Item = &str> {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.filter(|word| Payload::is_hash(word) || Payload::is_short_hash(word))
}

/// `facts` apply to all of the runs.
pub fn ingest(work: &mut Work, parent: &Path, facts: &RunFacts) -> Result<()> {
    let name = parent.display().to_string();
    let paths = match facts.job.as_ref().context("--each-folder needs --job NAME").and_then(|_| entries(parent)) {
        Ok(paths) => paths,
        Err(cause) => {
            work.refuse(&name, cause);
            return Ok(());
        }
    };
    let (lake, before, metrics) = (work.lake, work.judged(), &work.options.metrics);
    let payloads = lake.snapshot()?.bare_payloads()?;
    let mut undated = vec![];
    for paths in paths.chunks(RUNS_AT_ONCE) {
        let read: Vec<_> =
            paths.par_iter().map(|path| read_run(path, lake.path(), facts, &payloads, Gauge::new(metrics))).collect();
        for (path, run) in paths.iter().zip(read) {
            let SavedRun { batch, outcome, is_undated } = run?;
            undated.extend(is_undated.then_some(path));
            work.outcome.add(outcome);
            batch.map_or(Ok(()), |batch| work.keep(batch))?;
        }
    }
    if work.judged() == before {
        work.refuse(&name, anyhow!("none of its folders holds a test report"));
    }
    if let Some(first) = undated.first() {
        work.outcome.warnings.push(format!(
            "neither a report nor a commit in the lake dates {}, such as {}, so the time of the folder was taken",
            words::count(undated.len(), "run"),
            first.display()
        ));
    }
    Ok(())
}

fn entries(parent: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(parent).and_then(Iterator::collect::<Result<Vec<_>, _>>).context("cannot list it")?;
    let shown = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<PathBuf> = shown.map(fs::DirEntry::path).collect();
    paths.sort_unstable();
    Ok(paths)
}

struct SavedRun {
    batch: Option<Batch>,
    outcome: Outcome,
    is_undated: bool,
}

fn read_run(path: &Path, lake: &Path, facts: &RunFacts, payloads: &[Payload], gauge: Gauge) -> Result<SavedRun> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let id = [".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz"].iter().find_map(|end| file_name.strip_suffix(end));
    let id = id.filter(|_| !path.is_dir()).unwrap_or(&file_name);
    let commit = hashes_in(id).find_map(|hash| Payload::find(payloads, hash).ok()?);
    // A word of only digits is more often a build's number than a short hash.
    let likely = hashes_in(id).filter(|hash| hash.len() >= 40 || hash.contains(|it: char| it.is_ascii_alphabetic()));
    let payload = commit.map(|commit| &*commit.name).or(likely.max_by_key(|hash| hash.len())).map(str::to_lowercase);

    let mut reports =
        Reports::new(Some(RunFacts { id: Some(id.to_owned()), payload, is_saved: true, ..facts.clone() }), gauge);
    let (mut outcome, mut is_undated) = (Outcome::default(), false);
    reports.enter(&path.display().to_string());
    let refuse = |reports: &mut Reports, name: &str, cause: Error| {
        // A file that is refused whole is no run.
        if name != path.display().to_string() {
            reports.unreadable(name, &cause, name.ends_with(".zip"));
        }
        Refusal::new(name, &cause)
    };
    source::walk(path, lake, &mut |found| {
        match found {
            Found::Unreadable { name, cause } => outcome.refused.push(refuse(&mut reports, &name, cause)),
            Found::File { entry, named } => match (!named && reports.measure(&entry), source::sniff(&entry)) {
                (_, Ok(Some(Format::Report(_)))) if named => {
                    outcome.refused.push(Refusal::new(&entry.name, &anyhow!("it is in no run's folder")));
                }
                (_, Ok(Some(Format::Report(dialect)))) => reports.read(&entry, dialect),
                (is_log, Ok(_)) => outcome.files_passed_over += usize::from(!is_log),
                (_, Err(cause)) => outcome.refused.push(refuse(&mut reports, &entry.name, cause)),
            },
            Found::Other => outcome.files_passed_over += 1,
        }
        Ok(())
    })?;
    let mut batch = reports.finish(&mut outcome, |_| {
        is_undated = commit.is_none();
        let modified = || Some(DateTime::<Utc>::from(fs::metadata(path).ok()?.modified().ok()?).into());
        commit.map(|commit| commit.created_at).or_else(modified).unwrap_or_else(Time::now)
    });
    batch.iter_mut().for_each(|batch| date_after_payload(batch, payloads));
    Ok(SavedRun { batch, outcome, is_undated })
}
