//! Where one job's values step up or down. Throughout, a higher value is a worse one.

use std::ops::Range;

use super::Measure;
use crate::detect::math::ranks;
use crate::detect::params::measures::{
    BRIEF_DIP, GUESS_MARGIN, LEAST_SPREAD, LOOKS_AHEAD, LOOKS_BACK, MINOR_PART, NEWEST_RUNS, NEWEST_STEP_ODDS,
    RUNS_OF_A_LEVEL, STEP_ODDS, TAIL_ODDS,
};
use crate::model::Statistic;
use crate::model::stats::quantile;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// The place of the first value at the new level.
    pub at: usize,
    /// See [`ranks::log_ratio`]. It is positive for a rise.
    pub odds: f64,
    /// Only the worst values moved.
    pub is_tail: bool,
    /// It only takes back a brief dip.
    pub is_return: bool,
}

#[derive(Default)]
pub struct Steps {
    /// Those that are large enough to count, ascending.
    pub major: Vec<Step>,
    /// The places of smaller rises. One of them may be the total of a phase that grew.
    pub minor: Vec<usize>,
}

impl Measure<'_> {
    pub fn steps(&self, values: &[f64]) -> Steps {
        let mut steps = Steps::default();
        if !self.may_step(values) {
            return steps;
        }
        self.keep_large(values, 0..values.len(), &splits(values, 1, &ranks::scores), false, &mut steps);
        if self.has_tail() {
            let edges = Vec::from_iter([0].into_iter().chain(steps.major.iter().map(|it| it.at)).chain([values.len()]));
            for level in edges.windows(2).map(|pair| pair[0]..pair[1]) {
                let mut found = splits(&values[level.clone()], 1, &|values| self.scores(values, true));
                found.retain(|(_, odds)| odds.abs() >= STEP_ODDS + TAIL_ODDS);
                found.iter_mut().for_each(|(at, _)| *at += level.start);
                self.keep_large(values, level, &found, true, &mut steps);
            }
            steps.major.sort_by_key(|step| step.at);
        }
        self.mark_returns(values, &mut steps.major);
        steps
    }

    /// Whether the values lie far enough apart for a step. Among many, a lone extreme moves no median.
    pub fn may_step(&self, values: &[f64]) -> bool {
        let (mut lows, mut highs) = ([f64::INFINITY; 2], [f64::NEG_INFINITY; 2]);
        for &value in values {
            lows = [lows[0].min(value), lows[1].min(lows[0].max(value))];
            highs = [highs[0].max(value), highs[1].max(highs[0].min(value))];
        }
        let next = usize::from(!self.has_tail() && values.len() > RUNS_OF_A_LEVEL);
        self.is_beyond(lows[next], highs[next], MINOR_PART)
    }

    /// In a tail, the values that are near the median or below the upper quartile count alike. Beyond that, a score grows with
    /// the log of the distance, so that a far cluster stands apart from the ordinary worst runs.
    pub fn scores(&self, values: &[f64], is_tail: bool) -> Vec<f64> {
        if !is_tail {
            return ranks::scores(values);
        }
        let mut sorted = values.to_vec();
        let [low, median, high, top] =
            [0.25, 0.5, 0.75, 1.0].map(|share| quantile(&mut sorted, share).unwrap_or_default());
        let near = median + self.rule.least_change(median);
        // A value that is just the smallest change away counts.
        let bar = sorted.iter().copied().filter(|&value| value < near).fold(high, f64::max);
        let spread = (bar - low).max((top - bar) * LEAST_SPREAD).max(f64::MIN_POSITIVE);
        values.iter().map(|value| ((value - bar).max(0.0) / spread).ln_1p()).collect()
    }

    /// The first statistic that is worse in `high` than in `low`, by this `part` of the smallest change that counts.
    pub fn moved(&self, low: &[f64], high: &[f64], is_tail: bool, part: f64) -> Option<Statistic> {
        let statistics: &[_] = if is_tail { &[Statistic::P95, Statistic::Mean] } else { &[Statistic::Median] };
        statistics.iter().copied().find(|statistic| {
            let [low, high] = [low, high].map(|values| statistic.of(&mut values.to_vec()));
            low.zip(high).is_some_and(|(low, high)| self.is_beyond(low, high, part))
        })
    }

    /// Each split is held against the level since the last that was kept, so that small steps add up.
    fn keep_large(&self, values: &[f64], all: Range<usize>, splits: &[(usize, f64)], is_tail: bool, into: &mut Steps) {
        let (mut from, most) = (all.start, if is_tail { usize::MAX } else { RUNS_OF_A_LEVEL });
        for (place, &(at, odds)) in splits.iter().enumerate() {
            let to = splits.get(place + 1).map_or(all.end, |next| next.0).min(at.saturating_add(most));
            let (before, after) = (&values[from.max(at.saturating_sub(most))..at], &values[at..to]);
            let (low, high) = if odds > 0.0 { (before, after) } else { (after, before) };
            if self.moved(low, high, is_tail, 1.0).is_some() {
                let is_tail = is_tail || (self.has_tail() && self.is_of_the_tail(low, high));
                into.major.push(Step { at, odds, is_tail, is_return: false });
                from = at;
            } else if odds > 0.0 && !is_tail && self.moved(low, high, false, MINOR_PART).is_some() {
                into.minor.push(at);
            }
        }
    }

    /// Many very bad values move the median a little too, but that is not what happened.
    fn is_of_the_tail(&self, low: &[f64], high: &[f64]) -> bool {
        let odds = |is_tail| ranks::log_ratio(&[(self.scores(&[low, high].concat(), is_tail), low.len())]);
        let [median, tail] = [Statistic::Median, Statistic::P95]
            .map(|it| it.of(&mut high.to_vec()).zip(it.of(&mut low.to_vec())).map_or(0.0, |(high, low)| high - low));
        2.0 * median < tail && odds(true) > odds(false) + TAIL_ODDS && self.moved(low, high, true, 1.0).is_some()
    }

    /// A dip from a level that a rise had brought is a fix, so what follows it is held against the level before that rise.
    fn mark_returns(&self, values: &[f64], steps: &mut [Step]) {
        for place in 1..steps.len() {
            let (dip, step) = (steps[place - 1], steps[place]);
            let rises = steps[..place - 1].iter().rev().take_while(|it| it.odds > 0.0 && !it.is_return).count();
            let left = place - 1 - rises;
            let from =
                left.checked_sub(1).map_or(0, |it| steps[it].at).max(steps[left].at.saturating_sub(RUNS_OF_A_LEVEL));
            let to = steps.get(place + 1).map_or(values.len(), |next| next.at).min(step.at + RUNS_OF_A_LEVEL);
            steps[place].is_return = step.odds > 0.0
                && dip.odds < 0.0
                && step.at - dip.at < BRIEF_DIP
                && self.moved(&values[from..steps[left].at], &values[step.at..to], step.is_tail, 1.0).is_none();
        }
    }
}

