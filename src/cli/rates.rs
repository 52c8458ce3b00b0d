//! `onset rates`: pass rates over sliding windows.

use anyhow::{Result, bail};

use super::Exit;
use super::context::Context;
use super::flags::{self, check_known};
use super::output::{self, Format, Output};
use super::selection::Selection;
use crate::history::rates::{self, Series, Windows};
use crate::model::{DAY, History, words};
use crate::render::view::rates::{Figures, Rate, Rates};

/// How many rows a reader is shown unless they ask, and for how many of those every window.
const ROWS: usize = 20;
const SERIES: usize = 3;

const EXAMPLES: &str = "\
Examples:
  onset rates --by platform,network
  onset rates --test 'create sandboxes' --by platform,arch,network,upgrade,topology
  onset rates --test 'create sandboxes' --by job --window 3d --step 12h --format csv";

/// Show pass rates over sliding windows, each against the window before
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show every window of this test, or of those whose names contain the text [default: each test's newest window]
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    test: Option<String>,
    /// Split by these variant dimensions, or by `job`
    #[arg(long, value_name = "DIM,...", value_delimiter = ',')]
    by: Vec<String>,
    /// The length of a window
    #[arg(long, value_name = "SPAN", default_value = "7d", value_parser = span)]
    window: i64,
    /// How far each window of --test lies from the next [default: 1d, or the window if that is shorter]
    #[arg(long, value_name = "SPAN", value_parser = span)]
    step: Option<i64>,
    /// Show at most this many tests and variants; 0 for all [default: 20, but all in JSON and CSV]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let histories = context
        .histories(&context.snapshot()?, &crate::history::View { bare_verdicts: true, ..args.selection.view() })?;
    let by = dimensions(&args.by, &histories)?;
    let chosen = tests(args.test.as_deref(), &histories)?;
    let step = args.test.is_some().then(|| args.step.unwrap_or(args.window.min(DAY)));
    if args.step.is_some() && step.is_none() {
        output::warn("--step has no effect without --test");
    }

    let mut found: Vec<(&History, Series)> = Vec::new();
    for (history, tests) in histories.iter().zip(&chosen) {
        let series = rates::sliding(history, tests, &by, Windows { length: args.window, step })?;
        found.extend(series.into_iter().map(|series| (history, series)));
    }
    found.sort_by(|(_, a), (_, b)| a.newest.concern().total_cmp(&b.newest.concern()).reverse());

    let is_read = matches!(args.output.format, Format::Table | Format::Markdown);
    let limit = args.limit.or(is_read.then_some(ROWS)).filter(|&limit| limit > 0).unwrap_or(usize::MAX);
    let omitted = found.len().saturating_sub(limit);
    if omitted > 0 && args.output.format == Format::Csv {
        output::warn(format_args!("--limit left out {} more", words::thousands(omitted)));
    }
    args.output.print(&Rates {
        window_s: args.window / 1000,
        rates: found.into_iter().take(limit).map(|(history, series)| rate(history, series, &by)).collect(),
        by,
        omitted,
        notes: args.selection.age_notes(&histories),
        detailed: step.map_or(0, |_| if args.limit.is_some() { limit } else { SERIES }),
    })?;
    Ok(Exit::Done)
}

fn rate(history: &History, series: Series, by: &[String]) -> Rate {
    Rate {
        release: history.release.clone(),
        presubmits: history.presubmits,
        test: history.tests[series.test as usize].clone(),
        variants: by.iter().cloned().zip(series.values).collect(),
        windows: series.earlier.iter().chain([&series.newest]).map(Figures::from).collect(),
    }
}

/// Each asked dimension once. Releases are always apart, so `release` adds nothing.
fn dimensions(asked: &[String], histories: &[History]) -> Result<Vec<String>> {
    let known = flags::dimensions(histories);
    let mut by = Vec::new();
    for dimension in asked.iter().map(|dimension| dimension.trim().to_owned()) {
        if dimension != "release" && !by.contains(&dimension) {
            check_known("dimension", &dimension, &known)?;
            by.push(dimension);
        }
    }
    Ok(by)
}

/// For each history, the test of exactly that name, else those whose names contain it in any case, else all.
fn tests(asked: Option<&str>, histories: &[History]) -> Result<Vec<Vec<u32>>> {
    let part = asked.unwrap_or_default().to_lowercase();
    let exact = asked.filter(|name| histories.iter().any(|history| history.test_index(name).is_some()));
    let fits = |name: &str| exact.map_or_else(|| name.to_lowercase().contains(&part), |exact| name == exact);
    let fitting = |history: &History| (0..).zip(&history.tests).filter(|(_, name)| fits(name)).map(|it| it.0).collect();
    let chosen: Vec<Vec<u32>> = histories.iter().map(fitting).collect();
    if let Some(asked) = asked.filter(|_| chosen.iter().all(Vec::is_empty)) {
        let names = histories.iter().flat_map(|history| &history.tests).map(String::as_str);
        bail!("no test's name contains {asked:?}{}", words::did_you_mean(asked, names));
    }
    Ok(chosen)
}

fn span(text: &str) -> Result<i64, String> {
    let seconds = humantime::parse_duration(text).map_err(|error| format!("{error}; try 7d or 12h"))?.as_secs();
    let millis = i64::try_from(seconds).unwrap_or(i64::MAX).saturating_mul(1000);
    if (60_000..=3660 * DAY).contains(&millis) { Ok(millis) } else { Err("expected from a minute to ten years".into()) }
}
