//! Ingest, detect and gate, for Rust programs and for the command line.
//!
//! The functions take every option and return typed results. [`Lake`], the public API, calls them with the defaults and
//! returns JSON.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::analysis::{Context, Listing, Selection, Terms, free_in_background};
use crate::config::{Config, Source};
use crate::gate::Verdict;
use crate::ingest::{self, Options, Outcome, RunFacts};
use crate::lake::restarting;
use crate::model::Time;
use crate::{render, source};

/// A folder of test results and changes, and the settings to read it with.
///
/// [`ingest`](Lake::ingest), [`detect`](Lake::detect) and [`gate`](Lake::gate) do what the commands of those names do
/// without flags, and return what those print with `--format json`. Keys may be added while `schema` stays the same.
pub struct Lake {
    context: Context,
    as_of: Option<Time>,
}

impl Lake {
    /// With the default settings. A missing or empty folder is an empty lake, and one that holds anything else an error.
    /// An `s3://` or `gs://` URL opens a lake in a bucket.
    pub fn open(folder: impl AsRef<Path>) -> Result<Lake> {
        let context = Context::new(Config::default(), Some(folder.as_ref().to_owned()));
        context.lake()?;
        Ok(Lake { context, as_of: None })
    }

    /// Takes the settings from an `onset.toml`, all but its `lake`.
    pub fn with_config(mut self, file: impl AsRef<Path>) -> Result<Lake> {
        self.context = Context::new(Config::load(Some(file.as_ref()))?, self.context.named_lake);
        Ok(self)
    }

    /// Hides from questions what came after a time such as `2023-04-05T06:00Z`, as `--as-of` does.
    pub fn as_of(self, time: &str) -> Result<Lake> {
        Ok(Lake { as_of: Some(source::parse_time(time)?), ..self })
    }

    /// Reads files, folders, archives, git repositories and URLs into the lake. Bad input is no error: it is listed
    /// under `refused`, and the rest goes in.
    pub fn ingest(&self, sources: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Value> {
        let sources: Vec<_> = sources.into_iter().map(|source| ingest::source_of(source.as_ref())).collect();
        let options = Options { quiet: true, run: Some(RunFacts::default()), ..Options::default() };
        render::value(&ingest(&self.context, &sources, options)?)
    }

    /// Finds the `incidents`, worst first.
    pub fn detect(&self) -> Result<Value> {
        render::value(&restarting(|| detect(&self.context, &Selection::up_to(self.as_of), None, false))?)
    }

    /// Gives a payload or a commit its `verdict`: `ship`, `block` or `undecided`.
    pub fn gate(&self, payload: &str) -> Result<Value> {
        let terms = || Terms { as_of: self.as_of, ..Terms::default() };
        let warn = |warning: String| _ = writeln!(io::stderr(), "warning: {}", render::harmless(&warning));
        render::value(&restarting(|| gate(&self.context, payload, terms(), warn))?)
    }
}

/// Reads the sources into the lake. The settings for HTTP and for metrics come from the configuration.
pub fn ingest(context: &Context, sources: &[Source], options: Options) -> Result<Outcome> {
    let options =
        Options { http: context.config.http.clone(), metrics: context.config.metric_sources.clone(), ..options };
    ingest::ingest(&context.lake()?, sources, &options)
}

/// Runs the detector and lists the selected incidents. `all_time` also lists those that ended long ago.
pub fn detect(
    context: &Context,
    selection: &Selection,
    base_release: Option<String>,
    all_time: bool,
) -> Result<Listing> {
    let analysis = context.analyse(selection, base_release)?;
    let listing = Listing::new(&analysis, selection, all_time);
    free_in_background(analysis);
    Ok(listing)
}

/// Judges one payload or commit. `warn` is told if the lake is empty.
pub fn gate(context: &Context, payload: &str, terms: Terms, warn: fn(String)) -> Result<Verdict> {
    terms.ask(context, warn, |gate| gate.judge(payload))
}
