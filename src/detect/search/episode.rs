//! Finds every stretch in which one series was worse than usual.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::evidence::{Threshold, repeats, weigh, weighed_runs};
use super::fit::{Fit, fit, starts_around, tally};
use super::screen::{Window, propose};
use crate::detect::index::copies::Copies;
use crate::detect::index::run_set::{Words, singly};
use crate::detect::index::scopes;
use crate::detect::index::series::{Counted, Point, Series};
use crate::detect::index::signal::Signal;
use crate::detect::index::{Index, Jobs};
use crate::detect::math::bayes::{MISS, lift};
use crate::detect::math::contrast;
use crate::detect::math::time_distribution::TimeDistribution;
use crate::detect::math::usual_rate::usual_rates;
use crate::detect::params::episode::{
    FEWEST_SEARCHED_HITS, MILD_SEVERITY, MOST_EPISODES, MOST_RUNS_MARGIN, SEPARATE_BELOW, SPLIT_DAYS, SPLIT_ODDS,
    WEAK_EVIDENCE,
};
use crate::detect::params::evidence::FEWEST_HITS;
use crate::detect::params::math::SEVERITIES;
use crate::model::{PerJob, PerTest, RunIndex, Scope, TestIndex};

/// Every test's episodes.
#[derive(Default)]
pub struct Episodes(PerTest<Arc<[Episode]>>);

impl Episodes {
    pub fn find(index: &Index, signal: &Signal, threshold: Threshold) -> Episodes {
        let search = |test: TestIndex| match signal.hits[test].len() {
            ..FEWEST_SEARCHED_HITS => Arc::default(),
            _ => episodes(index, signal.counted(index, test), threshold).into(),
        };
        let tests = (0..signal.hits.len()).into_par_iter().with_max_len(8).map(TestIndex::new);
        Episodes(tests.map(search).collect::<Vec<_>>().into())
    }

    /// Gives each copy the episodes of its original.
    pub fn share(&mut self, copies: &Copies) {
        copies.pairs().for_each(|(original, copy)| self.0[copy] = self.0[original].clone());
    }

    pub fn of(&self, test: TestIndex) -> &[Episode] {
        self.0.get(test).map_or(&[], |episodes| episodes)
    }

    /// A series without the runs that a test's other episodes account for.
    pub fn apart_from_others(&self, index: &Index, test: TestIndex, this: &Episode, mut series: Series) -> Series {
        let mut others =
            self.of(test).iter().filter(|it| it.stands_out && it.share_within(index, this) < SEPARATE_BELOW).peekable();
        if others.peek().is_some() {
            let whole = series.clone();
            others.for_each(|other| series.remove(other.runs()));
            series.extend(&whole, this.runs());
        }
        series
    }
}

/// A scope and a stretch of time in which one series had more hits than usual.
#[derive(Clone)]
pub struct Episode {
    pub scope: Scope,
    /// The jobs in scope.
    pub inside: Arc<Jobs>,
    /// For each job, the chance that it is in scope.
    pub chance_inside: PerJob<f64>,
    pub window: Window,
    pub onset: TimeDistribution,
    pub recovery: Option<TimeDistribution>,
    pub severity: f64,
    /// Each job's usual rate of hits.
    pub usual: PerJob<f64>,
    /// Log odds beyond the threshold. Zero or more makes an incident.
    pub evidence: f64,
    /// The log prior odds of a change with about this scope and these times.
    pub log_prior: f64,
    /// The runs in the window that are hits, ascending.
    pub hits: Vec<RunIndex>,
    /// The model prefers it to no episode, which may only mean that its jobs have always been worse than others.
    pub fits_well: bool,
    /// Its runs clearly differ from the others, so they do not show what is usual. It need not be a regression: the
    /// series may have begun this way.
    pub stands_out: bool,
}

impl Episode {
    /// One that goes on, whose scope and window are not searched for. `counted` has only the runs of its jobs.
    pub fn given(index: &Index, counted: &Counted, scope: Scope, window: Window, evidence: f64) -> Episode {
        let usual = usual_rates(&tally(index, counted, window));
        let (mut excess, mut room) = (0.0, f64::MIN_POSITIVE);
        for point in counted.series.points(index, window.runs(index)) {
            excess += point.excess(&usual);
            room += 1.0 - usual[point.job];
        }
        Episode {
            inside: Jobs::of(index, &scope),
            chance_inside: index.per_job(0.0),
            onset: TimeDistribution::new(&starts_around(index, counted, window)),
            recovery: None,
            severity: (excess / room).clamp(SEVERITIES[0], SEVERITIES[SEVERITIES.len() - 1]),
            log_prior: 0.0,
            hits: counted.series.hits(window.runs(index)).collect(),
            fits_well: true,
            stands_out: true,
            scope,
            window,
            usual,
            evidence,
        }
    }

