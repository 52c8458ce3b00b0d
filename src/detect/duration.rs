//! Slowdowns. A pass is a hit when it takes longer than a cut between its job's usual and slow speeds, so one very
//! slow run counts for no more than any other slow run.

mod shift;

use std::collections::BTreeMap;

use rayon::prelude::*;

use self::shift::{RUNS_BEFORE, beyond_noise, clearest_rise};
use super::episode::Episode;
use super::index::{Index, runs_in};
use super::screen::propose;
use super::signal::{Hit, Signal};
use crate::model::stats::median;
use crate::model::{Incident, Kind, Slowdown, TestChange, Timing, words};

/// The smallest slowdown that is an incident, as a ratio of medians and in seconds.
const MIN_RATIO: f64 = 1.15;
const MIN_SECONDS: f64 = 1.0;

pub fn signal(index: &Index) -> Signal {
    let tests = index.is_step.len();
    let slow = |test: usize| slow_runs(index, test as u32, index.history.timings.get(test)?);
    let (hits, mute) = (0..tests).into_par_iter().map(|test| slow(test).unwrap_or_default()).unzip();
    Signal { kind: Kind::Duration, setup: false, hits, mute }
}

/// A test's slow runs and its runs without a duration, if the slow ones bunch up at all.
fn slow_runs(index: &Index, test: u32, timings: &[Timing]) -> Option<(Vec<Hit>, Vec<u32>)> {
    let by_job = by_job(index, timings.iter());
    let rises: Vec<Option<(f64, f64)>> = by_job.values().map(|seconds| rise(seconds)).collect();
    let mut ratios: Vec<f64> = rises.iter().flatten().map(|(usual, slow)| slow / usual).collect();
    let typical = median(&mut ratios)?;
    // A job that shows no rise, perhaps for want of runs, is held to the rise that the others show.
    let cut = |(seconds, rise): (&Vec<f64>, Option<(f64, f64)>)| match rise {
        Some((usual, slow)) => (usual * slow).sqrt(),
        None => median(&mut seconds[..seconds.len().div_ceil(2)].to_vec()).unwrap_or_default() * typical.sqrt(),
    };
    let cuts: BTreeMap<u32, f64> = by_job.keys().copied().zip(by_job.values().zip(rises).map(cut)).collect();
    let point = |timing: &Timing| {
        let job = index.job[timing.run as usize];
        super::signal::Point { run: timing.run, job, hit: f64::from(timing.seconds) > cuts[&job] }
    };
    let series: Vec<_> = timings.iter().map(point).collect();
    propose(index, &series)?;
    let mut untimed = runs_in(index.presence(test), index.all_runs());
    untimed.retain(|&run| timings.binary_search_by_key(&run, |timing| timing.run).is_err());
    Some((series.iter().filter(|point| point.hit).map(|point| Hit { run: point.run, signature: 0 }).collect(), untimed))
}

fn by_job<'a>(index: &Index, timings: impl Iterator<Item = &'a Timing>) -> BTreeMap<u32, Vec<f64>> {
    let mut by_job: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
    timings.for_each(|timing| by_job.entry(index.job[timing.run as usize]).or_default().push(timing.seconds.into()));
    by_job
}

/// The usual and the slow speed around one job's clearest rise, if it is large enough to matter.
fn rise(seconds: &[f64]) -> Option<(f64, f64)> {
    let (usual, slow) = clearest_rise(seconds).map(|(usual, slow)| (usual.max(0.001), slow))?;
    (slow / usual >= MIN_RATIO.powf(0.75) && slow - usual >= MIN_SECONDS).then_some((usual, slow))
}

