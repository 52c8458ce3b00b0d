//! Holds staged results compactly, sorted into days, and moves them to a temporary file when they grow large.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use bytes::{Buf, BufMut};

use super::layout::Day;
use super::merge::Outcome;
use super::{locked, message};
use crate::model::{Cases, Detail, Measurement, Merge, RunResults, Status};

const MEMORY_LIMIT: usize = 128 << 20;

/// A result's flag byte holds its status in the bits below these.
const TIMED: u8 = 4;
const HAS_MESSAGE: u8 = 8;
const HAS_DETAIL: u8 = 16;

/// Says which run a record's results belong to.
#[derive(Clone, Copy)]
pub struct Label {
    /// The number of checkpoints and rollbacks before the record was added.
    pub attempt: u32,
    /// The run's position in the stage.
    pub slot: u32,
    pub merge: Merge,
}

#[derive(Default)]
struct Bucket {
    /// The offset and length of each earlier buffer in the file.
    spilled: Vec<(u64, usize)>,
    buffer: Vec<u8>,
}

pub struct Spool {
    buckets: BTreeMap<Day, Bucket>,
    in_memory: usize,
    pub memory_limit: usize,
    file: Option<Mutex<File>>,
}

impl Spool {
    pub fn new() -> Spool {
        Spool { buckets: BTreeMap::new(), in_memory: 0, memory_limit: MEMORY_LIMIT, file: None }
    }

    /// Adds a run's results. `tests` maps the batch's test numbers to the stage's.
    pub fn push(&mut self, day: Day, label: Label, run: &RunResults, tests: &[u32]) -> Result<()> {
        let buffer = &mut self.buckets.entry(day).or_default().buffer;
        let start = buffer.len();
        buffer.put_u32_le(label.attempt);
        buffer.put_u32_le(label.slot);
        buffer.push(label.merge as u8);
        buffer.put_u32_le(run.results.len() as u32);
        buffer.put_u64_le(0);
        let body = buffer.len();
        let (mut messages, mut details) = (run.messages.iter().peekable(), run.details.iter().peekable());
        for (index, result) in (0..).zip(&run.results) {
            let duration = result.duration_s.filter(|seconds| seconds.is_finite() && *seconds >= 0.0);
            let text = messages
                .next_if(|(of, _)| *of == index)
                .filter(|(_, text)| !text.is_empty() && matches!(result.status, Status::Fail | Status::Flake));
            let detail = details.next_if(|(of, _)| *of == index);
            let flags =
                duration.map_or(0, |_| TIMED) | text.map_or(0, |_| HAS_MESSAGE) | detail.map_or(0, |_| HAS_DETAIL);
            let flags = flags | result.status as u8;
            let [a, b, c, d] = tests[result.test as usize].to_le_bytes();
            buffer.extend_from_slice(&[a, b, c, d, flags]);
            if let Some(seconds) = duration {
                buffer.put_f64_le(seconds);
            }
            if let Some((_, text)) = text {
                put_text(buffer, &message::kept(text));
            }
            if let Some((_, detail)) = detail {
                put_detail(buffer, detail);
            }
        }
        for Measurement { test, metric, value } in &run.measurements {
            buffer.put_u32_le(tests[*test as usize]);
            put_text(buffer, metric);
            buffer.put_f64_le(*value);
        }
        let length = (buffer.len() - body) as u64;
        buffer[body - 8..body].copy_from_slice(&length.to_le_bytes());
        self.in_memory += buffer.len() - start;
        if self.in_memory > self.memory_limit {
            self.spill().with_context(|| format!("cannot write a file in {}", std::env::temp_dir().display()))?;
        }
        Ok(())
    }

