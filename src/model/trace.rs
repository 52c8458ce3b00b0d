//! The runs behind a finding, for the steps that reason further about it.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{History, RunIndex, Time};

/// The chance that a moment lies after `from`, up to and including `to`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub from: Time,
    pub to: Time,
    pub chance: f64,
}

/// A run that a trace refers to. Traces that have the same run share one copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ObservedRun {
    pub job: String,
    pub run_id: String,
    pub started_at: Time,
    /// See [`super::HistoryRun::at`].
    pub at: Time,
    pub payload: Option<Arc<str>>,
    pub stream: Arc<str>,
    /// It went back to older code for a few of its tests.
    pub is_spot_check: bool,
}

impl ObservedRun {
    pub fn of(history: &History, run: RunIndex) -> ObservedRun {
        let run = &history.runs[run];
        ObservedRun {
            job: history.job_of(run).name.clone(),
            run_id: run.id.clone(),
            started_at: run.started_at,
            at: run.at,
            payload: run.payload.clone(),
            stream: run.stream.clone(),
            is_spot_check: false,
        }
    }
}

/// One run in a finding's scope that ran its tests.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observation {
    pub run: Arc<ObservedRun>,
    /// The run shows the symptom.
    pub hit: bool,
    /// The chance that this job shows the symptom without the cause.
    pub usual: f64,
}

impl Observation {
    /// What it adds to the hits beyond the usual number.
    pub fn excess(&self) -> f64 {
        f64::from(u8::from(self.hit)) - self.usual
    }
}

impl Deref for Observation {
    type Target = ObservedRun;

    fn deref(&self) -> &ObservedRun {
        &self.run
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    /// Ordered by `at`, from some days before the onset to the newest run. Runs that belong to another finding of the
    /// same tests are left out.
    pub observations: Vec<Observation>,
    /// A run of each payload in the onset's interval, whether or not it ran the tests.
    pub onset_runs: Vec<Arc<ObservedRun>>,
    /// The chance that a run with the cause shows the symptom.
    pub severity: f64,
    /// The stretches of time in which the cause may have first arrived, oldest first.
    pub onset: Vec<Gap>,
}

impl Trace {
    /// The log odds that one run gives for "it has the cause" against "it has not".
    pub fn log_odds(&self, seen: &Observation) -> f64 {
        run_log_odds(self.severity, seen.usual, seen.hit)
    }
}

/// The log odds that one run gives for a cause of this `severity`. `usual` is the chance of a hit without the cause.
pub fn run_log_odds(severity: f64, usual: f64, hit: bool) -> f64 {
    if hit { severity * (1.0 - usual) / usual } else { -severity }.ln_1p()
}
