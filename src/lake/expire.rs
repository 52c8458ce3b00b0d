//! Deletes whole days.

use std::collections::BTreeSet;

use anyhow::Result;

use super::layout::{DataFile, Table};
use super::{Lake, Snapshot, segment};
use crate::model::{DAY, Time};

impl Snapshot {
    /// The start of each day that has runs, ascending.
    pub fn days(&self) -> Vec<Time> {
        self.table(Table::Runs).filter_map(start_of_day).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

impl Lake {
    /// Deletes, in one write, the runs of each day whose start is `expired`, and counts those days.
    pub fn expire(&self, expired: impl Fn(Time) -> bool) -> Result<usize> {
        let transaction = self.begin_write()?;
        let mut files = transaction.list(&Table::OF_A_SEGMENT, None)?;
        segment::refuse_foreign(&files)?;
        files.retain(|file| start_of_day(file).is_some_and(&expired));
        files.iter().for_each(|file| transaction.remove(file));
        transaction.commit()?;
        Ok(files.iter().map(|file| file.day).collect::<BTreeSet<_>>().len())
    }
}

fn start_of_day(file: &DataFile) -> Option<Time> {
    file.day.map(|day| Time(day.0 * DAY))
}
