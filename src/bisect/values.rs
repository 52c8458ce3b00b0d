//! Turns the values that a command measures into hits and misses, by a cut between those of good and of bad code.

use super::params::{LEAST_DIFFERENCE, MEASURED};
use crate::model::stats::median;
use crate::model::{Try, TryOutcome};

/// How a command's tries are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    ByExitCode,
    /// A value is a hit if it lies beyond `cut`, in the direction of `sign`. So many tries of each end went into the cut.
    Beyond {
        cut: f64,
        sign: f64,
        used: usize,
    },
    /// This end must be measured again first.
    Needs(usize),
    /// Bad code is no worse than good code.
    Alike,
}

/// `ends` are a good and a bad place, and `sign` is 1 if higher values are worse and -1 if lower ones are.
pub fn reading(tries: &[(usize, &Try)], ends: [usize; 2], sign: f64) -> Reading {
    let of = |end: usize| tries.iter().filter(move |it| it.0 == end).map(|it| it.1);
    let [good, bad] = ends.map(|end| Vec::from_iter(of(end).filter_map(|it| Some(it.value? * sign))));
    // A command that fails on bad code, or measures nothing, judges for itself.
    if of(ends[1]).count() >= (2 * bad.len()).max(1) {
        return Reading::ByExitCode;
    }
    for used in MEASURED[0]..=MEASURED[1] {
        if bad.len().min(good.len()) < used {
            return Reading::Needs(ends[usize::from(bad.len() <= good.len())]);
        }
        let (mut good, mut bad) = (good[..used].to_vec(), bad[..used].to_vec());
        // So few pairs are out of order by chance about one time in a hundred.
        let out_of_order: usize = good.iter().map(|good| bad.iter().filter(|&bad| bad <= good).count()).sum();
        let are_apart = out_of_order <= (1..=used - MEASURED[0]).sum::<usize>();
        let [low, high] = [&mut good, &mut bad].map(|values| median(values).unwrap_or_default());
        if high - low > LEAST_DIFFERENCE * low.abs() && are_apart {
            return Reading::Beyond { cut: low.midpoint(high), sign, used };
        }
    }
    Reading::Alike
}

/// Whether a try shows that its commit cannot be judged. Once others have been measured, one that gives no value cannot.
pub fn cannot_tell(it: &Try, is_measuring: bool) -> bool {
    it.outcome == TryOutcome::CannotTell || (is_measuring && it.value.is_none())
}
