//! Gathers the rows of a results table into batches of runs.

use std::sync::Arc;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::layout::{Field, Row};
use super::values;
use crate::facts::misdated;
use crate::model::stats::median;
use crate::model::{Batch, Measurement, Run, RunResults, Status, TestResult, Time, Variants};
use crate::source::{BATCH_RESULTS, Emit};

/// The most bytes of names and messages that a batch may hold.
const BATCH_TEXT: usize = 32 << 20;
/// Roughly what a run takes in memory before it has any results.
const RUN_BYTES: usize = 512;

/// A batch that is being filled.
#[derive(Default)]
pub struct Results {
    batch: Batch,
    tests: FxHashMap<String, u32>,
    /// By job and id. Runs with one id are listed apart if they differ in payload or variant.
    runs: FxHashMap<(String, String), Vec<usize>>,
    /// Each run's index, keyed by the joined cells that describe it, so that those are parsed only once.
    runs_by_text: FxHashMap<String, usize>,
    joined: String,
    /// The index after that of the last test. Runs tend to list their tests in one order, so it is tried first.
    next_test: usize,
    count: usize,
    bytes: usize,
}

/// Each batch pays for each name in it, so one of a huge suite holds this many results of each test.
const RESULTS_PER_NAME: usize = 16;

impl Results {
    pub fn add(&mut self, row: &Row) -> Result<()> {
        let run = self.run(row)?;
        let status = row.get(Field::Status, values::status)?;
        let result =
            TestResult { test: self.test(row)?, status, duration_s: row.get(Field::Duration, values::duration)? };
        self.push(run, result);
        for (metric, column) in &row.layout.metrics {
            self.measure(run, result.test, metric, row.metric(*column)?);
        }
        self.explain(run, status, row)
    }

    pub fn measure(&mut self, run: usize, test: u32, metric: &Arc<str>, value: Option<f64>) {
        self.batch.runs[run].measurements.extend(value.map(|value| Measurement {
            test,
            metric: metric.clone(),
            value,
        }));
        self.bytes += size_of::<Measurement>();
    }

    /// The index of a row's run.
    pub fn run(&mut self, row: &Row) -> Result<usize> {
        self.joined.clear();
        for column in row.layout.run_columns() {
            // Rows of JSON differ in their columns, so the name is part of the key.
            self.joined.extend([row.layout.name(column), "\0", &row.cell(column)?, "\0"]);
        }
        if let Some(&index) = self.runs_by_text.get(&self.joined) {
            return Ok(index);
        }
        let index = self.place(parse_run(row)?)?;
        self.bytes += self.joined.len();
        self.runs_by_text.insert(self.joined.clone(), index);
        Ok(index)
    }

    /// The index of a row's test.
    pub fn test(&mut self, row: &Row) -> Result<u32> {
        row.get(Field::Test, |name| values::required(name).map(drop))?;
        Ok(self.intern(&row.exact(Field::Test)?))
    }

    #[inline]
    pub fn push(&mut self, run: usize, result: TestResult) {
        self.batch.runs[run].results.push(result);
        self.count += 1;
    }

