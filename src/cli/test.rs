//! `onset test`: one test on one screen.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};

use super::Exit;
use super::output::{self, Format, Output};
use super::selection::SelectionFlags;
use crate::analysis::Context;
use crate::analysis::test::{Lookup, Request, look_up};
use crate::model::DAY;

const EXAMPLES: &str = "\
Examples:
  onset test 'create sandboxes'
  onset test tests/test_cart.py::TestCart::test_add --by job
  onset test restart --split 2023-04-04T14:00Z --html restart.html";

/// Show one test: its verdict, rates by variant, duration, metrics, incidents and failures
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Any part of the test's name, in any case, or a pytest node id
    #[arg(value_name = "NAME")]
    name: String,
    /// Compare pass rate, duration and metrics before and after this time, payload or commit
    #[arg(long, value_name = "TIME|PAYLOAD")]
    split: Option<String>,
    /// Also write a page with its charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Split by these variant dimensions together, or by `job` [default: its incident's, else each alone]
    #[arg(long, value_name = "DIM,...", value_delimiter = ',')]
    by: Vec<String>,
    /// The length of a window, and of each side of --split
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(i64).range(1..=3660))]
    days: i64,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    ensure!(!args.name.trim().is_empty(), "the test's name is empty; give any part of it");
    ensure!(args.split.is_none() || args.output.format != Format::Csv, "--split has no CSV form; use --format json");
    let request = Request {
        name: &args.name,
        split: args.split.as_deref(),
        by: &args.by,
        window: args.days * DAY,
        charts: args.html.is_some(),
    };
    let dossier = match look_up(context, &args.selection.into(), &request)? {
        Lookup::One(dossier) => dossier,
        Lookup::Several(matches) => {
            args.output.print(&matches)?;
            ensure!(args.split.is_none() && args.html.is_none(), "--split and --html need a name that fits one test");
            return Ok(Exit::Done);
        }
    };
    args.output.print(&dossier)?;
    if let Some(file) = &args.html {
        fs::write(file, dossier.page()?).with_context(|| format!("cannot write {}", file.display()))?;
        output::note(format_args!("Wrote {}.", file.display()));
    }
    Ok(Exit::Done)
}
