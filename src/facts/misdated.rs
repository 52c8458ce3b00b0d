//! Runs whose date is probably wrong. They must not decide what "now" is.

use crate::model::{DAY, Time};

/// A start may lie this far ahead of the clock, since a time without a zone may be a local one. Judged.
const CLOCK_SLACK: i64 = DAY;
/// A lone run lies further than this from all others. Judged.
const LONE_GAP: i64 = 14 * DAY;
/// Its gap is also over this many times the longest one between the others. Judged.
const TIMES_LONGER: i64 = 2;
/// It takes this many other runs to show what gaps are usual. Judged.
const FEWEST_OTHERS: usize = 5;

pub fn is_in_the_future(start: Time, now: Time) -> bool {
    start - now > CLOCK_SLACK
}

/// The first and the last of these ascending starts, but not one that stands alone, far from all others.
pub fn usual_span(starts: &[Time]) -> Option<(Time, Time)> {
    let gaps: Vec<i64> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let inner = gaps.get(1..gaps.len().saturating_sub(1)).unwrap_or_default();
    let longest = inner.iter().copied().max().unwrap_or_default();
    let is_lone = |gap: Option<&i64>| {
        starts.len() > FEWEST_OTHERS && gap.is_some_and(|&gap| gap > LONE_GAP.max(TIMES_LONGER * longest))
    };
    let (first, last) = (usize::from(is_lone(gaps.first())), starts.len().checked_sub(1)?);
    Some((starts[first], starts[last - usize::from(is_lone(gaps.last()))]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(days: &[i64]) -> (i64, i64) {
        let (first, last) = usual_span(&Vec::from_iter(days.iter().map(|day| Time(day * DAY)))).unwrap();
        (first.0 / DAY, last.0 / DAY)
    }

    #[test]
    fn one_run_far_from_the_others_is_left_out_but_two_are_not() {
        assert_eq!(span(&[-900, 1, 2, 3, 4, 5, 60]), (1, 5));
        assert_eq!(span(&[1, 2, 3, 4, 5, 60, 61]), (1, 61));
        assert_eq!(span(&[0, 30, 60, 90, 120, 150]), (0, 150));
        assert_eq!(span(&[1, 60]), (1, 60));
    }
}
