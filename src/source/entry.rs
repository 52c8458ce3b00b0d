//! A named byte stream that can be read again from its start, with any compression undone.

use std::io::{self, BufReader, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::{Result, ensure};
use flate2::read::MultiGzDecoder;
use liblzma::read::XzDecoder;
use liblzma::stream::{CONCATENATED, Stream};

use super::allowance::{Allowance, Metered};
use super::blob::Blob;

const MAX_LAYERS: usize = 4;
/// `xz -9` needs 65 MiB.
const MAX_XZ_MEMORY: u64 = 512 << 20;

#[derive(Clone, Copy)]
enum Codec {
    Gzip,
    Xz,
}

/// One file, from a folder, an archive or anywhere else.
pub struct Entry {
    /// The name shown in messages. A member of an archive is `ARCHIVE/MEMBER`.
    pub name: String,
    blob: Blob,
    /// The layers of compression, outermost first, each with how many of its bytes have been charged to the allowance.
    codecs: Vec<(Codec, Arc<AtomicU64>)>,
    /// Shared with the archive that it is in, if any.
    pub(super) allowance: Arc<Allowance>,
    is_member: bool,
}

impl Entry {
    pub(super) fn new(name: String, blob: Blob) -> Result<Entry> {
        Entry::within(None, name, blob)
    }

    pub(super) fn within(archive: Option<&Entry>, name: String, blob: Blob) -> Result<Entry> {
        let allowance = archive.map(|archive| archive.allowance.clone()).unwrap_or_default();
        let mut entry = Entry { name, blob, codecs: Vec::new(), allowance, is_member: archive.is_some() };
        loop {
            let codec = match entry.head(6)?[..] {
                [0x1f, 0x8b, ..] => Codec::Gzip,
                [0xfd, b'7', b'z', b'X', b'Z', 0] => Codec::Xz,
                _ => return Ok(entry),
            };
            ensure!(entry.codecs.len() < MAX_LAYERS, "it is compressed more than {MAX_LAYERS} times over");
            entry.codecs.push((codec, Arc::default()));
        }
    }

    pub(super) fn open(&self) -> Box<dyn Read> {
        let stored = BufReader::new(self.blob.read_from(0));
        let stored: Box<dyn Read> =
            if self.is_member { Box::new(stored) } else { Box::new(Metered::packed(stored, &self.allowance)) };
        self.codecs.iter().fold(stored, |packed, (codec, paid)| {
            let unpacked: Box<dyn Read> = match codec {
                Codec::Gzip => Box::new(Unpacking::new(MultiGzDecoder::new(packed), "gzip")),
                Codec::Xz => {
                    let decoder = Stream::new_stream_decoder(MAX_XZ_MEMORY, CONCATENATED).expect("valid options");
                    Box::new(Unpacking::new(XzDecoder::new_stream(packed, decoder), "xz"))
                }
            };
            Box::new(Metered::unpacked(unpacked, &self.allowance, paid))
        })
    }

    pub(super) fn head(&self, limit: u64) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.open().take(limit).read_to_end(&mut head)?;
        Ok(head)
    }

    /// The content, for formats that are not read from front to back.
    pub(super) fn seekable(&self) -> io::Result<Blob> {
        if !self.codecs.is_empty() {
            return Blob::copy_of(self.open());
        }
        if !self.is_member {
            self.allowance.earn(self.blob.size());
        }
        Ok(self.blob.clone())
    }

    /// Reads compressed data to its end, where the checksum is.
    pub(super) fn verify(&self) -> io::Result<()> {
        if self.codecs.is_empty() { Ok(()) } else { io::copy(&mut self.open(), &mut io::sink()).map(drop) }
    }

    /// The name's extension in lower case, ignoring a compression suffix such as `.gz`.
    pub(super) fn extension(&self) -> String {
        let name = self.name.to_lowercase();
        let compression = |part: &&str| !self.codecs.is_empty() && matches!(*part, "gz" | "xz");
        name.rsplit('.').find(|part| !compression(part)).unwrap_or_default().to_owned()
    }
}

/// A decompressor whose errors name the compression format.
pub(super) struct Unpacking<R> {
    decoder: R,
    format: &'static str,
}

impl<R> Unpacking<R> {
    pub(super) fn new(decoder: R, format: &'static str) -> Unpacking<R> {
        Unpacking { decoder, format }
    }
}

impl<R: Read> Read for Unpacking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        self.decoder.read(buffer).map_err(|error| match error.kind() {
            ErrorKind::FileTooLarge => error,
            _ => io::Error::other(format!("the {} data is damaged or cut off ({error})", self.format)),
        })
    }
}
