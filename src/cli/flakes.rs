//! `onset flakes`.

use anyhow::Result;

use super::Exit;
use super::output::{self, Format, Output};
use super::selection::ListFlags;
use crate::analysis::flakes::flakes;
use crate::analysis::quarantine::SetAside;
use crate::analysis::{Context, Selection};
use crate::render::harmless;

/// List the flaky tests with their evidence, owners and cost, and how the quarantined ones are doing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  onset flakes
  onset flakes --owner @example/billing
  onset flakes --quarantined > quarantined.txt")]
pub struct Args {
    /// Print only the names of the tests that are in quarantine, one on a line. This needs no lake
    #[arg(long, conflicts_with_all = ["limit", "release", "variants", "owner"])]
    quarantined: bool,
    /// The most flaky tests to list; 0 means all [default: 20, and all in JSON and CSV]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    selection: ListFlags,
    #[command(flatten)]
    output: Output,
}

pub fn run(Args { quarantined, limit, selection, output }: Args, context: &Context) -> Result<Exit> {
    let selection = Selection::from(selection);
    if quarantined {
        let list = SetAside::read(&context.config, selection.as_of)?;
        match output.format {
            Format::Table => output::write(&String::from_iter(list.tests.iter().map(|it| harmless(&it.test) + "\n")))?,
            _ => output.print(&list)?,
        }
    } else {
        let flakes = flakes(context, &selection, output.most_rows(limit))?;
        output.warn_of_omitted(flakes.omitted);
        output.print(&flakes)?;
    }
    Ok(Exit::Done)
}
