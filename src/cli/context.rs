//! What every command starts from: the configuration and the lake.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::selection::Selection;
use crate::analysis::{self, Analysis, Question};
use crate::config::Config;
use crate::history::{self, View};
use crate::lake::{Lake, Snapshot};
use crate::model::{History, RunState, Time, words};

const DEFAULT_LAKE: &str = "onset-lake";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The lake's folder [default: $ONSET_LAKE, else the configuration's, else ./onset-lake]
    #[arg(long, global = true, value_name = "DIR")]
    lake: Option<PathBuf>,
    /// The configuration file [default: ./onset.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

pub struct Context {
    pub config: Config,
    /// The lake that `--lake` or `ONSET_LAKE` names.
    pub named_lake: Option<PathBuf>,
}

impl Context {
    pub fn new(globals: Globals) -> Result<Context> {
        let from_environment = || env::var_os("ONSET_LAKE").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        Ok(Context {
            config: Config::load(globals.config.as_deref())?,
            named_lake: globals.lake.or_else(from_environment),
        })
    }

    pub fn lake_dir(&self) -> &Path {
        self.named_lake.as_deref().or(self.config.lake.as_deref()).unwrap_or(Path::new(DEFAULT_LAKE))
    }

    pub fn lake(&self) -> Result<Lake> {
        Lake::open(self.lake_dir())
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        self.lake()?.snapshot()
    }

    /// The histories in view. If there are none, the error says why, and what there is instead.
    pub fn histories(&self, snapshot: &Snapshot, view: &View) -> Result<Vec<History>> {
        ensure!(!snapshot.files("runs").is_empty(), self.empty_lake());
        let histories = history::load(snapshot, &self.config, view)?;
        if !histories.is_empty() {
            return Ok(histories);
        }
        match snapshot.runs()?.iter().find(|stored| stored.run.state == RunState::Finished) {
            None => bail!(self.empty_lake()),
            Some(first) if view.as_of.is_some_and(|as_of| as_of < first.run.started_at) => {
                bail!("--as-of is before the first run, at {} UTC", first.run.started_at)
            }
            Some(_) => bail!("no finished run fits --as-of, --release and --variant together"),
        }
    }

    /// The incidents of the whole lake, after checking that the selection names things that it has.
    pub fn analyse(&self, selection: &Selection, base_release: Option<String>) -> Result<Analysis> {
        Ok(self.analysed(selection, base_release)?.1)
    }

    /// The same, with the snapshot that they were found in.
    pub fn analysed(&self, selection: &Selection, base_release: Option<String>) -> Result<(Snapshot, Analysis)> {
        let lake = self.lake()?;
        let snapshot = lake.snapshot()?;
        ensure!(!snapshot.files("runs").is_empty(), self.empty_lake());
        history::check(&snapshot, &self.config, &selection.view())?;
        let question = Question { as_of: selection.as_of, base_release };
        let analysis = analysis::analyse(&lake, &snapshot, &self.config, &question)?;
        Ok((snapshot, analysis))
    }

    /// What to tell someone whose lake has nothing to analyse.
    pub fn empty_lake(&self) -> String {
        format!(
            "the lake {} has no finished runs; add some with `onset ingest FILE`, or try `onset demo`",
            self.lake_dir().display()
        )
    }
}

pub fn now() -> Time {
    chrono::Utc::now().into()
}

/// A sentence for a history that is judged as of its newest run, if that is old.
pub fn age_note(history: &History) -> Option<String> {
    let age = now() - history.as_of;
    let of = history.release.as_ref().map(|release| format!(" of {release}")).unwrap_or_default();
    (age > History::OLD && !history.presubmits)
        .then(|| format!("The newest run{of} is {} old ({} UTC).", words::span(age), history.as_of))
}
