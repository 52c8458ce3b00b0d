//! A segment holds some of one day's runs, in three files: results, runs and failures. A fourth has any metrics.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use arrow::array::{ArrayRef, Float64Array, Int32Array};
use rustc_hash::FxHashMap;

use super::layout::{self, DataFile, Day, Table};
use super::merge::Outcome;
use super::read::{self, cell};
use super::sets::{self, NewSets};
use super::transaction::Transaction;
use super::write::{self, Column, optional, required};
use super::{Names, StoredRun, details, locked, message, metrics, runs};
use crate::model::{Measurement, Run, Status, mask};

/// A run and all its results.
pub struct FullRun {
    pub run: Run,
    pub outcomes: Vec<Outcome>,
    pub measurements: Vec<Measurement>,
}

impl FullRun {
    /// Gives tests the names that `new_name` makes of their numbers and names, and counts them. A name that another test
    /// of the run has gets a number.
    pub fn rename(&mut self, tests: &mut Names, new_name: impl Fn(u32, &str) -> Option<String>) -> usize {
        let named = |(place, outcome): (usize, &Outcome)| {
            Some((place, new_name(outcome.test, &tests.list()[outcome.test as usize])?))
        };
        let renamed: Vec<(usize, String)> = self.outcomes.iter().enumerate().filter_map(named).collect();
        let mut measured = 0;
        for measurement in &mut self.measurements {
            if let Some(name) = new_name(measurement.test, &tests.list()[measurement.test as usize]) {
                (measurement.test, measured) = (tests.intern(&name), measured + 1);
            }
        }
        if renamed.is_empty() {
            return measured;
        }
        let mut numbering = mask::Numbering::beside(self.outcomes.iter().map(|it| &*tests.list()[it.test as usize]));
        for (place, name) in &renamed {
            self.outcomes[*place].test = tests.intern(&numbering.next_name(name));
        }
        renamed.len() + measured
    }
}

pub struct Segment {
    /// In the order of [`Table::OF_A_SEGMENT`].
    pub files: Vec<DataFile>,
    pub runs: Vec<StoredRun>,
}

impl Segment {
    /// Lists a day's segments and reads their runs.
    pub fn list(lake: &Transaction, day: Day) -> Result<Vec<Segment>> {
        Segment::of_files(lake.list(&Table::OF_A_SEGMENT, Some(day))?)
    }

    pub fn of_files(mut files: Vec<DataFile>) -> Result<Vec<Segment>> {
        refuse_foreign(&files)?;
        if let Some(gap) = layout::gaps(&files, &Table::DAILY).pop() {
            bail!(gap);
        }
        files.sort_by_key(|file| (file.segment(), file.table));
        let known = runs::KnownVariants::default();
        let groups = files.chunk_by(|a, b| a.segment() == b.segment());
        groups
            .map(|group| match group {
                [_, runs, _, ..]
                    if group.iter().map(|file| file.table).eq(Table::OF_A_SEGMENT.into_iter().take(group.len())) =>
                {
                    Ok(Segment { runs: runs::read(runs, &known)?, files: group.to_vec() })
                }
                _ => bail!(
                    "{} does not fit the other files of its segment; {}",
                    group[0].path.display(),
                    group[0].remedy()
                ),
            })
            .collect()
    }

    pub fn rows(&self) -> u64 {
        self.runs.iter().map(|run| run.rows().max(1)).sum()
    }

