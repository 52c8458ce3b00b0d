//! `onset gate`.

use anyhow::{Context as _, Result};

use super::Exit;
use super::context::Context;
use super::flags::{time, variant};
use super::output::Output;
use crate::analysis::{Inquiry, Question};
use crate::gate::{Decision, Gate};
use crate::history::{self, View};
use crate::model::{Scope, Time};

/// Say whether a payload can ship, and why
#[derive(clap::Args)]
#[command(after_help = "\
Exits with 0 to ship, 1 to block, and 3 when there is too little data to say.

Examples:
  onset gate 4.14.0-0.ci-2023-04-04-143533
  onset gate 3f9a1c0 --format markdown
  onset gate 4.14.0-0.ci-2023-04-04-143533 --as-of 2023-04-04T18:00Z --variant platform=aws")]
pub struct Args {
    /// A payload's name, or the beginning of a commit's
    payload: String,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    output: Output,
}

/// The flags that bear on verdicts.
#[derive(Default, clap::Args)]
pub struct Terms {
    /// Hide the runs started and the payloads created after this time (UTC unless it has a zone)
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub as_of: Option<Time>,
    /// Only jobs with this variant can block, such as platform=gcp; may be repeated
    #[arg(long = "variant", value_name = "DIM=VALUE", value_parser = variant)]
    pub variants: Vec<(String, String)>,
    /// Also block for what has been worse than in this release from the start
    #[arg(long, value_name = "RELEASE")]
    pub base_release: Option<String>,
}

impl Terms {
    /// Analyses the lake once, and puts a question to its gate.
    pub fn ask<T>(self, context: &Context, ask: impl FnOnce(&Gate) -> Result<T>) -> Result<T> {
        let lake = context.lake()?;
        let snapshot = lake.snapshot()?;
        let mut config = context.config.clone();
        let scope = &mut config.gate.variants.0;
        scope.extend(Scope::of(&self.variants).0);
        let pairs =
            scope.iter().flat_map(|(dimension, values)| values.iter().map(|it| (dimension.clone(), it.clone())));
        let view = View { variants: pairs.collect(), ..View::default() };
        if !snapshot.files("runs").is_empty() {
            history::check(&snapshot, &config, &view).context("the variants that can block")?;
        } else if snapshot.is_empty() {
            super::output::warn(context.empty_lake());
        }
        let question = Question { as_of: self.as_of, base_release: self.base_release };
        let inquiry = Inquiry { lake: &lake, snapshot: &snapshot, config: &config, question };
        let analysis = inquiry.for_gate()?;
        let answer = ask(&analysis.gate(&config)?);
        // Freeing a large history takes long, and the answer need not wait for it.
        rayon::spawn(|| drop(analysis));
        answer
    }
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let verdict = args.terms.ask(context, |gate| gate.judge(&args.payload))?;
    args.output.print(&verdict)?;
    Ok(match verdict.verdict {
        Decision::Ship => Exit::Done,
        Decision::Block => Exit::Found,
        Decision::Undecided => Exit::TooLittleData,
    })
}
