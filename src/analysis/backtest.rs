//! Loads the histories that `onset backtest` scores the detector on.

use anyhow::{Result, ensure};

use super::{Context, Selection};
use crate::history::View;
use crate::model::History;

pub struct Input {
    /// The selected runs of merged code, with their durations. Never empty.
    pub histories: Vec<History>,
    /// Whether the selection also had runs of pull requests.
    pub omits_presubmits: bool,
}

impl Input {
    pub fn load(context: &Context, selection: &Selection) -> Result<Input> {
        let all =
            context.histories(&context.snapshot()?, &View { durations: true, metrics: true, ..selection.view() })?;
        let (presubmits, histories): (Vec<_>, Vec<_>) = all.into_iter().partition(|history| history.presubmits);
        ensure!(
            !histories.is_empty(),
            "every run in view tests a pull request, and a backtest needs runs of merged code"
        );
        Ok(Input { histories, omits_presubmits: !presubmits.is_empty() })
    }
}
