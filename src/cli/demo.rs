//! `onset demo`: write a synthetic history, ingest it and report on it.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use tempfile::TempDir;

use super::report::write;
use super::{Exit, output};
use crate::analysis::{Context, report};
use crate::config::{Config, Source};
use crate::render::view;
use crate::{demo, ingest};

const FOLDER: &str = "onset-demo";

const EXAMPLES: &str = "\
The input files, the lake and the report go into ./onset-demo, whatever ONSET_LAKE and ./onset.toml say.

Examples:
  onset demo
  onset demo --seed 7";

/// Try onset on a synthetic CI history with regressions planted in it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Decides the noise: which runs flake, and what else merges
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[arg(from_global)]
    lake: Option<PathBuf>,
    #[arg(from_global)]
    config: Option<PathBuf>,
}

/// Ignores `ONSET_LAKE` and `./onset.toml`, since the demo must neither depend on a real set-up nor write into one.
pub fn context(args: &Args) -> Result<Context> {
    let config = args.config.as_deref().map(|file| Config::load(Some(file))).transpose()?.unwrap_or_default();
    Ok(Context::new(config, Some(args.lake.clone().unwrap_or_else(|| Path::new(FOLDER).join("lake")))))
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let lake = context.lake()?;
    demo::clear(&lake)?;
    // Someone who names a lake expects nothing to be left anywhere else.
    let scratch = args.lake.map(|_| TempDir::new()).transpose().context("cannot make a temporary folder")?;
    let input = scratch.as_ref().map_or(Path::new(FOLDER), TempDir::path).join("input");
    let files: Vec<_> = demo::write(&input, args.seed)?.into_iter().map(|path| Source::Files { path }).collect();

    let outcome = ingest::ingest(&lake, &files, &ingest::Options::default())?;
    demo::claim(&lake)?;
    if let Some(refusal) = outcome.refused.first() {
        bail!("cannot read the demo's {}: {}", refusal.source, refusal.cause);
    }
    let folder = if scratch.is_some() && !lake.is_bucket() { lake.path() } else { Path::new(FOLDER) }.join("report");
    let listing = report::of_demo(context, |report| write(report, &[&folder]))?;
    output::show(&view::demo::document(args.seed, &outcome.tally, &listing, lake.path(), &folder))?;
    Ok(Exit::Done)
}
