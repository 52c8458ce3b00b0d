//! `onset rates`: pass rates over sliding windows.

use anyhow::Result;

use super::Exit;
use super::output::{self, Format, Output};
use super::selection::SelectionFlags;
use crate::analysis::Context;
use crate::analysis::rates::{Question, rates};
use crate::model::{DAY, words};

/// Without `--limit`, people are shown this many rows, and every window of the first `SERIES` of them.
const ROWS: usize = 20;
const SERIES: usize = 3;

const EXAMPLES: &str = "\
Examples:
  onset rates --by platform,network
  onset rates --test 'create sandboxes' --by platform,arch,network,upgrade,topology
  onset rates --test 'create sandboxes' --by job --window 3d --step 12h --format csv";

/// Show pass rates over sliding windows, each against the window before
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show every window of this test, or of those whose names contain the text [default: each test's newest window]
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    test: Option<String>,
    /// Split by these variant dimensions, or by `job`
    #[arg(long, value_name = "DIM,...", value_delimiter = ',')]
    by: Vec<String>,
    /// The length of a window
    #[arg(long, value_name = "SPAN", default_value = "7d", value_parser = span)]
    window: i64,
    /// How far each window of --test lies from the next [default: 1d, or the window if that is shorter]
    #[arg(long, value_name = "SPAN", value_parser = span)]
    step: Option<i64>,
    /// Show at most this many tests and variants; 0 for all [default: 20, but all in JSON and CSV]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let for_people = matches!(args.output.format, Format::Table | Format::Markdown);
    let limit = args.limit.or(for_people.then_some(ROWS)).filter(|&limit| limit > 0).unwrap_or(usize::MAX);
    let question = Question {
        test: args.test.as_deref(),
        by: &args.by,
        window: args.window,
        step: args.step,
        limit,
        detailed: if args.limit.is_some() { limit } else { SERIES },
    };
    let rates = rates(context, &args.selection.into(), &question)?;
    if args.step.is_some() && args.test.is_none() {
        output::warn("--step has no effect without --test");
    }
    if rates.omitted > 0 && args.output.format == Format::Csv {
        output::warn(format_args!("--limit left out {} more", words::thousands(rates.omitted)));
    }
    args.output.print(&rates)?;
    Ok(Exit::Done)
}

fn span(text: &str) -> Result<i64, String> {
    let seconds = humantime::parse_duration(text).map_err(|error| format!("{error}; try 7d or 12h"))?.as_secs();
    let millis = i64::try_from(seconds).unwrap_or(i64::MAX).saturating_mul(1000);
    if (60_000..=3660 * DAY).contains(&millis) { Ok(millis) } else { Err("expected from a minute to ten years".into()) }
}
