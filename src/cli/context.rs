//! What every command starts from: the configuration and the lake.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::selection::Selection;
use crate::analysis::{Analysis, Inquiry, Question};
use crate::config::Config;
use crate::history::{self, View};
use crate::lake::{Lake, Snapshot};
use crate::model::{History, RunState};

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
        self.require_runs(snapshot)?;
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

    /// Puts a question to the whole lake, after checking that the selection names things that it has.
    pub fn inquire<T>(
        &self,
        selection: &Selection,
        base_release: Option<String>,
        answer: impl FnOnce(&Inquiry) -> Result<T>,
    ) -> Result<T> {
        let lake = &self.lake()?;
        let snapshot = &lake.snapshot()?;
        self.require_runs(snapshot)?;
        history::check(snapshot, &self.config, &selection.view())?;
        let question = Question { as_of: selection.as_of, base_release };
        answer(&Inquiry { lake, snapshot, config: &self.config, question })
    }

    /// The incidents of the whole lake, found afresh.
    pub fn analyse(&self, selection: &Selection) -> Result<Analysis> {
        self.inquire(selection, None, |inquiry| inquiry.afresh())
    }

    pub fn require_runs(&self, snapshot: &Snapshot) -> Result<()> {
        ensure!(!snapshot.files("runs").is_empty(), self.empty_lake());
        Ok(())
    }

    /// What to tell someone whose lake has nothing to analyse.
    pub fn empty_lake(&self) -> String {
        format!(
            "the lake {} has no finished runs; add some with `onset ingest FILE`, or try `onset demo`",
            self.lake_dir().display()
        )
    }
}
