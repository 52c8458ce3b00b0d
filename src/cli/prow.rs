//! The flags of `onset ingest` that choose among Prow's runs.

use anyhow::{Result, ensure};

use crate::config::Source;

#[derive(clap::Args)]
#[command(next_help_heading = "Prow (a gs:// URL, a link to Prow, or a folder of runs)")]
pub struct Bounds {
    /// Only jobs whose name fits this glob pattern; may be repeated
    #[arg(long, value_name = "PATTERN")]
    jobs: Vec<String>,
    /// Only runs started or git commits made since, such as 14d or 2024-03-01 [default: 30d in a bucket]
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
}

impl Bounds {
    pub fn apply(&self, mut sources: Vec<Source>) -> Result<Vec<Source>> {
        let mut used = self.jobs.is_empty() && self.since.is_none();
        for source in &mut sources {
            if let Source::Prow(source) = source {
                (source.jobs, source.since, used) = (self.jobs.clone(), self.since.clone(), true);
            } else if let Source::Git(source) = source {
                (source.since, used) = (self.since.clone(), used || self.jobs.is_empty());
            }
        }
        ensure!(used, "--jobs and --since choose among Prow's runs, but no source holds any; --since also fits git");
        Ok(sources)
    }
}
