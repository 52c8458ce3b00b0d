//! `onset search`: has this happened elsewhere?

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};

use super::Exit;
use super::output::{self, Format, Output};
use super::selection::SelectionFlags;
use crate::analysis::Context;
use crate::analysis::search::{Question, search};
use crate::model::words;
use crate::source::Since;

const EXAMPLES: &str = "\
Examples:
  onset search 'waiting for OVS port binding'
  onset search --regex 'dial tcp .*: i/o timeout' --variant platform=gcp
  onset search 'Linux version' --artifacts '*/journal*' --min-count 2 --per-file --since 3d";

/// Find the runs whose failure messages or log files hold a text: how often, where and since when
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to look for, in any case
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// TEXT is a regular expression, in which case matters unless it starts with (?i)
    #[arg(long)]
    regex: bool,
    /// Also read these files of each Prow run, by their path from its folder; `*` matches `/` too
    #[arg(long, value_name = "GLOB")]
    artifacts: Option<String>,
    /// Only runs that have the text at least this many times
    #[arg(long, value_name = "N", default_value = "1")]
    min_count: NonZeroUsize,
    /// Count each file or message alone, so that two nodes' one boot is not one node's two
    #[arg(long)]
    per_file: bool,
    /// Only runs started since this time, or in a span such as 3d before --as-of or the newest chosen run
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<Since>,
    /// Show at most this many jobs, tests and runs; 0 for all. JSON and CSV have all
    #[arg(long, value_name = "N", default_value_t = 5)]
    limit: usize,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let question = Question {
        text: &args.text,
        regex: args.regex,
        artifacts: args.artifacts.as_deref(),
        min_count: args.min_count.get(),
        per_file: args.per_file,
        since: args.since,
        limit: if args.limit == 0 { usize::MAX } else { args.limit },
    };
    let result = search(context, &args.selection.into(), &question)?;
    args.output.print(&result)?;
    let unread = result.found.artifacts.as_ref().map_or(&[][..], |scanned| &scanned.unread);
    if args.output.format == Format::Csv {
        let (blank, all) = (result.found.runs_without_text, words::count(result.found.total.runs, "run"));
        output::note(format_args!("{} of {all} had no text to search.", words::thousands(blank)));
        unread.iter().for_each(output::warn);
    }
    ensure!(unread.is_empty(), "some artifacts could not be read, so more runs may match");
    Ok(Exit::Done)
}

fn since(text: &str) -> Result<Since, &'static str> {
    Since::parse(text).map_err(|_| "expected a span such as 3d, or a time")
}
