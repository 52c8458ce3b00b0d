//! Lets a pull or a search store what it has when the process is told to end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::source::Stop;

/// The exit code is this plus the signal's number, as shells give it. A container's first process cannot die of the signal.
const SIGNALLED: i32 = 128;

/// Runs `work`. If it `can_stop`, a signal asks it to stop and ends the process only once it has
/// returned. A second signal ends it at once.
pub fn stoppable<T>(can_stop: bool, work: impl FnOnce(Stop) -> Result<T>) -> Result<T> {
    let (stop, caught, is_fatal) = (Stop::default(), Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default());
    for signal in [SIGTERM, SIGINT].into_iter().filter(|_| can_stop) {
        // These run in the order in which they are registered.
        flag::register_conditional_shutdown(signal, SIGNALLED + signal, is_fatal.clone())?;
        flag::register_usize(signal, caught.clone(), signal as usize)?;
        flag::register(signal, is_fatal.clone())?;
        flag::register(signal, stop.0.clone())?;
    }
    let outcome = work(stop)?;
    is_fatal.store(true, Ordering::SeqCst);
    if let signal @ 1.. = caught.load(Ordering::SeqCst) {
        std::process::exit(SIGNALLED + signal as i32);
    }
    Ok(outcome)
}
