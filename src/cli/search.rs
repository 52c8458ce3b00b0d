//! `onset search`: has this happened elsewhere?

use std::num::NonZeroUsize;

use anyhow::{Result, bail, ensure};

use super::Exit;
use super::context::Context;
use super::output::{self, Format, Output};
use super::selection::Selection;
use crate::analysis::search::{self, Artifacts, Pattern, Query};
use crate::history;
use crate::model::{mask, words};
use crate::render::view::search::Search;
use crate::source::Since;
use crate::source::http::Client;

const EXAMPLES: &str = "\
Examples:
  onset search 'waiting for OVS port binding'
  onset search --regex 'dial tcp .*: i/o timeout' --variant platform=gcp
  onset search 'Linux version' --artifacts '*/journal*' --min-count 2 --since 3d";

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
    /// Only runs started since this time, or in a span such as 3d before --as-of or the newest chosen run
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<Since>,
    /// Show at most this many jobs, tests and runs; 0 for all. JSON and CSV have all
    #[arg(long, value_name = "N", default_value_t = 5)]
    limit: usize,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let artifacts = args.artifacts.map(|glob| Artifacts::new(glob, Client::new(&context.config.http))).transpose()?;
    let query = Query { pattern: Pattern::new(&args.text, args.regex)?, min_count: args.min_count.get(), artifacts };
    let snapshot = context.snapshot()?;
    context.require_runs(&snapshot)?;
    let mut runs = history::choose(&snapshot, &context.config, &args.selection.view())?;
    let end = args.selection.as_of.or(runs.last().map(|chosen| chosen.run.started_at)).unwrap_or_default();
    runs.retain(|chosen| args.since.is_none_or(|since| chosen.run.started_at >= since.before(end)));
    let (Some(first), Some(last)) = (runs.first(), runs.last()) else {
        bail!("no finished run fits --since, --as-of, --release and --variant together")
    };
    let result = Search {
        text: mask::credentials(&args.text).into_owned(),
        regex: args.regex,
        min_count: query.min_count,
        from: first.run.started_at,
        to: last.run.started_at,
        findings: search::search(snapshot, &context.config, &runs, &query)?,
        limit: if args.limit == 0 { usize::MAX } else { args.limit },
    };
    args.output.print(&result)?;
    let unread = result.findings.artifacts.as_ref().map_or(&[][..], |scanned| &scanned.unread);
    if args.output.format == Format::Csv {
        let (blank, all) = (result.findings.runs_without_text, words::count(runs.len(), "run"));
        output::note(format_args!("{} of {all} had no text to search.", words::thousands(blank)));
        unread.iter().for_each(output::warn);
    }
    ensure!(unread.is_empty(), "some artifacts could not be read, so more runs may match");
    Ok(Exit::Done)
}

fn since(text: &str) -> Result<Since, &'static str> {
    Since::parse(text).map_err(|_| "expected a span such as 3d, or a time")
}
