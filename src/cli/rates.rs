//! `onset rates`: pass rates over sliding windows.

use anyhow::Result;

use super::Exit;
use super::flags::{span, variant};
use super::output::{self, Output};
use super::selection::ListFlags;
use crate::analysis::Context;
use crate::analysis::against::compare;
use crate::analysis::levels::levels;
use crate::analysis::rates::{Question, rates};

/// Without `--limit`, people are shown every window of this many rows.
const SERIES: usize = 3;

const EXAMPLES: &str = "\
Examples:
  onset rates --by platform,network
  onset rates --test 'create sandboxes' --by platform,arch,network,upgrade,topology
  onset rates --test 'create sandboxes' --by job --window 3d --step 12h --format csv
  onset rates --variant featureset=techpreview --against featureset=default
  onset rates --metric disruption --variant network=ovn --against network=sdn";

/// Show pass rates or a metric over sliding windows, each against the window before or against other variants
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show every window of this test, or of those whose names contain the text [default: each test's newest window]
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    test: Option<String>,
    /// Show the median and percentiles of this metric, or of `duration`, instead of pass rates
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Split by these variant dimensions, or by `job`
    #[arg(long, value_name = "DIM,...", value_delimiter = ',')]
    by: Vec<String>,
    /// Compare the jobs of --variant with those that have this variant instead, and not with the past; may be repeated
    #[arg(long, value_name = "DIM=VALUE", value_parser = variant)]
    against: Vec<(String, String)>,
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
    selection: ListFlags,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let limit = args.output.most_rows(args.limit);
    let question = Question {
        test: args.test.as_deref(),
        by: &args.by,
        window: args.window,
        step: args.step,
        limit,
        detailed: if args.limit.is_some() { limit } else { SERIES },
    };
    if args.step.is_some() && args.test.is_none() {
        output::warn("--step has no effect without --test");
    }
    let selection = args.selection.into();
    if let Some(metric) = &args.metric {
        let levels = levels(context, &selection, (metric, &args.against), &question)?;
        args.output.warn_of_omitted(levels.omitted);
        args.output.print(&levels)?;
    } else if args.against.is_empty() {
        let rates = rates(context, &selection, &question)?;
        args.output.warn_of_omitted(rates.omitted);
        args.output.print(&rates)?;
    } else {
        let comparison = compare(context, &selection, &args.against, &question)?;
        args.output.warn_of_omitted(comparison.omitted);
        args.output.print(&comparison)?;
    }
    Ok(Exit::Done)
}
