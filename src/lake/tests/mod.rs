//! The lake as its callers see it.

mod catalog;
mod merging;
mod safety;
