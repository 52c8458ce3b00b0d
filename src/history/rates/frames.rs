//! Groups jobs, runs and failures with Polars, and sorts them into time windows.
//!
//! Polars is built without optimisation, so it gets a row for each run and each failure, never for each result.

use anyhow::Result;
use polars::prelude::{
    ClosedWindow, Column, DataFrame, Duration, GroupsType, StartBy, TimeUnit, Window, group_by_windows,
};

use crate::history::select::value_of;
use crate::model::{History, PerJob};

/// A window has three edges, each one length older than the last: its end, its start, and the previous window's start.
pub const EDGES: usize = 3;

/// A history's jobs, grouped by their values in some dimensions.
pub struct JobGroups {
    /// Each group's values, in the order of the dimensions. The groups are sorted by them.
    pub values: Vec<Vec<String>>,
    /// Each job's group, as an index into `values`.
    pub of_job: PerJob<usize>,
}

impl JobGroups {
    pub fn new(history: &History, by: &[String]) -> Result<JobGroups> {
        let jobs = &history.jobs;
        let mut of_job = history.per_job(0);
        if by.is_empty() {
            return Ok(JobGroups { values: vec![Vec::new()], of_job });
        }
        let column = |dimension: &String| {
            Column::new(dimension.into(), Vec::from_iter(jobs.iter().map(|job| value_of(job, dimension))))
        };
        let mut groups = Vec::new();
        for members in group_by(by.iter().map(column).collect())? {
            let values = Vec::from_iter(by.iter().map(|dimension| value_of(&jobs[members[0]], dimension).to_owned()));
            groups.push((values, members));
        }
        groups.sort();
        for (group, (_, members)) in groups.iter().enumerate() {
            members.iter().for_each(|&job| of_job[job] = group);
        }
        Ok(JobGroups { values: groups.into_iter().map(|(values, _)| values).collect(), of_job })
    }
}

/// A run or a failure.
pub struct Row {
    /// Its job's group.
    pub group: usize,
    /// A run's roster, or a failure's test.
    pub item: usize,
    /// Milliseconds from the run's start to the end of the newest window. Never negative.
    pub age: i64,
}

/// How many rows of one group and item lie in the step before one edge of one window.
pub struct Count {
    pub group: usize,
    pub item: usize,
    /// 0 for the newest window.
    pub window: usize,
    /// Less than [`EDGES`].
    pub edge: usize,
    pub rows: u32,
}

/// Calls `visit` with the counts for windows of `length` that lie `step` apart. Counts of 0 may be left out.
pub fn count(rows: &[Row], length: i64, step: i64, mut visit: impl FnMut(Count)) -> Result<()> {
    let column = |name: &str, key: fn(&Row) -> usize| {
        Column::new(name.into(), Vec::from_iter(rows.iter().map(|row| key(row) as u64)))
    };
    // Polars takes a duration without a unit for nanoseconds. Giving the ages that unit too means that none is scaled.
    let steps = Window::new(Duration::new(step), Duration::new(step), Duration::new(0));
    let (closed, unit, start_by) = (ClosedWindow::Left, TimeUnit::Nanoseconds, StartBy::WindowBound);
    for members in group_by(vec![column("group", |row| row.group), column("item", |row| row.item)])? {
        let Row { group, item, .. } = rows[members[0]];
        let mut ages = Vec::from_iter(members.iter().map(|&row| rows[row].age));
        ages.sort_unstable();
        for edge in 0..EDGES {
            if ages.is_empty() {
                break;
            }
            let (slices, starts, _) = group_by_windows(steps, &ages, closed, unit, &None, true, false, start_by)?;
            for ([_, rows], start) in slices.into_iter().zip(starts) {
                visit(Count { group, item, window: (start / step) as usize, edge, rows });
            }
            // Measure from the next edge, and drop what is newer than that.
            ages = ages.iter().map(|age| age - length).filter(|&age| age >= 0).collect();
        }
    }
    Ok(())
}

/// The row numbers of each set of rows that agree in all of `keys`, in no fixed order.
fn group_by(keys: Vec<Column>) -> Result<Vec<Vec<usize>>> {
    if keys.iter().all(Column::is_empty) {
        return Ok(Vec::new());
    }
    let groups = DataFrame::empty().group_by_with_series(keys, false, false)?.into_groups();
    let groups = GroupsType::clone(&groups).into_idx();
    Ok(groups.all().iter().map(|rows| rows.iter().map(|&row| row as usize).collect()).collect())
}
