//! What a user can tune in the analysis.

use serde::{Deserialize, Serialize};

/// How much evidence makes an incident. Each step is a factor of about ten in the odds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sensitivity {
    Low,
    #[default]
    Normal,
    High,
}

/// The `[detect]` table of the configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DetectSettings {
    pub sensitivity: Sensitivity,
    /// The smallest fall in a pass rate that is an incident, from 0 to 1.
    pub min_drop: f64,
    /// Count a test that passed only on retry as failed.
    pub flakes_fail: bool,
    /// Regular expressions for rows that stand for a whole job or CI step, and so fail whenever a test does.
    pub step_patterns: Vec<String>,
}

impl Default for DetectSettings {
    fn default() -> DetectSettings {
        DetectSettings {
            sensitivity: Sensitivity::Normal,
            min_drop: 0.05,
            flakes_fail: false,
            step_patterns: [
                r"^(Overall|Pod)$",
                r"^(operator|job|step graph)\.",
                r"(^|\.)Run (multi-stage test|template) ",
            ]
            .map(String::from)
            .into(),
        }
    }
}
