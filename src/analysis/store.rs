//! Keeps findings in the lake, or in a bucket's cache, for as long as nothing that they came from has changed.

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
pub(super) struct Store {
    lake: Lake,
    name: &'static str,
    /// A hash of the lake, the settings, the question and the program. Without one, nothing is stored.
    key: Option<u64>,
}

impl Store {
    /// Call this before reading the lake: another program may replace the lake's files during the read.
    pub fn of(Inquiry { lake, snapshot, config, question }: &Inquiry) -> Store {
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
        Store { lake: lake.local(), name, key }
    }

    /// The stored findings, if they are still up to date.
    pub fn read(&self) -> Option<Findings> {
        stored::from_bytes(&self.read_checked(self.name)?)
    }

    /// The ledger as the first analysis with this key found it, so that each later one gives the same findings although the
    /// first has changed it. `now` is the stored ledger.
    pub fn first_ledger(&self, now: Option<Vec<u8>>) -> Option<Vec<u8>> {
        let name = self.name.replace("findings", "findings-ledger");
        match now.as_ref().and_then(|_| self.read_checked(&name)) {
            Some(first) => Some(first).filter(|bytes| !bytes.is_empty()),
            None if !self.lake.takes_notes() => now,
            None => {
                self.write_checked(&name, now.as_deref().unwrap_or_default());
                now
            }
        }
    }

    /// A failure to store the findings only costs the next reader time, so it is no error.
    pub fn write(&self, findings: &Findings) {
        if findings.survey.is_blank() || !self.lake.takes_notes() {
            return;
        }
        if let Ok(bytes) = stored::to_bytes(findings) {
            self.write_checked(self.name, &bytes);
        }
    }

    fn read_checked(&self, name: &str) -> Option<Vec<u8>> {
        let bytes = self.lake.read_state(name).ok()??;
        let (_, body) = bytes.split_first_chunk().filter(|&(&sum, body)| Some(sum) == self.checksum(body))?;
        let mut content = Vec::new();
        DeflateDecoder::new(body).read_to_end(&mut content).ok()?;
        Some(content)
    }

    fn write_checked(&self, name: &str, content: &[u8]) -> Option<()> {
        let mut body = Vec::new();
        DeflateEncoder::new(content, Compression::fast()).read_to_end(&mut body).ok()?;
        let bytes = [&self.checksum(&body)?[..], &body].concat();
        self.lake.update_state(name, |old| Ok((old.as_ref() != Some(&bytes)).then_some(bytes))).ok()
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
