//! Which measures are searched. Every pass has a duration, so the search costs far more than one for failures. In a large
//! suite it is kept for the measures whose worst runs cluster most in time.

use rayon::prelude::*;

use super::Measure;
use crate::detect::index::Index;
use crate::detect::index::run_set::Word;
use crate::detect::index::series::{Counted, Series};
use crate::detect::math::ranks::drift;
use crate::detect::params::shortlist::{
    ALWAYS_MEASURES, ALWAYS_READINGS, CLUSTERED_ODDS, FOLLOWED_WINDOWS, FOLLOWS_ODDS, SLOWEST_OF_FEW,
    SLOWEST_OF_FEW_ONE_IN, SLOWEST_ONE_IN,
};
use crate::detect::search::screen::{Stretch, Window, best_stretch};
use crate::model::{Counts, PerJob};

/// A measure, with its worst runs as hits.
struct Screened<'a> {
    measure: &'a Measure<'a>,
    series: Series,
    total: Counts,
    odds: f64,
    stretch: Option<Window>,
}

pub fn shortlist<'a>(index: &Index, all: &'a [Measure<'a>]) -> Vec<&'a Measure<'a>> {
    let varying: Vec<&Measure> = all.par_iter().filter(|measure| measure.varies()).collect();
    let always = |measures: &mut dyn Iterator<Item = &Measure>| {
        let mut total = 0;
        let within = measures.take_while(|measure| {
            total += measure.readings.len();
            total <= ALWAYS_READINGS
        });
        within.count().max(ALWAYS_MEASURES)
    };
    if varying.len() <= always(&mut varying.iter().copied()) {
        return varying;
    }
    let mut ranked: Vec<Screened> = varying.into_par_iter().map(|measure| screen(index, measure)).collect();
    ranked.sort_by(|a, b| b.odds.total_cmp(&a.odds));
    let suspicious = ranked.partition_point(|screened| screened.odds >= CLUSTERED_ODDS);
    let (likeliest, rest) = ranked.split_at(suspicious.max(always(&mut ranked.iter().map(|it| it.measure))));
    let stretches: Vec<Window> = likeliest.iter().filter_map(|it| it.stretch).take(FOLLOWED_WINDOWS).collect();
    let follows = |it: &&Screened| {
        stretches.iter().any(|stretch| excess(it.series.counts(stretch.runs(index)), it.total) >= FOLLOWS_ODDS)
    };
    likeliest.par_iter().chain(rest.par_iter().filter(follows)).map(|it| it.measure).collect()
}

fn screen<'a>(index: &Index, measure: &'a Measure<'a>) -> Screened<'a> {
    let cut = |mut values: Vec<f64>| {
        let worst = (values.len() / SLOWEST_ONE_IN).max((values.len() / SLOWEST_OF_FEW_ONE_IN).min(SLOWEST_OF_FEW));
        let Some(place) = values.len().checked_sub(worst + 1) else { return 0.0 };
        let cut = *values.select_nth_unstable_by(place, f64::total_cmp).1;
        // Where the worst are all equal, they are the hits.
        if values[place..].iter().any(|&value| value > cut) { cut } else { cut.next_down() }
    };
    let mut sizes = index.per_job(0);
    measure.readings.iter().for_each(|reading| sizes[index.job[reading.run]] += 1);
    let mut values: PerJob<Vec<f64>> = sizes.into_iter().map(Vec::with_capacity).collect();
    measure.readings.iter().for_each(|reading| values[index.job[reading.run]].push(measure.badness(reading)));
    let drift = values.iter().map(|values| drift(values)).fold(0.0, f64::max);
    let cuts: PerJob<f64> = values.into_iter().map(cut).collect();
    let mut counted = Counted { series: Series::of(index, &[]), by_job: index.per_job(Counts::default()) };
    for reading in measure.readings {
        let job = index.job[reading.run];
        let is_hit = measure.badness(reading) > cuts[job];
        counted.series.runs.add(Word::of(reading.run, true));
        counted.series.hits.add(Word::of(reading.run, is_hit));
        counted.by_job[job].add(!is_hit);
    }
    let Stretch { odds, window: stretch, .. } = best_stretch(index, &counted);
    let Counted { series, by_job } = counted;
    Screened { measure, total: by_job.into_iter().sum(), series, odds: odds.max(drift), stretch }
}

/// The log odds that `part` has a higher rate of hits than the `whole`.
fn excess(part: Counts, whole: Counts) -> f64 {
    let (Some(own), Some(usual)) = (part.rate(), whole.rate()) else { return 0.0 };
    let term = |count: u32, ratio: f64| if count == 0 { 0.0 } else { f64::from(count) * ratio.ln() };
    if own < usual { term(part.passes, own / usual) + term(part.failures(), (1.0 - own) / (1.0 - usual)) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use regex::RegexSet;

    use super::*;
    use crate::model::{HOUR, History, HistoryRun, Job, JobIndex, Reading, RunIndex, TestIndex, Time};

    #[test]
    fn a_brief_and_a_long_slowdown_are_among_the_few_tests_searched() {
        let (mut rng, tests, jobs, runs) = (fastrand::Rng::with_seed(1), 2500, 20, 2400);
        let (brief, long) = (700, 1900);
        let mut timing = |test: u32, run: u32| {
            let slow =
                (test == brief && run >= 2380) || (test == long && run % jobs == 3 && (800..1600).contains(&run));
            Reading { run: RunIndex::from_raw(run), value: (20.0 + 10.0 * rng.f32()) * if slow { 2.0 } else { 1.0 } }
        };
        let run = |run: u32| HistoryRun {
            job: JobIndex::from_raw(run % jobs),
            at: Time(i64::from(run) * HOUR),
            ..HistoryRun::default()
        };
        let history = History {
            jobs: (0..jobs).map(|job| Job { name: format!("job {job}"), variants: Default::default() }).collect(),
            tests: (0..tests).map(|test| format!("test {test}")).collect(),
            runs: (0..runs).map(run).collect(),
            rosters: vec![(0..tests).map(TestIndex::from_raw).collect()],
            timings: (0..tests).map(|test| (0..runs).map(|run| timing(test, run)).collect()).collect(),
            ..History::default()
        };
        let measures = crate::detect::measures::Measures::of(&history, &Default::default());
        let searched = shortlist(&Index::new(&history, &RegexSet::empty()), &measures.0[0]);
        let searched = Vec::from_iter(searched.into_iter().map(|measure| measure.test));
        assert!([brief, long].iter().all(|test| searched[..2].contains(&&*format!("test {test}"))), "{searched:?}");
        assert!(searched.len() < 600, "{}", searched.len());
    }
}
