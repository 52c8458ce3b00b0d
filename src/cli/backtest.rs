//! `onset backtest`.

use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Exit;
use super::output::{self, Output};
use super::selection::SelectionFlags;
use crate::analysis::Context;
use crate::analysis::backtest::Input;
use crate::backtest::{MIN_PLANTS, Plan, backtest};
use crate::model::Sensitivity;

/// Measure false alarms and sensitivity on your own history, beside Sippy's rule
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  onset backtest
  onset backtest --release 4.14 --sensitivity high --min-drop 0.1
  onset backtest --seed 2 --plants 100 --format json")]
pub struct Args {
    /// Try this instead of the configured sensitivity
    #[arg(long, value_name = "LEVEL", value_parser = sensitivity())]
    sensitivity: Option<Sensitivity>,
    /// Try this instead of the configured minimum drop, from 0 to 1
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_drop: Option<f64>,
    /// The same seed gives the same shuffles and drops, whatever the settings
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// How many drops to plant of each size
    #[arg(long, value_name = "N", default_value_t = 30)]
    #[arg(value_parser = value_parser!(u32).range(i64::from(MIN_PLANTS)..=10_000))]
    plants: u32,
    /// How many shuffles to count false alarms in [default: from 10 for a large history to 100 for a small one]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(5..=10_000))]
    shuffles: Option<u32>,
    #[command(flatten)]
    selection: SelectionFlags,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let mut settings = context.config.detect.clone();
    settings.sensitivity = args.sensitivity.unwrap_or(settings.sensitivity);
    settings.min_drop = args.min_drop.unwrap_or(settings.min_drop);
    let shuffles = args.shuffles.map(|shuffles| shuffles as usize);
    let plan = Plan { seed: args.seed, plants: args.plants as usize, shuffles, settings };

    let Input { histories, omits_presubmits } = Input::load(context, &args.selection.into())?;
    if omits_presubmits {
        output::note("The runs of pull requests are left out.");
    }
    let bar = progress(histories.iter().map(|history| plan.steps(history)).sum());
    let result = backtest(&histories, &plan, &|| bar.inc(1));
    drop(bar);
    args.output.print(&result?)?;
    Ok(Exit::Done)
}

/// Drawn only if standard error is a terminal, and cleared when dropped.
fn progress(steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {pos}/{len} shuffled histories  {elapsed}  {wide_bar}");
    let bar = ProgressBar::new(steps as u64).with_style(style.expect("a valid template"));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar.with_finish(ProgressFinish::AndClear)
}

fn sensitivity() -> impl TypedValueParser<Value = Sensitivity> {
    PossibleValuesParser::new(["low", "normal", "high"]).try_map(|name| serde_json::from_value(name.into()))
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("expected a number from 0 to 1: 0.05 is a fall of five points")
}