    pub fn covers(&self, index: &Index, run: RunIndex) -> bool {
        self.window.range().contains(&run) && self.inside.has(index.job[run])
    }

    /// The runs that it covers.
    pub fn runs(&self) -> impl Words {
        self.inside.runs.words(self.window.range())
    }

    /// The share of this episode's hits that lie within the other.
    pub fn share_within(&self, index: &Index, other: &Episode) -> f64 {
        let within = self.hits_in(other.window.range()).iter().filter(|&&run| other.covers(index, run));
        within.count() as f64 / self.hits.len().max(1) as f64
    }

    pub fn hits_in(&self, range: Range<RunIndex>) -> &[RunIndex] {
        let later = &self.hits[self.hits.partition_point(|&run| run < range.start)..];
        &later[..later.partition_point(|&run| run < range.end)]
    }

    pub fn began_with(&self, other: &Episode) -> bool {
        self.onset.interval().zip(other.onset.interval()).is_some_and(|(a, b)| a.overlaps(b))
    }

    /// Widens the scope and the window to take in another episode with the same cause.
    pub fn absorb(&mut self, index: &Index, other: &Episode) {
        let is_within = |a: &Episode, b: &Episode| a.inside.iter().all(|job| b.inside.has(job));
        let both = Jobs::new(index, self.inside.iter().chain(other.inside.iter()));
        if is_within(self, other) {
            self.scope = other.scope.clone();
        } else if !is_within(other, self) {
            let active =
                both.iter().filter(|&job| index.runs_of_job[job].last().is_some_and(|&run| run >= self.window.start));
            self.scope = scopes::union(&self.scope, &other.scope, active.map(|job| &*index.history.jobs[job].name));
        }
        self.inside = both;
        self.chance_inside.iter_mut().zip(&other.chance_inside).for_each(|(own, other)| *own = own.max(*other));
        if other.recovery.is_none() || (self.recovery.is_some() && other.window.end > self.window.end) {
            self.recovery.clone_from(&other.recovery);
        }
        self.window.end = self.window.end.max(other.window.end);
        self.hits.extend(&other.hits);
        self.hits.sort_unstable();
        self.hits.dedup();
    }
}

/// Takes the best episode, sets its runs aside, and searches again.
pub fn episodes(index: &Index, mut counted: Counted, threshold: Threshold) -> Vec<Episode> {
    let (mut found, mut ordinary): (Vec<Episode>, _) = (vec![], Series::of(index, &[]));
    for _ in 0..MOST_EPISODES {
        let fitted =
            propose(index, &counted).and_then(|window| fit_episode(index, &counted, &ordinary, window, threshold));
        let Some(episode) = fitted else { break };
        let stands_out = episode.stands_out;
        let is_last = !episode.fits_well || counted.series.counts(episode.runs()).runs == 0;
        if !stands_out {
            ordinary.extend(&counted.series, episode.runs());
        }
        counted = counted.without(index, episode.runs());
        let real = episode.evidence >= 0.0;
        match found.iter_mut().find(|earlier| real && earlier.evidence >= 0.0 && earlier.began_with(&episode)) {
            Some(earlier) => earlier.absorb(index, &episode),
            None if stands_out || episode.evidence > WEAK_EVIDENCE => found.push(episode),
            None => {}
        }
        if is_last {
            break;
        }
    }
    found
}

/// The fit, with the runs that it trusts. Old code that is run again may fail more often than in ordinary runs, which would
/// make a few passes of newer code look like a fix. So it lasts as long as it would with only the oldest such hit.
fn trusted_fit(index: &Index, counted: &Counted, window: Window, needed: f64) -> Option<(Counted, Fit)> {
    let trusted = counted.clone().without(index, counted.series.misses_cut_short(index));
    let whole = fit(index, &trusted, window, needed)?;
    let again = trusted.series.hits(whole.window.runs(index).map(|word| index.revisits.keep(word)));
    let again = Vec::from_iter(again.skip(1));
    if again.len() < FEWEST_HITS as usize {
        return Some((trusted, whole));
    }
    let thinned = trusted.clone().without(index, singly(&again));
    let longer = fit(index, &thinned, Window { end: index.end(), ..whole.window }, f64::NEG_INFINITY)
        .filter(|it| it.window.start < whole.window.end && whole.window.end < it.window.end);
    Some(longer.map_or((trusted, whole), |fit| (thinned, fit)))
}

