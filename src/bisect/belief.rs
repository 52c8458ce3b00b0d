//! The chance of each place of a line, together with how often good and bad code fail, as tries come in.

use super::line::Line;
use super::params::{EVERYWHERE, NEVER};
use crate::facts::severity::{self, SEVERITIES};

/// The chances that good and bad code show the symptom.
#[derive(Clone, Copy)]
pub struct Rates {
    pub good: f64,
    pub bad: f64,
}

impl Rates {
    pub fn new(usual: f64, severity: f64) -> Rates {
        Rates { good: usual, bad: 1.0 - (1.0 - usual) * (1.0 - severity) }
    }

    /// The most that one run can tell about where the cause came, in nats.
    pub fn capacity(self) -> f64 {
        let told = |bad: f64| {
            doubt(bad * self.bad + (1.0 - bad) * self.good) - bad * doubt(self.bad) - (1.0 - bad) * doubt(self.good)
        };
        (7..14).map(|twentieths| told(f64::from(twentieths) / 20.0)).fold(f64::MIN_POSITIVE, f64::max)
    }
}

/// What is believed of a command that runs outside CI.
pub struct Belief {
    rates: Vec<Rates>,
    /// For each place, the chance of each of `rates`. The first place also holds those at which bad code is no worse.
    weights: Vec<Vec<f64>>,
}

impl Belief {
    /// `strays` are the rates of good code, with their chances. With a chance of `as_in_ci`, the severity is the history's.
    pub fn new(line: &Line, strays: &[(f64, f64)], as_in_ci: f64) -> Belief {
        let (mut prior, mut rates, mut weights) = (severity::prior(), vec![], vec![vec![]; line.weights.len()]);
        // It would take too many tries to rule out the mildest, so only the history can speak for that.
        prior[0] = 0.0;
        for &(usual, share) in strays {
            rates.extend(SEVERITIES.into_iter().chain([0.0]).map(|severity| Rates::new(usual, severity)));
            for (place, (own, history)) in weights.iter_mut().zip(&line.weights).enumerate() {
                let [everywhere, never] = if place == 0 { [EVERYWHERE, NEVER] } else { [0.0; 2] };
                let anew = (1.0 - as_in_ci - NEVER - EVERYWHERE) * history.iter().sum::<f64>() + everywhere;
                let struck = history.iter().zip(prior).map(|(weight, prior)| as_in_ci * weight + anew * prior);
                own.extend(struck.chain([never]).map(|weight| share * weight));
            }
        }
        Belief { rates, weights }
    }

    pub fn learn(&mut self, tried: usize, hit: bool) {
        let mut total = 0.0;
        for (place, weights) in self.weights.iter_mut().enumerate() {
            for (weight, rates) in weights.iter_mut().zip(&self.rates) {
                let rate = if place <= tried { rates.bad } else { rates.good };
                *weight *= if hit { rate } else { 1.0 - rate };
                total += *weight;
            }
        }
        self.weights.iter_mut().flatten().for_each(|weight| *weight /= total);
    }

    pub fn chances(&self) -> Vec<f64> {
        self.weights.iter().map(|weights| weights.iter().sum()).collect()
    }

    /// The part of the first place's chance in which the command does not show the problem at all.
    pub fn absent(&self) -> f64 {
        self.weights[0].iter().skip(SEVERITIES.len()).step_by(SEVERITIES.len() + 1).sum()
    }

    /// How much a try of each place is expected to tell about which is the first with the cause, in nats.
    pub fn gains(&self) -> Vec<f64> {
        // For each place, its share of the hits and of the doubt that would be left, if the tried code is good and if bad.
        let shares = Vec::from_iter(self.weights.iter().map(|weights| {
            let chance = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            let hits =
                |rate: fn(&Rates) -> f64| weights.iter().zip(&self.rates).map(|(w, it)| w * rate(it)).sum::<f64>();
            [hits(|it| it.good), hits(|it| it.bad)].map(|hits| (hits, chance * doubt(hits / chance)))
        }));
        let (mut hits, mut left) = shares.iter().fold((0.0, 0.0), |sum, [good, _]| (sum.0 + good.0, sum.1 + good.1));
        let gain = |[good, bad]: &[(f64, f64); 2]| {
            (hits, left) = (hits + bad.0 - good.0, left + bad.1 - good.1);
            doubt(hits) - left
        };
        shares.iter().map(gain).collect()
    }
}

/// In nats.
pub fn entropy(chances: &[f64]) -> f64 {
    chances.iter().filter(|&&chance| chance > 0.0).map(|chance| -chance * chance.ln()).sum()
}

fn doubt(chance: f64) -> f64 {
    entropy(&[chance, 1.0 - chance])
}

pub fn running_sums(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let add = |sum: &mut f64, value: f64| {
        *sum += value;
        Some(*sum)
    };
    values.into_iter().scan(0.0, add).collect()
}
