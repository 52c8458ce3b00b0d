//! Bytes, in memory or on disk, that several threads can read from any position.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

/// Longer streams go to a temporary file.
const MAX_IN_MEMORY: u64 = 16 << 20;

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
        let mut start = Vec::new();
        if (stream.by_ref().take(MAX_IN_MEMORY).read_to_end(&mut start)? as u64) < MAX_IN_MEMORY {
            return Ok(Blob::Memory(Arc::new(start)));
        }
        let mut file = tempfile::tempfile()?;
        file.write_all(&start)?;
        io::copy(&mut stream, &mut file)?;
        Blob::on_disk(file)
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
