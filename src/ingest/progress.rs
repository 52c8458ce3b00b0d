//! A line of progress on standard error, if that is a terminal.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The line is cleared when this is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(quiet: bool) -> Progress {
        if quiet || !io::stderr().is_terminal() {
            return Progress(ProgressBar::hidden());
        }
        let style =
            ProgressStyle::with_template("{spinner} {human_pos} results  {wide_msg}").expect("a valid template");
        let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(100));
        Progress(bar)
    }

    pub fn reading(&self, path: &str) {
        self.0.set_message(path.rsplit('/').next().unwrap_or(path).escape_debug().to_string());
    }

    pub fn add(&self, results: usize) {
        self.0.inc(results as u64);
    }

    pub fn writing(&self) {
        self.0.set_message("writing the lake");
    }
}
