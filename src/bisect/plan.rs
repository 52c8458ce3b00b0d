//! Advice for CI: which payloads to run next, in which job and how often.

use std::collections::BTreeMap;
use std::f64::consts::LN_2;

use super::belief::{Rates, entropy, running_sums};
use super::line::{Line, ends};
use super::local::Local;
use super::params::{BORROWED_RUNS, SETTLED, SURE};
use crate::facts::clock;
use crate::facts::severity::SEVERITIES;
use crate::model::{Bisection, NextRun, Progress, Try};

/// What the history and the `tries` prove, and the next round of runs. That has `parallel` runs at most, or else enough of
/// one payload to halve the doubt.
pub fn advise(line: &Line, tries: &[Try], parallel: Option<u32>) -> Bisection {
    let Local { bisection: local, chances, .. } = Local::new(line, tries);
    let known = Bisection { tries: local.tries, tried: local.tried, ..line.conclude(&chances) };
    if known.progress != Progress::Searching {
        return known;
    }
    let (job, rates) = best_job(line);
    let (doubt, capacity) = (entropy(&chances), rates.capacity());
    let (one_by_one, to_halve) = ((doubt / capacity).ceil(), (LN_2 / capacity).round());
    let runs = parallel.map_or(to_halve.min(one_by_one), f64::from);
    let count = ((runs / to_halve).round() as usize).clamp(1, known.candidates.len());
    let control = control(line, &chances);
    let mut places = spread(&chances, count - usize::from(control.is_some()));
    places.extend(control.filter(|bad| !places.contains(bad)));
    let each = |(nth, &place): (usize, &usize)| NextRun {
        payload: line.payloads[place].name.clone(),
        job: job.to_owned(),
        runs: ((runs as usize + nth) / places.len()).min(passes_to_clear(rates) as usize) as u32,
    };
    let next = Vec::from_iter(places.iter().enumerate().map(each));
    let runs = f64::from(next.iter().map(|it| it.runs).sum::<u32>());
    let rounds = (doubt / (runs * capacity).min((places.len() as f64).ln_1p())).ceil();
    let whole_job = line.is_fine_alone || line.finding.kind.is_measured();
    Bisection { next, whole_job, expected_runs: (rounds * runs) as u32, expected_rounds: rounds as u32, ..known }
}

/// A place of bad code to run, while passes may only mean that such runs cannot show the problem. That is so after a
/// recovery, since a cause outside the code may have gone, and of a test that is run alone.
fn control(line: &Line, chances: &[f64]) -> Option<usize> {
    let (mended, checks) = (clock::mended(line.finding), line.runs.iter().filter(|seen| seen.is_spot_check));
    let is_unproven = mended.is_some_and(|mended| !line.runs.iter().any(|seen| seen.hit && seen.started_at >= mended))
        || (checks.clone().next().is_some() && checks.clone().all(|seen| !seen.hit));
    ends(chances, 1.0 - SETTLED, |_| true).filter(|_| is_unproven).map(|[_, bad]| bad)
}

/// How many passes in a row show that code lacks the cause.
fn passes_to_clear(Rates { good, bad }: Rates) -> u32 {
    ((1.0 - SURE).ln() / ((1.0 - bad) / (1.0 - good)).ln()).ceil().max(1.0) as u32
}

/// The job in which a run tells most.
fn best_job<'a>(line: &Line<'a>) -> (&'a str, Rates) {
    let severity: f64 = line.severities().iter().zip(SEVERITIES).map(|(chance, severity)| chance * severity).sum();
    let began = line.finding.onset.map(|onset| onset.latest).min(line.runs.last().map(|seen| seen.at));
    // Each job's usual rate, its hits beyond that since the onset, and its room for them.
    let mut jobs = BTreeMap::<&str, (f64, f64, f64)>::new();
    for seen in line.runs.iter().filter(|seen| Some(seen.at) >= began) {
        let (_, excess, room) = jobs.entry(&seen.job).or_insert((seen.usual, severity * BORROWED_RUNS, BORROWED_RUNS));
        (*excess, *room) = (*excess + seen.excess(), *room + 1.0 - seen.usual);
    }
    let [mildest, .., hardest] = SEVERITIES;
    let rates = jobs
        .into_iter()
        .map(|(job, (usual, excess, room))| (job, Rates::new(usual, (excess / room).clamp(mildest, hardest))));
    rates.max_by(|a, b| a.1.capacity().total_cmp(&b.1.capacity())).expect("the line's newest run is among them")
}

/// Up to `count` places, ascending, that cut the `chances` into equal parts as nearly as any do.
fn spread(chances: &[f64], count: usize) -> Vec<usize> {
    let has_it = running_sums(chances.iter().copied());
    let nearest = |part: usize| {
        let distance = |place: &usize| (has_it[*place] - part as f64 / (count + 1) as f64).abs();
        let in_doubt = (0..chances.len()).filter(|&place| (SETTLED..1.0 - SETTLED).contains(&has_it[place]));
        in_doubt.min_by(|a, b| distance(a).total_cmp(&distance(b)))
    };
    let mut places = Vec::from_iter((1..=count).filter_map(nearest));
    places.dedup();
    places
}
