//! Reads a report line by line.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, ensure};

use crate::source::{Entry, text};

const MAX_LINE: usize = 16 << 20;

/// Hands over each line without its ending, and returns the number of the last. An error says on which line it arose.
pub fn each(entry: &Entry, mut take: impl FnMut(&str) -> Result<()>) -> Result<usize> {
    // Tests print any bytes, so a mix of encodings is worth no warning.
    let mut text = text::open(entry)?;
    let (mut line, mut number, mut blank) = (String::new(), 0, true);
    while next(&mut text, &mut line).with_context(|| format!("line {}", number + 1))? {
        number += 1;
        blank &= line.trim().is_empty();
        take(line.trim_end_matches(['\r', '\n'])).with_context(|| format!("line {number}"))?;
    }
    ensure!(!blank, "the report is empty");
    Ok(number)
}

fn next(text: &mut impl BufRead, line: &mut String) -> Result<bool> {
    let mut bytes = std::mem::take(line).into_bytes();
    bytes.clear();
    text.take(MAX_LINE as u64 + 1).read_until(b'\n', &mut bytes)?;
    ensure!(bytes.len() <= MAX_LINE, "a line may be {} MiB at most", MAX_LINE >> 20);
    *line = String::from_utf8(bytes)?;
    Ok(!line.is_empty())
}
