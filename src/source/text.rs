//! Reads an entry as text: as a stream, by lines or whole.

use std::io::{self, BufRead, Read};

use anyhow::{Result, ensure};
use encoding_rs::UTF_8;

use super::Entry;
use crate::model::encoding::{Survey, decode, decode_stream, is_unmarked_utf16};

const HEAD: u64 = 64 << 10;
/// Limits in bytes on what must be held in memory whole: a JSON document, and one row of a table.
const MAX_DOCUMENT: u64 = 256 << 20;
pub const MAX_ROW: usize = 64 << 20;

/// The entry's text. It is read through once beforehand, to choose the encoding.
pub fn open(entry: &Entry) -> Result<impl BufRead + use<>> {
    open_and_warn(entry, &mut Vec::new())
}

/// Like [`open`], and adds a warning if the entry mixes encodings.
pub fn open_and_warn(entry: &Entry, warnings: &mut Vec<String>) -> Result<impl BufRead + use<>> {
    let survey = Survey::of(entry.open())?;
    warnings.extend(survey.warning());
    Ok(decode_stream(entry.open(), survey.encoding()))
}

/// The whole text of a JSON document.
pub fn document(entry: &Entry) -> Result<String> {
    document_and_warn(entry, &mut Vec::new())
}

/// Like [`document`], and adds a warning if the entry mixes encodings.
pub fn document_and_warn(entry: &Entry, warnings: &mut Vec<String>) -> Result<String> {
    let bytes = entry.head(MAX_DOCUMENT + 1)?;
    ensure!(bytes.len() as u64 <= MAX_DOCUMENT, "a JSON document may be {} MiB at most", MAX_DOCUMENT >> 20);
    let survey = Survey::of(&bytes[..])?;
    warnings.extend(survey.warning());
    Ok(decode(&bytes, survey.encoding()))
}

/// The start of the entry's text, in which only ASCII is sure to be right. It serves to tell formats apart.
pub fn head(entry: &Entry) -> Result<String> {
    let bytes = entry.head(HEAD)?;
    let mut head = decode(&bytes, UTF_8);
    if is_unmarked_utf16(&bytes) {
        // This lets an input be recognised and then refused for its encoding, while other files are passed over.
        head.retain(|character| character != '\0');
    }
    Ok(head)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::testing::entry;

    /// The text and any warning, which must be the same whether the entry is streamed or read whole.
    fn read(bytes: &[u8]) -> (String, Option<String>) {
        let (entry, mut warnings) = (entry("text", bytes), Vec::new());
        let (mut stream, mut text) = (open_and_warn(&entry, &mut warnings).unwrap(), String::new());
        while append_line(&mut stream, b'\n', &mut text).unwrap() {}
        let warning = warnings.pop();
        assert_eq!(document_and_warn(&entry, &mut warnings).unwrap(), text);
        assert_eq!(warnings.pop(), warning);
        (text, warning)
    }

    fn utf16(text: &str) -> [Vec<u8>; 2] {
        [u16::to_le_bytes, u16::to_be_bytes].map(|order| text.encode_utf16().flat_map(order).collect())
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let late = format!("{}café", "plain ".repeat(200_000));
        for text in ["café – 5 €", "é", "Søren", "Muñoz", "þú", &late, &"€".repeat(100_000)] {
            let marked = format!("\u{feff}{text}");
            let [little, big] = utf16(&marked);
            let windows = encoding_rs::WINDOWS_1252.encode(text).0;
            for saved in [text.as_bytes(), marked.as_bytes(), &little, &big, &windows] {
                assert_eq!(read(saved), (text.to_owned(), None));
            }
        }
    }

    #[test]
    fn a_mixed_file_is_read_in_the_encoding_that_fits_more_with_a_warning() {
        let (text, warning) = read(b"caf\xc3\xa9\ncut \xe2\x82");
        assert_eq!(text, "café\ncut \u{fffd}");
        assert!(warning.unwrap().starts_with("line 2 is not UTF-8"));
        // The bytes of `ß“` happen to be valid UTF-8.
        let (text, warning) = read(b"\x84Gru\xdf\x93 f\xfcr");
        assert_eq!(text, "„Gruß“ für");
        assert!(warning.unwrap().contains("read as windows-1252"));
    }

    #[test]
    fn utf16_without_a_mark_is_refused() {
        for saved in utf16("café") {
            let error = document(&entry("text", saved)).unwrap_err();
            assert_eq!(error.to_string(), "it is UTF-16 with no byte-order mark; save it as UTF-8");
        }
    }
}
