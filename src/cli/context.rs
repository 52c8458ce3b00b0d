//! What every command starts from: the configuration and the lake.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::Config;

const DEFAULT_LAKE: &str = "onset-lake";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The lake's folder [default: $ONSET_LAKE, else the configuration's, else ./onset-lake]
    #[arg(long, global = true, value_name = "DIR")]
    lake: Option<PathBuf>,
    /// The configuration file [default: ./onset.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub struct Context {
    pub config: Config,
    /// The lake that `--lake` or `ONSET_LAKE` names.
    pub named_lake: Option<PathBuf>,
}

impl Context {
    pub fn new(globals: Globals) -> Result<Context> {
        let from_environment = || env::var_os("ONSET_LAKE").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        Ok(Context {
            config: Config::load(globals.config.as_deref())?,
            named_lake: globals.lake.or_else(from_environment),
        })
    }

    pub fn lake_dir(&self) -> &Path {
        self.named_lake.as_deref().or(self.config.lake.as_deref()).unwrap_or(Path::new(DEFAULT_LAKE))
    }
}
