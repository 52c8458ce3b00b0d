//! `onset detect`.

use anyhow::Result;

use super::Exit;
use super::output::{self, Format, Output};
use super::selection::ListFlags;
use crate::analysis::{Context, IncidentDetail};
use crate::api;
use crate::model::State;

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
    /// List every current incident and weak sign, and describe the first few, however many there are
    #[arg(long)]
    full: bool,
    /// As --full, and also list the incidents that ended more than 14 days ago
    #[arg(long)]
    all: bool,
    /// Also report what has been worse than in this release from the start
    #[arg(long, value_name = "RELEASE")]
    base_release: Option<String>,
    /// Exit with 1 if an incident is open
    #[arg(long)]
    fail_on_regression: bool,
    #[command(flatten)]
    selection: ListFlags,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let selection = args.selection.into();
    let open = if let Some(id) = &args.incident {
        let detail = IncidentDetail::find(context, &selection, args.base_release, id)?;
        args.output.print(&detail)?;
        detail.incident.state == State::Open
    } else {
        let listing = api::detect(context, &selection, args.base_release, args.all)?;
        match args.output.format {
            Format::Table if !args.full && !args.all => output::show(&listing.first_screen())?,
            _ => args.output.print(&listing)?,
        }
        listing.count(State::Open) > 0
    };
    Ok(if open && args.fail_on_regression { Exit::Found } else { Exit::Done })
}
