//! `onset report`, and the one place that writes a report's files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::Exit;
use super::output::{self, Output};
use super::selection::ListFlags;
use crate::analysis::Context;
use crate::analysis::report::{self, Report};
use crate::lake::replace_file;
use crate::model::words;
use crate::render;

const DEFAULT_DIR: &str = "onset-report";

/// Write a report of the incidents, and of what is new since the last report
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  onset report
  onset report --out public --release 4.14")]
pub struct Args {
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    selection: ListFlags,
    #[command(flatten)]
    output: Output,
}

/// The `--out` flag.
#[derive(clap::Args)]
pub struct Destination {
    /// The folder for the report's files [default: the configuration's, else ./onset-report]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Destination {
    pub fn dir<'a>(&'a self, context: &'a Context) -> &'a Path {
        self.out.as_deref().or(context.config.report.dir.as_deref()).unwrap_or(Path::new(DEFAULT_DIR))
    }
}

pub fn run(Args { destination, selection, output }: Args, context: &Context) -> Result<Exit> {
    let report = report::on_demand(context, &selection.into(), |report| write(report, &[destination.dir(context)]))?;
    output.print(&report)?;
    Ok(Exit::Done)
}

/// Writes the report's files into each folder. Each is replaced atomically, so no reader sees half a file.
pub fn write(report: &Report, folders: &[&Path]) -> Result<()> {
    let files = render::view::report::files(report)?;
    for folder in folders {
        fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {}", folder.display()))?;
        for (name, content) in &files {
            replace_file(folder, name, content.as_bytes())?;
        }
        let names = words::list(files.iter().map(|(name, _)| name), "and");
        output::note(format_args!("Wrote {names} in {}.", folder.display()));
    }
    Ok(())
}
