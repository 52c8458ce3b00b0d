//! The settings of the ranking of suspects.

use serde::{Deserialize, Serialize};

use super::{Change, HOUR};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SuspectSettings {
    /// The longest that a merge takes to reach the runs. It counts only where they name no payload.
    pub max_lag_hours: u16,
    pub map: Vec<Ownership>,
}

impl Default for SuspectSettings {
    fn default() -> SuspectSettings {
        SuspectSettings { max_lag_hours: 12, map: vec![] }
    }
}

impl SuspectSettings {
    pub fn max_lag(&self) -> i64 {
        i64::from(self.max_lag_hours) * HOUR
    }
}

/// The code that some tests exercise.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ownership {
    /// A regular expression that matches somewhere in a test's name.
    pub tests: String,
    /// With or without their owner.
    #[serde(default)]
    pub repos: Vec<String>,
    /// Images or packages.
    #[serde(default)]
    pub components: Vec<String>,
}

impl Ownership {
    /// The listed repository or component that a change belongs to.
    pub fn name_for(&self, change: &Change) -> Option<&String> {
        let repos = change.repo.iter().flat_map(|repo| repo.rsplit('/').take(1).chain([&**repo]));
        let components = change.component.iter().flat_map(|all| all.split(',')).map(str::trim);
        let repo = self.repos.iter().find(|name| repos.clone().any(|repo| repo.eq_ignore_ascii_case(name)));
        repo.or_else(|| self.components.iter().find(|name| components.clone().any(|it| it.eq_ignore_ascii_case(name))))
    }
}
