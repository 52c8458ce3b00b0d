//! `onset suspects`.

use anyhow::Result;

use super::Exit;
use super::flags::time;
use super::output::Output;
use crate::analysis::{Context, payload_suspects, suspects};
use crate::model::Time;

/// Rank the changes that may have caused an incident or a payload's failures, with the reasons
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  onset suspects 3f9a1c
  onset suspects 4.14.0-0.ci-2023-04-04-143533
  onset suspects 3f9a1c --as-of 2023-04-05T06:00Z --format markdown")]
pub struct Args {
    /// The incident's id, as `onset detect` shows it; or a payload or commit
    #[arg(value_name = "INCIDENT|PAYLOAD")]
    subject: String,
    /// Hide the runs started and the payloads created after this time (UTC unless it has a zone)
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Time>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    match payload_suspects::lineup(context, &args.subject, args.as_of)? {
        Some(lineup) => args.output.print(&lineup)?,
        None => args.output.print(&suspects::lineup(context, &args.subject, args.as_of)?)?,
    }
    Ok(Exit::Done)
}
