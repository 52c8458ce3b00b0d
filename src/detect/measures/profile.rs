//! One measure's values job by job, and what they show on either side of a moment.

use std::ops::Range;

use super::Measure;
use super::steps::{Step, Steps, splits};
use crate::detect::index::Index;
use crate::detect::index::run_set::Word;
use crate::detect::index::series::Series;
use crate::detect::math::ranks;
use crate::detect::params::measures::{
    BRIEF_DIP, CLEAR_OF_NOISE, FEWEST_BEFORE, LOOKS_AHEAD, LOOKS_BACK, MOST_POOLED, NEAR_RUNS, RUNS_OF_A_LEVEL,
    RUNS_OF_NOISE, TAIL_RANK,
};
use crate::model::stats::{median, quantile};
use crate::model::{JobIndex, RunIndex, Statistic, Time};

/// One job's values, oldest first. A higher value is a worse one.
pub struct Track {
    pub job: JobIndex,
    pub runs: Vec<RunIndex>,
    pub values: Vec<f64>,
    pub steps: Steps,
    /// The places at which a shift that is already accounted for began or ended.
    pub taken: Vec<usize>,
    /// Values of old code that was measured again under a cause outside the code. Among the others they would hide the step.
    revisits: Vec<(RunIndex, f64)>,
}

impl Track {
    fn new(index: &Index, measure: &Measure, job: JobIndex, runs: Vec<RunIndex>, values: Vec<f64>) -> Track {
        let track = Track { steps: measure.steps(&values), taken: vec![], revisits: vec![], job, runs, values };
        let Some((moment, newest)) = track.rise_by_clock(index, measure) else { return track };
        let is_revisit = |&(run, _): &(RunIndex, f64)| index.started_at[run] >= moment && index.at[run] < newest;
        let (revisits, kept): (Vec<_>, Vec<_>) = track.runs.into_iter().zip(track.values).partition(is_revisit);
        let (runs, values): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
        Track { steps: measure.steps(&values), taken: vec![], revisits, job, runs, values }
    }

    /// The moment of a last rise that is clearer in the order of starts than any step since then in the order of code, and the age
    /// of the newest code before it.
    fn rise_by_clock(&self, index: &Index, measure: &Measure) -> Option<(Time, Time)> {
        if self.runs.is_sorted_by_key(|&run| index.started_at[run]) || !measure.may_step(&self.values) {
            return None;
        }
        let mut places = Vec::from_iter(0..self.runs.len());
        places.sort_by_key(|&place| index.started_at[self.runs[place]]);
        let rise = measure.steps(&Vec::from_iter(places.iter().map(|&place| self.values[place]))).major.pop()?;
        let newest = places[..rise.at].iter().map(|&place| index.at[self.runs[place]]).max()?;
        let moment = index.started_at[self.runs[places[rise.at]]];
        let mut rivals = self.steps.major.iter().filter(|step| index.at[self.runs[step.at]] >= newest);
        (rise.odds > 0.0 && rivals.all(|step| step.odds < rise.odds)).then_some((moment, newest))
    }

    pub fn place(&self, run: RunIndex) -> usize {
        self.runs.partition_point(|&own| own < run)
    }

    /// The nearest places before and after `at` where its level changes, or else its ends.
    fn level_around(&self, at: usize) -> Range<usize> {
        let edges = || self.steps.major.iter().map(|step| step.at).chain(self.taken.iter().copied());
        let end = edges().filter(|&edge| edge > at).min().unwrap_or(self.runs.len());
        edges().filter(|&edge| edge < at).max().unwrap_or(0)..end
    }
}

/// A moment at which a measure may have changed.
#[derive(Clone)]
pub struct Candidate {
    pub start: RunIndex,
    /// Positive for the worse.
    pub odds: f64,
    pub is_tail: bool,
    /// The job that shows it alone, if one does.
    pub job: Option<JobIndex>,
    /// The runs that can bear on it.
    pub within: Range<RunIndex>,
}

