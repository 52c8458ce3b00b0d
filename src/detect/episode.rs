//! Finds every stretch in which one series was worse than usual.

use rayon::prelude::*;

use super::bayes::{MISS, SEVERITIES, lift, usual_rates};
use super::evidence::{Bar, repeats, weigh, weighed_runs};
use super::fit::{fit, members, tally};
use super::index::Index;
use super::screen::{Window, propose};
use super::signal::{Point, Signal, without_hollow_passes};
use super::spread::Spread;
use super::{contrast, scopes};
use crate::model::{Interval, Scope};

/// Episodes this far short of an incident, in log odds, are still kept: several together may make one.
pub const WEAK: f64 = -5.0;
/// The log odds, beyond the price of searching, that a clean stretch needs to cut an episode in two.
const SPLIT: f64 = 5.0;
/// A change of no more severity than this is part of the usual noise, unless it is an incident.
const MILD: f64 = 0.1;
/// The further log odds that an episode needs to stand out if it holds most of the runs. Short of them, the few
/// other runs were lucky.
const NEW_NORMAL: f64 = 5.0;
const MAX_EPISODES: usize = 24;

/// Every test's episodes.
#[derive(Default)]
pub struct Episodes(Vec<Vec<Episode>>);

impl Episodes {
    pub fn find(index: &Index, signal: &Signal, bar: Bar) -> Episodes {
        let search = |test: usize| match signal.hits[test].len() {
            0 | 1 => vec![],
            _ => episodes(index, signal.series(index, test as u32), bar),
        };
        Episodes((0..signal.hits.len()).into_par_iter().map(search).collect())
    }

    pub fn of(&self, test: u32) -> &[Episode] {
        self.0.get(test as usize).map_or(&[], Vec::as_slice)
    }

    /// A series without the runs that a test's other episodes account for.
    pub fn apart_from_others(&self, index: &Index, test: u32, this: &Episode, mut series: Vec<Point>) -> Vec<Point> {
        for other in self.of(test).iter().filter(|other| other.stands_out && other.share_within(index, this) < 0.3) {
            series.retain(|point| !other.covers(index, point.run) || this.covers(index, point.run));
        }
        series
    }
}

#[derive(Clone)]
pub struct Episode {
    pub scope: Scope,
    /// For each job: it is in scope.
    pub inside: Vec<bool>,
    /// For each job, the chance that it is.
    pub chance_inside: Vec<f64>,
    pub window: Window,
    pub onset: Spread,
    pub recovery: Option<Spread>,
    pub severity: f64,
    pub usual: Vec<f64>,
    /// Log odds beyond the bar. Zero or more makes an incident.
    pub evidence: f64,
    /// The log prior odds of a change with about this scope and these times.
    pub log_prior: f64,
    /// The runs in the window that are hits, ascending.
    pub hits: Vec<u32>,
    /// The model prefers it to no episode, which may only mean that its jobs have always been worse than others.
    pub fits_well: bool,
    /// Something changed, but perhaps not for the worse: the series may have begun this way.
    pub stands_out: bool,
}

impl Episode {
    pub fn covers(&self, index: &Index, run: u32) -> bool {
        (self.window.start..self.window.end).contains(&run) && self.inside[index.job[run as usize] as usize]
    }

    /// The share of this episode's hits that lie within the other.
    pub fn share_within(&self, index: &Index, other: &Episode) -> f64 {
        self.hits.iter().filter(|&&run| other.covers(index, run)).count() as f64 / self.hits.len().max(1) as f64
    }

    pub fn began_with(&self, other: &Episode) -> bool {
        let overlap = |(a, b): (Interval, Interval)| a.earliest < b.latest && b.earliest < a.latest;
        self.onset.interval().zip(other.onset.interval()).is_some_and(overlap)
    }

