//! Keeps findings in the lake, for as long as nothing that they came from has changed.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::Read;

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use twox_hash::XxHash3_64;

use super::findings::Findings;
use super::{Inquiry, Question, stored};
use crate::lake::Lake;

/// The start of a program, which is where linkers put its build id.
const PROGRAM_HEAD: u64 = 4096;

/// The file for one kind of question. It begins with a checksum whose seed is the key, so one comparison rejects both
/// a damaged file and one that is out of date.
pub(super) struct Store<'a> {
    lake: &'a Lake,
    name: &'static str,
    /// A hash of the lake, the settings, the question and the program. Without one, nothing is stored.
    key: Option<u64>,
}

impl<'a> Store<'a> {
    /// Call this before reading the lake: another program may replace the lake's files during the read.
    pub fn of(Inquiry { lake, snapshot, config, question }: &Inquiry<'a>) -> Store<'a> {
        let name = match question {
            Question { as_of: Some(_), .. } => "findings-as-of.bin",
            Question { base_release: Some(_), .. } => "findings-base.bin",
            _ => "findings.bin",
        };
        let key = program().map(|program| {
            let mut hasher = XxHash3_64::new();
            (program, snapshot.fingerprint(), config.fingerprint(), question).hash(&mut hasher);
            hasher.finish()
        });
        Store { lake, name, key }
    }

    /// The stored findings, if they are still up to date.
    pub fn read(&self) -> Option<Findings> {
        let bytes = self.lake.read_state(self.name).ok()??;
        let (_, body) = bytes.split_first_chunk().filter(|&(&sum, body)| Some(sum) == self.checksum(body))?;
        let mut packed = Vec::new();
        DeflateDecoder::new(body).read_to_end(&mut packed).ok()?;
        stored::from_bytes(&packed)
    }

    /// A failure to store the findings only costs the next reader time, so it is no error.
    pub fn write(&self, findings: &Findings) {
        if findings.survey.is_blank() || !self.lake.is_writable() {
            return;
        }
        let Some(bytes) = self.encode(findings) else { return };
        let _ = self.lake.update_state(self.name, |old| Ok((old.as_ref() != Some(&bytes)).then_some(bytes)));
    }

    fn encode(&self, findings: &Findings) -> Option<Vec<u8>> {
        let mut body = Vec::new();
        DeflateEncoder::new(&stored::to_bytes(findings).ok()?[..], Compression::fast()).read_to_end(&mut body).ok()?;
        Some([&self.checksum(&body)?[..], &body].concat())
    }

    fn checksum(&self, body: &[u8]) -> Option<[u8; 8]> {
        Some(XxHash3_64::oneshot_with_seed(self.key?, body).to_le_bytes())
    }
}

/// What tells this build from another with the same version number.
fn program() -> Option<impl Hash> {
    let file = File::open(std::env::current_exe().ok()?).ok()?;
    let (meta, mut head) = (file.metadata().ok()?, Vec::new());
    file.take(PROGRAM_HEAD).read_to_end(&mut head).ok()?;
    Some((meta.len(), meta.modified().ok()?, head))
}
