//! The `metrics` table. A segment has a file of it only if one of its runs has a metric.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use arrow::array::Float64Array;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::layout::{DataFile, Table};
use super::read::{self, cell};
use super::segment::FullRun;
use super::write::{self, required};
use super::{Lookup, Names, Snapshot, locked, runs};
use crate::model::{Measurement, Run};

/// Runs and their values, by test and metric.
type BySeries = FxHashMap<(u32, Arc<str>), Vec<(u32, f32)>>;

const COLUMNS: [&str; 5] = ["job", "run_id", "test", "metric", "value"];

/// The `stored` values of a run with those that were `seen` now, which replace them. Also how many are new, and the metric
/// of one that changed.
pub fn merge(stored: &[Measurement], seen: Vec<Measurement>) -> (Vec<Measurement>, u64, Option<Arc<str>>) {
    let mut all = BTreeMap::from_iter(stored.iter().cloned().chain(seen).map(|it| ((it.test, it.metric), it.value)));
    let changed = stored.iter().find(|it| all[&(it.test, it.metric.clone())] != it.value).map(|it| it.metric.clone());
    let added = all.len().saturating_sub(stored.len()) as u64;
    let all = std::iter::from_fn(|| all.pop_first()).map(|((test, metric), value)| Measurement { test, metric, value });
    (all.collect(), added, changed)
}

/// `None` if there is nothing to write.
pub fn encode(full: &[FullRun], tests: &Mutex<Names>) -> Result<Option<Vec<u8>>> {
    let (mut rows, counts) = (vec![], Vec::from_iter(full.iter().map(|run| run.measurements.len())));
    for run in full.iter().filter(|run| !run.measurements.is_empty()) {
        let (tests, first) = (locked(tests), rows.len());
        rows.extend(run.measurements.iter().map(|it| (tests.list()[it.test as usize].clone(), &it.metric, it.value)));
        drop(tests);
        rows[first..].sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
    }
    if rows.is_empty() {
        return Ok(None);
    }
    let keys = runs::key_columns(&Vec::<&Run>::from_iter(full.iter().map(|full| &full.run)));
    let mut columns =
        Vec::from(keys.map(|(name, values, nullable)| (name, write::repeated(&values, &counts), nullable)));
    columns.extend([
        required("test", write::text(rows.iter().map(|row| Some(&row.0)))),
        required("metric", write::text(rows.iter().map(|row| Some(row.1)))),
        required("value", Arc::new(Float64Array::from_iter_values(rows.iter().map(|row| row.2)))),
    ]);
    write::encode([columns]).map(Some)
}

/// Gives each of `full` its values. `places` has the place of each job and run id in it.
pub fn load(
    file: &DataFile,
    places: &FxHashMap<(&str, &str), usize>,
    tests: &Mutex<Names>,
    full: &mut [FullRun],
) -> Result<()> {
    read::scan(file, &COLUMNS, |rows| {
        let [job, id, test, metric] = read::each(["job", "run_id", "test", "metric"], |name| rows.required(name))?;
        let (values, metrics) = (rows.floats("value")?, Vec::from_iter(metric.values().map(Arc::<str>::from)));
        let numbers = Vec::from_iter(test.values().map(|name| locked(tests).intern(name)));
        for row in 0..rows.len() {
            let place =
                *places.get(&(job.at(row), id.at(row))).context("it has metrics of a run that its segment lacks")?;
            let (test, metric) = (numbers[test.keys()[row] as usize], &metrics[metric.keys()[row] as usize]);
            full[place].measurements.extend(cell(&values, row).map(|value| Measurement {
                test,
                metric: metric.clone(),
                value,
            }));
        }
        Ok(())
    })
}

impl Snapshot {
    pub(crate) fn has_metrics(&self) -> bool {
        self.table(Table::Metrics).next().is_some()
    }

    /// The values come in no fixed order.
    pub(crate) fn metrics(&self, lookup: &Lookup) -> Result<BySeries> {
        let all = Mutex::new(BySeries::default());
        lookup.files(self, Table::Metrics)?.into_par_iter().try_for_each(|file| {
            read::scan(file, &COLUMNS, |rows| {
                let (metric, values, mut own) = (rows.required("metric")?, rows.floats("value")?, FxHashMap::default());
                lookup.select(rows, |row, run, test| {
                    let value = cell(&values, row).map(|value| value as f32).filter(|value| value.is_finite());
                    own.entry((test, metric.keys()[row])).or_insert_with(Vec::new).extend(value.map(|it| (run, it)));
                })?;
                let (names, mut all) = (Vec::from_iter(metric.values().map(Arc::<str>::from)), locked(&all));
                for ((test, key), readings) in own {
                    all.entry((test, names[key as usize].clone())).or_default().extend(readings);
                }
                Ok(())
            })
        })?;
        Ok(std::mem::take(&mut locked(&all)))
    }
}
