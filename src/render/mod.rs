//! Turns a command's result into text.
//!
//! JSON is the result itself. The terminal and Markdown show its [`Document`], and CSV its [`Render::records`]. The HTML
//! report and the Slack digest have layouts of their own. `view` decides what is said, and `format` how it is written.

mod document;
mod format;
mod text;
pub mod view;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Serialize;

pub use document::{Block, Column, Document, Table};
pub use format::escape::harmless;
pub use format::markdown::within as markdown_within;
pub use format::terminal::Terminal;
pub use text::{Text, Tone};

/// The version of the JSON that commands print. Keys may be added without changing it.
pub const SCHEMA: u32 = 1;

/// A command's result. It must serialise as an object.
pub trait Render: Serialize + JsonSchema {
    /// The result as people read it.
    fn document(&self) -> Document;

    /// The rows of its CSV form, if it has one. The default is the document's first table.
    fn records(&self) -> Option<Table> {
        self.document().into_first_table()
    }
}

/// A result with the `schema` key that all JSON output has.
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

/// The same as [`json`], provided that no result holds an `f32`: a value would widen 0.35 to 0.3499999940395355.
pub fn value(result: &impl Render) -> Result<serde_json::Value> {
    Ok(serde_json::to_value(Versioned { schema: SCHEMA, result })?)
}

pub fn markdown(result: &impl Render) -> String {
    format::markdown::render(&result.document())
}

pub fn csv(result: &impl Render) -> Result<String> {
    format::csv::render(
        &result.records().context("this result is not a table, so it has no CSV form; use --format json")?,
    )
}
