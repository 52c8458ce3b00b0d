//! The record of every test that may be flaky, worked out once for a report's flakes and its search.

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Analysis, Selection};
use crate::config::Config;
use crate::facts::flaky::{FEWEST_OCCASIONS, Record, Records};
use crate::facts::timeline::Timeline;
use crate::history::read_ways;
use crate::lake::Snapshot;
use crate::model::{History, Incident, PerJob, PerTest, Scope, TestIndex};

/// Of main in one release.
pub(super) struct AllRecords<'a> {
    pub records: Records<'a>,
    /// Which jobs were asked for.
    pub is_wanted: PerJob<bool>,
    /// The incidents of failures and retries that name each test.
    pub incidents: FxHashMap<&'a str, Vec<&'a Incident>>,
    /// `None` for a test that went wrong too seldom to be flaky.
    pub of_test: PerTest<Option<Record>>,
}

impl Analysis {
    /// One for each selected release.
    pub(super) fn all_records(
        &self,
        selection: &Selection,
        snapshot: &Snapshot,
        config: &Config,
    ) -> Result<Vec<AllRecords<'_>>> {
        read_ways(snapshot, config, &self.histories)?;
        let (wanted, steps) = (Scope::of(&selection.variants), config.detect.steps()?);
        let is_chosen =
            |it: &&History| !it.presubmits && (selection.release.is_none() || it.release == selection.release);
        let mut all = vec![];
        for history in self.histories.iter().filter(is_chosen) {
            let records = Records::lately(Timeline::of_all_tests(history), history, &self.histories, &steps);
            let is_wanted: PerJob<bool> = history.jobs.iter().map(|job| wanted.contains(job)).collect();
            let mut incidents = FxHashMap::<&str, Vec<&Incident>>::default();
            for incident in self.upheld().iter().filter(|it| history.holds(it) && !it.kind.is_measured()) {
                incident.tests.iter().for_each(|test| incidents.entry(&test.name).or_default().push(incident));
            }
            let record = |test: TestIndex| {
                let own = incidents.get(&*history.tests[test]).map_or(&[][..], Vec::as_slice);
                (records.failures_in_window(test) >= FEWEST_OCCASIONS)
                    .then(|| records.anywhere(test, own, |job| is_wanted[job]))
            };
            let of_test: Vec<_> = (0..history.tests.len()).into_par_iter().map(TestIndex::new).map(record).collect();
            all.push(AllRecords { records, is_wanted, incidents, of_test: of_test.into() });
        }
        Ok(all)
    }
}