    /// Reads the segment's runs with their results, in the order of [`Segment::runs`].
    pub fn load(&self, tests: &Mutex<Names>) -> Result<Vec<FullRun>> {
        let places: FxHashMap<(&str, &str), usize> =
            self.runs.iter().map(|stored| (&*stored.run.job, &*stored.run.id)).zip(0..).collect();
        let empty = |stored: &StoredRun| FullRun {
            run: stored.run.clone(),
            outcomes: Vec::with_capacity(stored.rows() as usize),
            measurements: vec![],
        };
        let mut full: Vec<FullRun> = self.runs.iter().map(empty).collect();
        let columns = [&["job", "run_id", "test", "status", "duration_s", "message"][..], &details::COLUMNS].concat();
        read::scan(&self.files[0], &columns, |rows| {
            let details = details::Reader::new(rows)?;
            let [job, id, test, status] = read::each(["job", "run_id", "test", "status"], |name| rows.required(name))?;
            let (durations, message) = (rows.floats("duration_s")?, rows.text("message")?);
            let statuses = status.values().map(read::variant).collect::<Result<Vec<Status>>>()?;
            let messages: Vec<_> = message.values().map(|text| Arc::new(text.to_owned())).collect();
            let numbers: Vec<u32> = {
                let mut tests = locked(tests);
                test.values().map(|name| tests.intern(name)).collect()
            };
            for stretch in read::stretches(&[&id, &job]) {
                let key = (job.at(stretch.start), id.at(stretch.start));
                let place = *places.get(&key).context("it has results of a run that its segment lacks")?;
                full[place].outcomes.extend(stretch.map(|row| Outcome {
                    test: numbers[test.keys()[row] as usize],
                    status: statuses[status.keys()[row] as usize],
                    duration_s: cell(&durations, row),
                    message: message.key(row).map(|key| messages[key].clone()),
                    detail: details.get(row).map(Arc::new),
                }));
            }
            Ok(())
        })?;
        self.files.get(Table::DAILY.len()).map_or(Ok(()), |file| metrics::load(file, &places, tests, &mut full))?;
        Ok(full)
    }
}

/// Fails if another engine wrote one of the files, since onset can merge only with its own.
pub fn refuse_foreign(files: &[DataFile]) -> Result<()> {
    match files.iter().find(|file| file.seal.is_none()) {
        Some(file) => bail!("onset did not write {}, so it can read this lake but not add to it", file.path.display()),
        None => Ok(()),
    }
}

/// Stages a segment. Its bytes depend only on what the runs hold, not on their order.
pub fn write(to: &Transaction, day: Day, mut full: Vec<FullRun>, tests: &Mutex<Names>, sets: &NewSets) -> Result<()> {
    full.sort_unstable_by(|FullRun { run: a, .. }, FullRun { run: b, .. }| {
        (&a.job, a.started_at, &a.id).cmp(&(&b.job, b.started_at, &b.id))
    });
    let (names, ranks) = locked(tests).ranked(full.iter().flat_map(|run| &run.outcomes).map(|outcome| outcome.test));
    let hashes: Vec<u64> = names.iter().map(|name| layout::hash(name.as_bytes())).collect();
    let mut summaries = Vec::with_capacity(full.len());
    for run in &mut full {
        run.outcomes.sort_unstable_by_key(|outcome| ranks[outcome.test as usize]);
        let hash_of = |test: u32| hashes[ranks[test as usize] as usize];
        let ids = [Table::TestSets, Table::SkipSets].map(|table| sets.offer(table, &run.outcomes, hash_of));
        summaries.push(summarise(run, ids));
    }
    let dictionaries = Dictionaries::new(&full, &names, ranks);
    let counts: Vec<usize> = full.iter().map(|run| run.outcomes.len()).collect();
    let batches = write::split(&counts, write::BATCH_ROWS).into_iter();
    let results = write::encode(batches.map(|range| dictionaries.results(&full[range.clone()], &counts[range])))?;
    let failures = write::encode([dictionaries.failures(&full)])?;
    let mut files =
        vec![(Table::Results, results), (Table::Runs, runs::encode(&summaries)?), (Table::Failures, failures)];
    files.extend(metrics::encode(&full, tests)?.map(|bytes| (Table::Metrics, bytes)));
    to.add(Some(day), &files)
}

fn summarise(FullRun { run, outcomes, .. }: &FullRun, set_ids: [Option<u64>; 2]) -> StoredRun {
    let (mut counts, mut has_durations) = ([0; 4], false);
    for outcome in outcomes {
        counts[outcome.status as usize] += 1;
        has_durations |= outcome.status == Status::Pass && outcome.duration_s.is_some();
    }
    let [passes, failures, flakes, skips] = counts;
    let [test_set, skip_set] = set_ids.map(|id| id.map(sets::id_text).unwrap_or_default());
    StoredRun { run: run.clone(), test_set, skip_set, passes, failures, flakes, skips, has_durations }
}

