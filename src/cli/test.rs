//! `onset test`: one test on one screen.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};

use super::Exit;
use super::context::Context;
use super::flags::{self, check_known};
use super::output::{self, Format, Output};
use super::selection::Selection;
use crate::analysis::test::{self, Cut, Matches, Question, name};
use crate::analysis::{self, Inquiry};
use crate::history::View;
use crate::model::{Catalog, DAY, History, Scope, Time, words};
use crate::source::parse_time;

const EXAMPLES: &str = "\
Examples:
  onset test 'create sandboxes'
  onset test tests/test_cart.py::TestCart::test_add --by job
  onset test restart --split 2023-04-04T14:00Z --html restart.html";

/// Show one test: its verdict, rates by variant, duration, incidents and failures
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Any part of the test's name, in any case, or a pytest node id
    #[arg(value_name = "NAME")]
    name: String,
    /// Compare pass rate and duration before and after this time, payload or commit
    #[arg(long, value_name = "TIME|PAYLOAD")]
    split: Option<String>,
    /// Also write a page with its charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Split by these variant dimensions together, or by `job` [default: its incident's, else each alone]
    #[arg(long, value_name = "DIM,...", value_delimiter = ',')]
    by: Vec<String>,
    /// The length of a window, and of each side of --split
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(i64).range(1..=3660))]
    days: i64,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    ensure!(!args.name.trim().is_empty(), "the test's name is empty; give any part of it");
    ensure!(args.split.is_none() || args.output.format != Format::Csv, "--split has no CSV form; use --format json");
    let lake = context.lake()?;
    let (snapshot, window) = (lake.snapshot()?, args.days * DAY);
    let view = View { bare_verdicts: true, ..args.selection.view() };
    let histories = context.histories(&snapshot, &view)?;
    let dimensions = flags::dimensions(&histories);
    args.by.iter().try_for_each(|dimension| check_known("dimension", dimension, &dimensions))?;

    let names: BTreeSet<&str> = histories.iter().flat_map(|history| &history.tests).map(String::as_str).collect();
    let names = Vec::from_iter(names);
    let test = match name::matching(context.config.test_identity(&args.name), &names)[..] {
        [] => bail!(no_match(&args, &names)),
        [test] => test,
        ref several => {
            args.output.print(&Matches::new(&args.name, several, &histories, window)?)?;
            ensure!(args.split.is_none() && args.html.is_none(), "--split and --html need a name that fits one test");
            return Ok(Exit::Done);
        }
    };
    let cut = args.split.as_deref().map(|typed| cut(typed, &snapshot.catalog(view.as_of)?, &histories)).transpose()?;
    let question = analysis::Question { as_of: view.as_of, base_release: None };
    let inquiry = Inquiry { lake: &lake, snapshot: &snapshot, config: &context.config, question };
    let (wanted, charts) = (Scope::of(&view.variants), args.html.is_some());
    let question = Question { test, wanted, window, by: &args.by, cut, charts };
    let mut dossier = test::dossier(&question, &histories, &inquiry)?;
    let shown = |history: &&History| dossier.releases.first().is_some_and(|first| first.release == history.release);
    dossier.notes = args.selection.age_notes(histories.iter().filter(shown));
    args.output.print(&dossier)?;
    if let Some(file) = &args.html {
        fs::write(file, dossier.page()?).with_context(|| format!("cannot write {}", file.display()))?;
        output::note(format_args!("Wrote {}.", file.display()));
    }
    Ok(Exit::Done)
}

fn no_match(Args { name, selection, .. }: &Args, names: &[&str]) -> String {
    let among = if selection.view() == View::default() { "" } else { " in the chosen runs" };
    let close: Vec<String> = name::suggestions(name, names).iter().map(|name| format!("{name:?}")).collect();
    let hint = if close.is_empty() { String::new() } else { format!("; did you mean {}?", words::list(close, "or")) };
    format!("no test{among} has {name:?} in its name{hint}")
}

/// A payload comes before a time, since a build number may look like one.
fn cut(typed: &str, catalog: &Catalog, histories: &[History]) -> Result<Cut> {
    let runs = histories.iter().flat_map(|history| &history.runs);
    let tested = runs.filter_map(|run| Some((run.payload.as_deref()?, run.at)));
    let known = catalog.find(typed)?.map(|payload| (&*payload.name, payload.created_at));
    let untested = || Time::in_tag(typed).map(|at| (typed, at));
    if let Some((name, at)) = known.or_else(|| tested.clone().find(|&(name, _)| name == typed)).or_else(untested) {
        return Ok(Cut { at, payload: Some(name.into()) });
    }
    match parse_time(typed) {
        Ok(at) => Ok(Cut { at, payload: None }),
        Err(error) => {
            let names: BTreeSet<&str> = tested.map(|(name, _)| name).collect();
            bail!("--split names no payload of the lake, and {error}{}", words::did_you_mean(typed, names))
        }
    }
}