/// The places at which `values` change, ascending, with their odds. It splits at the clearest, and searches both parts
/// again. The stretches that are compared are `scale` times as long as for one job.
pub fn splits(values: &[f64], scale: usize, score: &dyn Fn(&[f64]) -> Vec<f64>) -> Vec<(usize, f64)> {
    let (mut found, mut parts) = (vec![], vec![(0, values.len())]);
    while let Some((from, to)) = parts.pop() {
        let part = &values[from..to];
        let weigh = |[first, at, end]: [usize; 3]| {
            let odds = ranks::log_ratio(&[(score(&part[first..end]), at - first)]);
            let is_newest = from + end == values.len() && end - at <= NEWEST_RUNS * scale;
            (odds.abs() >= if is_newest { NEWEST_STEP_ODDS } else { STEP_ODDS }).then_some((at, odds))
        };
        let mut best: Option<(usize, f64)> = None;
        for (guess, places) in likeliest(&score(part), scale) {
            if best.is_none_or(|(at, odds)| guess > odds.abs() && places[1] != at) {
                best = best.into_iter().chain(weigh(places)).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
            }
        }
        if let Some((at, odds)) = best {
            found.push((from + at, odds));
            parts.extend([(from, from + at), (from + at, to)]);
        }
    }
    found.sort_by_key(|&(at, _)| at);
    found
}

/// For each length of a later stretch, the start, split and end of the two stretches whose mean scores differ most clearly.
/// Each has a guess at its odds, and the highest is first.
fn likeliest(scores: &[f64], scale: usize) -> Vec<(f64, [usize; 3])> {
    let (count, shortest) = (scores.len(), LOOKS_AHEAD[0]);
    if count < 2 * shortest {
        return vec![];
    }
    let mut sums = vec![0.0; count + 1];
    scores.iter().enumerate().for_each(|(place, score)| sums[place + 1] = sums[place] + score);
    let variance =
        scores.iter().map(|score| score * score).sum::<f64>() / count as f64 - (sums[count] / count as f64).powi(2);
    let mean = |from: usize, to: usize| ((sums[to] - sums[from]) / (to - from) as f64, 1.0 / (to - from) as f64);
    // The square of a difference in standard errors is about twice its odds, so this passes over none that could count.
    let mut best = [(GUESS_MARGIN * NEWEST_STEP_ODDS * variance.max(1e-9), None); LOOKS_AHEAD.len()];
    let mut earlier = [(0, (0.0, 0.0)); LOOKS_BACK.len()];
    for at in shortest..=count - shortest {
        for (back, earlier) in LOOKS_BACK.iter().zip(&mut earlier) {
            let from = at.saturating_sub(back * scale);
            *earlier = (from, mean(from, at));
        }
        for (ahead, best) in LOOKS_AHEAD.iter().zip(&mut best) {
            let end = count.min(at + ahead * scale);
            let (after, its_error) = mean(at, end);
            for &(from, (before, error)) in &earlier {
                if (after - before).powi(2) > best.0 * (error + its_error) {
                    *best = ((after - before).powi(2) / (error + its_error), Some([from, at, end]));
                }
            }
            if end == count {
                break;
            }
        }
    }
    let mut all =
        Vec::from_iter(best.into_iter().filter_map(|(square, places)| Some((square / variance / 2.0, places?))));
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all
}
