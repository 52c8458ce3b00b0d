//! `onset sql`: read-only SQL over the lake.

use anyhow::{Result, bail};

use super::Exit;
use super::context::Context;
use super::output::Output;
use crate::model::words;

/// The files of `queries/` that can be run by name.
const READY: [(&str, &str); 4] = [
    ("flakiest-tests", include_str!("../../queries/flakiest-tests.sql")),
    ("slowest-tests", include_str!("../../queries/slowest-tests.sql")),
    ("job-pass-rates", include_str!("../../queries/job-pass-rates.sql")),
    ("payload-acceptance", include_str!("../../queries/payload-acceptance.sql")),
];

const EXAMPLES: &str = "\
Examples:
  onset sql flakiest-tests
  onset sql 'DESCRIBE results'
  onset sql \"SELECT variant_platform, count(*) FROM results WHERE status = 'fail' GROUP BY ALL\"";

/// Run read-only SQL over the views results, runs, payloads and changes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// One SELECT in DuckDB's dialect, or flakiest-tests, slowest-tests, job-pass-rates or payload-acceptance
    #[arg(allow_hyphen_values = true)]
    query: String,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    answer(statement(&args.query)?, context, args.output)?;
    Ok(Exit::Done)
}

/// The SQL of a ready query's name, or else `query` itself. No statement is a single word.
fn statement(query: &str) -> Result<&str> {
    let name = query.trim().trim_end_matches(".sql");
    match READY.iter().find(|(known, _)| *known == name) {
        Some((_, sql)) => Ok(sql),
        None if name.chars().all(|c| c.is_alphanumeric() || "-_/".contains(c)) => {
            bail!("{query:?} is neither SQL nor a ready query; those are {}", words::list(READY.map(|it| it.0), "and"))
        }
        None => Ok(query),
    }
}

#[cfg(feature = "sql-system")]
fn answer(sql: &str, context: &Context, output: Output) -> Result<()> {
    let snapshot = context.snapshot()?;
    let (columns, rows) = crate::history::sql::query(&snapshot, &context.config, sql)?;
    if ["runs", "payloads"].iter().all(|table| snapshot.files(table).is_empty()) {
        super::output::warn(context.empty_lake());
    }
    let rows = rows.into_iter().map(|row| columns.iter().cloned().zip(row).collect()).collect();
    output.print(&crate::render::view::sql::Answer { columns, rows })
}

#[cfg(not(feature = "sql-system"))]
fn answer(_sql: &str, _context: &Context, _output: Output) -> Result<()> {
    bail!(
        "this build has no SQL engine; build one with `cargo install --locked --path . --features sql`, \
         or query the lake from any DuckDB as queries/README.md shows"
    )
}
