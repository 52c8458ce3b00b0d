//! Checks the `[gate]` table.

use super::file::Mistake;
use super::rule;
use crate::model::GateSettings;

pub(super) fn check(gate: &GateSettings) -> Result<(), Mistake> {
    for (key, patterns) in [("jobs", &gate.jobs), ("informing_tests", &gate.informing_tests)] {
        for (index, pattern) in patterns.iter().enumerate() {
            rule::compile(pattern).map_err(|cause| Mistake::at(&["gate", key, &index.to_string()], cause))?;
        }
    }
    if gate.min_runs == 0 {
        return Err(Mistake::at(&["gate", "min_runs"], "`min_runs` must be at least 1"));
    }
    if gate.kinds.is_empty() {
        return Err(Mistake::at(&["gate", "kinds"], "`kinds` is empty, so nothing could ever block"));
    }
    Ok(())
}
