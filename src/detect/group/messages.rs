//! What failure messages say about a shared cause.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::detect::index::signal::Signal;
use crate::detect::params::membership::{ADDED_MESSAGE_TESTS, MESSAGES_DIFFER, MOST_FROM_MESSAGE};
use crate::model::{RunIndex, TestIndex};

pub struct Messages<'a> {
    signal: &'a Signal,
    /// For each signature, the share of tests that have had it, among the tests with any message.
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
        let with_messages = signal.hits.iter().filter(|hits| hits.iter().any(|hit| hit.signature != 0)).count() as f64;
        Messages {
            signal,
            commonness: users.into_iter().map(|(_, users)| users / (with_messages + ADDED_MESSAGE_TESTS)).collect(),
        }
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

    /// The log odds that two sets of messages give for one cause. A rare message in common counts for a lot.
    /// Different messages count for little, because one cause often gives each test a different message.
    pub fn likeness(&self, a: &BTreeMap<u32, f64>, b: &BTreeMap<u32, f64>) -> f64 {
        if a.is_empty() || b.is_empty() {
            return 0.0;
        }
        let common = b
            .iter()
            .filter_map(|(signature, share)| Some(share * a.get(signature)? / self.commonness[*signature as usize]));
        (MESSAGES_DIFFER + (1.0 - MESSAGES_DIFFER) * common.sum::<f64>()).ln().min(MOST_FROM_MESSAGE)
    }
}
