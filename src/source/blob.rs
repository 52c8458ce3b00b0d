//! Bytes, in memory or on disk, that several threads can read from any position.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

/// Longer streams go to a temporary file.
const MAX_IN_MEMORY: u64 = 16 << 20;
const MAX_COPY: u64 = 8 << 30;

#[derive(Clone)]
pub enum Blob {
    Memory(Arc<Vec<u8>>),
    Disk { file: Arc<Mutex<File>>, len: u64 },
}

impl Blob {
    pub fn open(path: &Path) -> io::Result<Blob> {
        let file = File::open(path)?;
        // A pipe can be read only once.
        if file.metadata()?.is_file() { Blob::on_disk(file) } else { Blob::copy_of(file) }
    }

    pub fn copy_of(mut stream: impl Read) -> io::Result<Blob> {
        let mut piece = Vec::new();
        if (stream.by_ref().take(MAX_IN_MEMORY).read_to_end(&mut piece)? as u64) < MAX_IN_MEMORY {
            return Ok(Blob::Memory(Arc::new(piece)));
        }
        let unwritable = |error: io::Error| {
            io::Error::other(format!("cannot write a file in {}: {error}", std::env::temp_dir().display()))
        };
        let (mut file, mut size) = (tempfile::tempfile().map_err(unwritable)?, 0);
        while !piece.is_empty() {
            size += piece.len() as u64;
            Blob::check_copy(size)?;
            file.write_all(&piece).map_err(unwritable)?;
            piece.clear();
            stream.by_ref().take(MAX_IN_MEMORY).read_to_end(&mut piece)?;
        }
        Blob::on_disk(file)
    }

    /// Fails if a stream of this size is too long to copy.
    pub fn check_copy(size: u64) -> io::Result<()> {
        if size <= MAX_COPY {
            return Ok(());
        }
        let cause = format!("it is larger than {} GiB; save it as a plain file first", MAX_COPY >> 30);
        Err(io::Error::new(io::ErrorKind::FileTooLarge, cause))
    }

    fn on_disk(file: File) -> io::Result<Blob> {
        Ok(Blob::Disk { len: file.metadata()?.len(), file: Arc::new(Mutex::new(file)) })
    }

    pub fn size(&self) -> u64 {
        match self {
            Blob::Memory(bytes) => bytes.len() as u64,
            Blob::Disk { len, .. } => *len,
        }
    }

    pub fn read_from(&self, position: u64) -> BlobReader {
        BlobReader { blob: self.clone(), position }
    }
}

pub struct BlobReader {
    blob: Blob,
    position: u64,
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.blob {
            Blob::Memory(bytes) => bytes.get(self.position as usize..).unwrap_or_default().read(buffer)?,
            Blob::Disk { file, .. } => {
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                file.seek(SeekFrom::Start(self.position))?;
                file.read(buffer)?
            }
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for BlobReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.blob.size().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
