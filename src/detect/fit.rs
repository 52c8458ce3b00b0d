//! Sums the model over scopes, onsets and ends around one proposed window.

use rustc_hash::FxHashMap;

use super::bayes::{Baseline, BySeverity, MISS, SEVERITIES, Tally, over_severities};
use super::index::Index;
use super::screen::Window;
use super::signal::Point;
use super::spread::Spread;
use crate::model::stats::log_sum;
use crate::model::{Gap, Time};

/// The prior rate at which regressions end, per day.
const END_RATE: f64 = 0.1;
/// How many scopes get an onset search of their own.
const RIVALS: usize = 8;
/// Terms this far below the best, in log odds, are left out of a sum.
const NEGLIGIBLE: f64 = 18.0;
const ROUNDS: usize = 3;
/// The log odds of having ended at which a stretch is over, and at which it was not over after all. Between the two
/// it stays as it was, so that it does not flap.
const ENDED: f64 = 4.6;
const RESUMED: f64 = -2.3;

/// What the model believes about one stretch of a series.
pub struct Fit {
    pub window: Window,
    /// The likely scopes, with their chances.
    pub scopes: Vec<(u32, f64)>,
    pub onset: Spread,
    /// When it ended, and the first run after that, if the runs show that it has.
    pub end: Option<(Spread, u32)>,
    pub severity: f64,
    /// The log Bayes factor of `window` alone.
    pub factor: f64,
    /// The log of the prior mass of the scopes and times that fit about as well: the price of having searched.
    pub search_cost: f64,
}

/// One place where a window could start or end.
#[derive(Clone, Copy)]
struct Edge {
    /// The first run after it.
    run: u32,
    from: Time,
    to: Time,
    /// The log Bayes factor of the window that stops here.
    factor: f64,
    /// Log prior plus `factor`.
    score: f64,
}

/// A scope, which also stands for those that differ only in jobs without this test.
struct Rival {
    scope: u32,
    log_prior: f64,
    starts: Vec<Edge>,
    score: f64,
}

pub fn members(index: &Index, scope: u32) -> Vec<bool> {
    let mut inside = vec![false; index.jobs()];
    index.scopes.all[scope as usize].jobs.iter().for_each(|&job| inside[job as usize] = true);
    inside
}

pub fn tally(index: &Index, series: &[Point], window: Window) -> Vec<Tally> {
    let inside = members(index, window.scope);
    let mut tallies = vec![Tally::default(); index.jobs()];
    for point in series {
        let within = inside[point.job as usize] && (window.start..window.end).contains(&point.run);
        tallies[point.job as usize].add(within, point.hit);
    }
    tallies
}

/// Improves the end, the scope and the start in turn until they settle.
pub fn fit(index: &Index, series: &[Point], mut window: Window) -> Option<Fit> {
    let search = Search { index, series, baseline: Baseline::new(&tally(index, series, window)) };
    let mut rivals = vec![];
    for _ in 0..ROUNDS {
        let before = window;
        window.end = likeliest_end(index, &search.ends(window))?;
        rivals = search.rivals(window);
        let best = rivals.first()?;
        (window.scope, window.start) = (best.scope, best_of(&best.starts)?.run);
        if window == before {
            break;
        }
    }
    let ends = search.ends(window);
    let tallies = tally(index, series, window);
    let factors =
        sum(tallies.iter().enumerate().map(|(job, t)| search.baseline.factor(job as u32, t.hits_in, t.misses_in)));
    let factor = over_severities(&factors);

    let over_starts = log_sum(&rivals.iter().map(|rival| rival.score).collect::<Vec<_>>());
    let over_ends = total(&ends);
    let is_over = is_over(index, &ends);
    let ended: Vec<Edge> = ends.into_iter().filter(|edge| (edge.run as usize) < index.at.len()).collect();
    let onset = rivals.iter().flat_map(|rival| gaps(&rival.starts, over_starts - rival.log_prior));
    let weights = factors.map(|log| (log - log_sum(&factors)).exp());
    Some(Fit {
        window,
        scopes: rivals.iter().map(|rival| (rival.scope, (rival.score - over_starts).exp())).collect(),
        onset: Spread::new(&onset.collect::<Vec<_>>()),
        end: best_of(&ended)
            .filter(|_| is_over)
            .map(|best| (Spread::new(&gaps(&ended, total(&ended)).collect::<Vec<_>>()), best.run)),
        severity: weights.iter().zip(SEVERITIES).map(|(weight, q)| weight * q).sum(),
        factor,
        search_cost: (over_starts + over_ends - 2.0 * factor).min(0.0),
    })
}

