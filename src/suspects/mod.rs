//! Which changes could have caused an incident.

pub mod range;