/// One track around a moment.
#[derive(Clone)]
pub struct Side {
    pub track: usize,
    /// From where its level before began to the split.
    pub before: Range<usize>,
    pub has_own_step: bool,
}

pub struct Profile<'a> {
    pub measure: &'a Measure<'a>,
    pub tracks: Vec<Track>,
}

impl<'a> Profile<'a> {
    pub fn new(index: &Index, measure: &'a Measure<'a>) -> Profile<'a> {
        let mut by_job = index.per_job((vec![], vec![]));
        for reading in measure.readings {
            let (runs, values) = &mut by_job[index.job[reading.run]];
            runs.push(reading.run);
            values.push(measure.badness(reading));
        }
        let track = |(job, (runs, values)): (JobIndex, (Vec<RunIndex>, Vec<f64>))| {
            (!runs.is_empty()).then(|| Track::new(index, measure, job, runs, values))
        };
        Profile { measure, tracks: by_job.into_iter_enumerated().filter_map(track).collect() }
    }

    /// The steps of each job, and those that only all jobs together show. The clearest is first.
    pub fn candidates(&self, index: &Index) -> Vec<Candidate> {
        let mut all = vec![];
        for track in &self.tracks {
            all.extend(track.steps.major.iter().filter(|step| !step.is_return).map(
                |&Step { at, odds, is_tail, .. }| Candidate {
                    start: track.runs[at],
                    odds,
                    is_tail,
                    job: Some(track.job),
                    within: index.all_runs(),
                },
            ));
        }
        for is_tail in [false, true].into_iter().filter(|&it| self.tracks.len() > 1 && (!it || self.measure.has_tail()))
        {
            let (runs, scores) = self.pooled(is_tail);
            let scale = self.tracks.len().min(MOST_POOLED);
            let found = splits(&scores, scale, &<[f64]>::to_vec);
            for (place, &(at, odds)) in found.iter().enumerate() {
                if odds > 0.0 && found[..place].last().is_some_and(|dip| dip.1 < 0.0 && at - dip.0 < BRIEF_DIP * scale)
                {
                    continue;
                }
                let from = place.checked_sub(1).map_or(RunIndex::FIRST, |it| runs[found[it].0]);
                let to = found.get(place + 1).map_or(index.end(), |next| runs[next.0]);
                all.push(Candidate { start: runs[at], odds, is_tail, job: None, within: from..to });
            }
        }
        // A shift shows in the tail too, and is better told as a shift.
        let rank = |it: &Candidate| it.odds.abs() * if it.is_tail { TAIL_RANK } else { 1.0 };
        all.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        all
    }

    /// Each run's score among its job's runs at the same level, less their mean.
    fn pooled(&self, is_tail: bool) -> (Vec<RunIndex>, Vec<f64>) {
        let mut all = Vec::with_capacity(self.measure.readings.len());
        for track in self.tracks.iter().filter(|track| self.measure.may_step(&track.values)) {
            let mut from = 0;
            for to in track.steps.major.iter().map(|step| step.at).chain([track.runs.len()]) {
                let scores = self.measure.scores(&track.values[from..to], is_tail);
                let mean = scores.iter().sum::<f64>() / scores.len() as f64;
                all.extend(track.runs[from..to].iter().copied().zip(scores.into_iter().map(|score| score - mean)));
                from = to;
            }
        }
        all.sort_by_key(|&(run, _)| run);
        all.into_iter().unzip()
    }

    /// The tracks that have values before the candidate. One with a step of its own near it is split there.
    pub fn sides(&self, index: &Index, candidate: &Candidate) -> Vec<Side> {
        let side = |(number, track): (usize, &Track)| {
            let place = track.place(candidate.start);
            let is_near = |step: &&Step| {
                let lag = (index.at[track.runs[step.at]] - index.at[candidate.start]).abs();
                step.odds * candidate.odds > 0.0 && (step.at.abs_diff(place) <= NEAR_RUNS || lag as f64 <= index.day)
            };
            let own = track.steps.major.iter().filter(is_near).min_by_key(|step| step.at.abs_diff(place));
            let split = own.map_or(place, |step| step.at);
            let from = track.level_around(split).start.max(track.place(candidate.within.start));
            let is_spent = track.taken.contains(&split) || own.is_some_and(|step| step.is_return);
            (from + FEWEST_BEFORE <= split && !is_spent).then_some(Side {
                track: number,
                before: from..split,
                has_own_step: own.is_some(),
            })
        };
        self.tracks.iter().enumerate().filter_map(side).collect()
    }

    /// The places of a side's values at its first level within `runs`.
    pub fn after(&self, side: &Side, runs: &Range<RunIndex>) -> Range<usize> {
        let track = &self.tracks[side.track];
        let from = track.place(runs.start);
        let from = if from <= side.before.end + NEAR_RUNS { side.before.end } else { from };
        let end = track.level_around(from).end.min(track.place(runs.end));
        from..end.min(from + LOOKS_AHEAD[LOOKS_AHEAD.len() - 1]).max(from)
    }

    /// A side's last values before the split, and of those no more than `most`.
    pub fn before(&self, side: &Side, most: usize) -> &[f64] {
        &self.tracks[side.track].values[side.before.start.max(side.before.end.saturating_sub(most))..side.before.end]
    }

    /// The odds that the values in `runs` differ from those before. The `repeats` among them say nothing new.
    pub fn odds(&self, sides: &[Side], runs: &Range<RunIndex>, is_tail: bool, repeats: &[RunIndex]) -> f64 {
        let sample = |side: &Side| {
            let (track, before) = (&self.tracks[side.track], self.before(side, LOOKS_BACK[LOOKS_BACK.len() - 1]));
            let after = self.after(side, runs).filter(|&place| repeats.binary_search(&track.runs[place]).is_err());
            let values = Vec::from_iter(before.iter().copied().chain(after.map(|place| track.values[place])));
            (self.measure.scores(&values, is_tail), before.len())
        };
        ranks::log_ratio(&Vec::from_iter(sides.iter().map(sample)))
    }

    /// What was usual, and the values in `runs`. Each job's values are brought to the level of the typical job, so that a
    /// shift in the mix of jobs is no change.
    pub fn levels(&self, sides: &[Side], runs: &Range<RunIndex>, is_tail: bool) -> [Vec<f64>; 2] {
        let (mut before, mut after, common) = (vec![], vec![], self.common_level(sides, runs));
        for side in sides {
            let own = &self.tracks[side.track].values[self.after(side, runs)];
            let most = if is_tail { LOOKS_BACK[LOOKS_BACK.len() - 1] } else { RUNS_OF_A_LEVEL };
            let scale = common(side);
            before.extend(self.before(side, if own.is_empty() { 0 } else { most }).iter().map(|value| value * scale));
            after.extend(own.iter().map(|value| value * scale));
        }
        [before, after]
    }

    /// The values since the last step of the sides that have stepped again, brought to the level of the typical job.
    pub fn newest(&self, sides: &[Side], runs: &Range<RunIndex>) -> Vec<f64> {
        let common = self.common_level(sides, runs);
        let own = |side: &Side| {
            let (track, scale) = (&self.tracks[side.track], common(side));
            let last = track.steps.major.last().filter(|step| step.at > side.before.end);
            track.values[last.map_or(track.values.len(), |step| step.at)..].iter().map(move |value| value * scale)
        };
        sides.iter().flat_map(own).collect()
    }

    /// Gives the factor that brings a side's median to the typical one among the values in `runs`, where there is one.
    pub fn common_level(&self, sides: &[Side], runs: &Range<RunIndex>) -> impl Fn(&Side) -> f64 + use<'_, 'a> {
        let each =
            sides.iter().flat_map(|side| std::iter::repeat_n(self.usual(side, false), self.after(side, runs).len()));
        let typical = quantile(&mut Vec::from_iter(each), 0.5).unwrap_or_default();
        move |side| {
            Some(typical / self.usual(side, false)).filter(|scale| scale.is_finite() && *scale > 0.0).unwrap_or(1.0)
        }
    }

    fn usual(&self, side: &Side, is_tail: bool) -> f64 {
        let most = if is_tail { LOOKS_BACK[LOOKS_BACK.len() - 1] } else { RUNS_OF_A_LEVEL };
        statistic(is_tail).of(&mut self.before(side, most).to_vec()).unwrap_or_default()
    }

    /// A value beyond this is worse than a side's usual ones by enough to count, and by more than their noise.
    fn clear_of(&self, side: &Side) -> Option<f64> {
        let (usual, before) = (self.usual(side, false), self.before(side, RUNS_OF_A_LEVEL));
        let high = quantile(&mut before.to_vec(), 0.95).filter(|_| before.len() >= RUNS_OF_NOISE)?;
        Some(usual + self.measure.rule.least_change(usual).max(CLEAR_OF_NOISE * (high - usual)))
    }

    /// The runs from each side's level before on. A hit is one beyond a cut between that level and the next, so one very bad
    /// run counts for no more than any other. A job with no step of its own is held to the change that the others show.
    /// The cut is no higher than it must be, so that a partial fix is no recovery. A job's runs end where it changes again after it has come back.
    pub fn series(&self, index: &Index, sides: &[Side], candidate: &Candidate) -> Series {
        let (is_tail, is_worse, runs) =
            (candidate.is_tail, candidate.odds > 0.0, candidate.start..candidate.within.end);
        let level = |values: &[f64]| statistic(is_tail).of(&mut values.to_vec());
        let change = |side: &Side| {
            let usual = self.usual(side, is_tail);
            Some((usual, level(&self.tracks[side.track].values[self.after(side, &runs)])? - usual))
        };
        let any_own = sides.iter().any(|side| side.has_own_step);
        let shown = Vec::from_iter(sides.iter().filter(|side| side.has_own_step || !any_own).filter_map(change));
        let is_relative = shown.iter().all(|&(usual, _)| usual != 0.0);
        let scale = |usual: f64| if is_relative { usual.abs() } else { 1.0 };
        let typical =
            median(&mut Vec::from_iter(shown.iter().map(|&(usual, by)| by / scale(usual)))).unwrap_or_default();
        let mut series = Series::of(index, &[]);
        for side in sides {
            let (track, usual) = (&self.tracks[side.track], self.usual(side, is_tail));
            let new = usual + change(side).filter(|_| side.has_own_step).map_or(typical * scale(usual), |it| it.1);
            let cut = if usual * new > 0.0 { (usual * new).sqrt().copysign(usual) } else { (usual + new) / 2.0 };
            let cut = self.clear_of(side).filter(|_| is_worse && !is_tail).map_or(cut, |clear| clear.min(cut));
            let is_hit =
                |value: f64| if is_worse { value > cut.max(usual) } else { value < cut || (is_tail && value == cut) };
            let later =
                track.steps.major.iter().filter(|step| step.at > side.before.end && (step.odds > 0.0) == is_worse);
            let has_come_back = |step: &&Step| {
                let from = track.level_around(step.at).start;
                from > side.before.end && level(&track.values[from..step.at]).is_some_and(|level| !is_hit(level))
            };
            let places = side.before.start..later.clone().find(has_come_back).map_or(track.runs.len(), |step| step.at);
            let revisits = track.revisits.iter().copied().filter(|&(run, _)| places.contains(&track.place(run)));
            for (run, value) in places.clone().map(|place| (track.runs[place], track.values[place])).chain(revisits) {
                series.runs.add(Word::of(run, true));
                series.hits.add(Word::of(run, is_hit(value)));
            }
        }
        series
    }
}

fn statistic(is_tail: bool) -> Statistic {
    if is_tail { Statistic::P95 } else { Statistic::Median }
}
