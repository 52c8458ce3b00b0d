//! Keeps a text that was forgotten from coming back with a later ingest, without keeping the text.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Lake;
use crate::model::{Batch, RunResults, mask};

const FILE: &str = "forgotten.json";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Forgotten {
    texts: Vec<Trace>,
}

/// A text's length in bytes, and 32 bits of a rolling hash. Those are too few to work the text out.
#[derive(Serialize, Deserialize)]
struct Trace {
    bytes: usize,
    /// Random and odd.
    base: u64,
    hash: u32,
}

impl Trace {
    fn of(text: &str) -> Trace {
        let mut trace = Trace { bytes: text.len(), base: fastrand::u64(..) | 1, hash: 0 };
        let hash = trace.hashes(text).next().unwrap_or_default();
        trace.hash = hash;
        trace
    }

    /// The hash of each stretch of its length in `value`.
    fn hashes(&self, value: &str) -> impl Iterator<Item = u32> {
        let (bytes, leaving) = (value.as_bytes(), self.base.wrapping_pow(self.bytes as u32));
        let roll = move |sum: &mut u64, end: usize| {
            let left = end.checked_sub(self.bytes).map_or(0, |start| u64::from(bytes[start]).wrapping_mul(leaving));
            *sum = sum.wrapping_add(bytes[end].into()).wrapping_sub(left).wrapping_mul(self.base);
            Some((*sum >> 32) as u32)
        };
        (0..bytes.len()).scan(0, roll).skip(self.bytes.saturating_sub(1))
    }

    fn find<'a>(&self, value: &'a str) -> Option<&'a str> {
        self.hashes(value)
            .enumerate()
            .filter(|it| it.1 == self.hash)
            .find_map(|(start, _)| value.get(start..start + self.bytes))
    }
}

impl Forgotten {
    pub fn read(lake: &Lake) -> Result<Forgotten> {
        Forgotten::parsed(lake, lake.read_state(FILE)?)
    }

    pub fn add(lake: &Lake, text: &str) -> Result<()> {
        lake.update_state(FILE, |stored| {
            let mut all = Forgotten::parsed(lake, stored)?;
            all.texts.extend((!all.is_in(text)).then(|| Trace::of(text)));
            Ok(Some(serde_json::to_vec(&all)?))
        })
    }

    fn parsed(lake: &Lake, bytes: Option<Vec<u8>>) -> Result<Forgotten> {
        let damaged =
            || format!("{} is damaged; delete it, and forget its texts again", lake.state_path(FILE).display());
        Ok(bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose().with_context(damaged)?.unwrap_or_default())
    }

    fn is_in(&self, value: &str) -> bool {
        self.texts.iter().any(|trace| trace.find(value).is_some())
    }

    /// Does to a batch what forgetting did to the lake.
    pub fn blank(&self, mut batch: Batch) -> Batch {
        if self.texts.is_empty() {
            return batch;
        }
        let blank = |value: &mut String| {
            for trace in &self.texts {
                if let Some(text) = trace.find(value) {
                    *value = value.replace(text, mask::MARK);
                }
            }
        };
        batch.tests.iter_mut().for_each(blank);
        for RunResults { run, messages, details, measurements, .. } in &mut batch.runs {
            messages.retain(|(_, message)| !self.is_in(message));
            run.texts().chain(details.iter_mut().flat_map(|(_, detail)| &mut detail.file)).for_each(blank);
            for measurement in measurements.iter_mut().filter(|it| self.is_in(&it.metric)) {
                let mut name = measurement.metric.to_string();
                blank(&mut name);
                measurement.metric = name.into();
            }
        }
        batch.payloads.iter_mut().flat_map(|payload| payload.texts()).for_each(blank);
        batch
    }
}
