//! Times that follow the order of commits, whatever their clocks said.

use crate::model::Time;

/// Adjusts `times` so that they rise strictly and are all later than `floor`. The longest subsequence that is already
/// in order is kept, with equal times moved apart by milliseconds, so one wrong clock moves only one commit. Every
/// other time, and any beyond `ceiling`, is put right after the commit before it.
pub fn in_order(times: &[Time], floor: Option<Time>, ceiling: Time) -> Vec<Time> {
    // `ends[n]` is the last index of the ordered subsequence of length n + 1 that ends at the earliest time.
    let mut ends: Vec<usize> = Vec::new();
    let mut before = vec![None; times.len()];
    for (place, &time) in times.iter().enumerate().filter(|&(_, &time)| time <= ceiling) {
        let length = ends.partition_point(|&end| times[end] <= time);
        before[place] = length.checked_sub(1).map(|shorter| ends[shorter]);
        match ends.get_mut(length) {
            Some(end) => *end = place,
            None => ends.push(place),
        }
    }
    let mut kept: Vec<usize> = std::iter::successors(ends.last().copied(), |&place| before[place]).collect();
    let first = kept.last().map(|&place| times[place] - place as i64).or(times.first().copied()).unwrap_or_default();
    let mut next = floor.map_or(first, |floor| first.max(floor + 1));
    let settle = |(place, &time): (usize, &Time)| {
        let settled = if kept.pop_if(|kept| *kept == place).is_some() { time.max(next) } else { next };
        next = settled + 1;
        settled
    };
    times.iter().enumerate().map(settle).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled<const N: usize>(times: [i64; N], floor: Option<i64>) -> Vec<i64> {
        in_order(&times.map(Time), floor.map(Time), Time(1000)).iter().map(|time| time.0).collect()
    }

    #[test]
    fn a_wrong_clock_moves_only_its_own_commit() {
        assert_eq!(settled([10, 900, 20, 30], None), [10, 11, 20, 30]);
        assert_eq!(settled([10, 20, 0, 30], None), [10, 20, 21, 30]);
        assert_eq!(settled([900, 20, 30, 5000], None), [19, 20, 30, 31]);
    }

    #[test]
    fn equal_times_are_parted_also_from_a_stored_parent() {
        assert_eq!(settled([10, 10, 10, 20], None), [10, 11, 12, 20]);
        assert_eq!(settled([10, 20], Some(11)), [12, 20]);
    }
}