fn sum(parts: impl Iterator<Item = BySeverity>) -> BySeverity {
    parts.fold(BySeverity::default(), |total, part| std::array::from_fn(|q| total[q] + part[q]))
}

fn total(edges: &[Edge]) -> f64 {
    log_sum(&edges.iter().map(|edge| edge.score).collect::<Vec<_>>())
}

fn best_of(edges: &[Edge]) -> Option<&Edge> {
    edges.iter().max_by(|a, b| a.score.total_cmp(&b.score))
}

/// "It has ended" is judged as a whole against "it goes on", since its chance is spread over many edges.
fn likeliest_end(index: &Index, ends: &[Edge]) -> Option<u32> {
    match ends.split_last()? {
        (last, ended) if last.run as usize == index.at.len() && total(ended) > last.score => best_of(ended),
        (last, _) if last.run as usize == index.at.len() => Some(last),
        _ => best_of(ends),
    }
    .map(|edge| edge.run)
}

/// Follows the odds of "it has ended" against "it goes on" from run to run.
fn is_over(index: &Index, ends: &[Edge]) -> bool {
    let (mut ended, mut over) = (f64::NEG_INFINITY, false);
    for edge in ends {
        over = ended - edge.factor > if over { RESUMED } else { ENDED };
        ended = log_sum(&[ended, edge.score]);
    }
    over || ends.last().is_some_and(|last| (last.run as usize) < index.at.len())
}

fn gaps(edges: &[Edge], log_total: f64) -> impl Iterator<Item = Gap> {
    edges.iter().map(move |edge| Gap { from: edge.from, to: edge.to, chance: (edge.score - log_total).exp() })
}

struct Search<'a> {
    index: &'a Index<'a>,
    series: &'a [Point],
    baseline: Baseline,
}

