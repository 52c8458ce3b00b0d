//! The quarantines of the triage file, and how their tests are doing.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::Analysis;
use crate::config::Config;
use crate::facts::quarantine::Cover;
use crate::model::{Quarantine, Quarantined, Time};
use crate::tracking::{self, Records};

/// A quarantined test, and whom to ask about it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Watched {
    #[serde(flatten)]
    pub standing: Quarantined,
    pub owners: Vec<String>,
    /// The test's source file, where that is known and there are owners by file.
    pub file: Option<String>,
}

/// The result of `onset flakes --quarantined`.
#[derive(Serialize, JsonSchema)]
pub struct SetAside {
    /// The quarantines that are in force, by test.
    pub tests: Vec<Quarantine>,
}

impl SetAside {
    /// Reads only the triage file, so that a test job needs no access to the lake.
    pub fn read(config: &Config, as_of: Option<Time>) -> Result<SetAside> {
        let mut tests =
            tracking::quarantines(&records(config)?.quarantines, str::to_owned, as_of.unwrap_or_else(Time::now));
        tests.retain(|quarantine| quarantine.in_force);
        Ok(SetAside { tests })
    }
}

pub(super) fn records(config: &Config) -> Result<Records> {
    Ok(config.triage.as_deref().map(tracking::read_records).transpose()?.unwrap_or_default())
}

impl Analysis {
    pub(super) fn quarantines(&self, records: &Records) -> Vec<Quarantine> {
        let present = |name: &str| self.naming.present(name).into_owned();
        tracking::quarantines(&records.quarantines, present, self.as_of.unwrap_or_else(Time::now))
    }

    /// Those that need a person come first. Call it once the long ways of failing are read.
    pub(super) fn watched(&self, config: &Config) -> Result<Vec<Watched>> {
        let quarantines = self.quarantines(&records(config)?);
        let watched = |(test, cover): (&str, Cover)| Watched {
            standing: cover.standing(),
            owners: self.owners.of_test(test),
            file: self.owners.file_of(test).map(String::from),
        };
        let covers = Cover::of_all(&quarantines, &self.histories, &config.detect.steps()?);
        let mut all = Vec::from_iter(covers.into_iter().filter(|it| it.1.is_own()).map(watched));
        all.sort_by_cached_key(|it| (it.standing.condition, it.standing.quarantine.test.clone()));
        Ok(all)
    }
}
