//! `onset completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Exit, output};

/// Print a script that lets a shell complete onset's commands and flags
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(onset completions bash)
  onset completions zsh > ~/.zfunc/_onset
  onset completions fish > ~/.config/fish/completions/onset.fish")]
pub struct Args {
    /// The shell to write for
    shell: Shell,
}

pub fn run(args: Args) -> Result<Exit> {
    // The generator panics if its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "onset", &mut script);
    output::write(&String::from_utf8(script)?)?;
    Ok(Exit::Done)
}
