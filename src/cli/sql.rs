//! `onset sql`: read-only SQL over the lake.

use anyhow::Result;

use super::Exit;
use super::output::{self, Output};
use crate::analysis::{Context, sql};

const EXAMPLES: &str = "\
Examples:
  onset sql flakiest-tests
  onset sql 'DESCRIBE results'
  onset sql \"SELECT variant_platform, count(*) FROM results WHERE status = 'fail' GROUP BY ALL\"";

/// Run read-only SQL over the views results, runs, metrics, payloads and changes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// One SELECT in DuckDB's dialect, or flakiest-tests, slowest-tests, job-pass-rates or payload-acceptance
    #[arg(allow_hyphen_values = true)]
    query: String,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    args.output.print(&sql::answer(context, &args.query, output::warn)?)?;
    Ok(Exit::Done)
}
