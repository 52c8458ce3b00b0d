//! The `backend-disruption*.json` that OpenShift's tests write: for how long each backend did not answer.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{Gauge, number};
use crate::config::Combine;
use crate::model::metric::DISRUPTION;
use crate::source::{Entry, text};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct File {
    #[serde(deserialize_with = "Option::deserialize")]
    backend_disruptions: Option<BTreeMap<String, Backend>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Backend {
    disrupted_duration: String,
}

pub(super) fn is_disruption(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.starts_with("backend-disruption") && name.trim_end_matches(".gz").ends_with(".json")
}

impl Gauge {
    /// A run has a file for each of its phases, such as the upgrade and the tests after it, and they add up.
    pub(super) fn disruption(&mut self, name: &str, entry: &Entry) {
        let mut read = || -> Result<()> {
            let file: File = serde_json::from_str(&text::document(entry)?).map_err(text::json_error)?;
            for (backend, Backend { disrupted_duration: span }) in file.backend_disruptions.unwrap_or_default() {
                let seconds =
                    number(&span, None).with_context(|| format!("{span:?} of {backend} is no span of time"))?;
                self.add(DISRUPTION, &backend, Combine::Sum, seconds);
            }
            Ok(())
        };
        if let Err(cause) = read() {
            self.spoil(DISRUPTION, || format!("{name}: {cause:#}"));
        }
    }
}
