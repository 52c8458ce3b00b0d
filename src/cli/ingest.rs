//! `onset ingest`: read files into the lake.

use anyhow::{Result, ensure};

use super::Exit;
use super::flags::text;
use super::output::{self, Output};
use super::run_flags::RunFlags;
use super::signals::stoppable;
use crate::analysis::Context;
use crate::api;
use crate::config::Source;
use crate::ingest::{self, Options};

const EXAMPLES: &str = "\
Examples:
  onset ingest reports/ --variant os=linux       # inside CI
  onset ingest reports/ --job unit --run-id 1041 --exit-code 1
  onset ingest --each-folder saved/ --job unit   # months of saved runs
  onset ingest . --branch main                   # a git repository
  onset ingest results.csv changes.csv
  onset ingest testgrid.tar.xz payloads/
  onset ingest gs://BUCKET/logs --jobs 'periodic-*-e2e-*' --since 14d

docs/inputs.md describes the files and repositories, and docs/services.md the URLs.";

/// Read test results and changelogs into the lake
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files, folders or archives: test reports (JUnit, TRX, NUnit, xUnit.net, go test -json, TAP), tables of results or changes (CSV, TSV, JSON Lines, Parquet), TestGrid tables and
    /// release-controller JSON. The content tells the format. Also git repositories, and the URLs of files, TestGrid,
    /// release controllers and Prow
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// The branch to read of a git repository [default: its default branch]
    #[arg(long, value_name = "NAME", value_parser = text)]
    branch: Option<String>,
    /// Take each folder or archive in SOURCE for one run. Its name is the run's id, and a commit's hash in that name
    /// is the payload
    #[arg(long, conflicts_with_all = ["run_id", "started_at", "payload", "url", "exit_code"])]
    each_folder: bool,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    prow: super::prow::Bounds,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let sources: Vec<_> = args.sources.iter().map(|source| ingest::source_of(source)).collect();
    let mut sources = args.prow.apply(sources)?;
    let mut unused = args.branch.is_some();
    for source in &mut sources {
        if let Source::Git(source) = source {
            (source.branch, unused) = (args.branch.clone(), false);
        }
    }
    ensure!(!unused, "--branch chooses a branch of a git repository, but no source is the top folder of one");
    let options = Options {
        quiet: args.quiet,
        each_folder: args.each_folder,
        run: Some(args.run.facts()?),
        ..Options::default()
    };
    let outcome = stoppable(sources.iter().any(Source::is_remote), |stop| {
        api::ingest(context, &sources, Options { stop, ..options }).inspect(tell)
    })?;
    args.output.print(&outcome)?;
    Ok(if outcome.refused.is_empty() { Exit::Done } else { Exit::Error })
}

/// Puts the warnings and refusals on standard error.
pub fn tell(outcome: &ingest::Outcome) {
    outcome.warnings.iter().chain(&outcome.tally.warnings).for_each(output::warn);
    for refusal in &outcome.refused {
        output::note(format_args!("error: refused {}: {}", refusal.source, refusal.cause));
    }
}
