//! What the readers' tests share.

use anyhow::{Context, Result};

use super::blob::Blob;
use super::{Entry, Reader, sniff};
use crate::model::Batch;

pub fn entry(name: &str, content: impl AsRef<[u8]>) -> Entry {
    Entry::new(name.to_owned(), Blob::copy_of(content.as_ref()).unwrap()).unwrap()
}

pub fn read_with(reader: &mut Reader, entry: &Entry) -> Result<Vec<Batch>> {
    let mut batches = Vec::new();
    reader.read(entry, sniff(entry)?.context("not an input")?, &mut |batch| {
        batches.push(batch);
        Ok(())
    })?;
    Ok(batches)
}

pub fn try_read(content: impl AsRef<[u8]>) -> Result<Vec<Batch>> {
    read_with(&mut Reader::default(), &entry("input", content))
}

#[track_caller]
pub fn read(content: impl AsRef<[u8]>) -> Vec<Batch> {
    try_read(content).unwrap()
}

#[track_caller]
pub fn assert_refused(content: impl AsRef<[u8]>, cause: &str) {
    let error = format!("{:#}", try_read(content).unwrap_err());
    assert!(error.contains(cause), "{cause:?} is not in {error:?}");
}

/// Each result as `run test status` and any message, sorted.
pub fn lines(batches: &[Batch]) -> Vec<String> {
    let mut lines = Vec::new();
    for (batch, run) in batches.iter().flat_map(|batch| batch.runs.iter().map(move |run| (batch, run))) {
        for (result, index) in run.results.iter().zip(0..) {
            let message = run.messages.iter().find(|(at, _)| *at == index).map(|(_, text)| format!(": {text}"));
            let test = &batch.tests[result.test as usize];
            lines.push(format!("{} {test} {}{}", run.run.id, result.status.name(), message.unwrap_or_default()));
        }
    }
    lines.sort();
    lines
}
