//! The jobs that a release controller runs on a payload, and the runs that they stand for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DAY, Payload, Run, RunState, Status, Time};

/// The row that stands for a whole run.
pub const OVERALL: &str = "Overall";

/// Prow's build ids are Snowflake ids, whose upper bits count milliseconds from this moment.
const SNOWFLAKE_EPOCH: i64 = 1_288_834_974_657;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    Pending,
    Succeeded,
    Failed,
}

/// A job's latest attempt on one payload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PayloadJob {
    /// The controller's short name, such as `aws-ovn-serial`.
    pub name: String,
    /// The job's name in Prow. Like `run_id` and `url`, it is absent until a run has started.
    pub job: Option<String>,
    pub run_id: Option<String>,
    /// Its failure rejects the payload.
    pub blocking: bool,
    pub state: JobState,
    pub url: Option<String>,
    /// The links of the attempts before this one, which all failed.
    pub earlier: Vec<String>,
}

impl PayloadJob {
    /// The job and build id that a link to a run ends in.
    pub fn run_in(url: &str) -> Option<(&str, &str)> {
        let path = url.split_once("://")?.1.split(['?', '#']).next()?.split_once('/')?.1;
        let mut parts = path.rsplit('/').filter(|part| !part.is_empty());
        let id = parts.next().filter(|id| id.bytes().all(|byte| byte.is_ascii_digit()))?;
        Some((parts.next()?, id))
    }
}

impl Payload {
    /// Each attempt of each job, with its [`OVERALL`] result unless it is pending.
    pub fn verdicts(&self) -> impl Iterator<Item = (Run, Option<Status>)> {
        let attempts = self.jobs.iter().flat_map(|job| {
            let latest = job.url.iter().filter(|url| !job.earlier.contains(url)).map(|url| (url, job.state));
            job.earlier.iter().map(|url| (url, JobState::Failed)).chain(latest)
        });
        attempts.filter_map(|(url, state)| {
            let (job, id) = PayloadJob::run_in(url)?;
            let (state, status) = match state {
                JobState::Pending => (RunState::Pending, None),
                JobState::Succeeded => (RunState::Finished, Some(Status::Pass)),
                JobState::Failed => (RunState::Finished, Some(Status::Fail)),
            };
            let run = Run {
                job: job.to_owned(),
                id: id.to_owned(),
                started_at: self.guess_start(id),
                start_is_guess: true,
                payload: Some(self.name.clone()),
                url: Some(url.clone()),
                state,
                ..Run::default()
            };
            Some((run, status))
        })
    }

    /// The time in the build id if that is plausible, else the payload's.
    fn guess_start(&self, id: &str) -> Time {
        let in_id = id.parse::<i64>().ok().map(|id| Time((id >> 22) + SNOWFLAKE_EPOCH));
        in_id.filter(|&time| (0..30 * DAY).contains(&(time - self.created_at))).unwrap_or(self.created_at)
    }
}

impl Run {
    /// Whether it has a payload, and the kind of link from which [`Payload::verdicts`] makes a run.
    pub fn is_linked_from_payload(&self) -> bool {
        self.payload.is_some() && self.url.as_deref().and_then(PayloadJob::run_in) == Some((&self.job, &self.id))
    }
}
