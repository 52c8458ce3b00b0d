//! The search by tries of a command: what they prove, and which commit to try next.

use rustc_hash::FxHashMap;

use super::belief::Belief;
use super::line::{Line, ends};
use super::params::{AS_IN_CI, AS_TELLING, BROKEN_NEARBY, LIKELY_BAD, NOISE, SETTLED, SURE};
use super::values::{self, Reading};
use crate::model::{Bisection, Progress, TestChange, Tried, Try, TryOutcome};

/// A commit to try, by its place in the line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// It probably has the cause, so it shows whether the command can see that.
    Reproduce(usize),
    /// It is good or bad for sure, so it shows which values those have here.
    Measure(usize),
    Narrow(usize),
}

impl Step {
    pub fn place(self) -> usize {
        let (Step::Reproduce(place) | Step::Measure(place) | Step::Narrow(place)) = self;
        place
    }
}

/// What a command's tries have shown.
pub struct Local {
    pub bisection: Bisection,
    /// `None` once the search is over.
    pub step: Option<Step>,
    /// Of each place. The history's, until a try has shown the problem.
    pub(super) chances: Vec<f64>,
}

impl Local {
    /// `all` the tries must be in the order in which they were made.
    pub fn new(line: &Line, all: &[Try]) -> Local {
        let places: FxHashMap<&str, usize> =
            line.payloads.iter().zip(0..).map(|(it, place)| (&*it.name, place)).collect();
        let tries = Vec::from_iter(all.iter().filter_map(|it| Some((*places.get(&*it.payload)?, it))));
        let (chances, outcome) = search(line, &tries);
        let concluded = line.conclude(&chances);
        let bisection = match outcome {
            Outcome::Answered => concluded,
            Outcome::GoesOn(_) => Bisection { progress: Progress::Searching, culprit: None, ..concluded },
            Outcome::Stuck(progress) => Bisection { progress, culprit: None, ..concluded },
        };
        let step = if let Outcome::GoesOn(step) = outcome { Some(step) } else { None };
        Local { bisection: Bisection { tries: all.len(), tried: tally(tries), ..bisection }, step, chances }
    }
}

#[derive(Clone, Copy)]
enum Outcome {
    GoesOn(Step),
    Answered,
    Stuck(Progress),
}

fn search(line: &Line, tries: &[(usize, &Try)]) -> (Vec<f64>, Outcome) {
    let (history, mut skipped) = (line.chances(), vec![false; line.payloads.len()]);
    let mut skip = |is_measuring: bool| {
        tries.iter().for_each(|&(place, it)| skipped[place] |= values::cannot_tell(it, is_measuring));
        tries.iter().filter(|it| it.1.value.is_some()).for_each(|&(place, _)| skipped[place] = false);
        ends(&history, 1.0 - SETTLED, |place| !skipped[place])
    };
    let Some(mut sure) = skip(false) else { return (history, Outcome::Stuck(Progress::Untestable)) };
    let mut reading = Reading::ByExitCode;
    if let Some(level) = line.finding.tests.first().and_then(TestChange::level) {
        let read = |ends| values::reading(tries, ends, (level.after - level.before).signum());
        if read(sure) != Reading::ByExitCode {
            let Some(ends) = skip(true).filter(|[good, bad]| good < bad) else {
                return (history, Outcome::Stuck(Progress::Untestable));
            };
            (sure, reading) = (ends, read(ends));
        }
    }
    let (mut belief, hits): (_, Vec<(usize, bool)>) = match reading {
        Reading::Needs(place) => return (history, Outcome::GoesOn(Step::Measure(place))),
        Reading::Alike => return (history, Outcome::Stuck(Progress::NotReproduced)),
        Reading::ByExitCode => {
            let judged = tries.iter().filter(|it| it.1.outcome != TryOutcome::CannotTell);
            (
                Belief::new(line, &line.strays(), AS_IN_CI),
                judged.map(|it| (it.0, it.1.outcome == TryOutcome::Fail)).collect(),
            )
        }
        Reading::Beyond { cut, sign, used } => {
            // The values that chose the cut would agree with it whatever the truth.
            let mut spent = FxHashMap::from_iter(sure.map(|end| (end, 0..used)));
            let measured = tries.iter().filter_map(|&(place, it)| Some((place, it.value? * sign > cut)));
            let fresh = measured.filter(|(place, _)| spent.get_mut(place).and_then(Iterator::next).is_none());
            (Belief::new(line, &NOISE, 0.0), fresh.collect())
        }
    };
    hits.iter().for_each(|&(place, hit)| belief.learn(place, hit));
    let (chances, absent) = (belief.chances(), belief.absent());
    let is_reproduced = hits.iter().any(|it| it.1);
    // A cut that all values lie beyond, or that they cross at random, shows only noise.
    let is_noise = absent > chances[0] / 2.0 || reading != Reading::ByExitCode;
    if absent >= SURE || (is_reproduced && chances[0] >= SURE && is_noise) {
        (history, Outcome::Stuck(Progress::NotReproduced))
    } else if !is_reproduced {
        let bad = ends(&chances, LIKELY_BAD, |place| !skipped[place]).filter(|_| !hits.is_empty()).unwrap_or(sure)[1];
        (history, Outcome::GoesOn(Step::Reproduce(bad)))
    } else {
        let outcome = narrow(&belief, &chances, &skipped);
        (chances, outcome)
    }
}

fn narrow(belief: &Belief, chances: &[f64], skipped: &[bool]) -> Outcome {
    if chances.iter().any(|&chance| chance >= SURE) {
        return Outcome::Answered;
    }
    // Only a try of a place tells it from the next.
    let places = Vec::from_iter(chances.iter().zip(skipped));
    let is_dead_end = |alike: &[(&f64, &bool)]| {
        let whole: f64 = alike.iter().map(|it| it.0).sum();
        whole >= SURE && alike.iter().all(|it| *it.0 < whole * SURE.sqrt())
    };
    if places.chunk_by(|a, _| *a.1).any(is_dead_end) {
        return Outcome::Stuck(Progress::Untestable);
    }
    let broken = Vec::from_iter((0..skipped.len()).filter(|&place| skipped[place]));
    let worth = |(place, gain): (usize, f64)| {
        let distance = broken.iter().map(|other| other.abs_diff(place)).min();
        gain * distance.map_or(1.0, |distance| 1.0 - BROKEN_NEARBY.powf(distance as f64))
    };
    let worth = Vec::from_iter(belief.gains().into_iter().enumerate().map(worth));
    let enough = worth.iter().copied().fold(f64::MIN_POSITIVE, f64::max) * AS_TELLING;
    let best = worth.iter().rposition(|&worth| worth >= enough);
    best.map_or(Outcome::Stuck(Progress::Untestable), |place| Outcome::GoesOn(Step::Narrow(place)))
}

fn tally(mut tries: Vec<(usize, &Try)>) -> Vec<Tried> {
    tries.sort_by_key(|it| it.0);
    let of_commit = |same: &[(usize, &Try)]| {
        let count = |outcome| same.iter().filter(|it| it.1.outcome == outcome).count() as u32;
        Tried {
            payload: same[0].1.payload.clone(),
            passes: count(TryOutcome::Pass),
            failures: count(TryOutcome::Fail),
            cannot_tell: count(TryOutcome::CannotTell),
            values: same.iter().filter_map(|it| it.1.value).collect(),
        }
    };
    tries.chunk_by(|a, b| a.0 == b.0).map(of_commit).collect()
}
