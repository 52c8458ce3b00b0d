//! `onset pull`.

use anyhow::Result;

use super::Exit;
use super::ingest::tell;
use super::output::Output;
use super::signals::stoppable;
use crate::analysis::{self, Context};
use crate::config::Source;
use crate::ingest::Outcome;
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

/// Pulls until it is done or told to stop, and puts the warnings and refusals on standard error.
pub fn pull(context: &Context, now: Time, quiet: bool) -> Result<Outcome> {
    stoppable(context.config.sources.iter().any(Source::is_remote), |stop| {
        analysis::pull::pull(context, now, quiet, stop).inspect(tell)
    })
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let outcome = pull(context, Time::now(), args.quiet)?;
    args.output.print(&outcome)?;
    Ok(if outcome.refused.is_empty() { Exit::Done } else { Exit::Error })
}
