//! A lower bound on time, as flags and settings give it.

use anyhow::{Context, Result};

use super::parse_time;
use crate::model::Time;

#[derive(Clone, Copy)]
pub enum Since {
    Time(Time),
    Millis(i64),
}

impl Since {
    /// A span such as `14d`, or a time.
    pub fn parse(text: &str) -> Result<Since> {
        match humantime::parse_duration(text) {
            Ok(span) => Ok(Since::Millis(i64::try_from(span.as_millis()).unwrap_or(i64::MAX))),
            Err(_) => parse_time(text).map(Since::Time).context("`since` is neither a span such as 14d nor a time"),
        }
    }

    /// The bound, with a span counted back from `end`.
    pub fn before(self, end: Time) -> Time {
        match self {
            Since::Time(time) => time,
            Since::Millis(span) => end - span,
        }
    }
}

/// The bound of a source's `since`, with a span counted back from the clock.
pub fn parse_since(text: &str) -> Result<Time> {
    Ok(Since::parse(text)?.before(Time::now()))
}
