//! `onset demo`: write a synthetic history, ingest it and report on it.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use tempfile::TempDir;

use super::context::Context;
use super::selection::Selection;
use super::{Exit, output, report};
use crate::analysis::report::Edition;
use crate::config::Config;
use crate::model::words;
use crate::render::{Document, Render};
use crate::{demo, ingest};

const FOLDER: &str = "onset-demo";

const EXAMPLES: &str = "\
The input files, the lake and the report go into ./onset-demo, whatever ONSET_LAKE and ./onset.toml say.

Examples:
  onset demo
  onset demo --seed 7";

/// Try onset on a synthetic CI history with regressions planted in it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Decides the noise: which runs flake, and what else merges
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[arg(from_global)]
    lake: Option<PathBuf>,
    #[arg(from_global)]
    config: Option<PathBuf>,
}

/// Only what the command line names: the demo must not depend on a real set-up, nor write into one.
pub fn context(args: &Args) -> Result<Context> {
    let config = args.config.as_deref().map(|file| Config::load(Some(file))).transpose()?.unwrap_or_default();
    Ok(Context { config, named_lake: Some(args.lake.clone().unwrap_or_else(|| Path::new(FOLDER).join("lake"))) })
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let lake = context.lake()?;
    demo::clear(&lake)?;
    // Someone who names a lake expects nothing to be left anywhere else.
    let scratch = args.lake.map(|_| TempDir::new()).transpose().context("cannot make a temporary folder")?;
    let input = scratch.as_ref().map_or(Path::new(FOLDER), TempDir::path).join("input");
    let files: Vec<_> =
        demo::write(&input, args.seed)?.into_iter().map(|path| crate::config::Source::Files { path }).collect();

    let outcome = ingest::ingest(&lake, &files, &ingest::Options::default())?;
    demo::claim(&lake)?;
    if let Some(refusal) = outcome.refused.first() {
        bail!("cannot read the demo's {}: {}", refusal.source, refusal.cause);
    }
    let tally = &outcome.tally;
    let synthetic = format!(
        "This history is synthetic (seed {}): {} of {} on {}, now in {}.",
        args.seed,
        words::count(tally.results_added, "result"),
        words::count(tally.runs_added, "run"),
        words::count(tally.payloads_added, "payload"),
        lake.path().display()
    );
    let analysis = context.analyse(&Selection::default())?;
    // The story has fixed dates, so the report is of its last day and does not warn of their age.
    let date = analysis.histories.iter().map(|history| history.as_of).max().unwrap_or_default();
    let selection = Selection { as_of: Some(date), ..Selection::default() };
    let folder = if scratch.is_some() { lake.path() } else { Path::new(FOLDER) }.join("report");
    let listing = crate::analysis::report::report(&lake, &analysis, Edition::Excerpt, (None, date), |news| {
        let mut report = report::compose(context, &analysis, &selection, date, news)?;
        let listing = report.listing.clone();
        report.listing.warnings.push("This history is synthetic: every run, change and link in it is made up.".into());
        report::write(&report, &[&folder]).map(|()| listing)
    })?;
    let worst = listing.incidents.first().map(|incident| &*incident.id);
    let mut document = Document::default();
    document.paragraph(synthetic).blocks.extend(listing.document().blocks);
    document.heading("Report").paragraph(format!("The full report is in {}.", folder.display()));
    output::show(document.heading("Try next").bullets(next_commands(lake.path(), worst)))?;
    Ok(Exit::Done)
}

fn next_commands(lake: &Path, incident: Option<&str>) -> Vec<String> {
    let mut lake = lake.display().to_string();
    if !lake.chars().all(|c| c.is_alphanumeric() || "/\\:._-".contains(c)) {
        lake = format!("'{}'", lake.replace('\'', r"'\''"));
    }
    let others = [
        "test 'create sandboxes'",
        "payloads --limit 3",
        "search 'timed out'",
        "rates --test sandboxes --by platform,network",
        "changes --from 2023-04-04 --to 2023-04-05",
        "backtest",
        "status",
    ];
    let commands = incident.map(|id| format!("detect {id}")).into_iter().chain(others.map(String::from));
    commands.map(|command| format!("onset --lake {lake} {command}")).collect()
}
