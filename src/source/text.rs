//! Text as UTF-8, however it was saved.

use std::io::{self, BufRead, Read};

use anyhow::{Result, ensure};
use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Entry;

const CHUNK: u64 = 64 << 10;
/// For what has to be held whole: a JSON document, or one row of a table.
const MAX_DOCUMENT: u64 = 256 << 20;
pub const MAX_ROW: usize = 64 << 20;

/// Reads UTF-8 and UTF-16, with or without a byte-order mark. Bytes that are not UTF-8 are taken as Windows-1252.
pub fn open(entry: &Entry) -> Result<impl BufRead + use<>> {
    let unmarked = match entry.head(4)?[..] {
        [1..0x80, 0, 1..0x80, 0] => Some(UTF_16LE),
        [0, 1..0x80, 0, 1..0x80] => Some(UTF_16BE),
        _ => None,
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    let bytes = decoder.encoding(unmarked).utf8_passthru(true).strip_bom(true).build(entry.open());
    Ok(Mended { bytes, raw: Vec::new(), text: String::new(), position: 0 })
}

pub fn document(entry: &Entry) -> Result<String> {
    let mut text = Vec::new();
    open(entry)?.take(MAX_DOCUMENT + 1).read_to_end(&mut text)?;
    ensure!(text.len() as u64 <= MAX_DOCUMENT, "a JSON document may be {} MiB at most", MAX_DOCUMENT >> 20);
    Ok(String::from_utf8(text)?)
}

/// Adds the next line, with its ending, to `line`. False when there is none.
pub fn append_line(text: &mut impl BufRead, ending: u8, line: &mut String) -> Result<bool> {
    let mut bytes = std::mem::take(line).into_bytes();
    let count = text.take(MAX_ROW as u64 + 1).read_until(ending, &mut bytes)?;
    ensure!(bytes.len() <= MAX_ROW, "a row may be {} MiB at most", MAX_ROW >> 20);
    *line = String::from_utf8(bytes)?;
    Ok(count > 0)
}

/// Says in plain words what is wrong with a JSON document.
pub fn json_error(error: serde_json::Error) -> anyhow::Error {
    let cause = match error.classify() {
        serde_json::error::Category::Io => return io::Error::from(error).into(),
        serde_json::error::Category::Eof => "the JSON is cut off",
        serde_json::error::Category::Syntax => "the JSON is damaged",
        serde_json::error::Category::Data => "the JSON has an unexpected shape",
    };
    anyhow::Error::from(error).context(cause)
}

struct Mended<R> {
    bytes: R,
    /// Between chunks, the start of a character that the next one may complete.
    raw: Vec<u8>,
    text: String,
    position: usize,
}

impl<R: Read> BufRead for Mended<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position == self.text.len() {
            self.text.clear();
            self.position = 0;
            let more = self.bytes.by_ref().take(CHUNK).read_to_end(&mut self.raw)? as u64 == CHUNK;
            let mut rest = &self.raw[..];
            while !rest.is_empty() {
                let error = match std::str::from_utf8(rest) {
                    Ok(text) => {
                        self.text.push_str(text);
                        rest = &[];
                        break;
                    }
                    Err(error) => error,
                };
                let (valid, after) = rest.split_at(error.valid_up_to());
                self.text.push_str(&String::from_utf8_lossy(valid));
                rest = after;
                if more && error.error_len().is_none() {
                    break;
                }
                self.text.push_str(&WINDOWS_1252.decode_without_bom_handling(&rest[..1]).0);
                rest = &rest[1..];
            }
            self.raw = rest.to_vec();
        }
        Ok(&self.text.as_bytes()[self.position..])
    }

    fn consume(&mut self, count: usize) {
        self.position += count;
    }
}

impl<R: Read> Read for Mended<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::testing::entry;

    fn read(bytes: &[u8]) -> String {
        document(&entry("text", bytes)).unwrap()
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "café – 5 €";
        let marked = format!("\u{feff}{text}");
        assert_eq!(read(marked.as_bytes()), text);
        assert_eq!(read(&WINDOWS_1252.encode(text).0), text);
        for saved in [text, &marked] {
            assert_eq!(read(&saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), text);
            assert_eq!(read(&saved.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()), text);
        }
        assert_eq!(read(b"caf\xe9"), "café");
    }

    #[test]
    fn a_character_may_straddle_two_chunks() {
        let text = "€".repeat(CHUNK as usize);
        assert_eq!(read(text.as_bytes()), text);
    }
}
