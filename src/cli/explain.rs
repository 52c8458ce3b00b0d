//! `onset explain`.

use anyhow::Result;

use super::Exit;
use super::flags::{time, variant};
use super::output::Output;
use crate::analysis::Context;
use crate::analysis::explain::explain;
use crate::analysis::subject::Request;
use crate::ingest::RunFacts;
use crate::model::Time;

const FOR_FILES: &str = "For test reports (inside CI, found by themselves)";

/// Say of each failure in a run whether it is new, or known from an incident, a flake, a quarantine or main
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  onset explain 1643262215488409600
  onset explain 42 --job unit
  onset explain junit.xml --job e2e-gcp-ovn --fail-on-new")]
pub struct Args {
    /// A run's id or link; or a test report, or a folder or archive of them, which is not ingested
    run: String,
    /// The run's job
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// Judge it against this release
    #[arg(long, value_name = "RELEASE")]
    release: Option<String>,
    /// Hide the runs started and the payloads created after this time (UTC unless it has a zone)
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Time>,
    /// Exit with 1 if a failure is new, or the run does not show that its tests pass, as when it lacks some
    #[arg(long)]
    fail_on_new: bool,
    /// The tests that the run lacks are gone on purpose
    #[arg(long)]
    accept: bool,
    #[command(flatten)]
    output: Output,
    /// A variant of the run, such as platform=gcp; may be repeated
    #[arg(long = "variant", value_name = "DIM=VALUE", value_parser = variant, help_heading = FOR_FILES)]
    variants: Vec<(String, String)>,
    /// When it began [default: the report's time outside CI, else --as-of, else now]
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = FOR_FILES)]
    started_at: Option<Time>,
    /// The payload or commit that it tested
    #[arg(long, value_name = "NAME", help_heading = FOR_FILES)]
    payload: Option<String>,
    /// The test command's own exit code. Any but 0 is a failure, even if no test failed
    #[arg(long, value_name = "N", allow_negative_numbers = true, help_heading = FOR_FILES)]
    exit_code: Option<i32>,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let Args { run, job, release, as_of, accept, variants, started_at, payload, exit_code, .. } = args;
    let facts =
        RunFacts { variants: variants.into_iter().collect(), started_at, payload, exit_code, ..RunFacts::default() };
    let explanation = explain(context, Request { run, job, release, as_of, accept, facts })?;
    args.output.print(&explanation)?;
    Ok(if args.fail_on_new && !explanation.excused { Exit::Found } else { Exit::Done })
}
