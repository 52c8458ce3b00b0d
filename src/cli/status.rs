//! `onset status`: what the lake holds, how fresh it is, and whether it is sound.

use anyhow::{Result, ensure};

use super::Exit;
use super::output::Output;
use crate::analysis::Context;
use crate::analysis::status::status;

const EXAMPLES: &str = "\
Examples:
  onset status
  onset status --lake /srv/ci/lake --format json

Exits with 2 if the lake is damaged.";

/// Show what the lake holds, how fresh it is, and whether it is sound
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let status = status(context)?;
    args.output.print(&status)?;
    ensure!(status.sound, "the lake {} is damaged", status.lake);
    Ok(Exit::Done)
}
