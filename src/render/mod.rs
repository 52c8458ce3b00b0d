//! Turns a command's result into text: one [`Document`] for people, and the result itself as JSON for scripts.

mod backtest;
mod changes;
mod csv;
mod document;
mod explain;
mod fit;
mod gate;
pub mod html;
mod incident;
mod incident_variants;
mod incidents;
mod ingest;
mod markdown;
mod news;
mod overview;
mod payloads;
mod phrases;
pub mod rates;
pub mod report;
pub mod search;
pub mod slack;
pub mod sql;
pub mod status;
pub mod suspects;
mod terminal;
mod test;
mod test_page;
mod test_split;
mod text;
pub mod triage;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;

pub use document::{Block, Column, Document, Table};
pub use incident::IncidentDetail;
pub use terminal::Terminal;
pub use text::{Text, Tone, harmless};

/// The version of the JSON that commands print. Keys may be added without changing it.
pub const SCHEMA: u32 = 1;

/// A command's result. It must serialise as an object.
pub trait Render: Serialize + JsonSchema {
    /// The result as people read it.
    fn document(&self) -> Document;

    /// The result as the rows of a CSV file, where it is a table.
    fn records(&self) -> Option<Table> {
        self.document().into_first_table()
    }
}

/// A result as its JSON has it.
#[derive(Serialize, JsonSchema)]
pub struct Versioned<'a, T> {
    /// The version of this format.
    schema: u32,
    #[serde(flatten)]
    result: &'a T,
}

pub fn json(result: &impl Render) -> Result<String> {
    Ok(serde_json::to_string_pretty(&Versioned { schema: SCHEMA, result })? + "\n")
}

pub fn value(result: &impl Render) -> Result<serde_json::Value> {
    // By way of text, since a value would widen 0.35_f32 to 0.3499999940395355.
    Ok(serde_json::from_str(&json(result)?)?)
}

pub fn markdown(result: &impl Render) -> String {
    markdown::render(&result.document())
}

pub fn csv(result: &impl Render) -> Result<String> {
    csv::render(&result.records().context("this result is not a table, so it has no CSV form; use --format json")?)
}
