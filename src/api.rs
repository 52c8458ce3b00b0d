//! The commands that a Rust program can call.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::cli::{Context, Selection, Terms};
use crate::config::Config;
use crate::ingest::{self, Options, RunFacts};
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
    pub fn open(folder: impl AsRef<Path>) -> Result<Lake> {
        let context = Context { config: Config::default(), named_lake: Some(folder.as_ref().to_owned()) };
        context.lake()?;
        Ok(Lake { context, as_of: None })
    }

    /// Takes the settings from an `onset.toml`, all but its `lake`.
    pub fn with_config(mut self, file: impl AsRef<Path>) -> Result<Lake> {
        self.context.config = Config::load(Some(file.as_ref()))?;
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
        let http = self.context.config.http.clone();
        let options = Options { quiet: true, run: Some(RunFacts::default()), horizon: None, http };
        render::value(&ingest::ingest(&self.context.lake()?, &sources, &options)?)
    }

    /// Finds the `incidents`, worst first.
    pub fn detect(&self) -> Result<Value> {
        let selection = Selection { as_of: self.as_of, ..Selection::default() };
        render::value(&selection.listing(&self.context.analyse(&selection)?, false))
    }

    /// Gives a payload or a commit its `verdict`: `ship`, `block` or `undecided`.
    pub fn gate(&self, payload: &str) -> Result<Value> {
        let terms = Terms { as_of: self.as_of, ..Terms::default() };
        render::value(&terms.ask(&self.context, |gate| gate.judge(payload))?)
    }
}
