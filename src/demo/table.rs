//! The runs as flat results tables, one compressed CSV file a day.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use rayon::prelude::*;

use super::runs::Run;

/// The name and content of each day's file.
pub(super) fn files(runs: &[Run]) -> Result<Vec<(String, Vec<u8>)>> {
    let mut days: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for run in runs {
        days.entry(run.started.date()).or_default().push(run);
    }
    days.into_par_iter().map(|(day, runs)| Ok((format!("results/{day}.csv.gz"), table(&runs)?))).collect()
}

fn table(runs: &[&Run]) -> Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(["job", "run_id", "started_at", "payload", "url", "test", "status", "duration_s", "message"])?;
    for run in runs {
        let (id, started, payload, url) = (run.id.to_string(), run.started.rfc3339(), run.tag.name(), run.url());
        for row in &run.rows {
            let seconds = row.seconds.map(|seconds| seconds.to_string()).unwrap_or_default();
            let status = row.status.name();
            csv.write_record([&run.job, &id, &started, &payload, &url, row.test, status, &seconds, &row.message])?;
        }
    }
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(&csv.into_inner()?)?;
    Ok(packed.finish()?)
}
