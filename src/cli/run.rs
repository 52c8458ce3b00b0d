//! `onset run`: the nightly job.

use anyhow::{Context as _, Result};

use super::Exit;
use super::flags::time;
use super::notify::notify;
use super::output::{self, Output};
use super::pull::pull;
use super::report::{Destination, write};
use crate::analysis::report::{self, Report};
use crate::analysis::{Context, Selection, retention};
use crate::ingest::Refusal;
use crate::model::{State, Time, words};

/// The nightly job: pull, detect, write the dated report, and send a digest of what opened or recovered
#[derive(clap::Args)]
#[command(after_help = "\
The digest goes to the Slack-compatible webhook in $ONSET_WEBHOOK_URL, if that is set, and each owner's part to their own.

Examples:
  onset run
  onset run --config /etc/onset/onset.toml --quiet
  onset run --fail-on-regression")]
pub struct Args {
    #[command(flatten)]
    destination: Destination,
    /// Act as on this night: date the report by it, and hide later runs (UTC unless it has a zone)
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Time>,
    /// Exit with 1 if an incident is open
    #[arg(long)]
    fail_on_regression: bool,
    /// Show no progress, and do not print the report
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let (lake, date) = (context.lake()?, args.as_of.unwrap_or_else(Time::now));
    // A lake that `onset ingest` fills needs no sources.
    let refused = if context.config.sources.is_empty() && !lake.snapshot()?.is_empty() {
        vec![]
    } else {
        pull(context, date, args.quiet)?.refused
    };
    let dir = args.destination.dir(context);
    let report = round(context, (args.as_of, date), refused, |report| {
        write(report, &[&dir.join(date.date()), dir])?;
        if args.quiet { Ok(()) } else { args.output.print(report) }
    })?;
    Ok(if !report.refused.is_empty() {
        Exit::Error
    } else if args.fail_on_regression && report.listing.count(State::Open) > 0 {
        Exit::Found
    } else {
        Exit::Done
    })
}

/// Detects, has `publish` write the report, sends the digests, and expires old days.
pub fn round(
    context: &Context,
    (as_of, date): (Option<Time>, Time),
    refused: Vec<Refusal>,
    publish: impl FnOnce(&Report) -> Result<()>,
) -> Result<Report> {
    let lake = context.lake()?;
    // Jobs that run together then tell each piece of news once, and in order.
    let _turn = lake.take_turn()?;
    let analysis = context.analyse(&Selection::up_to(as_of), None)?;
    let report = report::nightly(context, &analysis, (as_of, date), refused, publish)?;
    // Expire days only after the digest is sent. If it fails, the next run must still find the incidents to report.
    notify(context, &analysis, &report, as_of).context("the digest was not sent, and the next run tries again")?;
    if let Some(days) = context.config.retention.days {
        let expired = retention::expire(&lake, &analysis, days, date)?;
        if expired > 0 {
            output::note(format_args!("Expired {}.", words::count(expired, "day")));
        }
    }
    Ok(report)
}
