//! `onset pull`.

use anyhow::{Result, ensure};

use super::Exit;
use super::context::Context;
use super::ingest::tell;
use super::output::Output;
use crate::analysis::retention;
use crate::ingest::{self, Options, Outcome};
use crate::model::Time;

/// Ingest what is new in every source of the configuration
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  onset pull
  onset pull --config ci/onset.toml")]
pub struct Args {
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let outcome = pull(context, Time::now(), args.quiet)?;
    args.output.print(&outcome)?;
    Ok(if outcome.refused.is_empty() { Exit::Done } else { Exit::Error })
}

/// Leaves out the days that retention would delete again.
pub fn pull(context: &Context, now: Time, quiet: bool) -> Result<Outcome> {
    let (lake, config) = (context.lake()?, &context.config);
    ensure!(
        !config.sources.is_empty(),
        "there is nothing to pull: add [[sources]] to onset.toml (`onset init` writes one), or name another file with \
         --config; JUnit reports go in through `onset ingest`"
    );
    let horizon = config.retention.days.map(|days| retention::horizon(&lake, days, now)).transpose()?.flatten();
    let outcome =
        ingest::ingest(&lake, &config.sources, &Options { quiet, run: None, horizon, http: config.http.clone() })?;
    tell(&outcome);
    Ok(outcome)
}
