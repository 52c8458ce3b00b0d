//! How a run on a payload went.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Passed,
    /// It failed, and its test results can be judged.
    Failed,
    /// It failed, and no result of a test says why.
    FailedUnseen,
    /// It was aborted or cut short.
    Died,
    Pending,
}

/// A run on a payload, finished or not.
pub struct Attempt {
    pub job: String,
    pub id: String,
    pub url: Option<String>,
    pub end: End,
    /// Its job has the variants that can block.
    pub has_variants: bool,
    /// Why one of its reports could not be read.
    pub unread: Option<String>,
    /// How many tests it ran.
    pub tests: usize,
    /// How many tests it lacks that its job's last runs all had.
    pub absent: usize,
}

impl Attempt {
    pub fn is_pending(&self) -> bool {
        self.end == End::Pending
    }
}
