//! Tells a CI team which tests really broke, where, since when, and what merged then.
//!
//! Data moves one way through the modules; `docs/architecture.md` has the map.

pub mod analysis;
pub mod backtest;
pub mod cli;
pub mod config;
pub mod demo;
pub mod detect;
pub mod gate;
pub mod history;
pub mod ingest;
pub mod investigate;
pub mod lake;
pub mod model;
pub mod nightly;
pub mod render;
pub mod source;
pub mod suspects;
pub mod tracking;
