//! Which changes could have caused an incident.

pub mod range;
mod window;

pub use window::attach;
