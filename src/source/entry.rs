//! A named byte stream that can be read again from its start, with any compression undone.

use std::io::{self, BufReader, Read};

use anyhow::{Result, ensure};
use flate2::read::MultiGzDecoder;
use liblzma::read::XzDecoder;

use super::blob::Blob;

const MAX_LAYERS: usize = 4;
const MAX_UNPACKED: u64 = 64 << 30;

#[derive(Clone, Copy)]
enum Codec {
    Gzip,
    Xz,
}

/// One file, from a folder, an archive or anywhere else.
pub struct Entry {
    /// For messages. A member of an archive is `ARCHIVE/MEMBER`.
    pub name: String,
    blob: Blob,
    /// Outermost first.
    codecs: Vec<Codec>,
}

impl Entry {
    pub(super) fn new(name: String, blob: Blob) -> Result<Entry> {
        let mut entry = Entry { name, blob, codecs: Vec::new() };
        loop {
            let codec = match entry.head(6)?[..] {
                [0x1f, 0x8b, ..] => Codec::Gzip,
                [0xfd, b'7', b'z', b'X', b'Z', 0] => Codec::Xz,
                _ => return Ok(entry),
            };
            ensure!(entry.codecs.len() < MAX_LAYERS, "it is compressed more than {MAX_LAYERS} times over");
            entry.codecs.push(codec);
        }
    }

    pub(super) fn open(&self) -> Box<dyn Read> {
        let stored: Box<dyn Read> = Box::new(BufReader::new(self.blob.read_from(0)));
        self.codecs.iter().fold(stored, |packed, codec| match codec {
            Codec::Gzip => Box::new(Unpacking::new(MultiGzDecoder::new(packed), "gzip")),
            Codec::Xz => Box::new(Unpacking::new(XzDecoder::new_multi_decoder(packed), "xz")),
        })
    }

    pub(super) fn head(&self, limit: u64) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.open().take(limit).read_to_end(&mut head)?;
        Ok(head)
    }

    /// The content, for formats that are not read from front to back.
    pub(super) fn seekable(&self) -> io::Result<Blob> {
        if self.codecs.is_empty() { Ok(self.blob.clone()) } else { Blob::copy_of(self.open()) }
    }

    /// Reads compressed data to its end, where the checksum is.
    pub(super) fn verify(&self) -> io::Result<()> {
        if self.codecs.is_empty() { Ok(()) } else { io::copy(&mut self.open(), &mut io::sink()).map(drop) }
    }

    /// The name's extension in lower case, apart from the compression's.
    pub(super) fn extension(&self) -> String {
        let name = self.name.to_lowercase();
        let compression = |part: &&str| !self.codecs.is_empty() && matches!(*part, "gz" | "xz");
        name.rsplit('.').find(|part| !compression(part)).unwrap_or_default().to_owned()
    }
}

/// A decompressor with a limit on its output, and errors that say what they are about.
pub(super) struct Unpacking<R> {
    decoder: R,
    format: &'static str,
    unpacked: u64,
}

impl<R> Unpacking<R> {
    pub(super) fn new(decoder: R, format: &'static str) -> Unpacking<R> {
        Unpacking { decoder, format, unpacked: 0 }
    }
}

impl<R: Read> Read for Unpacking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let damaged = |error| io::Error::other(format!("the {} data is damaged or cut off ({error})", self.format));
        let count = self.decoder.read(buffer).map_err(damaged)?;
        self.unpacked += count as u64;
        if self.unpacked > MAX_UNPACKED {
            return Err(io::Error::other(format!("it unpacks to more than {} GiB", MAX_UNPACKED >> 30)));
        }
        Ok(count)
    }
}
