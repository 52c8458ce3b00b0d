//! A lock that is an object in the bucket, so that processes take turns and do not undo each other's work.
//!
//! Its holder rewrites it every few seconds. Whoever sees it unchanged for much longer takes it over, which needs no
//! shared clock. A holder that was only paused may then go on too, so no data rests on a lease: every write that counts
//! is conditional.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::client::{Client, Version};

pub const FOLDER: &str = "locks";

const RENEWED_EVERY: Duration = Duration::from_secs(2);
const ABANDONED_AFTER: Duration = Duration::from_secs(12);
const FIRST_WAIT: Duration = Duration::from_millis(40);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Lease {
    /// Dropping the sender tells the thread to give the lease up.
    renewal: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Lease {
    /// Waits for the lease. Fails if the store lets a write through whose condition is false.
    pub fn take(client: &Arc<Client>, name: &str) -> Result<Lease> {
        let name = format!("{FOLDER}/{name}");
        let version = acquire(client, &name)?;
        let wrong = Version { e_tag: Some(format!("\"{:032}\"", 1)), version: Some("1".into()) };
        let probe = || {
            for expected in [None, Some(&wrong)] {
                if client.put_if(&name, token(), expected)?.is_some() {
                    return Err(client.lacks_conditions());
                }
            }
            Ok(())
        };
        probe().inspect_err(|_| _ = client.delete_each([&*name]))?;
        let (client, (alive, dropped)) = (client.clone(), mpsc::channel());
        let renew = move || {
            let mut version = version;
            while dropped.recv_timeout(RENEWED_EVERY) == Err(RecvTimeoutError::Timeout) {
                match client.put_if(&name, token(), Some(&version)) {
                    Ok(Some(renewed)) => version = renewed,
                    Ok(None) => return,
                    Err(_) => {}
                }
            }
            // If this fails, the next process takes the lease over.
            client.delete_each([&*name]).ok();
        };
        Ok(Lease { renewal: Some((alive, thread::spawn(renew))) })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.renewal.take() {
            drop(alive);
            thread.join().ok();
        }
    }
}

fn acquire(client: &Client, name: &str) -> Result<Version> {
    let (mut seen, mut since, mut wait) = (None, Instant::now(), FIRST_WAIT);
    loop {
        if (seen.is_none() || since.elapsed() > ABANDONED_AFTER)
            && let Some(version) = client.put_if(name, token(), seen.as_ref())?
        {
            return Ok(version);
        }
        thread::sleep(wait.mul_f64(0.5 + fastrand::f64()));
        wait = LONGEST_WAIT.min(wait.mul_f64(1.5));
        let now = client.get(name)?.map(|(_, version)| version);
        if now != seen {
            (seen, since) = (now, Instant::now());
        }
    }
}

/// S3 derives a version from the bytes, so they must differ each time.
fn token() -> Vec<u8> {
    format!("{:016x}\n", super::unique()).into_bytes()
}
