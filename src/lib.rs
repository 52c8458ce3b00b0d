//! Tells a CI team which tests really broke, where, since when, and what merged then.
//!
//! onset is first a command, and [`main`] is all of it. A program can also fill and question a [`Lake`] itself. It gets
//! the JSON that the commands print, which `docs/schema` describes.
//!
//! ```no_run
//! let lake = onset::Lake::open("onset-lake")?;
//! lake.ingest(["results.csv", "changes.csv"])?;
//!
//! for incident in lake.detect()?["incidents"].as_array().into_iter().flatten() {
//!     println!("{} is {}: {}", incident["id"], incident["state"], incident["tests"][0]["name"]);
//! }
//! let can_ship = lake.gate("3f9a1c0")?["verdict"] == "ship";
//! # Ok::<(), anyhow::Error>(())
//! ```

mod analysis;
mod api;
mod backtest;
mod bisect;
mod cli;
mod config;
mod demo;
mod detect;
mod facts;
mod gate;
mod history;
mod ingest;
#[doc(hidden)]
pub mod internals;
mod lake;
mod model;
mod render;
mod source;
mod suspects;
mod tracking;

pub use api::Lake;
pub use cli::main;
