//! Stage 6: turns each group into a finding, with its state, its variants and its examples.

pub mod age;
pub mod clock;
pub mod describer;
pub mod duplicates;
pub mod ending;
pub mod examples;
pub mod headline;
pub mod other_releases;
pub mod silence;
mod steps;
mod streams;
#[cfg(test)]
mod tests;
mod variants;