    fn spill(&mut self) -> std::io::Result<()> {
        let mut file = locked(match &mut self.file {
            Some(file) => file,
            none => none.insert(Mutex::new(tempfile::tempfile()?)),
        });
        for bucket in self.buckets.values_mut().filter(|bucket| !bucket.buffer.is_empty()) {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(&bucket.buffer)?;
            bucket.spilled.push((offset, std::mem::take(&mut bucket.buffer).len()));
        }
        self.in_memory = 0;
        Ok(())
    }

    /// Calls `visit` with each of a day's records, in the order in which they were added.
    pub fn replay(&self, day: Day, mut visit: impl FnMut(Label, Record)) -> Result<()> {
        let Some(bucket) = self.buckets.get(&day) else { return Ok(()) };
        if let Some(file) = &self.file {
            let mut bytes = Vec::new();
            for &(offset, length) in &bucket.spilled {
                bytes.resize(length, 0);
                let mut file = locked(file);
                file.seek(SeekFrom::Start(offset))
                    .and_then(|_| file.read_exact(&mut bytes))
                    .context("cannot read staged results back from their temporary file")?;
                drop(file);
                records(&bytes, &mut visit);
            }
        }
        records(&bucket.buffer, &mut visit);
        Ok(())
    }
}

fn put_text(buffer: &mut Vec<u8>, text: &str) {
    buffer.put_u32_le(text.len() as u32);
    buffer.extend_from_slice(text.as_bytes());
}

fn get_text(bytes: &mut &[u8]) -> String {
    let length = bytes.get_u32_le() as usize;
    let text = String::from_utf8_lossy(&bytes[..length]).into_owned();
    bytes.advance(length);
    text
}

fn put_detail(buffer: &mut Vec<u8>, detail: &Detail) {
    let cases = detail.cases.unwrap_or_default();
    put_text(buffer, detail.file.as_deref().unwrap_or_default());
    buffer.put_u32_le(cases.passed);
    buffer.put_u32_le(cases.failed);
    buffer.push(detail.informing.into());
}

fn get_detail(bytes: &mut &[u8]) -> Detail {
    let file = Some(get_text(bytes)).filter(|file| !file.is_empty());
    let cases = Cases { passed: bytes.get_u32_le(), failed: bytes.get_u32_le() };
    Detail { file, cases: (cases.total() > 0).then_some(cases), informing: bytes.get_u8() == 1 }
}

fn records(mut bytes: &[u8], visit: &mut impl FnMut(Label, Record)) {
    while !bytes.is_empty() {
        let (attempt, slot) = (bytes.get_u32_le(), bytes.get_u32_le());
        let merge = [Merge::Replace, Merge::Fold, Merge::Summary][usize::from(bytes.get_u8())];
        let (count, length) = (bytes.get_u32_le(), bytes.get_u64_le() as usize);
        visit(Label { attempt, slot, merge }, Record { count, bytes: &bytes[..length] });
        bytes.advance(length);
    }
}

/// Results, and then metric values, that have not been unpacked.
pub struct Record<'a> {
    count: u32,
    bytes: &'a [u8],
}

impl Record<'_> {
    pub fn unpack_into(self, outcomes: &mut Vec<Outcome>, measurements: &mut Vec<Measurement>) {
        let Record { count, mut bytes } = self;
        outcomes.extend((0..count).map(|_| {
            let (test, flags) = (bytes.get_u32_le(), bytes.get_u8());
            let duration_s = (flags & TIMED != 0).then(|| bytes.get_f64_le());
            let message = (flags & HAS_MESSAGE != 0).then(|| Arc::new(get_text(&mut bytes)));
            let detail = (flags & HAS_DETAIL != 0).then(|| Arc::new(get_detail(&mut bytes)));
            Outcome { test, status: Status::ALL[usize::from(flags % TIMED)], duration_s, message, detail }
        }));
        while !bytes.is_empty() {
            let (test, metric) = (bytes.get_u32_le(), get_text(&mut bytes).into());
            measurements.push(Measurement { test, metric, value: bytes.get_f64_le() });
        }
    }
}