/// The distinct texts of one segment's results.
struct Dictionaries {
    tests: ArrayRef,
    /// For each of the write's tests, its position in `tests`.
    ranks: Vec<u32>,
    statuses: ArrayRef,
    message_keys: Names,
    messages: ArrayRef,
    /// In the order of `messages`.
    signatures: ArrayRef,
}

impl Dictionaries {
    fn new(full: &[FullRun], tests: &[Arc<str>], ranks: Vec<u32>) -> Dictionaries {
        let mut message_keys = Names::default();
        for text in full.iter().flat_map(|run| &run.outcomes).filter_map(|outcome| outcome.message.as_ref()) {
            message_keys.intern(text);
        }
        Dictionaries {
            tests: write::text(tests.iter().map(Some)),
            ranks,
            statuses: write::text(Status::ALL.iter().map(|status| Some(status.name()))),
            messages: write::text(message_keys.list().iter().map(Some)),
            signatures: write::text(message_keys.list().iter().map(|text| Some(message::signature(text)))),
            message_keys,
        }
    }

    fn results(&self, full: &[FullRun], counts: &[usize]) -> Vec<Column> {
        let runs: Vec<&Run> = full.iter().map(|full| &full.run).collect();
        let outcomes: Vec<&Outcome> = full.iter().flat_map(|run| &run.outcomes).collect();
        let mut starts = Vec::with_capacity(outcomes.len());
        for (run, count) in runs.iter().zip(counts) {
            starts.resize(starts.len() + count, run.started_at.0);
        }
        let durations: Float64Array = outcomes.iter().map(|outcome| outcome.duration_s).collect();
        let [test, status, message, signature] = self.outcome_columns(&outcomes);
        let mut columns = spread(runs::key_columns(&runs), counts);
        columns.push(required("started_at", write::timestamps(starts.into())));
        columns.extend([test, status, optional("duration_s", Arc::new(durations)), message, signature]);
        columns.extend(spread(runs::detail_columns(&runs), counts));
        columns.extend(details::columns(&outcomes));
        columns
    }

    fn failures(&self, full: &[FullRun]) -> Vec<Column> {
        let runs: Vec<&Run> = full.iter().map(|full| &full.run).collect();
        let (mut outcomes, mut counts) = (Vec::new(), Vec::new());
        for run in full {
            let before = outcomes.len();
            outcomes.extend(run.outcomes.iter().filter(|seen| matches!(seen.status, Status::Fail | Status::Flake)));
            counts.push(outcomes.len() - before);
        }
        let mut columns = spread(runs::key_columns(&runs), &counts);
        columns.extend(self.outcome_columns(&outcomes));
        columns.extend(details::columns(&outcomes));
        columns
    }

    fn outcome_columns(&self, outcomes: &[&Outcome]) -> [Column; 4] {
        let tests: Vec<i32> = outcomes.iter().map(|outcome| self.ranks[outcome.test as usize] as i32).collect();
        let statuses: Vec<i32> = outcomes.iter().map(|outcome| outcome.status as i32).collect();
        let key = |outcome: &&Outcome| Some(self.message_keys.find(outcome.message.as_ref()?)? as i32);
        let messages: Int32Array = outcomes.iter().map(key).collect();
        [
            required("test", write::coded(tests, &self.tests)),
            required("status", write::coded(statuses, &self.statuses)),
            optional("message", write::coded(messages.clone(), &self.messages)),
            optional("signature", write::coded(messages, &self.signatures)),
        ]
    }
}

/// Turns columns with a value for each run into columns with a value for each result, by repeating the values.
fn spread<const N: usize>(columns: [Column; N], counts: &[usize]) -> Vec<Column> {
    columns.into_iter().map(|(name, values, nullable)| (name, write::repeated(&values, counts), nullable)).collect()
}
