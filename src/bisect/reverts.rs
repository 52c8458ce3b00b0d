//! Which of one payload's changes to revert together.

use super::belief::running_sums;
use super::line::Line;
use super::params::WORTH_REVERTING;
use super::plan::{best_job, passes_to_clear};
use crate::model::{Bisection, ChangeKind, Revert, Suspect};

/// Up to `groups` groups of the likeliest payload's changes. Each is as likely to hold the cause as those that are in none,
/// if the nth of the `ranked` suspects is 1/n as likely as the first. There are none if fewer than two changes are left.
pub fn reverts(line: &Line, bisection: &Bisection, ranked: &[Suspect], groups: u32) -> Vec<Revert> {
    let Some(payload) = bisection.candidates.first().filter(|it| it.probability >= WORTH_REVERTING) else {
        return vec![];
    };
    let is_left = |it: &&Suspect| {
        it.payloads.contains(&payload.name) && it.reverted_by.is_none() && it.change.kind != ChangeKind::Image
    };
    let left = Vec::from_iter(ranked.iter().filter(is_left));
    let held = running_sums((1..=left.len()).map(|rank| 1.0 / rank as f64));
    let (runs, mut reverts, mut start) = (passes_to_clear(best_job(line).1), vec![], 0_usize);
    while start + 1 < left.len() && reverts.len() < groups as usize {
        let taken = start.checked_sub(1).map_or(0.0, |last| held[last]);
        let aim = taken + (held[left.len() - 1] - taken) / f64::from(groups + 1 - reverts.len() as u32);
        let end = (held.partition_point(|&held| held < aim) + 1).min(left.len() - 1);
        reverts.push(Revert { changes: left[start..end].iter().map(|it| it.change.label()).collect(), runs });
        start = end;
    }
    reverts
}
