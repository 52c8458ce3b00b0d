//! How a run on a payload went.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Passed,
    /// Its tests ran, so they can be judged.
    Failed,
    /// It failed, and no result of a test says why.
    FailedUnseen,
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
    pub unreadable: bool,
    /// How many tests it ran, and how many that its job's last runs had it lacks.
    pub tests: usize,
    pub absent: usize,
}

impl Attempt {
    pub fn is_pending(&self) -> bool {
        self.end == End::Pending
    }
}
