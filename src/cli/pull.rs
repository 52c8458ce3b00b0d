//! `onset pull`.

use anyhow::Result;

use super::Exit;
use super::ingest::tell;
use super::output::Output;
use crate::analysis::Context;
use crate::analysis::pull::pull;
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
    tell(&outcome);
    args.output.print(&outcome)?;
    Ok(if outcome.refused.is_empty() { Exit::Done } else { Exit::Error })
}
