//! Stage 3: finds the episodes of one test.
//!
//! `screen` proposes a window, `fit` sums the model around it, `evidence` weighs it, and `episode` sets its runs aside
//! and repeats.

pub mod edges;
pub mod episode;
pub mod evidence;
pub mod fit;
pub mod scope_classes;
pub mod screen;
#[cfg(test)]
mod tests;
