//! How long runs took.

use std::sync::Mutex;

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::lake::{Lookup, Snapshot, locked};
use crate::model::{History, RunIndex};

/// The seconds of each run: as its source states them, or else the sum of its passes' times. `None` if it has neither.
pub fn lengths(snapshot: &Snapshot, runs: &[(&History, RunIndex)]) -> Result<Vec<Option<f64>>> {
    if runs.is_empty() {
        return Ok(vec![]);
    }
    let runs = Vec::from_iter(
        runs.iter().map(|&(history, run)| (&history.job_of(&history.runs[run]).name, &history.runs[run])),
    );
    let stored = snapshot.runs_since(runs.iter().map(|(_, run)| run.started_at).min())?;
    let stated =
        FxHashMap::from_iter(stored.iter().filter_map(|it| Some(((&it.run.job, &it.run.id), it.run.length_s?))));
    let lengths = Vec::from_iter(runs.iter().map(|&(job, run)| stated.get(&(job, &run.id)).copied()));
    let unknown = (0..).zip(&runs).filter(|&(place, (_, run))| run.timed && lengths[place as usize].is_none());
    let lookup =
        Lookup::new(unknown.map(|(place, (job, run))| (place, &***job, &*run.id, run.started_at)), &|_| Some(0));
    let lengths = Mutex::new(lengths);
    snapshot.durations(&lookup, |timed| {
        let mut lengths = locked(&lengths);
        timed.iter().for_each(|&(run, _, seconds)| *lengths[run as usize].get_or_insert(0.0) += f64::from(seconds));
    })?;
    Ok(std::mem::take(&mut locked(&lengths)))
}
