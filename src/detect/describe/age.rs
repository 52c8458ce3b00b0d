//! A change that is older than a week, or over, needs more evidence than a recent one. A real change gathers evidence as
//! it ages, so one that is still doubtful is more often chance.

use crate::detect::params::describe::{
    AGE_PENALTY, ENDED_PENALTY, HARD_SEVERITY, MOST_PENALTY, MOST_PENALTY_IF_HARD, YOUNG_FOR, YOUNG_RUNS,
};
use crate::detect::params::measures::YOUNG_READINGS;
use crate::facts::coverage::likeliest_runs;
use crate::model::{Finding, State, Time};

/// Lowers the finding's evidence by what its age and state require.
pub fn discount(finding: &mut Finding, as_of: Time) {
    let Some(onset) = finding.onset else { return };
    let young = if finding.kind.is_measured() { YOUNG_READINGS } else { YOUNG_RUNS };
    let first_runs = likeliest_runs(finding).iter().take(young).next_back().map_or(0, |seen| seen.at - onset.estimate);
    let age = (as_of - onset.estimate) as f64 / YOUNG_FOR.max(first_runs) as f64;
    let more = AGE_PENALTY * age.max(1.0).ln() + if finding.state == State::Open { 0.0 } else { ENDED_PENALTY };
    // A hard break that was soon mended had no time to gather more.
    let is_brief = finding.state != State::Open && finding.trace.severity > HARD_SEVERITY;
    let most = if is_brief { MOST_PENALTY_IF_HARD } else { MOST_PENALTY };
    // Adding zero turns -0.0 into 0.0.
    finding.evidence = ((finding.evidence - more.min(most)) * 10.0).round() / 10.0 + 0.0;
}
