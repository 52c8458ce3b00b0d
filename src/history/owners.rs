//! Gathers what says who owns the lake's tests.

use anyhow::Result;

use crate::config::Config;
use crate::facts::owners::Owners;
use crate::lake::Snapshot;

pub fn owners(snapshot: &Snapshot, config: &Config) -> Result<Owners> {
    Owners::new(&config.owners, snapshot.owned_files()?, || {
        let naming = super::naming(snapshot, config)?;
        let present = |(test, path): (String, String)| {
            let path = path.replace('\\', "/");
            (naming.present(&test).into_owned(), path.trim_start_matches("./").to_owned())
        };
        Ok(snapshot.test_files()?.into_iter().map(present).collect())
    })
}
