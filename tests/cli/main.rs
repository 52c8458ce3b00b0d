//! Tests of the `onset` binary, a file for each topic.

mod support;
