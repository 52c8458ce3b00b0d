//! The result of `onset sql`.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Context;
use crate::model::{mask, words};

/// The files of `queries/` that can be run by name.
const READY: [(&str, &str); 4] = [
    ("flakiest-tests", include_str!("../../queries/flakiest-tests.sql")),
    ("slowest-tests", include_str!("../../queries/slowest-tests.sql")),
    ("job-pass-rates", include_str!("../../queries/job-pass-rates.sql")),
    ("payload-acceptance", include_str!("../../queries/payload-acceptance.sql")),
];

#[derive(Serialize, JsonSchema)]
pub struct Answer {
    pub columns: Vec<String>,
    /// Each has every column, in order. Times are RFC 3339, and a value that JSON has no type for is DuckDB's text.
    pub rows: Vec<Map<String, Value>>,
}

/// Runs `query`, which is SQL or the name of a ready query. `warn` is told if the lake is empty.
pub fn answer(context: &Context, query: &str, warn: fn(String)) -> Result<Answer> {
    let mut answer = execute(statement(query)?, context, warn)?;
    // An older onset may have stored a credential.
    for (column, cell) in answer.rows.iter_mut().flatten() {
        if let Value::String(text) = cell {
            *text = if column == "test" { mask::name(text) } else { mask::credentials(text) }.into_owned();
        }
    }
    Ok(answer)
}

/// The SQL of the ready query that `query` names, or else `query` itself. A single word is never taken for SQL.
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
fn execute(sql: &str, context: &Context, warn: fn(String)) -> Result<Answer> {
    let snapshot = context.snapshot()?;
    let (columns, rows) = crate::history::sql::query(&snapshot, &context.config, sql)?;
    if snapshot.is_empty() {
        warn(context.empty_lake());
    }
    let rows = rows.into_iter().map(|row| columns.iter().cloned().zip(row).collect()).collect();
    Ok(Answer { columns, rows })
}

#[cfg(not(feature = "sql-system"))]
fn execute(_sql: &str, _context: &Context, _warn: fn(String)) -> Result<Answer> {
    bail!(
        "this build has no SQL engine; build one with `cargo install --locked --path . --features sql`, \
         or query the lake from any DuckDB as queries/README.md shows"
    )
}
