//! Writes a whole lake again, to bring it to the current format or to take something out of it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::Result;
use rayon::prelude::*;

use super::index::{self, Entry, Index};
use super::layout::{DataFile, Day, Table};
use super::segment::{self, FullRun, Segment};
use super::sets::NewSets;
use super::transaction::Transaction;
use super::{Names, format1, locked};

/// Changes a run, whose tests are numbered by the names. It returns whether the run stays.
pub type Edit<'a> = &'a (dyn Fn(&mut FullRun, &Mutex<Names>) -> bool + Sync);

/// How many days are held in memory at once.
const DAYS_AT_ONCE: usize = 4;

/// Stages every run again after `edit`, with new sets of tests and a new index.
pub fn runs(to: &Transaction, edit: Edit) -> Result<()> {
    let tables = [&Table::OF_A_SEGMENT[..], &[Table::TestSets, Table::SkipSets, Table::Index]].concat();
    let files = to.list(&tables, None)?;
    segment::refuse_foreign(&files)?;
    files.iter().for_each(|file| to.remove(file));
    let (tests, sets, entries) = (Mutex::default(), NewSets::replacing_all(), Mutex::new(Vec::<Entry>::new()));
    let masker = (to.format() == 1).then(format1::Masker::default);
    each_segment(files.iter().filter(|file| !to.is_dropped(file)), &tests, |day, mut full| {
        masker.iter().for_each(|masker| full.iter_mut().for_each(|run| masker.mask(run, &tests)));
        full.retain_mut(|run| edit(run, &tests));
        locked(&entries).extend(full.iter().map(|full| (index::key(&full.run), Some(day))));
        if full.is_empty() { Ok(()) } else { segment::write(to, day, full, &tests, &sets) }
    })?;
    let set_ids = sets.write(to, &tests)?.into_iter().map(|id| (id, None));
    Index::default().write(to, locked(&entries).drain(..).chain(set_ids))
}

/// Calls `visit` with the runs of each segment that is among `files`.
pub fn each_segment<'a>(
    files: impl Iterator<Item = &'a DataFile>,
    tests: &Mutex<Names>,
    visit: impl Fn(Day, Vec<FullRun>) -> Result<()> + Sync,
) -> Result<()> {
    let mut days = BTreeMap::<Day, Vec<DataFile>>::new();
    for (day, file) in
        files.filter(|file| Table::OF_A_SEGMENT.contains(&file.table)).filter_map(|file| Some((file.day?, file)))
    {
        days.entry(day).or_default().push(file.clone());
    }
    let unread_test = locked(tests).intern(format1::UNREAD_TEST);
    let visit_day = |(day, files): &(Day, Vec<DataFile>)| {
        for segment in Segment::of_files(files.clone())? {
            let mut full = segment.load(tests)?;
            full.iter_mut().for_each(|run| format1::upgrade(run, unread_test));
            visit(*day, full)?;
        }
        Ok(())
    };
    Vec::from_iter(days).chunks(DAYS_AT_ONCE).try_for_each(|days| days.par_iter().try_for_each(visit_day))
}
