//! The `runs` table.

use std::cmp::Ordering;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use arrow::array::Float64Array;
use rustc_hash::FxHashMap;

use super::layout::DataFile;
use super::read::{self, cell};
use super::write::{self, Column, optional, required};
use super::{format1, locked};
use crate::model::{Run, Variants};

/// A run, with the totals of its results.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredRun {
    pub run: Run,
    /// The id of the set of tests that it ran; empty if it ran none.
    pub test_set: String,
    /// The same for the tests that it skipped. Empty too in format 1.
    pub skip_set: String,
    pub passes: u32,
    pub failures: u32,
    pub flakes: u32,
    pub skips: u32,
    /// At least one of its passes was timed.
    pub has_durations: bool,
}

impl StoredRun {
    /// Orders runs by start, then by job and id.
    pub(crate) fn by_start(StoredRun { run: a, .. }: &StoredRun, StoredRun { run: b, .. }: &StoredRun) -> Ordering {
        (a.started_at, &a.job, &a.id).cmp(&(b.started_at, &b.job, &b.id))
    }

    pub(crate) fn own_failure(&self) -> Option<String> {
        self.run.own_failure(self.failures > 0)
    }

    /// How many rows the run has in the `results` table.
    pub(super) fn rows(&self) -> u64 {
        [self.passes, self.failures, self.flakes, self.skips].into_iter().map(u64::from).sum()
    }
}

/// The columns that name a run.
pub fn key_columns(runs: &[&Run]) -> [Column; 2] {
    [
        required("job", write::text(runs.iter().map(|run| Some(&run.job)))),
        required("run_id", write::text(runs.iter().map(|run| Some(&run.id)))),
    ]
}

/// The columns that describe a run, here and beside each of its results.
pub fn detail_columns(runs: &[&Run]) -> [Column; 12] {
    let unread = |run: &&Run| serde_json::to_string(&run.unread).ok().filter(|_| !run.unread.is_empty());
    let variants = |run: &&Run| serde_json::to_string(&run.variants).ok().filter(|_| !run.variants.is_empty());
    [
        optional("release", write::text(runs.iter().map(|run| run.release.as_ref()))),
        optional("payload", write::text(runs.iter().map(|run| run.payload.as_ref()))),
        optional("url", write::text(runs.iter().map(|run| run.url.as_ref()))),
        optional("pr", write::text(runs.iter().map(|run| run.pr.as_ref()))),
        optional("variants", write::text(runs.iter().map(variants))),
        required("state", write::text(runs.iter().map(|run| write::variant_name(run.state)))),
        required("start_is_guess", write::booleans(runs.iter().map(|run| run.start_is_guess))),
        optional("exit_code", write::integers(runs.iter().map(|run| run.exit_code.map(i64::from)))),
        optional("failure", write::text(runs.iter().map(|run| run.failure.as_ref()))),
        optional("unread", write::text(runs.iter().map(unread))),
        optional("attempt", write::integers(runs.iter().map(|run| run.attempt.map(i64::from)))),
        optional("length_s", Arc::new(runs.iter().map(|run| run.length_s).collect::<Float64Array>())),
    ]
}

pub fn encode(stored: &[StoredRun]) -> Result<Vec<u8>> {
    let runs: Vec<&Run> = stored.iter().map(|stored| &stored.run).collect();
    let count = |name, of: fn(&StoredRun) -> u32| {
        required(name, write::integers(stored.iter().map(|run| Some(of(run).into()))))
    };
    let mut columns = key_columns(&runs).to_vec();
    columns.push(required("started_at", write::times(runs.iter().map(|run| Some(run.started_at)))));
    columns.extend(detail_columns(&runs));
    columns.extend([
        optional("test_set", write::text(stored.iter().map(|run| Some(&run.test_set).filter(|id| !id.is_empty())))),
        optional("skip_set", write::text(stored.iter().map(|run| Some(&run.skip_set).filter(|id| !id.is_empty())))),
        count("passes", |run| run.passes),
        count("failures", |run| run.failures),
        count("flakes", |run| run.flakes),
        count("skips", |run| run.skips),
        required("has_durations", write::booleans(stored.iter().map(|run| run.has_durations))),
    ]);
    write::encode([columns])
}

