//! The flags that every command takes.

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::Context;
use crate::config::Config;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The lake: a folder, s3://BUCKET/PATH or gs://BUCKET/PATH [default: $ONSET_LAKE, else the configuration's, else ./onset-lake]
    #[arg(long, global = true, value_name = "PLACE")]
    lake: Option<PathBuf>,
    /// The configuration file [default: ./onset.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Globals {
    /// Loads the configuration, and takes the lake from `--lake`, else from `ONSET_LAKE`.
    pub fn context(self) -> Result<Context> {
        let from_environment = || env::var_os("ONSET_LAKE").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        Ok(Context::new(Config::load(self.config.as_deref())?, self.lake.or_else(from_environment)))
    }
}
