//! The result of `onset forget`: what is taken out of the lake, or would be.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::Context;
use crate::lake::Occurrences;
use crate::model::{Payload, Run, Time, mask};

/// A shorter text is in too many places to be meant.
const SHORTEST_TEXT: usize = 4;

pub enum Request {
    /// The runs that match all that is given.
    Runs {
        job: Option<String>,
        id: Option<String>,
        payload: Option<String>,
    },
    Text(String),
    LostFiles,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Forgotten {
    /// False if it was only listed.
    pub done: bool,
    /// Oldest first.
    pub runs: Vec<ForgottenRun>,
    /// How many places hold the text.
    pub text: Option<Occurrences>,
    /// The lost files, and those that are of no use without them.
    pub files: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ForgottenRun {
    pub job: String,
    pub run_id: String,
    pub started_at: Time,
    pub payload: Option<String>,
}

impl Forgotten {
    pub fn is_nothing(&self) -> bool {
        self.runs.is_empty() && self.files.is_empty() && self.text.is_none_or(|it| it == Occurrences::default())
    }
}

/// Changes the lake only if `confirmed`.
pub fn forget(context: &Context, request: Request, confirmed: bool) -> Result<Forgotten> {
    let lake = context.lake()?;
    ensure!(!lake.snapshot_as_it_is()?.is_empty() || matches!(request, Request::LostFiles), context.empty_lake());
    let mut result = Forgotten { done: confirmed, ..Forgotten::default() };
    match request {
        Request::Runs { job, id, payload } => {
            let stored = lake.snapshot()?.runs()?;
            let payload = payload.map(|typed| full_name(&typed, stored.iter().map(|it| &it.run))).transpose()?;
            let chosen = |run: &Run| {
                job.as_ref().is_none_or(|job| *job == run.job)
                    && id.as_ref().is_none_or(|id| *id == run.id)
                    && (payload.is_none() || payload == run.payload)
            };
            for Run { job, id, started_at, payload, .. } in stored.into_iter().map(|it| it.run).filter(chosen) {
                result.runs.push(ForgottenRun { job, run_id: id, started_at, payload });
            }
            if confirmed && !result.runs.is_empty() {
                lake.forget_runs(chosen)?;
            }
        }
        Request::Text(text) => {
            ensure!(text.trim().chars().count() >= SHORTEST_TEXT, "--text needs at least {SHORTEST_TEXT} characters");
            ensure!(!mask::MARK.contains(&text), "--text is a part of {}, which holds no secret", mask::MARK);
            result.text = Some(if confirmed { lake.forget_text(&text)? } else { lake.find_text(&text)? });
        }
        Request::LostFiles => {
            result.files = lake.lost_files()?;
            if confirmed && !result.files.is_empty() {
                lake.forget_lost_files()?;
            }
        }
    }
    Ok(result)
}

/// The payload that `typed` names among those of the runs, also by the start of a commit's hash.
fn full_name<'a>(typed: &str, runs: impl Iterator<Item = &'a Run>) -> Result<String> {
    let names: std::collections::BTreeSet<&String> = runs.filter_map(|run| run.payload.as_ref()).collect();
    let payloads = Vec::from_iter(names.into_iter().map(|name| Payload { name: name.clone(), ..Payload::default() }));
    Ok(Payload::find(&payloads, typed)?.map_or(typed, |payload| &payload.name).to_owned())
}
