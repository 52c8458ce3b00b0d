//! Drives the readers, and puts what they give into the lake: files in one write, and a service's answers as they come.

mod ci;
mod code_owners;
mod controller;
mod facts;
mod files;
mod folders;
mod git;
mod github;
mod hashes;
mod payload_runs;
mod progress;
mod prow;
mod remote;
mod reports;
mod rounds;
mod testgrid;
mod work;

use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::facts::RunFacts;
pub use self::github::pulled;
use self::work::Work;
use crate::config::{GitSource, HttpSettings, MetricSources, Source};
use crate::lake::{Lake, Tally};
use crate::model::{Time, mask};
use crate::source::Stop;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Show no progress, even on a terminal.
    pub quiet: bool,
    /// Each folder in a source is a run of its own.
    pub each_folder: bool,
    /// The run that test reports belong to. A CI system's environment fills its gaps. With `None`, reports are
    /// refused.
    pub run: Option<RunFacts>,
    /// Runs that started before this are left out.
    pub horizon: Option<Time>,
    pub http: HttpSettings,
    pub metrics: Arc<MetricSources>,
    /// Ends a pull early. What it has fetched is stored.
    pub stop: Stop,
}

/// Input of which nothing went into the lake.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Refusal {
    /// A file, a folder, or `ARCHIVE/MEMBER`.
    pub source: String,
    pub cause: String,
}

impl Refusal {
    fn new(source: &str, cause: &anyhow::Error) -> Refusal {
        Refusal { source: source.to_owned(), cause: format!("{cause:#}") }
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Outcome {
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub tally: Tally,
    pub refused: Vec<Refusal>,
    pub files_read: usize,
    /// Files in folders and archives that are no input.
    pub files_passed_over: usize,
    /// About files that were read. The lake's own are in `tally`.
    pub warnings: Vec<String>,
}

impl Outcome {
    fn add(&mut self, other: Outcome) {
        self.tally += other.tally;
        self.refused.extend(other.refused);
        self.files_read += other.files_read;
        self.files_passed_over += other.files_passed_over;
        self.warnings.extend(other.warnings);
    }

    /// Warnings and refusals may quote a name, a cell or a link.
    fn masked(mut self) -> Outcome {
        let refusals = self.refused.iter_mut().flat_map(|refusal| [&mut refusal.source, &mut refusal.cause]);
        refusals.chain(&mut self.warnings).chain(&mut self.tally.warnings).for_each(mask::in_place);
        self
    }
}

/// Bad input is refused file by file and listed in the outcome. An error means that the lake failed.
pub fn ingest(lake: &Lake, sources: &[Source], options: &Options) -> Result<Outcome> {
    let mut work = Work::new(lake, options)?;
    let mut prow = prow::Pulls::default();
    let mut github = github::Pulls::default();
    for source in sources.iter().take_while(|_| !options.stop.is_asked()) {
        match source {
            Source::Url { url, token_env } => remote::ingest(&mut work, url, token_env.as_deref())?,
            Source::Testgrid { url, jobs, token_env } => testgrid::ingest(&mut work, url, jobs, token_env.as_deref())?,
            Source::ReleaseController { url, token_env } => controller::ingest(&mut work, url, token_env.as_deref())?,
            Source::Files { path } if options.each_folder => {
                folders::ingest(&mut work, path, &options.run.clone().unwrap_or_default().of_saved_runs())?
            }
            Source::Files { path } => files::ingest(&mut work, path)?,
            Source::Git(source) => git::ingest(&mut work, source)?,
            Source::Github(source) => github.ingest(&mut work, source)?,
            Source::Prow(source) => prow.ingest(&mut work, source)?,
        }
        if source.is_remote() {
            work.save()?;
        }
    }
    Ok(prow.finish(lake, work.commit()?).masked())
}

/// The source that a path or URL on the command line stands for.
pub fn source_of(argument: &str) -> Source {
    if !argument.is_empty() && crate::source::git::is_repository(argument.as_ref()) {
        return Source::Git(GitSource { path: argument.into(), ..GitSource::default() });
    }
    if let Some(source) = prow::source_of(argument) {
        return Source::Prow(source);
    }
    remote::source_of(argument).unwrap_or_else(|| Source::Files { path: argument.into() })
}
