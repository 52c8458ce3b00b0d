//! `onset detect`.

use anyhow::{Context as _, Result};

use super::Exit;
use super::context::Context;
use super::output::Output;
use super::selection::Selection;
use crate::history::{self, View};
use crate::model::State;
use crate::render::view::incident::IncidentDetail;

/// List the incidents, worst first: what broke, where, since when, and what merged then
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  onset detect
  onset detect 3f9a1c
  onset detect --release 4.14 --variant platform=gcp --format json
  onset detect --as-of 2023-04-05T06:00Z --fail-on-regression")]
pub struct Args {
    /// Describe only this incident, in full
    #[arg(value_name = "ID")]
    incident: Option<String>,
    /// Also list the incidents that ended more than 14 days ago
    #[arg(long)]
    all: bool,
    /// Also report what has been worse than in this release from the start
    #[arg(long, value_name = "RELEASE")]
    base_release: Option<String>,
    /// Exit with 1 if an incident is open
    #[arg(long)]
    fail_on_regression: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    if args.base_release.is_some() {
        let base = View { release: args.base_release.clone(), ..View::default() };
        history::check(&context.snapshot()?, &context.config, &base).context("--base-release")?;
    }
    let analysis = context.inquire(&args.selection, args.base_release, |it| it.afresh())?;
    let open = if let Some(id) = &args.incident {
        let incident = analysis.incident(id)?.clone();
        let open = incident.state == State::Open;
        args.output.print(&IncidentDetail { incident })?;
        open
    } else {
        let listing = args.selection.listing(&analysis, args.all);
        args.output.print(&listing)?;
        listing.count(State::Open) > 0
    };
    // The process is about to end, which frees a large history far sooner than dropping it does.
    std::mem::forget(analysis);
    Ok(if open && args.fail_on_regression { Exit::Found } else { Exit::Done })
}
