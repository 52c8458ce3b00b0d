//! `onset payloads`.

use anyhow::{Result, ensure};

use super::Exit;
use super::context::Context;
use super::flags::check_known;
use super::gate::Terms;
use super::output::Output;

/// List each stream's payloads with their verdicts, and the last one fit to ship
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  onset payloads
  onset payloads --stream 4.14.0-0.nightly --limit 10
  onset payloads --release 4.14 --format json")]
pub struct Args {
    /// Only this stream
    #[arg(long, value_name = "STREAM")]
    stream: Option<String>,
    /// Only this release
    #[arg(long, value_name = "RELEASE")]
    release: Option<String>,
    /// List only each stream's newest payloads
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let mut all = args.terms.ask(context, |gate| Ok(gate.streams()))?;
    ensure!(
        !all.streams.is_empty(),
        "no payload of the lake {} is in view; ingest release-controller files, or runs that name their payload",
        context.lake_dir().display()
    );
    if let Some(release) = &args.release {
        check_known("release", release, &all.streams.iter().filter_map(|it| it.release.as_deref()).collect())?;
        all.streams.retain(|stream| stream.release == args.release);
    }
    if let Some(name) = &args.stream {
        check_known("stream", name, &all.streams.iter().map(|it| &*it.stream).filter(|it| !it.is_empty()).collect())?;
        all.streams.retain(|stream| stream.stream == *name);
    }
    if let Some(limit) = args.limit {
        all.streams.iter_mut().for_each(|stream| stream.payloads.truncate(limit as usize));
    }
    args.output.print(&all)?;
    Ok(Exit::Done)
}
