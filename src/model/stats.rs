//! The familiar statistics that stand beside a rate. They inform a reader and decide nothing.

use statrs::function::factorial::ln_binomial;

use super::Counts;

/// A change with a smaller p-value is pointed out to the reader.
const NOTABLE: f64 = 0.05;

/// The `change` in a pass rate, if it is unlikely to be chance.
pub fn notable(change: Option<f64>, p_value: Option<f64>) -> Option<f64> {
    change.filter(|_| p_value.is_some_and(|p| p < NOTABLE))
}

/// The Wilson 95% interval of a pass rate; from 0 to 1 when nothing ran.
pub fn wilson(counts: Counts) -> (f64, f64) {
    const Z: f64 = 1.959_963_984_540_054;
    let Some(rate) = counts.rate() else { return (0.0, 1.0) };
    let runs = f64::from(counts.runs);
    let centre = rate + Z * Z / (2.0 * runs);
    let spread = Z * (rate * (1.0 - rate) / runs + Z * Z / (4.0 * runs * runs)).sqrt();
    let scale = 1.0 + Z * Z / runs;
    let low = if counts.passes == 0 { 0.0 } else { (centre - spread) / scale };
    let high = if counts.failures() == 0 { 1.0 } else { (centre + spread) / scale };
    (low, high)
}

/// Fisher's exact test that `after` fails more often than `before`.
pub fn fisher_drop(before: Counts, after: Counts) -> f64 {
    tables(before, after, after.failures()).map(|(_, chance)| chance).sum::<f64>().min(1.0)
}

/// Fisher's exact test that the two rates differ, in either direction.
pub fn fisher_change(before: Counts, after: Counts) -> f64 {
    let chances: Vec<_> = tables(before, after, 0).collect();
    let seen = chances.iter().find(|&&(failures, _)| failures == after.failures()).map_or(1.0, |&(_, chance)| chance);
    // The margin lets in tables that are equally likely but for rounding.
    chances.iter().map(|&(_, chance)| chance).filter(|&chance| chance <= seen * (1.0 + 1e-7)).sum::<f64>().min(1.0)
}

/// Each number of failures from `least` on that `after` could have had, given the totals, with its hypergeometric
/// probability. Those that have become too small for a float are left out.
fn tables(before: Counts, after: Counts, least: u32) -> impl Iterator<Item = (u32, f64)> {
    let failures = before.failures() + after.failures();
    let choose = |n: u32, k: u32| ln_binomial(n.into(), k.into());
    let all = choose(before.runs + after.runs, failures);
    let mean = f64::from(failures) * f64::from(after.runs) / f64::from(before.runs + after.runs);
    (failures.saturating_sub(before.runs).max(least)..=failures.min(after.runs))
        .map(move |late| (late, (choose(after.runs, late) + choose(before.runs, failures - late) - all).exp()))
        .take_while(move |&(late, chance)| chance > 0.0 || f64::from(late) <= mean || late <= after.failures())
}

/// The middle value, or the mean of the middle two. Reorders `values`.
pub fn median(values: &mut [f64]) -> Option<f64> {
    if values.is_empty() {
        return None;
    }
    let even = values.len().is_multiple_of(2);
    let (lower, &mut middle, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    Some(if even { (lower.iter().copied().fold(f64::MIN, f64::max) + middle) / 2.0 } else { middle })
}

/// The smallest value that is as high as this `share` of them. Reorders `values`.
pub fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let place = ((values.len() as f64 * share).ceil() as usize).clamp(1, values.len().max(1)) - 1;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(place, f64::total_cmp).1)
}

/// `ln(Σ exp(x))` without overflow.
pub fn log_sum(logs: &[f64]) -> f64 {
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if top == f64::NEG_INFINITY {
        return top;
    }
    top + logs.iter().filter(|&&x| x > top - 30.0).map(|x| (x - top).exp()).sum::<f64>().ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(runs: u32, passes: u32) -> Counts {
        Counts { runs, passes }
    }

    fn assert_close(ours: f64, theirs: f64) {
        assert!((ours - theirs).abs() <= theirs * 1e-8, "{ours} is not {theirs}");
    }

    /// The expected values are `scipy.stats.fisher_exact`, with `alternative="greater"` and two-sided.
    #[test]
    fn fisher_agrees_with_scipy() {
        for (before, after, drop, change) in [
            (counts(420, 357), counts(310, 9), 2.7081269639e-126, 3.1580828132e-126),
            (counts(30, 30), counts(3, 0), 1.8328445748e-04, 1.8328445748e-04),
            (counts(134, 134), counts(68, 32), 2.6501515314e-21, 2.6501515314e-21),
            (counts(10, 5), counts(10, 5), 6.7185910065e-01, 1.0000000000e+00),
            (counts(20, 12), counts(25, 22), 9.9456437233e-01, 4.0858533201e-02),
            (counts(5000, 4990), counts(800, 795), 4.5031137245e-02, 4.5031137245e-02),
        ] {
            assert_close(fisher_drop(before, after), drop);
            assert_close(fisher_change(before, after), change);
        }
    }

    /// The expected values are `scipy.stats.binomtest(...).proportion_ci(method="wilson")`.
    #[test]
    fn wilson_agrees_with_scipy() {
        for (seen, low, high) in [
            (counts(420, 357), 8.1268617244e-01, 8.8096942420e-01),
            (counts(310, 9), 1.5347709460e-02, 5.4246215138e-02),
            (counts(3, 0), 0.0000000000e+00, 5.6149703176e-01),
            (counts(12, 12), 7.5750599334e-01, 1.0000000000e+00),
        ] {
            assert_close(wilson(seen).0, low);
            assert_close(wilson(seen).1, high);
        }
    }

    #[test]
    fn medians_of_odd_even_and_empty() {
        assert_eq!(median(&mut [3.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(&mut [4.0, 1.0, 2.0, 3.0]), Some(2.5));
        assert_eq!(median(&mut []), None);
    }
}
