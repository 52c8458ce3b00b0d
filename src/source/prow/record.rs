//! What `prowjob.json`, `started.json` and `finished.json` say about a run.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Candidate, Fault, Tree, layout};
use crate::model::{Run, RunState, Status, Time};
use crate::source::{parse_time, text};

pub struct Record {
    pub run: Run,
    /// Only a finished run has one.
    pub(super) ending: Option<Ending>,
}

/// How a finished run ended.
pub(super) struct Ending {
    pub status: Status,
    pub duration_s: Option<f64>,
    /// Prow's reason, if it could not run the job.
    pub message: Option<String>,
}

impl Tree {
    /// The run's start, from `started.json`, its smallest file. The tree must be a single run.
    pub fn started_at(&self) -> Result<Option<Time>, Fault> {
        time(&self.json("started.json")?["timestamp"]).context("started.json").map_err(Fault::Damaged)
    }

    /// Reads the run's record. The tree must be a single run. `None` if it has none of the three files yet.
    pub fn record(&self, found: &Candidate, started_at: Option<Time>) -> Result<Option<Record>, Fault> {
        // `finished.json` is read first, so that `prowjob.json` is no older than it.
        let (finished, job) = (self.json("finished.json")?, self.json("prowjob.json")?);
        if started_at.is_none() && finished.is_null() && job.is_null() {
            return Ok(None);
        }
        self.describe(found, started_at, &finished, &job).map(Some).map_err(Fault::Damaged)
    }

    fn describe(&self, found: &Candidate, started_at: Option<Time>, finished: &Value, job: &Value) -> Result<Record> {
        let (status, annotations) = (&job["status"], &job["metadata"]["annotations"]);
        let ended_at = time(&finished["timestamp"]).context("finished.json")?;
        let stated_start = started_at.or(time(&status["startTime"]).context("prowjob.json")?);
        let started_at = stated_start.or(ended_at).context("nothing says when it started")?;
        let pr = pull_request(job).or_else(|| layout::pull_request(&self.store.whole_path(&self.folder)));
        // A `/payload` run has a name of its own for each pull request.
        let name = pr.as_ref().and(stated(&annotations["releaseJobName"])).or(stated(&job["spec"]["job"]));

        let (result, state) = (stated(&finished["result"]).map(str::to_lowercase), stated(&status["state"]));
        let aborted = result.as_deref() == Some("aborted") || state == Some("aborted");
        let passed = finished["passed"].as_bool().or(match result.as_deref().or(state) {
            Some("success") => Some(true),
            Some("failure" | "failed" | "error") => Some(false),
            _ => None,
        });
        let ending = passed.filter(|_| !aborted && !finished.is_null()).map(|passed| Ending {
            status: if passed { Status::Pass } else { Status::Fail },
            duration_s: stated_start.zip(ended_at).map(|(start, end)| (end - start) as f64 / 1e3).filter(|s| *s >= 0.0),
            message: stated(&status["description"]).filter(|_| !passed && state == Some("error")).map(str::to_owned),
        });
        let run = Run {
            job: name.unwrap_or(&found.job).to_owned(),
            id: stated(&status["build_id"]).unwrap_or(&found.id).to_owned(),
            started_at,
            start_is_guess: stated_start.is_none(),
            payload: payload(job, pr.is_some()).map(str::to_owned),
            url: stated(&status["url"]).map(str::to_owned).or_else(|| self.store.url(&self.folder)),
            pr,
            state: match ending {
                Some(_) => RunState::Finished,
                None if aborted => RunState::Aborted,
                None => RunState::Pending,
            },
            ..Run::default()
        };
        Ok(Record { run, ending })
    }

    /// Null if there is no such file.
    fn json(&self, name: &'static str) -> Result<Value, Fault> {
        let entry = self.store.read(&format!("{}{name}", self.folder)).context(name).map_err(Fault::Unfetched)?;
        let Some(entry) = entry else { return Ok(Value::Null) };
        let object = text::document(&entry).and_then(|json| serde_json::from_str(&json).map_err(text::json_error));
        object.map(Value::Object).context(name).map_err(Fault::Damaged)
    }
}

fn stated(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

fn time(value: &Value) -> Result<Option<Time>> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => parse_time(text).map(Some),
        other => parse_time(&other.to_string()).map(Some),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// All batches count as one pull request, since one bad change may be in many of them.
fn pull_request(job: &Value) -> Option<String> {
    let spec = &job["spec"];
    if spec["type"] == "batch" {
        return Some("batch".to_owned());
    }
    [&spec["refs"]].into_iter().chain(items(&spec["extra_refs"])).find_map(|refs| {
        let number = refs["pulls"][0]["number"].as_u64()?;
        Some(format!("{}/{}#{number}", stated(&refs["org"])?, stated(&refs["repo"])?))
    })
}

/// The release controller's tag, else the tag of the release image, else the commit that a postsubmit tested.
fn payload(job: &Value, is_presubmit: bool) -> Option<&str> {
    let spec = &job["spec"];
    let image_tag = || {
        let mut variables = items(&spec["pod_spec"]["containers"]).flat_map(|container| items(&container["env"]));
        let image = stated(&variables.find(|variable| variable["name"] == "RELEASE_IMAGE_LATEST")?["value"])?;
        image.rsplit_once(':').map(|(_, tag)| tag).filter(|tag| Time::in_tag(tag).is_some())
    };
    let commit = || stated(&spec["refs"]["base_sha"]).filter(|_| !is_presubmit);
    stated(&job["metadata"]["annotations"]["release.openshift.io/tag"]).or_else(image_tag).or_else(commit)
}
