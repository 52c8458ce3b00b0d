//! Which runs would tell most about the payload that brought an incident, and what the runs so far prove.
//!
//! Everything here is pure: no I/O and no clock. `docs/bisect.md` describes the method.
//!
//! A *line* is the payloads in question, oldest first. Each is a *place*, and stands for the hypothesis that it was the
//! first to have the cause. The first place is old enough to stand for "the cause is in no payload".

mod belief;
mod line;
mod local;
mod params;
mod plan;
mod reverts;
#[cfg(test)]
mod tests;
mod values;

pub use self::line::Line;
pub use self::local::{Local, Step};
pub use self::plan::advise;
pub use self::reverts::{narrowed, reverts};
