//! What people read of each command's result: a `Document`, and for a few results an HTML page or a Slack message.

mod backtest;
mod changes;
pub mod digest;
mod explain;
mod gate;
pub mod incident;
mod incident_variants;
mod incidents;
mod ingest;
mod news;
mod overview;
mod payloads;
mod phrases;
pub mod rates;
pub mod report;
mod report_page;
pub mod search;
pub mod sql;
pub mod status;
pub mod suspects;
mod test;
mod test_page;
mod test_split;
pub mod triage;
