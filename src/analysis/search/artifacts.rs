//! Searches the files of Prow runs, a line at a time.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, ensure};
use globset::Glob;
use indicatif::ProgressBar;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Pattern, Place};
use crate::history::Chosen;
use crate::model::{Run, mask};
use crate::source::http::Client;
use crate::source::prow::{self, Artifact, Tree};
use crate::source::text;

const THREADS: usize = 16;
/// Runs are read in rounds of this many. If no run of a round can be listed, the remaining remote runs are not tried.
const ROUND: usize = 64;

/// The files to search.
pub struct Artifacts {
    glob: String,
    http: Arc<Client>,
}

/// What was read of the runs' files.
#[derive(Default, Serialize, JsonSchema)]
pub struct Scanned {
    pub glob: String,
    pub files: usize,
    /// Runs without a link to Prow.
    pub runs_not_in_prow: usize,
    /// Prow runs that have no such file.
    pub runs_without_files: usize,
    pub unread: Vec<Unread>,
}

/// A file that could not be read to its end, or a run whose files could not be listed.
#[derive(Serialize, JsonSchema)]
pub struct Unread {
    pub job: String,
    pub run_id: String,
    pub file: Option<String>,
    pub cause: String,
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.as_ref().map(|file| format!(", {file}")).unwrap_or_default();
        write!(f, "{} {}{file}: {}", self.job, self.run_id, self.cause)
    }
}

/// What one run's files hold.
#[derive(Default)]
pub(super) struct Read {
    pub files: usize,
    pub places: Vec<Place>,
    unread: Vec<Unread>,
    is_in_prow: bool,
    is_out_of_reach: bool,
}

impl Read {
    fn failed(run: &Run, cause: &Error) -> Read {
        Read { unread: vec![unread(run, None, cause)], is_in_prow: true, ..Read::default() }
    }
}

impl Artifacts {
    pub fn new(glob: String, http: Client) -> Result<Artifacts> {
        Glob::new(&glob).context("--artifacts")?;
        Ok(Artifacts { glob, http: Arc::new(http) })
    }

    /// The totals, and an entry for each of `runs`.
    pub(super) fn scan(&self, runs: &[Chosen], pattern: &Pattern) -> Result<(Scanned, Vec<Read>)> {
        ensure!(
            runs.iter().any(|chosen| link(&chosen.run).is_some()),
            "--artifacts reads the files of Prow runs, but none of the chosen runs has a link to Prow"
        );
        let pool = ThreadPoolBuilder::new().num_threads(THREADS).build()?;
        let progress = ProgressBar::new(runs.len() as u64);
        let (mut reads, mut is_down) = (Vec::new(), false);
        // Newest first, because buckets drop their old runs.
        for round in runs.rchunks(ROUND) {
            let read = |chosen: &Chosen| self.read(&chosen.run, pattern, is_down);
            let round: Vec<Read> = pool.install(|| round.par_iter().map(read).inspect(|_| progress.inc(1)).collect());
            is_down |= round.iter().all(|read| read.is_out_of_reach);
            reads.extend(round.into_iter().rev());
        }
        progress.finish_and_clear();
        let mut scanned = Scanned { glob: self.glob.clone(), ..Scanned::default() };
        for read in &mut reads {
            scanned.files += read.files;
            scanned.runs_not_in_prow += usize::from(!read.is_in_prow);
            scanned.runs_without_files += usize::from(read.is_in_prow && read.files == 0 && read.unread.is_empty());
            scanned.unread.append(&mut read.unread);
        }
        reads.reverse();
        Ok((scanned, reads))
    }

    fn read(&self, run: &Run, pattern: &Pattern, is_down: bool) -> Read {
        let Some(url) = link(run) else { return Read::default() };
        let tree = match Tree::at(url, self.http.clone()).with_context(|| format!("cannot open {url}")) {
            Ok(tree) if tree.is_remote() && !tree.is_one_run() => return Read::default(),
            Ok(tree) if tree.is_remote() && is_down => {
                return Read::failed(run, &anyhow!("not tried, after {ROUND} runs in a row could not be listed"));
            }
            Ok(tree) => tree,
            Err(cause) => return Read::failed(run, &cause),
        };
        let files = match tree.artifacts(&self.glob) {
            Ok(files) => files,
            Err(cause) => return Read { is_out_of_reach: tree.is_remote(), ..Read::failed(run, &cause) },
        };
        let mut read = Read { is_in_prow: true, ..Read::default() };
        for file in files {
            let mut place = Place { file: Some(file.name.clone()), ..Place::default() };
            match search(&file, pattern, &mut place) {
                Ok(()) => read.files += 1,
                Err(cause) => read.unread.push(unread(run, Some(file.name), &cause)),
            }
            read.places.extend((place.count > 0).then_some(place));
        }
        read
    }
}

/// The run's link, if it leads to Prow or to a folder on disk.
fn link(run: &Run) -> Option<&str> {
    run.url.as_deref().filter(|url| prow::is_link(url) || url.starts_with("file://") && url.ends_with('/'))
}

/// Counts the file's matches into `place`. If reading fails, the matches so far stay there.
fn search(file: &Artifact, pattern: &Pattern, place: &mut Place) -> Result<()> {
    let mut content = text::open(&file.open()?)?;
    let (mut buffer, mut number, mut in_key) = (String::new(), 0, false);
    while text::append_line(&mut content, b'\n', &mut buffer)? {
        let line = buffer.trim_end_matches(['\r', '\n']);
        number += 1;
        let count = pattern.count(line);
        if count > 0 && place.count == 0 {
            // Masking cannot recognise a single line from inside a private key.
            place.text = if in_key { "[masked]".into() } else { pattern.excerpt(line) };
            place.line = Some(number);
        }
        place.count += count;
        if line.contains("PRIVATE KEY") {
            in_key = line.rfind("-----BEGIN") > line.rfind("-----END");
        }
        buffer.clear();
    }
    Ok(())
}

fn unread(run: &Run, file: Option<String>, cause: &Error) -> Unread {
    let cause = mask::credentials(&format!("{cause:#}")).into_owned();
    Unread { job: run.job.clone(), run_id: run.id.clone(), file, cause }
}
