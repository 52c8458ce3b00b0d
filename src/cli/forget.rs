//! `onset forget`.

use anyhow::Result;
use clap::ArgGroup;

use super::Exit;
use super::flags::text;
use super::output::Output;
use crate::analysis::Context;
use crate::analysis::forget::{Request, forget};

/// Remove runs or a leaked text from the lake, or give up files that it has lost
#[derive(clap::Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true), after_help = "\
It only lists what it would do, unless it is given --yes.

Examples:
  onset forget --job unti
  onset forget --job unit --run-id 1041 --yes
  onset forget --text hunter2 --yes
  onset forget --missing --yes")]
pub struct Args {
    /// The runs of this job
    #[arg(long, group = "what", value_name = "NAME", value_parser = text)]
    job: Option<String>,
    /// The runs with this id
    #[arg(long, group = "what", value_name = "ID", value_parser = text)]
    run_id: Option<String>,
    /// The runs of this payload or commit
    #[arg(long, group = "what", value_name = "NAME", value_parser = text)]
    payload: Option<String>,
    /// Blank the messages that hold this exact text, and mask it in names, links and titles
    #[arg(long, group = "what", value_name = "TEXT", conflicts_with_all = ["job", "run_id", "payload"], allow_hyphen_values = true)]
    text: Option<String>,
    /// Give up the files that the lake has lost, and make a sound lake of the rest
    #[arg(long, group = "what", conflicts_with_all = ["job", "run_id", "payload", "text"])]
    missing: bool,
    /// Change the lake
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let request = match args.text {
        Some(text) => Request::Text(text),
        None if args.missing => Request::LostFiles,
        None => Request::Runs { job: args.job, id: args.run_id, payload: args.payload },
    };
    args.output.print(&forget(context, request, args.yes)?)?;
    Ok(Exit::Done)
}
