//! What every command starts from: the configuration and the lake.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use once_cell::sync::OnceCell;

use super::{Analysis, Inquiry, Question, Selection};
use crate::config::Config;
use crate::history::{self, View};
use crate::lake::{Lake, Snapshot};
use crate::model::{History, RunState};

const DEFAULT_LAKE: &str = "onset-lake";

#[derive(Default)]
pub struct Context {
    pub config: Config,
    /// The lake as the caller gave it. It overrides the configuration's.
    pub named_lake: Option<PathBuf>,
    opened: OnceCell<Lake>,
}

impl Context {
    pub fn new(config: Config, named_lake: Option<PathBuf>) -> Context {
        Context { config, named_lake, opened: OnceCell::new() }
    }

    pub fn lake_dir(&self) -> &Path {
        self.named_lake.as_deref().or(self.config.lake.as_deref()).unwrap_or(Path::new(DEFAULT_LAKE))
    }

    pub fn lake(&self) -> Result<Lake> {
        self.opened.get_or_try_init(|| Lake::open(self.lake_dir(), &self.config.http)).cloned()
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        self.lake()?.snapshot()
    }

    /// Loads the histories in view. If there are none, the error says why.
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

    /// Calls `answer` on the whole lake, after checking that the lake has the release and variants of `selection`.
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

    /// Runs the detector on the whole lake, whether or not it has stored findings.
    pub fn analyse(&self, selection: &Selection, base_release: Option<String>) -> Result<Analysis> {
        if base_release.is_some() {
            let base = View { release: base_release.clone(), ..View::default() };
            history::check(&self.snapshot()?, &self.config, &base).context("--base-release")?;
        }
        let _turn = self.lake()?.take_turn()?;
        let analysis = self.inquire(selection, base_release, |inquiry| inquiry.afresh())?;
        selection.check_owner(&analysis.owners, &analysis.histories)?;
        Ok(analysis)
    }

    pub fn require_runs(&self, snapshot: &Snapshot) -> Result<()> {
        ensure!(snapshot.has_runs(), self.empty_lake());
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

/// Frees an analysis on another thread. That takes long for a large history, and the answer need not wait for it.
pub fn free_in_background(analysis: Analysis) {
    rayon::spawn(|| drop(analysis));
}
