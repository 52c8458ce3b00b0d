//! Whether durations rose, judged by ranks and medians so that a heavy tail counts for little.

use crate::detect::params::duration::{
    BY_RANK, BY_SIZE, CLEAR_RISE, FEWEST_NOISE_RUNS, LOOKS_BACK, MEDIAN_ERROR, SHORTEST_SECONDS, STRETCH_LENGTHS,
};
use crate::model::stats::median;

/// The medians before and within a stretch of one job's runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    pub usual: f64,
    pub slow: f64,
    /// The rise is beyond doubt from this job's runs alone.
    pub clear: bool,
}

/// The stretch whose ranks stand highest above those of the runs before it.
pub fn clearest_rise(seconds: &[f64]) -> Option<Rise> {
    let mut sums = vec![0.0];
    ranks(seconds).into_iter().for_each(|rank| sums.push(sums[sums.len() - 1] + rank));
    let mean = |from: usize, to: usize| (sums[to] - sums[from]) / (to - from) as f64;
    let score = |from, start, end| (mean(start, end) - mean(from, start)) / error(start - from, end - start);
    let mut best = (f64::NEG_INFINITY, 0, 0, 0);
    for start in STRETCH_LENGTHS[0]..=seconds.len().checked_sub(STRETCH_LENGTHS[0])? {
        let ends = STRETCH_LENGTHS.map(|length| seconds.len().min(start + length));
        let after = ends.map(|end| mean(start, end));
        for from in LOOKS_BACK.map(|back| start.saturating_sub(back)) {
            let (before, runs) = (mean(from, start), (start - from) as f64);
            for (end, after) in ends.into_iter().zip(after) {
                // The square of the score needs neither a root nor a division, and rules out most stretches.
                let (gain, length) = (after - before, (end - start) as f64);
                let may_win = gain * gain.abs() * runs * length + 1e-3 >= best.0 * best.0.abs() * (runs + length);
                if may_win && score(from, start, end) >= best.0 {
                    best = (score(from, start, end), from, start, end);
                }
            }
        }
    }
    let (score, from, start, end) = best;
    Some(Rise {
        usual: median(&mut seconds[from..start].to_vec())?.max(SHORTEST_SECONDS),
        slow: median(&mut seconds[start..end].to_vec())?,
        clear: score > CLEAR_RISE * seconds.len() as f64 / 12f64.sqrt(),
    })
}

/// Roughly the log odds that the runs above the mean cluster in time for a reason. It needs no sorting, and it sees a
/// long shift, which a job's few slowest runs understate.
pub fn drift(seconds: &[f64]) -> f64 {
    let runs = seconds.len() as f64;
    let mean = seconds.iter().sum::<f64>() / runs;
    let above = seconds.iter().filter(|&&seconds| seconds > mean).count() as i64;
    let (mut level, mut low, mut high) = (0, 0, 0);
    for &one in seconds {
        level += i64::from(one > mean) * seconds.len() as i64 - above;
        (low, high) = (level.min(low), level.max(high));
    }
    // Kuiper's statistic, squared, and the leading term of its tail.
    let square = ((high - low) as f64).powi(2) / (runs * above as f64 * (runs - above as f64));
    if square > 1.0 { 2.0 * square - (8.0 * square).ln() } else { 0.0 }
}

/// Whether `after` lies further above each job's runs before than the best stretch of mere noise would. All are
/// logarithms of a duration over its job's earlier median.
pub fn beyond_noise(by_job: &[Vec<f64>], after: &[f64]) -> bool {
    let before = by_job.concat();
    let Some((usual, slow)) = median(&mut before.clone()).zip(median(&mut after.to_vec())) else { return false };
    let (all, error) = (ranks(&[&before, after].concat()), error(before.len(), after.len()));
    let mean = |ranks: &[f64]| ranks.iter().sum::<f64>() / ranks.len() as f64;
    let rank_gain = mean(&all[before.len()..]) - mean(&all[..before.len()]);
    let mut sorted: Vec<f64> =
        by_job.iter().filter(|runs| runs.len() >= FEWEST_NOISE_RUNS).flatten().copied().collect();
    sorted.sort_by(f64::total_cmp);
    // For normal noise, the quartile range is about the distance from the median to the 90th percentile. The latter
    // also grows when some runs are always slow, so the larger of the two is taken.
    let part = |percent: usize| sorted[sorted.len() * percent / 100];
    let noise = || MEDIAN_ERROR * (part(75) - part(25)).max(part(90) - usual);
    rank_gain > BY_RANK * error * all.len() as f64 / 12f64.sqrt()
        || (!sorted.is_empty() && slow - usual > BY_SIZE * error * noise())
}

/// The standard error of a difference of two means, in standard deviations.
fn error(first: usize, second: usize) -> f64 {
    (1.0 / first as f64 + 1.0 / second as f64).sqrt()
}

/// Equal values share the middle of their places.
fn ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0.0);
    for equal in order.chunk_by(|&a, &b| values[a] == values[b]) {
        equal.iter().for_each(|&place| ranks[place] = below + (equal.len() as f64 + 1.0) / 2.0);
        below += equal.len() as f64;
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_shift_drifts_and_noise_does_not() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut seconds: Vec<f64> = (0..120).map(|_| 20.0 + 10.0 * rng.f64()).collect();
        assert!(drift(&seconds) < 5.0);
        seconds[30..70].iter_mut().for_each(|seconds| *seconds *= 2.0);
        assert!(drift(&seconds) > 40.0);
        assert_eq!([drift(&[]), drift(&[3.0]), drift(&[3.0; 50])], [0.0; 3]);
    }

    #[test]
    fn one_earlier_run_in_each_job_does_not_show_that_there_is_no_noise() {
        let after: Vec<f64> = (0..100).map(|run| 0.2 + f64::from(run - 50) / 100.0).collect();
        assert!(!beyond_noise(&vec![vec![0.0]; 10], &after));
        assert!(beyond_noise(&[vec![0.0; 10]], &after));
    }
}
