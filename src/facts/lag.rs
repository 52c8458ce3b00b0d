//! How much later than the first stream of payloads another stream gets the same change. All three values are judged.

use crate::model::{DAY, HOUR};

/// The chance that a stream gets a change as soon as the first stream does.
pub const IN_STEP: f64 = 0.4;
/// The chance that it gets the change later.
pub const LATE: f64 = 1.0 - IN_STEP;
/// The mean delay of a stream that is late, in milliseconds. Delays are taken to be exponential.
pub const MEAN: f64 = 12.0 * HOUR as f64;
/// The delay after which every stream is taken to have the change, in milliseconds. It is four times the mean.
pub const LONGEST: i64 = 2 * DAY;

/// The chance that a stream has a change `millis` after the first stream got it.
pub fn chance_arrived(millis: i64) -> f64 {
    1.0 - LATE * (-(millis.max(0) as f64) / MEAN).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_nearly_sure_to_have_arrived_after_the_longest_delay() {
        assert!((chance_arrived(0) - IN_STEP).abs() < 1e-12);
        assert!(chance_arrived(LONGEST) > 0.98);
    }
}
