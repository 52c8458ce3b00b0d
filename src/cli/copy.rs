//! `onset copy`: copy the lake to a folder or a bucket.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Exit, output};
use crate::analysis::Context;
use crate::lake::Lake;
use crate::model::words;

const EXAMPLES: &str = "\
Examples:
  onset copy s3://ci-results/onset --lake onset-lake
  onset copy snapshot --summary";

/// Copy the lake, with its incident ids and what was announced, to an empty folder or bucket
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A folder, s3://BUCKET/PATH or gs://BUCKET/PATH
    #[arg(value_name = "PLACE")]
    to: PathBuf,
    /// Leave out the table `results`. The copy is far smaller, has no durations, and cannot be added to
    #[arg(long)]
    summary: bool,
}

pub fn run(Args { to, summary }: Args, context: &Context) -> Result<Exit> {
    ensure!(!context.snapshot()?.is_empty(), context.empty_lake());
    let files = context.lake()?.copy(&Lake::open(&to, &context.config.http)?, summary)?;
    output::note(format_args!("Copied {} to {}.", words::count(files, "file"), to.display()));
    Ok(Exit::Done)
}
