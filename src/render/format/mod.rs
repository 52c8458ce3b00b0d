//! The output formats. Each one escapes text in its own way, and none knows about any command's result.

pub mod csv;
pub mod escape;
mod fit;
pub mod html;
pub mod markdown;
pub mod slack;
pub mod terminal;
