//! Tests of the `onset` binary, a file for each topic.

mod backtest;
mod changes;
mod demo;
mod detect;
mod ingest;
mod rates;
mod recorded;
mod sql;
mod status;
mod support;
mod variants;
