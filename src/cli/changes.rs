//! `onset changes`: what merged between two times or payloads.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, anyhow, ensure};

use super::Exit;
use super::context::Context;
use super::flags::{check_known, time};
use super::output::{self, Format, Output};
use crate::ingest;
use crate::model::{Catalog, Time, words};
use crate::source::parse_time;
use crate::suspects::range::{self, Bound};

const EXAMPLES: &str = "\
Examples:
  onset changes --from 2023-04-03 --to 2023-04-06
  onset changes --from 3f9a1c0 --to 8d27e4b
  onset changes --from 4.14.0-0.ci-2023-04-04-083533 --to 4.14.0-0.ci-2023-04-04-143533";

/// List the PRs, packages and images that changed between two times or payloads
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// After this time or payload. A payload keeps the list to its stream, and a date means its first moment in UTC
    #[arg(long, value_name = "TIME|PAYLOAD")]
    from: String,
    /// Up to and including this time or payload
    #[arg(long, value_name = "TIME|PAYLOAD")]
    to: String,
    /// Hide the payloads created after this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Time>,
    /// Only the payloads of this release
    #[arg(long, value_name = "RELEASE")]
    release: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let mut catalog = context.snapshot()?.catalog(args.as_of)?;
    let mut pulled = ingest::pulled(&context.lake()?)?;
    ensure!(
        !(catalog.payloads.is_empty() && catalog.merged.is_empty() && pulled.is_empty()),
        "the lake {} has no payloads{}; run `onset ingest` on a git repository, release-controller files or a table of changes",
        context.lake_dir().display(),
        args.as_of.map(|time| format!(" as of {time}")).unwrap_or_default()
    );
    if let Some(release) = &args.release {
        let known = catalog.payloads.iter().filter_map(|payload| payload.release.as_deref()).collect();
        check_known("release", release, &known)?;
        catalog.payloads.retain(|payload| payload.release.as_ref() == Some(release));
        catalog.merged.clear();
        pulled.clear();
    }
    let from = bound(&catalog, &args.from).context("--from")?;
    let to = bound(&catalog, &args.to).context("--to")?;
    let mut range = range::between(&catalog, from, to)?;
    if range.from.payload.is_none() && range.to.payload.is_none() {
        let mut short = BTreeMap::<String, Vec<String>>::new();
        for known in pulled.into_values().filter(|known| range.from.time < known.from || known.to < range.to.time) {
            short.entry(format!("from {} to {} UTC", known.from, known.to)).or_default().push(known.repo);
        }
        let note = |(span, repos)| format!("The PRs of {} were pulled only {span}.", words::list(repos, "and"));
        range.notes.extend(short.into_iter().map(note));
    }
    if args.output.format == Format::Csv {
        range.notes.iter().for_each(output::warn);
    }
    args.output.print(&range)?;
    Ok(Exit::Done)
}

fn bound(catalog: &Catalog, text: &str) -> Result<Bound> {
    if let Some(bound) = Bound::payload(catalog, text)? {
        return Ok(bound);
    }
    parse_time(text).map(Bound::at).map_err(|cause| {
        match words::did_you_mean(text, catalog.payloads.iter().map(|payload| payload.name.as_str())) {
            hint if hint.is_empty() => cause.context(format!("{text:?} is neither a payload in the lake nor a time")),
            hint => anyhow!("there is no payload {text:?} in the lake{hint}"),
        }
    })
}