/// Each slow run is set against its own job's earlier median, so that a shift in the mix of jobs is no slowdown.
/// The cut was chosen to fit these runs, which flatters the search, so the rise must also stand clear of the noise.
pub fn slowdown(index: &Index, test: u32, episode: &Episode) -> Option<Slowdown> {
    let in_scope = |timing: &&Timing| episode.inside[index.job[timing.run as usize] as usize];
    let timings = || index.history.timings[test as usize].iter().filter(in_scope);
    let earlier = by_job(index, timings().filter(|timing| timing.run < episode.window.start));
    let log_ratio = |usual: f64, seconds: f64| (seconds.max(0.001) / usual.max(0.001)).ln();
    let (mut usual, mut noise) = (BTreeMap::new(), vec![]);
    for (job, mut seconds) in earlier {
        let recent = seconds.len().saturating_sub(RUNS_BEFORE);
        let middle = median(&mut seconds[recent..])?;
        usual.insert(job, middle);
        noise.extend(seconds[recent..].iter().map(|&seconds| log_ratio(middle, seconds)));
    }
    let beside_usual =
        |timing: &Timing| Some((*usual.get(&index.job[timing.run as usize])?, f64::from(timing.seconds)));
    let (mut before, mut after): (Vec<f64>, Vec<f64>) =
        timings().filter(|timing| episode.covers(index, timing.run)).filter_map(beside_usual).unzip();
    let rises: Vec<f64> = before.iter().zip(&after).map(|(&usual, &seconds)| log_ratio(usual, seconds)).collect();
    if !beyond_noise(&noise, &rises) {
        return None;
    }
    let later = timings().filter(|timing| episode.recovery.is_some() && timing.run >= episode.window.end);
    let mut later: Vec<f64> =
        later.filter_map(beside_usual).map(|(_, seconds)| seconds).take(after.len().max(RUNS_BEFORE)).collect();
    let round = |seconds: f64| (seconds * 1000.0).round() / 1000.0;
    let slowdown = Slowdown {
        before_s: round(median(&mut before)?),
        after_s: round(median(&mut after)?),
        recovered_s: median(&mut later).map(round),
    };
    Some(slowdown)
}

/// Keeps the tests that slowed enough, the largest ratio first, and names the phase that explains a total.
pub fn finish(mut incident: Incident) -> Option<Incident> {
    let speeds = |test: &TestChange| {
        test.duration.map_or((1.0, 1.0), |slowdown| (slowdown.before_s.max(0.001), slowdown.after_s))
    };
    let ratio = |test: &TestChange| speeds(test).1 / speeds(test).0;
    let growth = |test: &TestChange| speeds(test).1 - speeds(test).0;
    incident.tests.sort_by(|a, b| ratio(b).total_cmp(&ratio(a)));
    incident.tests.retain(|test| growth(test) >= MIN_SECONDS && ratio(test) > 1.05);
    let lead = incident.tests.first().filter(|lead| ratio(lead) >= MIN_RATIO)?;
    // A total grows by as many seconds as its phase, but by a smaller share. Tests that slow alike are just neighbours.
    let explained = |total: &&TestChange| {
        speeds(total).0 > speeds(lead).0
            && (0.6..1.6).contains(&(growth(lead) / growth(total)))
            && ratio(lead) - 1.0 > 1.1 * (ratio(total) - 1.0)
    };
    if let Some(total) = incident.tests.iter().rev().find(explained) {
        let (part, whole) = (words::seconds(growth(lead)), words::seconds(growth(total)));
        incident
            .notes
            .push(format!("The phase that grew is {}: by {part}, where {} grew by {whole}.", lead.name, total.name));
    }
    if let Some(Slowdown { after_s, recovered_s: Some(recovered_s), .. }) = lead.duration {
        let [from, to, gain] = [after_s, recovered_s, after_s - recovered_s].map(words::seconds);
        incident.notes.push(format!("It sped up again by {gain}, from {from} to {to}."));
    }
    Some(incident)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rise_is_found_after_an_earlier_speed_up_but_not_in_one_slow_run() {
        let levels =
            |parts: &[(usize, f64)]| parts.iter().flat_map(|&(runs, seconds)| vec![seconds; runs]).collect::<Vec<_>>();
        assert_eq!(rise(&levels(&[(18, 500.0), (18, 100.0), (9, 130.0)])), Some((100.0, 130.0)));
        assert_eq!(rise(&levels(&[(30, 100.0), (1, 9000.0), (2, 100.0)])), None);
    }
}
