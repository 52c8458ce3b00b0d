//! Which of one payload's changes to revert together, and what the reverts so far have left.

use super::belief::running_sums;
use super::line::Line;
use super::params::WORTH_REVERTING;
use crate::model::{Bisection, ChangeKind, Revert, RevertResult, Suspect};
use crate::suspects::runs_to_judge;

/// Up to `groups` groups of the likeliest payload's changes. Each is as likely to hold the cause as those that are in none,
/// if the nth of the `ranked` suspects is 1/n as likely as the first. There are none if the reverts so far have
/// [`narrowed`] the changes, or if fewer than two are left.
pub fn reverts(line: &Line, bisection: &Bisection, ranked: &[Suspect], groups: u32) -> Vec<Revert> {
    if !narrowed(bisection, ranked).is_empty() {
        return vec![];
    }
    let left = Vec::from_iter(of_likeliest(bisection, ranked).filter(|it| it.reverted_by.is_none() && !it.cleared));
    let held = running_sums((1..=left.len()).map(|rank| 1.0 / rank as f64));
    let (runs, mut reverts, mut start) = (runs_to_judge(&line.finding.trace), vec![], 0_usize);
    while start + 1 < left.len() && reverts.len() < groups as usize {
        let taken = start.checked_sub(1).map_or(0.0, |last| held[last]);
        let aim = taken + (held[left.len() - 1] - taken) / f64::from(groups + 1 - reverts.len() as u32);
        let end = (held.partition_point(|&held| held < aim) + 1).min(left.len() - 1);
        reverts.push(Revert { changes: left[start..end].iter().map(|it| it.change.label()).collect(), runs });
        start = end;
    }
    reverts
}

/// The changes that reverts point to: those whose reverts helped, else those whose reverts still may, else the only one of
/// the likeliest payload that is not cleared.
pub fn narrowed<'a>(bisection: &'a Bisection, ranked: &'a [Suspect]) -> Vec<&'a Suspect> {
    let is_in_doubt = |it: &&Suspect| bisection.candidates.iter().any(|odds| it.payloads.contains(&odds.name));
    let with = |result| Vec::from_iter(ranked.iter().filter(|it| it.revert_result == Some(result)).filter(is_in_doubt));
    let (cleared, left): (Vec<_>, Vec<_>) = of_likeliest(bisection, ranked).partition(|it| it.cleared);
    let last = (left.len() == 1 && !cleared.is_empty()).then_some(left);
    let mut by_strength = [RevertResult::Helped, RevertResult::Awaited].map(with).into_iter().chain(last);
    by_strength.find(|changes| !changes.is_empty()).unwrap_or_default()
}

/// The changes of the likeliest payload that can be reverted, if it is likely enough for that.
fn of_likeliest<'a>(bisection: &'a Bisection, ranked: &'a [Suspect]) -> impl Iterator<Item = &'a Suspect> {
    let payload = bisection.candidates.first().filter(|it| it.probability >= WORTH_REVERTING);
    let is_its = move |it: &&Suspect| payload.is_some_and(|payload| it.payloads.contains(&payload.name));
    ranked.iter().filter(is_its).filter(|it| it.change.kind != ChangeKind::Image)
}
