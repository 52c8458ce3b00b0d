//! `onset gate`.

use anyhow::Result;

use super::Exit;
use super::flags::{time, variant};
use super::output::{self, Output};
use crate::analysis::{Context, Terms};
use crate::api;
use crate::gate::Decision;
use crate::model::Time;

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
    terms: TermsFlags,
    #[command(flatten)]
    output: Output,
}

/// The flags that bear on verdicts.
#[derive(clap::Args)]
pub struct TermsFlags {
    /// Hide the runs started and the payloads created after this time (UTC unless it has a zone)
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Time>,
    /// Only jobs with this variant can block, such as platform=gcp; may be repeated
    #[arg(long = "variant", value_name = "DIM=VALUE", value_parser = variant)]
    variants: Vec<(String, String)>,
    /// Also block for what has been worse than in this release from the start
    #[arg(long, value_name = "RELEASE")]
    base_release: Option<String>,
}

impl From<TermsFlags> for Terms {
    fn from(TermsFlags { as_of, variants, base_release }: TermsFlags) -> Terms {
        Terms { as_of, variants, base_release }
    }
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let verdict = api::gate(context, &args.payload, args.terms.into(), output::warn)?;
    args.output.print(&verdict)?;
    Ok(match verdict.verdict {
        Decision::Ship => Exit::Done,
        Decision::Block => Exit::Found,
        Decision::Undecided => Exit::TooLittleData,
    })
}
