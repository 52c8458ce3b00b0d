//! The command line. Each command is a file with its `Args` and a `run` that calls the library and prints.

mod backtest;
mod bisect;
mod changes;
mod ci;
mod completions;
mod copy;
mod demo;
mod detect;
mod explain;
mod flags;
mod flakes;
mod forget;
mod gate;
mod globals;
mod help;
mod ingest;
mod init;
mod jobs;
mod notify;
mod output;
mod payloads;
mod prow;
mod pull;
mod rates;
mod reference;
mod report;
mod run;
mod run_flags;
mod schema;
mod search;
mod selection;
mod signals;
mod sql;
mod status;
mod suspects;
mod test;
mod triage;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::globals::Globals;
pub use self::reference::generated_docs;
use crate::analysis::Context;
use crate::lake::restarting;

/// How a command ended. Scripts rely on the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    /// Success. For a gate, the payload can ship.
    Done = 0,
    /// A gate blocks, or the command found what it was told to fail on.
    Found = 1,
    /// An error, or some input was refused and the rest went in.
    Error = 2,
    /// A gate has too little data to say.
    TooLittleData = 3,
}

/// Tells a CI team which tests really broke, where, since when, and what merged then
#[derive(Parser)]
#[command(name = "onset", version, max_term_width = 120, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

const EXAMPLES: &str = "\
Examples:
  onset demo
  onset ingest results.csv
  onset detect";

// A command's summary and examples are on its `Args`. `help.rs` puts headings between them.
#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Ingest(ingest::Args),
    Detect(detect::Args),
    Report(report::Args),
    Ci(Box<ci::Args>),
    Explain(explain::Args),
    Flakes(flakes::Args),
    Test(test::Args),
    Search(search::Args),
    Rates(rates::Args),
    Suspects(suspects::Args),
    Bisect(bisect::Args),
    Changes(changes::Args),
    Gate(gate::Args),
    Payloads(payloads::Args),
    Jobs(jobs::Args),
    Triage(triage::Args),
    Run(run::Args),
    Pull(pull::Args),
    Status(status::Args),
    Backtest(backtest::Args),
    Forget(forget::Args),
    Copy(copy::Args),
    Sql(sql::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

impl Command {
    fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Command::Demo(args) => demo::run(args, context),
            Command::Ingest(args) => ingest::run(args, context),
            Command::Jobs(args) => jobs::run(args, context),
            Command::Rates(args) => rates::run(args, context),
            Command::Test(args) => test::run(args, context),
            Command::Detect(args) => detect::run(args, context),
            Command::Flakes(args) => flakes::run(args, context),
            Command::Suspects(args) => suspects::run(args, context),
            Command::Bisect(args) => bisect::run(args, context),
            Command::Changes(args) => changes::run(args, context),
            Command::Search(args) => search::run(args, context),
            Command::Explain(args) => explain::run(args, context),
            Command::Gate(args) => gate::run(args, context),
            Command::Payloads(args) => payloads::run(args, context),
            Command::Triage(args) => triage::run(args, context),
            Command::Report(args) => report::run(args, context),
            Command::Ci(args) => ci::run(args, context),
            Command::Init(args) => init::run(args),
            Command::Pull(args) => pull::run(args, context),
            Command::Run(args) => run::run(args, context),
            Command::Backtest(args) => backtest::run(args, context),
            Command::Sql(args) => sql::run(args, context),
            Command::Status(args) => status::run(args, context),
            Command::Forget(args) => forget::run(args, context),
            Command::Copy(args) => copy::run(args, context),
            Command::Schema(args) => schema::run(args),
            Command::Completions(args) => completions::run(args),
        }
    }
}

/// Runs the `onset` command with the arguments of this process.
pub fn main() -> ExitCode {
    let exit = restarting(run).unwrap_or_else(|error| {
        output::error(&error);
        Exit::Error
    });
    ExitCode::from(exit as u8)
}

fn run() -> Result<Exit> {
    let Cli { mut command, globals } = Cli::from_arg_matches(&help::grouped(Cli::command()).get_matches())?;
    let context = match &mut command {
        Command::Demo(args) => demo::context(args),
        Command::Init(args) => Ok(init::context(args, globals)),
        Command::Schema(_) | Command::Completions(_) => Ok(Context::default()),
        _ => globals.context(),
    };
    command.run(&context?)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_a_summary_and_an_example() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let name = command.get_name();
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(command.get_about().is_some(), "{name} has no summary");
            assert!(examples.contains(&format!("onset {name}")), "{name} has no example");
        }
    }
}