impl Search<'_> {
    fn place(&self, run: u32) -> usize {
        self.series.partition_point(|point| point.run < run)
    }

    /// Grows a window one point at a time, and calls `edge(last point in it, next point, log Bayes factor)` wherever
    /// it could stop with a factor that is not negligible.
    fn sweep<'p>(
        &self,
        scope: u32,
        points: impl Iterator<Item = &'p Point>,
        mut edge: impl FnMut(u32, Option<u32>, f64),
    ) {
        let inside = members(self.index, scope);
        let mut points = points.filter(|point| inside[point.job as usize]).peekable();
        let mut hits = vec![0; self.index.jobs()];
        let (mut factors, mut best, miss) = (BySeverity::default(), f64::NEG_INFINITY, *MISS);
        while let Some(point) = points.next() {
            hits[point.job as usize] += u32::from(point.hit);
            let step = if point.hit { self.baseline.step(point.job, hits[point.job as usize]) } else { miss };
            factors = std::array::from_fn(|q| factors[q] + step[q]);
            let next = points.peek().map(|next| next.run);
            let top = factors.iter().fold(f64::NEG_INFINITY, |top, &factor| if factor > top { factor } else { top });
            if top < best - 2.0 * NEGLIGIBLE {
                break;
            }
            let at = |run: u32| self.index.at[run as usize];
            if top > best - NEGLIGIBLE && next.is_none_or(|next| at(next) != at(point.run)) {
                best = best.max(top);
                edge(point.run, next, over_severities(&factors));
            }
        }
    }

    fn edge(&self, from: Time, to: Time, log_rate: f64, factor: f64) -> Edge {
        let score = factor + log_rate + ((to - from) as f64 / self.index.day).ln();
        Edge { run: self.index.first_run_from(to), from, to, factor, score }
    }

    fn starts(&self, scope: u32, end: u32) -> Vec<Edge> {
        let at = |run: u32| self.index.at[run as usize];
        let mut edges = vec![];
        self.sweep(scope, self.series[..self.place(end)].iter().rev(), |first, earlier, factor| {
            // With no earlier run, it began at some time before the history did.
            let from = earlier.map_or(at(first) - self.index.day.ceil() as i64, at);
            edges.push(self.edge(from, at(first), 0.0, factor));
        });
        edges
    }

    /// In order of time. "It goes on", unless negligible, comes last and has the history's length as its `run`.
    fn ends(&self, window: Window) -> Vec<Edge> {
        let at = |run: u32| self.index.at[run as usize];
        let mut edges = vec![];
        self.sweep(window.scope, self.series[self.place(window.start)..].iter(), |last, later, factor| {
            edges.push(match later {
                Some(later) => self.edge(at(last), at(later), END_RATE.ln(), factor),
                None => Edge { run: self.index.at.len() as u32, from: at(last), to: at(last), factor, score: factor },
            });
        });
        edges
    }

    /// The scopes that fit the window's times best, each then scored over all its own starts. Best first.
    fn rivals(&self, window: Window) -> Vec<Rival> {
        let scopes = &self.index.scopes;
        let mut counts = vec![None::<(u32, u32)>; self.index.jobs()];
        for point in self.series {
            let (hits, misses) = counts[point.job as usize].get_or_insert_default();
            if (window.start..window.end).contains(&point.run) {
                *if point.hit { hits } else { misses } += 1;
            }
        }
        let mut sums = vec![(0u64, BySeverity::default()); scopes.all.len()];
        for (job, (hits, misses)) in counts.iter().enumerate().filter_map(|(job, counts)| Some((job, (*counts)?))) {
            let factor = self.baseline.factor(job as u32, hits, misses);
            let mark = twox_hash::XxHash3_64::oneshot(&(job as u32).to_le_bytes());
            for &scope in &scopes.of_job[job] {
                let (marks, factors) = &mut sums[scope as usize];
                *marks ^= mark;
                *factors = std::array::from_fn(|q| factors[q] + factor[q]);
            }
        }
        let log_prior = |scope: u32| scopes.all[scope as usize].log_prior;
        let top = |factors: &BySeverity| factors.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let floor = sums.iter().map(|(_, factors)| top(factors)).fold(f64::NEG_INFINITY, f64::max) - NEGLIGIBLE;
        let mut alike: FxHashMap<u64, (u32, f64)> = FxHashMap::default();
        for (scope, (marks, _)) in
            (0u32..).zip(&sums).filter(|(_, (marks, factors))| *marks != 0 && top(factors) > floor)
        {
            let (likeliest, prior) = alike.entry(*marks).or_insert((scope, 0.0));
            *prior += log_prior(scope).exp();
            if log_prior(scope) > log_prior(*likeliest) {
                *likeliest = scope;
            }
        }
        let mut rivals: Vec<Rival> = (alike.into_values())
            .map(|(scope, prior)| Rival {
                scope,
                log_prior: prior.ln(),
                starts: vec![],
                score: prior.ln() + over_severities(&sums[scope as usize].1),
            })
            .collect();
        let rank =
            |rivals: &mut Vec<Rival>| rivals.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.scope.cmp(&b.scope)));
        rank(&mut rivals);
        rivals.truncate(RIVALS);
        for rival in &mut rivals {
            rival.starts = self.starts(rival.scope, window.end);
            rival.score = rival.log_prior + total(&rival.starts);
        }
        rank(&mut rivals);
        rivals
    }
}
