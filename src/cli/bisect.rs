//! `onset bisect`.

use anyhow::Result;

use super::flags::{text, time};
use super::output::{self, Output};
use super::{Exit, signals};
use crate::analysis::Context;
use crate::analysis::bisect::{self, Request};
use crate::model::Time;
use crate::render::view::bisect::progress;

const EXAMPLES: &str = "\
COMMAND exits with 0 for a pass, 1 to 124 for a failure, and 125 if it cannot tell, as when a commit does not build.
Anything higher stops the search. Each try is kept, so the same command goes on where it was stopped.

Examples:
  onset bisect 3f9a1c
  onset bisect 3f9a1c --parallel 4
  onset bisect 3f9a1c --run 'make || exit 125; pytest -k invoice'";

/// Prove which commit or payload caused an incident, even one that fails only now and then
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The incident's id, as `onset detect` shows it
    #[arg(value_name = "INCIDENT")]
    incident: String,
    /// Plan this many runs at once, for slow jobs
    #[arg(long, value_name = "N", conflicts_with = "run", value_parser = clap::value_parser!(u32).range(1..=1000))]
    parallel: Option<u32>,
    /// Try commits of the git repository here with this shell command, in a temporary worktree
    #[arg(long, value_name = "COMMAND", value_parser = text)]
    run: Option<String>,
    /// Stop after this many more tries
    #[arg(long, value_name = "TRIES", default_value_t = 200, requires = "run")]
    budget: usize,
    /// Forget the command's earlier tries
    #[arg(long, requires = "run")]
    restart: bool,
    /// Hide the runs started and the payloads created after this time (UTC unless it has a zone)
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Time>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let Args { incident: id, budget, restart, as_of, .. } = &args;
    let result = match &args.run {
        None => bisect::advice(context, id, args.parallel, *as_of)?,
        Some(command) => signals::stoppable(true, |stop| {
            let request =
                Request { id, command, budget: *budget, restart: *restart, as_of: *as_of, stop: stop.clone() };
            let result = bisect::run(context, request, |event| progress(event).into_iter().for_each(output::note))?;
            if stop.is_asked() {
                output::note("Stopped. The same command goes on from here.");
            }
            Ok(result)
        })?,
    };
    args.output.print(&result)?;
    Ok(Exit::Done)
}
