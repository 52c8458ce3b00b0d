//! Runs and passes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub runs: u32,
    pub passes: u32,
}

impl Counts {
    pub fn add(&mut self, passed: bool) {
        self.runs += 1;
        self.passes += u32::from(passed);
    }

    pub fn failures(self) -> u32 {
        self.runs - self.passes
    }

    /// The share that passed, if any ran.
    pub fn rate(self) -> Option<f64> {
        (self.runs > 0).then(|| f64::from(self.passes) / f64::from(self.runs))
    }

    /// Its pass rate minus that of `before`. `None` unless both have runs.
    pub fn change_from(self, before: Counts) -> Option<f64> {
        Some(self.rate()? - before.rate()?)
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.runs += other.runs;
        self.passes += other.passes;
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Counts>>(parts: I) -> Counts {
        let mut total = Counts::default();
        parts.for_each(|part| total += part);
        total
    }
}
