//! Groups that the runs do not tell apart. Their tests may differ in all else, but to a reader they are one incident.

use super::grow::Group;
use crate::detect::params::twins::{FEWEST_SHARED, SAME_RUNS, WITHIN_THE_OTHER};

/// Whether two groups that began at about the same time are as good as the same series, or begin in one run and differ
/// only in how long they last.
pub fn are_twins(a: &Group, b: &Group) -> bool {
    let Some(shared) = overlap(a, b) else { return false };
    let (ours, theirs) = (&a.episode.hits, &b.episode.hits);
    let until = a.episode.window.end.min(b.episode.window.end);
    let [ours_then, theirs_then] = [ours, theirs].map(|hits| hits.partition_point(|&run| run < until));
    shared as f64 >= SAME_RUNS * (ours_then + theirs_then).saturating_sub(shared) as f64 && ours[0] == theirs[0]
}

/// How many hits two groups have in common, if those are much of the one with fewer.
fn overlap(a: &Group, b: &Group) -> Option<usize> {
    let mut both = [&a.episode.hits, &b.episode.hits];
    both.sort_by_key(|hits| hits.len());
    let shared = both[0].iter().filter(|run| both[1].binary_search(run).is_ok()).count();
    (shared >= FEWEST_SHARED && shared as f64 >= WITHIN_THE_OTHER * both[0].len() as f64).then_some(shared)
}
