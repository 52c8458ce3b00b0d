//! Bounds what a reader keeps before it can hand over a case.

use anyhow::{Result, ensure};

use super::{append, check_size};

/// The most bytes in one name.
const MAX_NAME: usize = 64 << 10;

/// A count of items and of their text, held to the limits of a report.
#[derive(Default)]
pub struct Held {
    items: usize,
    bytes: usize,
}

impl Held {
    pub fn add(&mut self, bytes: usize) -> Result<()> {
        self.items += 1;
        self.grow(bytes)
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        check_size(self.items, self.bytes)
    }

    pub fn remove(&mut self, bytes: usize) {
        self.items = self.items.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(bytes);
    }

    /// Like [`append`], for a text that is counted here.
    pub fn append(&mut self, text: &mut String, more: &str) -> Result<()> {
        self.bytes = self.bytes.saturating_sub(text.len());
        append(text, more);
        self.grow(text.len())
    }
}

pub fn check_name(name: &str) -> Result<&str> {
    ensure!(name.len() <= MAX_NAME, "a name is longer than {} KiB", MAX_NAME >> 10);
    Ok(name)
}
