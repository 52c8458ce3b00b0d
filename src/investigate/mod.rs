//! The engineer's questions about one test, one text or one run.

pub mod search;
pub mod test;
