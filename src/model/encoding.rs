//! The one place where an input's bytes become text. `encoding_rs` decodes each file whole, in one encoding.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// A longer line is surveyed in parts, to bound the memory.
const MAX_LINE: u64 = 64 << 20;

/// The bytes as text. A byte-order mark overrides `encoding`, and an invalid byte becomes U+FFFD.
pub fn decode(bytes: &[u8], encoding: &'static Encoding) -> String {
    encoding.decode(bytes).0.into_owned()
}

/// Like [`decode`], for input that need not fit in memory.
pub fn decode_stream<R: Read>(bytes: R, encoding: &'static Encoding) -> impl BufRead + use<R> {
    BufReader::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_override(true).build(bytes))
}

pub fn is_unmarked_utf16(start: &[u8]) -> bool {
    matches!(start, [1..0x80, 0, 1..0x80, 0, ..] | [0, 1..0x80, 0, 1..0x80, ..])
}

/// How much of a file is valid UTF-8. Nothing else tells UTF-8 from Windows-1252, since neither needs a mark.
#[derive(Default)]
pub struct Survey {
    /// What its byte-order mark says.
    marked: Option<&'static Encoding>,
    /// The number of valid UTF-8 characters beyond ASCII.
    characters: usize,
    /// The number of byte sequences that are not valid UTF-8.
    strays: usize,
    pub first_stray_line: Option<usize>,
}

impl Survey {
    /// Fails only for UTF-16 with no byte-order mark. A read error just ends the survey, because the parser will
    /// meet it again and can name the row.
    pub fn of(mut bytes: impl Read) -> Result<Survey> {
        let mut start = Vec::new();
        bytes.by_ref().take(4).read_to_end(&mut start).ok();
        ensure!(!is_unmarked_utf16(&start), "it is UTF-16 with no byte-order mark; save it as UTF-8");
        let mut survey = Survey { marked: Encoding::for_bom(&start).map(|(marked, _)| marked), ..Survey::default() };
        if survey.marked.is_some_and(|marked| marked != UTF_8) {
            return Ok(survey);
        }
        let (mut bytes, mut line, mut number) = (BufReader::new(start.chain(bytes)), Vec::new(), 1);
        while bytes.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
            if !line.is_ascii() {
                survey.count(&line, number);
            }
            number += usize::from(line.ends_with(b"\n"));
            line.clear();
        }
        Ok(survey)
    }

    fn count(&mut self, line: &[u8], number: usize) {
        for chunk in line.utf8_chunks() {
            self.characters += chunk.valid().chars().filter(|character| !character.is_ascii()).count();
            if !chunk.invalid().is_empty() {
                self.strays += 1;
                self.first_stray_line.get_or_insert(number);
            }
        }
    }

    /// The encoding that fits more of the file.
    pub fn encoding(&self) -> &'static Encoding {
        self.marked.unwrap_or(if self.strays > self.characters { WINDOWS_1252 } else { UTF_8 })
    }

    /// A warning, if part of the file is UTF-8 and part is not.
    pub fn warning(&self) -> Option<String> {
        let line = self.first_stray_line.filter(|_| self.characters > 0)?;
        Some(format!(
            "line {line} is not UTF-8, but other text in the file is; all of it was read as {}, \
             so some letters may be wrong; save it as UTF-8",
            self.encoding().name()
        ))
    }

    /// The encoding of an XML document whose declaration names `label`.
    ///
    /// One UTF-8 character outweighs any number of stray bytes here. Reports hold whatever tests printed, and that
    /// must not change how their names are read.
    pub fn xml_encoding(&self, label: Option<&str>) -> Result<&'static Encoding> {
        let label = label.unwrap_or("UTF-8");
        // A declaration that could be read as ASCII is wrong if it says UTF-16; `output_encoding` makes that UTF-8.
        match self.marked.or(Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)) {
            Some(stated) if stated != UTF_8 => Ok(stated),
            _ if self.characters > 0 || self.strays == 0 => Ok(UTF_8),
            Some(_) => Ok(WINDOWS_1252),
            None => bail!("it declares the unknown encoding {label:?}; save it as UTF-8"),
        }
    }
}
