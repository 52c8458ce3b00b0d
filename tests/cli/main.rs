//! Tests of the `onset` binary, a file for each topic.

mod changes;
mod demo;
mod ingest;
mod rates;
mod sql;
mod status;
mod support;
mod variants;
