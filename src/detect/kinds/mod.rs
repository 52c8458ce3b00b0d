//! Stage 5: the kinds of incident that need more than a rule for what a hit is.

pub mod base_release;
pub mod new_jobs;
pub mod new_tests;
pub mod outage;
pub mod streaks;
#[cfg(test)]
mod tests;
