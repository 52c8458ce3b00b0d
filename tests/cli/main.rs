//! Tests of the `onset` binary, a file for each topic.

mod demo;
mod support;
mod variants;
