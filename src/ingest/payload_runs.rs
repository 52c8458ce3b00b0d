//! Turns the jobs of payloads into runs, to fill in what no other source says about those runs.

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::lake::Lake;
use crate::model::{Batch, OVERALL, Run, RunResults, RunState, Status, TestResult};

/// A job and a run id.
type Key = (String, String);

fn key(run: &Run) -> Key {
    (run.job.clone(), run.id.clone())
}

/// Which facts about a run other sources have given.
#[derive(Clone, Copy, Default)]
struct Known {
    /// Whether or how it ended.
    state: Option<RunState>,
    url: bool,
    payload: bool,
}

impl Known {
    fn of(run: &Run, has_overall: bool) -> Known {
        let state = Some(run.state).filter(|&state| has_overall || state != RunState::Finished);
        Known { state, url: run.url.is_some(), payload: run.payload.is_some() }
    }

    fn add(&mut self, more: Known) {
        self.state = self.state.filter(|&state| state != RunState::Pending).or(more.state).or(self.state);
        self.url |= more.url;
        self.payload |= more.payload;
    }
}

/// The runs that the payloads of one ingest name.
#[derive(Default)]
pub struct PayloadRuns {
    runs: Vec<(Run, Option<Status>)>,
    known: FxHashMap<Key, Known>,
}

impl PayloadRuns {
    pub fn note(&mut self, batch: &Batch) {
        self.runs.extend(batch.payloads.iter().flat_map(|payload| payload.verdicts()));
        let overall = batch.tests.iter().position(|test| test == OVERALL);
        for RunResults { run, results, .. } in &batch.runs {
            let has_overall = overall.is_some_and(|test| results.iter().any(|result| result.test as usize == test));
            self.known.entry(key(run)).or_default().add(Known::of(run, has_overall));
        }
    }

    pub fn absorb(&mut self, other: PayloadRuns) {
        self.runs.extend(other.runs);
        other.known.into_iter().for_each(|(key, known)| self.known.entry(key).or_default().add(known));
    }

    /// The runs, without the facts that other sources have given. Stage this batch last.
    pub fn into_batch(mut self, lake: &Lake) -> Result<Batch> {
        if self.runs.is_empty() {
            return Ok(Batch::default());
        }
        let snapshot = lake.snapshot()?;
        let overall = snapshot.test_sets(|test| test == OVERALL)?;
        for stored in snapshot.runs()?.iter().filter(|stored| !stored.is_bare_verdict()) {
            let has_overall = overall.of(stored).is_ok_and(|members| !members.tests.is_empty());
            self.known.entry(key(&stored.run)).or_default().add(Known::of(&stored.run, has_overall));
        }
        let runs = self.runs.into_iter().map(|(mut run, status)| {
            let known = self.known.get(&key(&run)).copied().unwrap_or_default();
            run.url.take_if(|_| known.url);
            run.payload.take_if(|_| known.payload);
            run.state = known.state.unwrap_or(run.state);
            let result =
                status.filter(|_| known.state.is_none()).map(|status| TestResult { test: 0, status, duration_s: None });
            RunResults { run, results: Vec::from_iter(result), ..RunResults::default() }
        });
        Ok(Batch { tests: vec![OVERALL.to_owned()], runs: runs.collect(), ..Batch::default() })
    }
}
