//! Whether durations rose, judged by ranks and medians so that a heavy tail counts for little.

use crate::model::stats::median;

/// How many of a job's runs before a change say what was usual.
pub const RUNS_BEFORE: usize = 50;
/// The shorter look back finds a rise that follows a speed-up.
const LOOKS_BACK: [usize; 2] = [RUNS_BEFORE, 18];
/// The lengths of the slow stretches that are tried.
const LENGTHS: [usize; 8] = [3, 5, 8, 12, 18, 27, 40, 60];
/// The standard errors that a shift needs by ranks; or by its size, for a few very slow runs, which ranks understate.
const BY_RANK: f64 = 3.8;
const BY_SIZE: f64 = 6.0;

/// The medians before and within the stretch whose ranks stand highest above those of the runs before it.
pub fn clearest_rise(seconds: &[f64]) -> Option<(f64, f64)> {
    let mut sums = vec![0.0];
    ranks(seconds).into_iter().for_each(|rank| sums.push(sums[sums.len() - 1] + rank));
    let mean = |from: usize, to: usize| (sums[to] - sums[from]) / (to - from) as f64;
    let stretches = (LENGTHS[0]..=seconds.len().checked_sub(LENGTHS[0])?).flat_map(|start| {
        let end = move |length: usize| seconds.len().min(start + length);
        LOOKS_BACK
            .into_iter()
            .flat_map(move |back| LENGTHS.map(|length| (start.saturating_sub(back), start, end(length))))
    });
    let score = |(from, start, end): (usize, usize, usize)| {
        ((mean(start, end) - mean(from, start)) / error(start - from, end - start), from, start, end)
    };
    let (_, from, start, end) = stretches.map(score).max_by(|a, b| a.0.total_cmp(&b.0))?;
    median(&mut seconds[from..start].to_vec()).zip(median(&mut seconds[start..end].to_vec()))
}

/// Whether `after` lies further above `before` than the best stretch of mere noise would. Both are logarithms.
pub fn beyond_noise(before: &[f64], after: &[f64]) -> bool {
    let mut sorted = before.to_vec();
    let Some((usual, slow)) = median(&mut sorted).zip(median(&mut after.to_vec())) else { return false };
    let (all, error) = (ranks(&[before, after].concat()), error(before.len(), after.len()));
    let mean = |ranks: &[f64]| ranks.iter().sum::<f64>() / ranks.len() as f64;
    let rank_gain = mean(&all[before.len()..]) - mean(&all[..before.len()]);
    sorted.sort_by(f64::total_cmp);
    // For normal noise, a median's standard error is 0.93 quartile ranges over the root of the count, and as much
    // lies between the median and the ninth decile. The second measure notices a slow mode that the first misses.
    let part = |percent: usize| sorted[sorted.len() * percent / 100];
    let noise = 0.93 * (part(75) - part(25)).max(part(90) - usual);
    rank_gain > BY_RANK * error * all.len() as f64 / 12f64.sqrt() || slow - usual > BY_SIZE * error * noise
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
