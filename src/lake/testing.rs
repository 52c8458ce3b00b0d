//! Small lakes for tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::layout::{Day, Table};
use super::segment::Segment;
use super::{Lake, Names, Tally, locked};
use crate::model::{Batch, HOUR, Merge, Run, RunResults, Status, TestResult, Time};

/// The time this many hours after the start of 2023-04-01.
pub fn hour(hours: i64) -> Time {
    Time(1_680_307_200_000 + hours * HOUR)
}

pub fn run(job: &str, id: &str, hours: i64) -> Run {
    Run { job: job.into(), id: id.into(), started_at: hour(hours), ..Run::default() }
}

/// One run, from results written as `test=status`, `test=status/seconds` or `test=status:message` between commas.
pub fn batch(run: Run, results: &str) -> Batch {
    let (mut tests, mut seen) = (Vec::new(), RunResults { run, ..RunResults::default() });
    for (test, result) in (0..).zip(results.split(", ").filter(|result| !result.is_empty())) {
        let (name, rest) = result.split_once('=').unwrap();
        let (rest, message) = rest.split_once(':').unwrap_or((rest, ""));
        let (status, seconds) = rest.split_once('/').unwrap_or((rest, ""));
        tests.push(name.to_owned());
        let status = super::read::variant(status).unwrap();
        seen.results.push(TestResult { test, status, duration_s: seconds.parse().ok() });
        seen.messages.push((test, message.to_owned()));
    }
    Batch { tests, runs: vec![seen], ..Batch::default() }
}

/// A [`batch`] that folds with what is stored.
pub fn report(run: Run, results: &str) -> Batch {
    Batch { merge: Merge::Fold, ..batch(run, results) }
}

pub struct Scratch {
    pub lake: Lake,
    _folder: TempDir,
}

impl Scratch {
    pub fn new() -> Scratch {
        let folder = TempDir::new().unwrap();
        Scratch { lake: Lake::open(&folder.path().join("lake"), &Default::default()).unwrap(), _folder: folder }
    }

    pub fn with(batches: impl IntoIterator<Item = Batch>) -> Scratch {
        let scratch = Scratch::new();
        scratch.ingest(batches);
        scratch
    }

    pub fn root(&self) -> &Path {
        self.lake.path()
    }

    pub fn ingest(&self, batches: impl IntoIterator<Item = Batch>) -> Tally {
        let mut stage = self.lake.stage();
        batches.into_iter().for_each(|batch| stage.add(batch).unwrap());
        stage.commit().unwrap()
    }

    pub fn files(&self, table: &str) -> Vec<PathBuf> {
        let snapshot = self.lake.snapshot().unwrap();
        snapshot.files.iter().filter(|file| file.table.name() == table).map(|file| file.path.clone()).collect()
    }

    /// The names of all data files. A name depends only on the file's bytes, so equal names mean equal data.
    pub fn listing(&self) -> Vec<PathBuf> {
        let files = Table::ALL.into_iter().flat_map(|table| self.files(table.name()));
        files.map(|path| path.strip_prefix(self.root()).unwrap().to_owned()).collect()
    }

    pub fn problems(&self) -> Vec<String> {
        self.lake.snapshot_as_it_is().unwrap().inspect().unwrap().problems
    }

    /// Each run's rows of the results table by run id, in the notation of [`batch`].
    pub fn results(&self) -> BTreeMap<String, String> {
        let (names, mut all) = (std::sync::Mutex::<Names>::default(), BTreeMap::new());
        for stored in self.lake.snapshot().unwrap().runs().unwrap() {
            let segments = Segment::list(&self.lake.begin_write().unwrap(), Day::of(stored.run.started_at)).unwrap();
            let mut runs = segments.iter().flat_map(|segment| segment.load(&names).unwrap());
            let full = runs.find(|full| full.run == stored.run).unwrap();
            let rows = full.outcomes.iter().map(|outcome| {
                let test = locked(&names).list()[outcome.test as usize].clone();
                let seconds = outcome.duration_s.map(|seconds| format!("/{seconds}")).unwrap_or_default();
                let message = outcome.message.as_ref().map(|text| format!(":{text}")).unwrap_or_default();
                format!("{test}={}{seconds}{message}", Status::name(outcome.status))
            });
            assert_eq!(all.insert(stored.run.id, rows.collect::<Vec<_>>().join(", ")), None, "a run is stored twice");
        }
        all
    }
}
