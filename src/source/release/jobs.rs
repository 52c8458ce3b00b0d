//! The `results` of a release controller's payload: the jobs that judge it.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::{JobState, PayloadJob};

type ByName = Option<BTreeMap<String, Option<JobEntry>>>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Results {
    blocking_jobs: ByName,
    informing_jobs: ByName,
    async_jobs: ByName,
    pending_jobs: ByName,
}

/// What the controller lists for one job.
#[derive(Default, Deserialize)]
struct JobEntry {
    state: Option<String>,
    url: Option<String>,
    #[serde(rename = "previousAttemptURLs")]
    earlier: Option<Vec<String>>,
}

impl Results {
    /// The jobs, sorted by name. A name in two lists counts in the first.
    pub fn jobs(self, warnings: &mut Vec<String>) -> Vec<PayloadJob> {
        let others = [self.informing_jobs, self.async_jobs, self.pending_jobs].map(|list| (list, false));
        let mut jobs = BTreeMap::new();
        for (list, blocking) in [(self.blocking_jobs, true)].into_iter().chain(others) {
            for (name, entry) in list.into_iter().flatten() {
                jobs.entry(name.clone()).or_insert_with(|| entry.unwrap_or_default().job(name, blocking, warnings));
            }
        }
        jobs.into_values().collect()
    }
}

impl JobEntry {
    fn job(self, name: String, blocking: bool, warnings: &mut Vec<String>) -> PayloadJob {
        let state = match self.state.as_deref().unwrap_or_default() {
            "Succeeded" => JobState::Succeeded,
            "Failed" => JobState::Failed,
            "Pending" | "" => JobState::Pending,
            other => {
                warnings.push(format!("the job {name:?} has the unknown state {other:?}, and counts as pending"));
                JobState::Pending
            }
        };
        let url = self.url.filter(|url| !url.is_empty());
        let earlier = self.earlier.unwrap_or_default();
        for link in earlier.iter().chain(&url).filter(|link| PayloadJob::run_in(link).is_none()) {
            warnings.push(format!("the job {name:?} gives no run, since {link:?} does not end in JOB/BUILD"));
        }
        let (job, run_id) =
            url.as_deref().and_then(PayloadJob::run_in).map(|(job, id)| (job.to_owned(), id.to_owned())).unzip();
        PayloadJob { name, job, run_id, blocking, state, url, earlier }
    }
}
