//! Whether later values lie above earlier ones, judged by ranks so that a heavy tail counts for little.

use std::f64::consts::FRAC_PI_2;

use statrs::function::factorial::ln_binomial;

use super::log_product::Product;
use crate::detect::params::numeric::{LONGEST_SLOPE_STEP, SETTLED_SHARE, SLOPE_ROUNDS};

/// Each value's place among them all, as about the quantile of a normal law, by Pólya's formula. Equal values share the middle of their places.
pub fn scores(values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(values.iter().copied().zip(0u32..));
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut scores, mut below) = (vec![0.0; values.len()], 0.0);
    for equal in order.chunk_by(|a, b| a.0 == b.0) {
        let share = (below + equal.len() as f64 / 2.0) / values.len() as f64;
        let score = (-FRAC_PI_2 * (4.0 * share * (1.0 - share)).ln()).max(0.0).sqrt().copysign(share - 0.5);
        equal.iter().for_each(|&(_, at)| scores[at as usize] = score);
        below += equal.len() as f64;
    }
    scores
}

/// The log likelihood ratio that a score tells on which side of a split it lies, by logistic regression with an intercept
/// for each sample. A sample is its scores and the place of its split. It is negative if the later scores are lower, and
/// never more than the order of so many values can show.
pub fn log_ratio(samples: &[(Vec<f64>, usize)]) -> f64 {
    let samples = Vec::from_iter(samples.iter().filter(|(scores, split)| (1..scores.len()).contains(split)));
    let odds = |(scores, split): &&(Vec<f64>, usize)| ((scores.len() - split) as f64 / *split as f64).ln();
    // The slope, and then each sample's intercept.
    let (mut coefficients, mut last) = (Vec::from_iter([0.0].into_iter().chain(samples.iter().map(odds))), vec![]);
    let longest = LONGEST_SLOPE_STEP / samples.iter().flat_map(|it| &it.0).fold(1e-9, |most: f64, x| most.max(x.abs()));
    let orders: f64 = samples.iter().map(|(scores, split)| ln_binomial(scores.len() as u64, *split as u64)).sum();
    // Each intercept uses up one value.
    let values: usize = samples.iter().map(|(scores, _)| scores.len()).sum();
    let kept = (values - samples.len()) as f64 / values.max(1) as f64;
    let (mut null, mut best) = (None, (f64::NEG_INFINITY, 0.0));
    for _ in 0..SLOPE_ROUNDS {
        let slope = coefficients[0];
        let (mut likelihood, mut gradient, mut curvature, mut moves) = (Product::ONE, 0.0, 0.0, vec![]);
        for ((scores, split), intercept) in samples.iter().zip(&coefficients[1..]) {
            let [mut error, mut error_x, mut weight, mut weight_x, mut weight_xx] = [0.0; 5];
            for (place, &x) in scores.iter().enumerate() {
                let chance = 1.0 / (1.0 + (-(intercept + slope * x).clamp(-30.0, 30.0)).exp());
                let (off, spread) = (f64::from(u8::from(place >= *split)) - chance, chance * (1.0 - chance));
                likelihood.times([1.0 - off.abs()]);
                (error, error_x) = (error + off, error_x + off * x);
                (weight, weight_x, weight_xx) = (weight + spread, weight_x + spread * x, weight_xx + spread * x * x);
            }
            gradient += error_x - weight_x / weight * error;
            curvature += weight_xx - weight_x * weight_x / weight;
            moves.push((error / weight, weight_x / weight));
        }
        let gain = likelihood.logs()[0] - *null.get_or_insert(likelihood.logs()[0]);
        if gain < best.0 {
            // The last step went too far, so half of it is taken back.
            last.iter_mut().for_each(|step| *step /= 2.0);
            coefficients.iter_mut().zip(&last).for_each(|(it, step)| *it -= step);
            continue;
        }
        let has_settled = gain - best.0 < SETTLED_SHARE * gain.max(1.0) || gain * kept >= orders;
        best = (gain, slope);
        if has_settled || curvature < 1e-9 {
            break;
        }
        let step = (gradient / curvature).clamp(-longest, longest);
        last = [step].into_iter().chain(moves.into_iter().map(|(own, by_slope)| own - by_slope * step)).collect();
        coefficients.iter_mut().zip(&last).for_each(|(it, step)| *it += step);
    }
    (best.0 * kept).min(orders).max(0.0).copysign(best.1)
}

/// Roughly the log odds that the values above the mean cluster in time for a reason. It needs no sorting.
pub fn drift(values: &[f64]) -> f64 {
    let runs = values.len() as f64;
    let mean = values.iter().sum::<f64>() / runs;
    let above = values.iter().filter(|&&value| value > mean).count() as i64;
    let (mut level, mut low, mut high) = (0, 0, 0);
    for &one in values {
        level += i64::from(one > mean) * values.len() as i64 - above;
        (low, high) = (level.min(low), level.max(high));
    }
    // Kuiper's statistic, squared, and the leading term of its tail.
    let square = ((high - low) as f64).powi(2) / (runs * above as f64 * (runs - above as f64));
    if square > 1.0 { 2.0 * square - (8.0 * square).ln() } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_shift_drifts_and_noise_does_not() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut values: Vec<f64> = (0..120).map(|_| 20.0 + 10.0 * rng.f64()).collect();
        assert!(drift(&values) < 5.0);
        values[30..70].iter_mut().for_each(|value| *value *= 2.0);
        assert!(drift(&values) > 40.0);
        assert_eq!([drift(&[]), drift(&[3.0]), drift(&[3.0; 50])], [0.0; 3]);
    }

    #[test]
    fn the_ratio_is_that_of_two_rates_for_counts_and_is_bounded_by_the_order() {
        let ones = |runs: usize, ones: usize| (0..runs).map(move |run| f64::from(u8::from(run < ones)));
        let counts = scores(&Vec::from_iter(ones(100, 2).chain(ones(50, 15))));
        let fit = |runs: f64, ones: f64| ones * (ones / runs).ln() + (runs - ones) * (1.0 - ones / runs).ln();
        let expected = (fit(100.0, 2.0) + fit(50.0, 15.0) - fit(150.0, 17.0)) * 149.0 / 150.0;
        assert!((log_ratio(&[(counts, 100)]) - expected).abs() < 0.2);
        let far = Vec::from_iter(ones(100, 2).chain(ones(50, 15)).map(|one| 40.0 * one));
        assert!((log_ratio(&[(far, 100)]) - expected).abs() < 0.2);
        let falling = scores(&Vec::from_iter((0..53).map(|run| if run < 50 { f64::from(run) } else { -1e9 })));
        assert!((log_ratio(&[(falling, 50)]) + ln_binomial(53, 3)).abs() < 0.01);
        assert_eq!([log_ratio(&[(scores(&[1.0; 9]), 4)]), log_ratio(&[])], [0.0; 2]);
    }
}
