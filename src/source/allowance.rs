//! How much one file may unpack to, over all the archives and layers of compression within it.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Any file may unpack to this many bytes, plus [`MAX_RATIO`] for each packed byte that has been read.
const FREE: u64 = 256 << 20;
const MAX_RATIO: u64 = 500;
const MAX_UNPACKED: u64 = 64 << 30;

#[derive(Default)]
pub struct Allowance {
    packed: AtomicU64,
    unpacked: AtomicU64,
}

impl Allowance {
    /// Notes that the file itself has been read this far.
    pub fn earn(&self, position: u64) {
        self.packed.fetch_max(position, Relaxed);
    }

    pub fn spend(&self, bytes: u64) -> io::Result<()> {
        self.unpacked.fetch_add(bytes.min(MAX_UNPACKED + 1), Relaxed);
        self.check()
    }

    pub fn check(&self) -> io::Result<()> {
        let unpacked = self.unpacked.load(Relaxed);
        let limit = if unpacked.saturating_sub(FREE) / MAX_RATIO > self.packed.load(Relaxed) {
            format!("{MAX_RATIO} times its size")
        } else if unpacked > MAX_UNPACKED {
            format!("{} GiB", MAX_UNPACKED >> 30)
        } else {
            return Ok(());
        };
        let cause = format!("it unpacks to more than {limit}; if that is as it should be, unpack it first");
        Err(io::Error::new(ErrorKind::FileTooLarge, cause))
    }
}

/// A stream that reports how far it has been read.
pub struct Metered<R> {
    stream: R,
    position: u64,
    allowance: Arc<Allowance>,
    /// For unpacked data, the furthest position that any reader has reached. Reading it again is not counted twice.
    paid: Option<Arc<AtomicU64>>,
}

impl<R> Metered<R> {
    pub fn packed(stream: R, allowance: &Arc<Allowance>) -> Metered<R> {
        Metered { stream, position: 0, allowance: allowance.clone(), paid: None }
    }

    pub fn unpacked(stream: R, allowance: &Arc<Allowance>, paid: &Arc<AtomicU64>) -> Metered<R> {
        Metered { paid: Some(paid.clone()), ..Metered::packed(stream, allowance) }
    }
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.position += count as u64;
        match self.paid.as_ref().map(|paid| paid.fetch_max(self.position, Relaxed)) {
            None => self.allowance.earn(self.position),
            Some(paid) if paid < self.position => self.allowance.spend(self.position - paid)?,
            Some(_) => {}
        }
        Ok(count)
    }
}
