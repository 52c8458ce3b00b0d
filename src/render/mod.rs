//! Turns a command's result into text: one [`Document`] for people, and the result itself as JSON for scripts.

mod document;
mod format;
mod text;
pub mod view;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;

pub use document::{Block, Column, Document, Table};
pub use format::escape::harmless;
pub use format::terminal::Terminal;
pub use text::{Text, Tone};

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
    format::markdown::render(&result.document())
}

pub fn csv(result: &impl Render) -> Result<String> {
    format::csv::render(
        &result.records().context("this result is not a table, so it has no CSV form; use --format json")?,
    )
}