/// A cache of parsed variants, keyed by their JSON, so that the runs of many files share them.
#[derive(Default)]
pub struct KnownVariants(Mutex<FxHashMap<String, Arc<Variants>>>);

impl KnownVariants {
    fn parse(&self, json: &str) -> Result<Arc<Variants>> {
        let mut known = locked(&self.0);
        if let Some(variants) = known.get(json) {
            return Ok(variants.clone());
        }
        let variants: Arc<Variants> = serde_json::from_str(json).context("variants is not a JSON object of texts")?;
        known.insert(json.to_owned(), variants.clone());
        Ok(variants)
    }
}

pub fn read(file: &DataFile, known: &KnownVariants) -> Result<Vec<StoredRun>> {
    const TEXTS: [&str; 10] =
        ["release", "payload", "url", "pr", "variants", "state", "failure", "unread", "test_set", "skip_set"];
    const FACTS: [&str; 3] = ["start_is_guess", "exit_code", "attempt"];
    const NUMBERS: [&str; 5] = ["passes", "failures", "flakes", "skips", "has_durations"];
    let mut runs = Vec::new();
    read::scan(file, &[&["job", "run_id", "started_at", "length_s"][..], &TEXTS, &FACTS, &NUMBERS].concat(), |rows| {
        let (job, id, starts) = (rows.required("job")?, rows.required("run_id")?, rows.times("started_at")?);
        let [release, payload, url, pr, variants, state, failure, unread, test_set, skip_set] =
            read::each(TEXTS, |name| rows.text(name))?;
        let ([is_guess, exit_code, attempt], lengths) =
            (read::each(FACTS, |name| rows.integers(name))?, rows.floats("length_s")?);
        let numbers = read::each(NUMBERS, |name| rows.integers(name))?;
        let mut stated = FxHashMap::<_, Arc<Variants>>::default();
        runs.reserve(rows.len());
        for (row, start) in starts.into_iter().enumerate() {
            let [passes, failures, flakes, skips, timed] =
                numbers.each_ref().map(|column| cell(column, row).unwrap_or(0) as u32);
            let stated = match stated.entry(variants.key(row)) {
                Entry::Occupied(seen) => seen.into_mut(),
                Entry::Vacant(new) => new.insert(known.parse(variants.get(row).unwrap_or("{}"))?),
            };
            let unread = unread.get(row).map(serde_json::from_str).transpose();
            let mut run = Run {
                job: job.at(row).to_owned(),
                id: id.at(row).to_owned(),
                started_at: start.context("a row has no started_at")?,
                start_is_guess: cell(&is_guess, row) == Some(1),
                release: release.owned(row),
                payload: payload.owned(row),
                url: url.owned(row),
                pr: pr.owned(row),
                variants: stated.clone(),
                state: state.get(row).map(read::variant).transpose()?.unwrap_or_default(),
                exit_code: cell(&exit_code, row).map(|code| code as i32),
                failure: failure.owned(row),
                unread: unread.context("unread is not a JSON list of reports")?.unwrap_or_default(),
                sound_reports: Vec::new(),
                attempt: cell(&attempt, row).map(|attempt| attempt as u32),
                length_s: cell(&lengths, row),
            };
            run.start_is_guess |= !rows.has("start_is_guess") && format1::start_is_guess(&run);
            let test_set = test_set.at(row).to_owned();
            anyhow::ensure!(!test_set.is_empty() || passes | failures | flakes == 0, "a run has no test_set");
            let skip_set = skip_set.at(row).to_owned();
            runs.push(StoredRun {
                run,
                test_set,
                skip_set,
                passes,
                failures,
                flakes,
                skips,
                has_durations: timed != 0,
            });
        }
        Ok(())
    })?;
    Ok(runs)
}
