//! A reader for each outside format.

mod time;

pub use time::parse_time;