    /// Widens the scope and the window to take in another sighting of the same cause.
    pub fn absorb(&mut self, index: &Index, other: &Episode) {
        let is_within = |a: &Episode, b: &Episode| a.inside.iter().zip(&b.inside).all(|(a, b)| !a || *b);
        if is_within(self, other) {
            self.scope = other.scope.clone();
        } else if !is_within(other, self) {
            let jobs = (0..index.jobs()).filter(|&job| self.inside[job] || other.inside[job]);
            let active = jobs.filter(|&job| index.runs_of_job[job].last().is_some_and(|&run| run >= self.window.start));
            self.scope = scopes::union(&self.scope, &other.scope, active.map(|job| &*index.history.jobs[job].name));
        }
        for job in 0..index.jobs() {
            self.inside[job] |= other.inside[job];
            self.chance_inside[job] = self.chance_inside[job].max(other.chance_inside[job]);
        }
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
pub fn episodes(index: &Index, mut series: Vec<Point>, bar: Bar) -> Vec<Episode> {
    let (mut found, mut ordinary): (Vec<Episode>, Vec<Point>) = (vec![], vec![]);
    for _ in 0..MAX_EPISODES {
        let settled = propose(index, &series).and_then(|window| settle(index, &series, &ordinary, window, bar));
        let Some(episode) = settled else { break };
        let (stands_out, fits_well, before) = (episode.stands_out, episode.fits_well, series.len());
        let set_aside = series.extract_if(.., |point| episode.covers(index, point.run));
        ordinary.extend(set_aside.filter(|_| !stands_out));
        let real = episode.evidence >= 0.0;
        match found.iter_mut().find(|earlier| real && earlier.evidence >= 0.0 && earlier.began_with(&episode)) {
            Some(earlier) => earlier.absorb(index, &episode),
            None if stands_out || episode.evidence > WEAK => found.push(episode),
            None => {}
        }
        if !fits_well || series.len() == before {
            break;
        }
    }
    found
}

/// The episode nearest to `window`. If a clean stretch cuts it in two, the later part. The `ordinary` runs are no
/// longer searched, but still show what is usual.
pub fn settle(index: &Index, series: &[Point], ordinary: &[Point], window: Window, bar: Bar) -> Option<Episode> {
    let fit = fit(index, &without_hollow_passes(index, series), window)?;
    if fit.factor + fit.search_cost - bar.log_odds < WEAK {
        return None;
    }
    let inside = members(index, fit.window.scope);
    let within = |point: &Point| inside[point.job as usize] && (fit.window.start..fit.window.end).contains(&point.run);
    let points: Vec<Point> = series.iter().copied().filter(within).collect();
    let mut tallies = tally(index, series, fit.window);
    let usual = usual_rates(&tallies);
    if let Some((lull, resumed)) = lull(index, &without_hollow_passes(index, &points), &usual) {
        let later: Vec<Point> = series.iter().copied().filter(|point| !within(point) || point.run >= lull).collect();
        let earlier: Vec<Point> =
            series.iter().copied().filter(|point| !within(point) || point.run < resumed).collect();
        return settle(index, &later, ordinary, Window { start: resumed, ..fit.window }, bar)
            .filter(|episode| episode.stands_out || episode.evidence >= 0.0)
            .or_else(|| settle(index, &earlier, ordinary, Window { end: lull, ..fit.window }, bar));
    }
    let mut chance_inside = vec![0.0; index.jobs()];
    for &(scope, chance) in &fit.scopes {
        index.scopes.all[scope as usize].jobs.iter().for_each(|&job| chance_inside[job as usize] += chance);
    }
    let log_prior = fit.search_cost - bar.log_odds;
    let repeats = repeats(index, &points);
    let weighed = weighed_runs(index, series, ordinary, fit.window, &points, &repeats);
    let evidence = weigh(index, &weighed, &fit, &points, &usual, bar);
    repeats.iter().for_each(|&run| tallies[index.job[run as usize] as usize].hits_in -= 1);
    let window = Window { end: fit.end.as_ref().map_or(index.at.len() as u32, |&(_, run)| run), ..fit.window };
    let struck =
        |point: &&Point| point.hit && inside[point.job as usize] && (window.start..window.end).contains(&point.run);
    let others = series.iter().filter(|point| inside[point.job as usize]).count() - points.len();
    let margin = if points.len() > others { NEW_NORMAL } else { 0.0 };
    Some(Episode {
        scope: index.scopes.all[fit.window.scope as usize].scope.clone(),
        evidence,
        fits_well: fit.factor + log_prior >= 0.0,
        stands_out: evidence >= margin || (fit.severity > MILD && contrast::log_factor(&tallies) + log_prior >= margin),
        hits: series.iter().filter(struck).map(|point| point.run).collect(),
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
fn lull(index: &Index, points: &[Point], usual: &[f64]) -> Option<(u32, u32)> {
    let (mut whole, mut best) = (f64::NEG_INFINITY, (f64::NEG_INFINITY, 0, 0));
    for (q, miss) in SEVERITIES.into_iter().zip(*MISS) {
        let lifts: Vec<f64> = usual.iter().map(|&rate| lift(q, rate)).collect();
        let (mut total, mut dip, mut from, mut deepest) = (0.0, 0.0, 0, (0.0, 0, 0));
        for (place, point) in points.iter().enumerate() {
            let odds = if point.hit { lifts[point.job as usize] } else { miss };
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
    let length = index.at[points[last].run as usize] - index.at[points[first].run as usize];
    let clear = score - whole > SPLIT + (points.len() as f64).ln() && length as f64 > index.day / 4.0;
    clear.then_some((points[first].run, resumed.run))
}
