//! What a test report says about one result, beyond its status.

use super::Status;

/// How many cases of one name passed and failed in a run. A case that its tool calls a flake has passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cases {
    pub passed: u32,
    pub failed: u32,
}

impl Cases {
    /// For a single case.
    pub fn one(status: Status) -> Cases {
        let passed = matches!(status, Status::Pass | Status::Flake);
        Cases { passed: passed.into(), failed: (status == Status::Fail).into() }
    }

    pub fn total(self) -> u32 {
        self.passed + self.failed
    }
}

/// What a report says about a result, beyond what a table can.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detail {
    /// The source file of the test.
    pub file: Option<String>,
    /// Set if several cases were folded into the result.
    pub cases: Option<Cases>,
    /// Its tool says that its failure must not gate.
    pub informing: bool,
}
