//! The flags that describe the run of some test reports.

use anyhow::{Result, ensure};

use super::flags::{text, time, variant};
use crate::ingest::RunFacts;
use crate::model::{Scope, Time, Variants};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "The run of test reports (GitHub Actions, GitLab CI, Jenkins and Prow supply defaults)")]
pub struct RunFlags {
    /// The job's name
    #[arg(long, value_name = "NAME", value_parser = text)]
    job: Option<String>,
    /// The run's id within its job; give each attempt its own
    #[arg(long, value_name = "ID", value_parser = text)]
    run_id: Option<String>,
    /// When the run began [default: now inside CI, else the reports' time, else now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    started_at: Option<Time>,
    /// The commit or payload under test. A short hash needs at least 7 digits
    #[arg(long, value_name = "NAME")]
    payload: Option<String>,
    /// The release that the run belongs to
    #[arg(long, value_name = "RELEASE")]
    release: Option<String>,
    /// A variant, such as os=linux; may be repeated. Each combination is a job of its own
    #[arg(long = "variant", value_name = "DIM=VALUE", value_parser = variant)]
    variants: Vec<(String, String)>,
    /// A link to the run
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// The pull request or side branch under test, which keeps the run apart from main's
    #[arg(long, value_name = "PR")]
    pr: Option<String>,
    /// The test command's own exit code. Any but 0 fails the run, even if no test failed
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    exit_code: Option<i32>,
    /// The run is of the main line, though its branch is not the default one or the CI system does not say
    #[arg(long)]
    mainline: bool,
}

impl RunFlags {
    pub fn facts(self) -> Result<RunFacts> {
        let mut variants = Variants::new();
        for (dimension, value) in self.variants {
            let dimension = dimension.to_lowercase();
            ensure!(dimension != Scope::JOB, "--variant cannot set the job; use --job");
            let known = variants.entry(dimension.clone()).or_insert_with(|| value.clone());
            ensure!(*known == value, "--variant gives {dimension} two values, {known:?} and {value:?}");
        }
        // A script may pass a variable that is empty in some runs.
        let [payload, release, url, pr] = [self.payload, self.release, self.url, self.pr].map(|flag| text(&flag?).ok());
        let RunFlags { job, run_id: id, started_at, mainline, exit_code, .. } = self;
        Ok(RunFacts {
            job,
            id,
            started_at,
            payload,
            release,
            url,
            pr,
            variants,
            mainline,
            exit_code,
            ..RunFacts::default()
        })
    }
}
