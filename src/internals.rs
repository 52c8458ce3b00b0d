//! No API: what this project's own tests and benchmarks need, which may change in any release.
//!
//! The compiler cannot tell whether what is exported here is dead, so this stays short.

use std::path::Path;

use anyhow::Result;

pub use crate::cli::generated_docs;
pub use crate::demo::{Planted, truth as demo_truth, write as write_demo};
pub use crate::detect::{Detection, detect};
use crate::lake::Lake;
pub use crate::lake::StoredRun;
pub use crate::model::{
    DetectSettings, Failure, Finding, HOUR, History, HistoryRun, Identity, Incident, Job, JobState, Kind, Payload,
    PerJob, PerTest, Reading, Run, RunState, State, Time,
};
pub use crate::source::http::choose_cryptography;
pub use crate::source::parse_time;
pub use crate::tracking::Ledger;

pub fn stored_runs(lake: &Path) -> Result<Vec<StoredRun>> {
    Lake::open(lake, &Default::default())?.snapshot()?.runs()
}

pub fn stored_payloads(lake: &Path) -> Result<Vec<Payload>> {
    Ok(Lake::open(lake, &Default::default())?.snapshot()?.catalog(None)?.payloads)
}
