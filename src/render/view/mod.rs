//! What people read of each command's result: a `Document`, and for a few results an HTML page or a Slack message.

mod backtest;
mod changes;
pub mod demo;
pub mod digest;
mod explain;
mod forget;
mod gate;
mod incident;
mod incident_variants;
mod incidents;
mod ingest;
mod news;
mod overview;
mod payloads;
mod phrases;
mod rates;
pub mod report;
mod report_page;
mod search;
mod sql;
mod status;
mod suspects;
mod test;
mod test_page;
mod test_split;
mod triage;
