//! The options that `onset gate` and `onset payloads` share, and the gate that results from them.

use anyhow::{Context as _, Result};

use super::{Context, Inquiry, Question, free_in_background};
use crate::gate::Gate;
use crate::history::{self, View};
use crate::model::{Scope, Time};

/// What bears on a verdict, beside the lake and the configuration.
#[derive(Default)]
pub struct Terms {
    pub as_of: Option<Time>,
    /// Only jobs with these variants can block. For each dimension that they name, they replace the configuration's.
    pub variants: Vec<(String, String)>,
    /// Also block for what has been worse than in this release from the start.
    pub base_release: Option<String>,
}

impl Terms {
    /// Analyses the lake once, and calls `ask` with its gate. An empty lake is no error, but `warn` is told.
    pub fn ask<T>(
        self,
        context: &Context,
        warn: fn(String),
        ask: impl for<'a> FnOnce(&'a Gate<'a>) -> Result<T>,
    ) -> Result<T> {
        let lake = context.lake()?;
        let snapshot = lake.snapshot()?;
        let mut config = context.config.clone();
        let scope = &mut config.gate.variants.0;
        scope.extend(Scope::of(&self.variants).0);
        let pairs =
            scope.iter().flat_map(|(dimension, values)| values.iter().map(|it| (dimension.clone(), it.clone())));
        let view = View { variants: pairs.collect(), ..View::default() };
        if snapshot.has_runs() {
            history::check(&snapshot, &config, &view).context("the variants that can block")?;
        } else if snapshot.is_empty() {
            warn(context.empty_lake());
        }
        let question = Question { as_of: self.as_of, base_release: self.base_release };
        let inquiry = Inquiry { lake: &lake, snapshot: &snapshot, config: &config, question };
        let analysis = inquiry.for_gate()?;
        let answer = ask(&Gate::new(&analysis.gate_input(&snapshot, &config)?)?);
        free_in_background(analysis);
        answer
    }
}
