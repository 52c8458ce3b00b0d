//! The result of `onset pull`: what was new in the configuration's sources.

use anyhow::{Result, ensure};

use super::{Context, retention};
use crate::ingest::{self, Options, Outcome};
use crate::model::Time;
use crate::source::Stop;

/// Ingests every source, but leaves out the days that retention would delete again.
pub fn pull(context: &Context, now: Time, quiet: bool, stop: Stop) -> Result<Outcome> {
    let (lake, config) = (context.lake()?, &context.config);
    ensure!(
        !config.sources.is_empty(),
        "there is nothing to pull: add [[sources]] to onset.toml (`onset init` writes one), or name another file with \
         --config; JUnit reports go in through `onset ingest`"
    );
    let horizon = config.retention.days.map(|days| retention::horizon(&lake, days, now)).transpose()?.flatten();
    ingest::ingest(
        &lake,
        &config.sources,
        &Options {
            quiet,
            horizon,
            stop,
            http: config.http.clone(),
            metrics: config.metric_sources.clone(),
            ..Options::default()
        },
    )
}
