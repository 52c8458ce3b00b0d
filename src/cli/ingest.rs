//! `onset ingest`: read files into the lake.

use anyhow::Result;

use super::Exit;
use super::context::Context;
use super::output::{self, Output};
use crate::ingest::{self, Options};

const EXAMPLES: &str = "\
Examples:
  onset ingest results.csv changes.csv
  onset ingest testgrid.tar.xz payloads/";

/// Read test results and changelogs into the lake
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files, folders or archives: tables of results or changes (CSV, TSV, JSON Lines, Parquet), TestGrid tables and
    /// release-controller JSON. The content tells the format
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let sources: Vec<_> = args.sources.iter().map(|source| ingest::source_of(source)).collect();
    let outcome =
        ingest::ingest(&context.lake()?, &sources, &Options { quiet: args.quiet, http: context.config.http.clone() })?;
    outcome.warnings.iter().chain(&outcome.tally.warnings).for_each(output::warn);
    for refusal in &outcome.refused {
        output::note(format_args!("error: refused {}: {}", refusal.source, refusal.cause));
    }
    args.output.print(&outcome)?;
    Ok(if outcome.refused.is_empty() { Exit::Done } else { Exit::Error })
}
