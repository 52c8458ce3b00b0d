//! Turns the jobs of payloads into runs, which only fill in what no other source says.

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::lake::Lake;
use crate::model::{Batch, OVERALL, Run, RunResults, RunState, Status, TestResult};

/// By job and run id.
type Key = (String, String);

fn key(run: &Run) -> Key {
    (run.job.clone(), run.id.clone())
}

/// What other sources have said of a run.
#[derive(Clone, Copy, Default)]
struct Said {
    /// Whether or how it ended.
    outcome: bool,
    url: bool,
    payload: bool,
}

impl Said {
    fn of(run: &Run, has_overall: bool) -> Said {
        let outcome = has_overall || run.state != RunState::Finished;
        Said { outcome, url: run.url.is_some(), payload: run.payload.is_some() }
    }

    fn add(&mut self, more: Said) {
        self.outcome |= more.outcome;
        self.url |= more.url;
        self.payload |= more.payload;
    }
}

#[derive(Default)]
pub struct Verdicts {
    verdicts: Vec<(Run, Option<Status>)>,
    said: FxHashMap<Key, Said>,
}

impl Verdicts {
    pub fn note(&mut self, batch: &Batch) {
        self.verdicts.extend(batch.payloads.iter().flat_map(|payload| payload.verdicts()));
        let overall = batch.tests.iter().position(|test| test == OVERALL);
        for RunResults { run, results, .. } in &batch.runs {
            let has_overall = overall.is_some_and(|test| results.iter().any(|result| result.test as usize == test));
            self.said.entry(key(run)).or_default().add(Said::of(run, has_overall));
        }
    }

    pub fn absorb(&mut self, other: Verdicts) {
        self.verdicts.extend(other.verdicts);
        other.said.into_iter().for_each(|(key, said)| self.said.entry(key).or_default().add(said));
    }

    /// To be staged after all else.
    pub fn into_batch(mut self, lake: &Lake) -> Result<Batch> {
        if self.verdicts.is_empty() {
            return Ok(Batch::default());
        }
        let snapshot = lake.snapshot()?;
        let overall = snapshot.test_sets(|test| test == OVERALL)?;
        for stored in snapshot.runs()?.iter().filter(|stored| !stored.is_bare_verdict()) {
            let has_overall = overall.of(stored).is_ok_and(|tests| !tests.is_empty());
            self.said.entry(key(&stored.run)).or_default().add(Said::of(&stored.run, has_overall));
        }
        let runs = self.verdicts.into_iter().map(|(mut run, status)| {
            let said = self.said.get(&key(&run)).copied().unwrap_or_default();
            run.url.take_if(|_| said.url);
            run.payload.take_if(|_| said.payload);
            if said.outcome {
                // This state replaces no other.
                run.state = RunState::Pending;
            }
            let result =
                status.filter(|_| !said.outcome).map(|status| TestResult { test: 0, status, duration_s: None });
            RunResults { run, results: Vec::from_iter(result), messages: Vec::new() }
        });
        Ok(Batch { tests: vec![OVERALL.to_owned()], runs: runs.collect(), ..Batch::default() })
    }
}
