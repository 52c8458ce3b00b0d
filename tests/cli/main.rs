//! Tests of the `onset` binary, a file for each topic.

mod backtest;
mod changes;
mod demo;
mod detect;
mod findings;
mod http;
mod ingest;
mod invariance;
mod junit;
mod kinds;
mod life;
mod listing;
mod nightly;
mod prow;
mod rates;
mod recorded;
mod remote;
mod safety;
mod saved;
mod server;
mod sql;
mod status;
mod support;
mod synthetic;
mod triage;
mod variants;
