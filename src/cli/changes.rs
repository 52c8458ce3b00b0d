//! `onset changes`: what merged between two times or payloads.

use anyhow::Result;

use super::Exit;
use super::flags::time;
use super::output::{self, Format, Output};
use crate::analysis::Context;
use crate::analysis::changes::{Question, changes};
use crate::model::Time;

const EXAMPLES: &str = "\
Examples:
  onset changes --from 2023-04-03 --to 2023-04-06
  onset changes --from 3f9a1c0 --to 8d27e4b
  onset changes --from 4.14.0-0.ci-2023-04-04-083533 --to 4.14.0-0.ci-2023-04-04-143533";

/// List the PRs, packages and images that changed between two times or payloads
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// After this time or payload. A payload keeps the list to its stream, and a date means its first moment in UTC
    #[arg(long, value_name = "TIME|PAYLOAD")]
    from: String,
    /// Up to and including this time or payload
    #[arg(long, value_name = "TIME|PAYLOAD")]
    to: String,
    /// Hide the payloads created after this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Time>,
    /// Only the payloads of this release
    #[arg(long, value_name = "RELEASE")]
    release: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let (from, to, release) = (&args.from, &args.to, args.release.as_deref());
    let range = changes(context, &Question { from, to, as_of: args.as_of, release })?;
    if args.output.format == Format::Csv {
        range.notes.iter().for_each(output::warn);
    }
    args.output.print(&range)?;
    Ok(Exit::Done)
}
