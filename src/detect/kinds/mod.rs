//! Stage 5: the kinds of incident that need more than a rule for what a hit is.

pub mod base_release;
pub mod duration;
pub mod new_tests;
#[cfg(test)]
mod tests;
