//! Dates a cause that is outside the code by the starts of the runs, since the age of their code says nothing about it.

use crate::detect::index::Index;
use crate::detect::index::run_set::{Word, Words};
use crate::detect::math::time_distribution::TimeDistribution;
use crate::facts::clock::Accounts;
use crate::model::{Finding, Interval};

/// See [`Finding::by_clock`].
pub fn onset(finding: &Finding) -> Option<Interval> {
    TimeDistribution::new(&Accounts::of(finding)?.onset()?).interval()
}

/// The runs `before` an onset and `after` it. If it came `by_clock`, each goes to the side on which it started.
pub fn sides(index: &Index, before: impl Words, after: impl Words, by_clock: Option<Interval>) -> [Vec<Word>; 2] {
    let Some(onset) = by_clock else { return [before.collect(), after.collect()] };
    let (late, early): (Vec<_>, Vec<_>) =
        before.chain(after).flatten().partition(|&run| index.started_at[run] >= onset.estimate);
    [early, late].map(|runs| index.set(runs).used_words())
}