    /// Gives a run's newest result the row's message, if it is a failure or a flake.
    pub fn explain(&mut self, run: usize, status: Status, row: &Row) -> Result<()> {
        if matches!(status, Status::Fail | Status::Flake) {
            let message = row.exact(Field::Message)?;
            if !message.trim().is_empty() {
                let run = &mut self.batch.runs[run];
                self.bytes += message.len();
                run.messages.push((run.results.len() as u32 - 1, message.into_owned()));
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn is_full(&self) -> bool {
        self.count >= BATCH_RESULTS.max(RESULTS_PER_NAME * self.batch.tests.len()) || self.bytes >= BATCH_TEXT
    }

    fn intern(&mut self, name: &str) -> u32 {
        let guess = self.batch.tests.get(self.next_test).filter(|next| *next == name).map(|_| self.next_test as u32);
        let index = guess.or_else(|| self.tests.get(name).copied()).unwrap_or_else(|| self.add_test(name));
        self.next_test = index as usize + 1;
        index
    }

    fn add_test(&mut self, name: &str) -> u32 {
        let index = self.batch.tests.len() as u32;
        self.batch.tests.push(name.to_owned());
        self.tests.insert(name.to_owned(), index);
        self.bytes += name.len();
        index
    }

    fn place(&mut self, run: Run) -> Result<usize> {
        let same_id = self.runs.entry((run.job.clone(), run.id.clone())).or_default();
        let known = same_id.iter().copied().find(|&index| !self.batch.runs[index].run.differs_from(&run));
        let index = known.unwrap_or_else(|| *same_id.push_mut(self.batch.runs.len()));
        match self.batch.runs.get_mut(index) {
            Some(known) => reconcile(&mut known.run, run)?,
            None => {
                self.bytes += RUN_BYTES;
                self.batch.runs.push(RunResults { run, ..RunResults::default() });
            }
        }
        Ok(index)
    }

    /// Moves the last run to the next batch if it continues there, so that a test and its retry stay in one batch.
    fn hand_over(&mut self, next: &mut Results) -> Result<()> {
        let goes_on = |last: &mut RunResults| {
            last.results.len() < BATCH_RESULTS && next.runs.contains_key(&(last.run.job.clone(), last.run.id.clone()))
        };
        let Some(last) = self.batch.runs.pop_if(goes_on) else { return Ok(()) };
        let run = next.place(last.run)?;
        let offset = next.batch.runs[run].results.len() as u32;
        for result in last.results {
            let test = next.intern(&self.batch.tests[result.test as usize]);
            next.push(run, TestResult { test, ..result });
        }
        for Measurement { test, metric, value } in last.measurements {
            let test = next.intern(&self.batch.tests[test as usize]);
            next.measure(run, test, &metric, Some(value));
        }
        next.batch.runs[run].messages.extend(last.messages.into_iter().map(|(index, text)| (index + offset, text)));
        Ok(())
    }

    fn finish(mut self) -> Batch {
        let mut last_run = vec![usize::MAX; self.batch.tests.len()];
        for (index, run) in self.batch.runs.iter_mut().enumerate() {
            if run.results.iter().any(|result| std::mem::replace(&mut last_run[result.test as usize], index) == index) {
                fold_repeats(run);
            }
        }
        self.batch
    }
}

/// Emits batches. It holds back the latest, whose last run may have to move to the next.
pub struct Outlet<'a> {
    emit: Emit<'a>,
    held: Results,
}

impl<'a> Outlet<'a> {
    pub fn new(emit: Emit<'a>) -> Outlet<'a> {
        Outlet { emit, held: Results::default() }
    }

    pub fn send(&mut self, mut next: Results) -> Result<()> {
        self.held.hand_over(&mut next)?;
        let batch = std::mem::replace(&mut self.held, next).finish();
        if batch.runs.is_empty() { Ok(()) } else { (self.emit)(batch) }
    }

    pub fn finish(mut self) -> Result<Emit<'a>> {
        self.send(Results::default())?;
        Ok(self.emit)
    }
}

fn start(text: &str) -> Result<Time> {
    let start = values::time(text)?;
    ensure!(!misdated::is_in_the_future(start, Time::now()), "{start} UTC is in the future");
    Ok(start)
}

fn parse_run(row: &Row) -> Result<Run> {
    let mut variants = Variants::new();
    for (dimension, column) in &row.layout.variants {
        let value = row.cell(*column)?;
        if !value.trim().is_empty() {
            variants.insert(dimension.clone(), value.trim().to_owned());
        }
    }
    Ok(Run {
        job: row.get(Field::Job, |job| values::required(job).map(str::to_owned))?,
        id: row.get(Field::RunId, values::run_id)?,
        started_at: row.get(Field::StartedAt, start)?,
        release: row.get(Field::Release, values::release)?,
        payload: row.get(Field::Payload, values::optional_id)?,
        url: row.get(Field::Url, values::text)?,
        pr: row.get(Field::Pr, values::pr)?,
        variants: variants.into(),
        ..Run::default()
    })
}

/// Joins what two rows say of one run. Rows may carry their own test's start and link, but must agree on the release
/// and the pull request.
fn reconcile(known: &mut Run, other: Run) -> Result<()> {
    let agree = |column: &str, first: &str, second: &str| {
        ensure!(
            first == second,
            "column {column}: run {} of {} has both {first:?} and {second:?}; different runs need a different job or run_id",
            other.id,
            other.job
        );
        Ok(())
    };
    known.started_at = known.started_at.min(other.started_at);
    known.payload = known.payload.take().max(other.payload);
    known.url = known.url.take().into_iter().chain(other.url).min();
    for (column, kept, stated) in [("release", &mut known.release, other.release), ("pr", &mut known.pr, other.pr)] {
        if let Some(stated) = stated {
            agree(column, kept.get_or_insert_with(|| stated.clone()), &stated)?;
        }
    }
    Arc::make_mut(&mut known.variants).extend(other.variants.as_ref().clone());
    Ok(())
}

/// Leaves one result for each test, the same in whatever order the rows came.
fn fold_repeats(run: &mut RunResults) {
    let mut places = FxHashMap::default();
    let mut folded: Vec<TestResult> = Vec::new();
    for result in &run.results {
        let place = *places.entry(result.test).or_insert(folded.len());
        match folded.get_mut(place) {
            Some(first) => {
                first.status = first.status.fold(result.status);
                first.duration_s = first.duration_s.into_iter().chain(result.duration_s).reduce(f64::max);
            }
            None => folded.push(*result),
        }
    }
    for (index, _) in &mut run.messages {
        *index = places[&run.results[*index as usize].test] as u32;
    }
    run.messages.sort();
    run.messages.dedup_by_key(|(index, _)| *index);
    run.results = folded;
    run.measurements.sort_by(|a, b| (a.test, &a.metric).cmp(&(b.test, &b.metric)));
    let middle = |same: &[Measurement]| {
        Some(Measurement { value: median(&mut Vec::from_iter(same.iter().map(|it| it.value)))?, ..same[0].clone() })
    };
    run.measurements =
        run.measurements.chunk_by(|a, b| (a.test, &a.metric) == (b.test, &b.metric)).filter_map(middle).collect();
}
