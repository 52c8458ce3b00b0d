//! What failure messages say about a shared cause.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::detect::index::signal::Signal;
use crate::model::{RunIndex, TestIndex};

/// The most that a shared message can add to the log odds of a shared cause.
const CAP: f64 = 6.0;
/// The chance that two tests with one cause fail in different words.
const DIFFER: f64 = 0.3;

pub struct Messages<'a> {
    signal: &'a Signal,
    /// For each signature, the share of the tests with any message that have had it.
    commonness: Vec<f64>,
}

impl Messages<'_> {
    pub fn new(signal: &Signal, signatures: usize) -> Messages<'_> {
        let mut users = vec![(usize::MAX, 0.0); signatures.max(1)];
        for (test, hits) in signal.hits.iter().enumerate() {
            for hit in hits {
                let (last, count) = &mut users[hit.signature as usize];
                *count += f64::from(u8::from(std::mem::replace(last, test) != test));
            }
        }
        let speakers = signal.hits.iter().filter(|hits| hits.iter().any(|hit| hit.signature != 0)).count() as f64;
        Messages { signal, commonness: users.into_iter().map(|(_, users)| users / (speakers + 20.0)).collect() }
    }

    /// The share of each signature among these tests' hits in the chosen runs of `range`.
    pub fn shares(
        &self,
        tests: &[TestIndex],
        range: Range<RunIndex>,
        chosen: impl Fn(RunIndex) -> bool,
    ) -> BTreeMap<u32, f64> {
        let hits = tests.iter().flat_map(|&test| self.signal.hits_in(test, range.clone()));
        let mut signatures: Vec<u32> =
            hits.filter(|hit| hit.signature != 0 && chosen(hit.run)).map(|hit| hit.signature).collect();
        signatures.sort_unstable();
        signatures.chunk_by(u32::eq).map(|same| (same[0], same.len() as f64 / signatures.len() as f64)).collect()
    }

    /// The log odds that two sets of messages give for one cause. A rare message in common says much; different
    /// messages say little, because one cause often fails each test in its own words.
    pub fn likeness(&self, a: &BTreeMap<u32, f64>, b: &BTreeMap<u32, f64>) -> f64 {
        if a.is_empty() || b.is_empty() {
            return 0.0;
        }
        let common = b
            .iter()
            .filter_map(|(signature, share)| Some(share * a.get(signature)? / self.commonness[*signature as usize]));
        (DIFFER + (1.0 - DIFFER) * common.sum::<f64>()).ln().min(CAP)
    }
}