/// The episode nearest to `window`. If a clean stretch cuts it in two, the later part. The `ordinary` runs are no
/// longer searched, but still show what is usual.
pub fn fit_episode(
    index: &Index,
    counted: &Counted,
    ordinary: &Series,
    window: Window,
    threshold: Threshold,
) -> Option<Episode> {
    let series = &counted.series;
    let (trusted, fit) = trusted_fit(index, counted, window, WEAK_EVIDENCE + threshold.log_odds)?;
    let mut tallies = tally(index, counted, fit.window);
    let usual = usual_rates(&tallies);
    let trusted_points: Vec<Point> = trusted.series.points(index, fit.window.runs(index)).collect();
    if let Some((paused, resumed)) = clean_stretch(index, &trusted_points, &usual) {
        let part = |kept, dropped: Window| {
            fit_episode(index, &counted.clone().without(index, dropped.runs(index)), ordinary, kept, threshold)
        };
        let (earlier, later) = (Window { end: paused, ..fit.window }, Window { start: resumed, ..fit.window });
        let clear = |episode: &Episode| episode.stands_out || episode.evidence >= 0.0;
        return part(later, earlier).filter(clear).or_else(|| part(earlier, later));
    }
    let inside = index.jobs_in(fit.window.scope).clone();
    let points: Vec<Point> = series.points(index, fit.window.runs(index)).collect();
    let mut chance_inside = index.per_job(0.0);
    for &(scope, chance) in &fit.scopes {
        index.scopes.all[scope as usize].jobs.iter().for_each(|&job| chance_inside[job] += chance);
    }
    let log_prior = fit.search_cost - threshold.log_odds;
    let repeats = repeats(index, &points);
    let weighed = weighed_runs(index, counted, ordinary, fit.window, &points, &repeats);
    let evidence = weigh(index, &weighed, &fit, &points, &usual, threshold);
    repeats.iter().for_each(|&run| tallies[index.job[run]].hits_in -= 1);
    let window = Window { end: fit.end.as_ref().map_or(index.end(), |&(_, run)| run), ..fit.window };
    let others = inside.iter().map(|job| counted.by_job[job].runs as usize).sum::<usize>() - points.len();
    let margin = if points.len() > others { MOST_RUNS_MARGIN } else { 0.0 };
    Some(Episode {
        scope: index.scopes.all[fit.window.scope as usize].scope.clone(),
        evidence,
        fits_well: fit.factor + log_prior >= 0.0,
        stands_out: evidence >= margin
            || (fit.severity > MILD_SEVERITY && contrast::log_factor(&tallies.raw) + log_prior >= margin),
        hits: series.hits(window.runs(index)).collect(),
        recovery: fit.end.map(|(when, _)| when),
        window,
        onset: fit.onset,
        severity: fit.severity,
        usual,
        inside,
        chance_inside,
        log_prior,
    })
}

/// The first run of a stretch inside the window that is clearly back to normal, and the first run after it.
fn clean_stretch(index: &Index, points: &[Point], usual: &PerJob<f64>) -> Option<(RunIndex, RunIndex)> {
    let (mut whole, mut best) = (f64::NEG_INFINITY, (f64::NEG_INFINITY, 0, 0));
    for (q, miss) in SEVERITIES.into_iter().zip(*MISS) {
        let mut lifts = index.per_job(None);
        let (mut total, mut dip, mut from, mut deepest) = (0.0, 0.0, 0, (0.0, 0, 0));
        for (place, point) in points.iter().enumerate() {
            let job = point.job;
            let odds = if point.hit { *lifts[job].get_or_insert_with(|| lift(q, usual[job])) } else { miss };
            total += odds;
            if dip >= 0.0 {
                (dip, from) = (0.0, place);
            }
            dip += odds;
            if dip < deepest.0 {
                deepest = (dip, from, place);
            }
        }
        whole = whole.max(total);
        if total - deepest.0 > best.0 {
            best = (total - deepest.0, deepest.1, deepest.2);
        }
    }
    let (score, first, last) = best;
    let resumed = points.get(last + 1).filter(|_| first > 0)?;
    // Passes that all come at once may be one stream that has not got the cause yet.
    let length = index.at[points[last].run] - index.at[points[first].run];
    let clear = score - whole > SPLIT_ODDS + (points.len() as f64).ln() && length as f64 > SPLIT_DAYS * index.day;
    clear.then_some((points[first].run, resumed.run))
}
