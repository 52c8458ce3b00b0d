//! The engineer's questions about one test, one text or one run.

pub mod explain;
pub mod search;
pub mod subject;
pub mod test;
