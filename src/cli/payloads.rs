//! `onset payloads`.

use anyhow::Result;

use super::Exit;
use super::gate::TermsFlags;
use super::output::{self, Output};
use crate::analysis::Context;
use crate::analysis::payloads::{Filter, payloads};

/// List each stream's payloads with their verdicts, and the last one fit to ship
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  onset payloads
  onset payloads --stream 4.14.0-0.nightly --limit 10
  onset payloads --release 4.14 --format json")]
pub struct Args {
    /// Only this stream
    #[arg(long, value_name = "STREAM")]
    stream: Option<String>,
    /// Only this release
    #[arg(long, value_name = "RELEASE")]
    release: Option<String>,
    /// List only each stream's newest payloads
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    #[command(flatten)]
    terms: TermsFlags,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let filter = Filter { release: args.release, stream: args.stream, limit: args.limit.map(|limit| limit as usize) };
    args.output.print(&payloads(context, args.terms.into(), &filter, output::warn)?)?;
    Ok(Exit::Done)
}
