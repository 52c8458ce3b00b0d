//! Weighs every place where a window could start, or end, by growing it one run at a time.

use std::array::from_fn;

use super::screen::Window;
use crate::detect::index::Index;
use crate::detect::index::run_set::Word;
use crate::detect::index::series::Series;
use crate::detect::math::bayes::{BySeverity, MISS, top};
use crate::detect::math::window_factors::WindowFactors;
use crate::detect::params::fit::END_RATE;
use crate::detect::params::math::SEVERITIES;
use crate::detect::params::numeric::{HEADROOM, NEGLIGIBLE, TOO_SMALL};
use crate::model::{Gap, RunIndex, Time};

/// One gap between runs, where a window could start or end. A gap of no length means that it has not ended.
#[derive(Clone, Copy)]
pub struct Edge {
    pub from: Time,
    pub to: Time,
    /// The Bayes factor of the window that stops here.
    pub factor: f64,
    /// The prior times `factor`.
    pub mass: f64,
}

impl Edge {
    pub fn goes_on(&self) -> bool {
        self.from == self.to
    }
}

/// The edges that are not negligible, nearest first. Their figures are in units of `exp(log_scale)`.
pub struct Edges {
    pub all: Vec<Edge>,
    log_scale: f64,
}

impl Edges {
    pub fn log_total(&self) -> f64 {
        self.log_scale + mass(&self.all).ln()
    }

    fn rescale(&mut self, log_scale: f64) {
        let shrink = (self.log_scale - log_scale).exp();
        self.all.retain_mut(|edge| {
            (edge.factor, edge.mass) = (edge.factor * shrink, edge.mass * shrink);
            edge.mass > 0.0
        });
        self.log_scale = log_scale;
    }
}

pub fn mass(edges: &[Edge]) -> f64 {
    edges.iter().map(|edge| edge.mass).sum()
}

pub fn likeliest(edges: &[Edge]) -> Option<&Edge> {
    edges.iter().max_by(|a, b| a.mass.total_cmp(&b.mass))
}

/// The edges as gaps whose chances add up to `total`.
pub fn gaps(edges: &[Edge], total: f64) -> impl Iterator<Item = Gap> {
    let share = total / mass(edges);
    edges.iter().map(move |edge| Gap { from: edge.from, to: edge.to, chance: edge.mass * share })
}

/// Grows windows over one series.
pub struct Sweep<'a> {
    pub index: &'a Index<'a>,
    pub series: &'a Series,
    pub window_factors: &'a WindowFactors,
}

impl Sweep<'_> {
    /// Every start for a window that ends at `end`.
    pub fn starts(&self, scope: u32, end: RunIndex) -> Edges {
        let (index, day) = (self.index, self.index.day);
        self.sweep(
            Window { scope, start: RunIndex::FIRST, end }.runs(index).rev(),
            Word::next_back,
            |first, earlier| {
                // With no earlier run, it began at some time before the history did.
                let from = earlier.unwrap_or(first - day.ceil() as i64);
                (from, first, (first - from) as f64 / day)
            },
        )
    }

    /// Every end for a window that starts at `start`.
    pub fn ends(&self, scope: u32, start: RunIndex) -> Edges {
        let index = self.index;
        self.sweep(Window { scope, start, end: index.end() }.runs(index), Word::next, |last, later| match later {
            Some(later) => (last, later, END_RATE * (later - last) as f64 / index.day),
            None => (last, last, 1.0),
        })
    }

    /// `take` gives a word's runs in the order of `words`. `gap` turns the times of a window's outermost run and of
    /// the next into an edge's ends and its prior.
    fn sweep(
        &self,
        words: impl Iterator<Item = Word>,
        take: impl Fn(&mut Word) -> Option<RunIndex>,
        gap: impl Fn(Time, Option<Time>) -> (Time, Time, f64),
    ) -> Edges {
        let (index, series) = (self.index, self.series);
        let moment_of = |run: RunIndex| index.moments[index.moment[run] as usize].clone();
        let mut words = words.map(|word| series.runs.keep(word)).filter(|word| word.bits != 0);
        let mut word = Word { place: 0, bits: 0 };
        let mut edges = Edges { all: vec![], log_scale: f64::NEG_INFINITY };
        let mut hits = self.index.per_job(0);
        let (mut logs, mut best, miss) = (BySeverity::default(), f64::NEG_INFINITY, *MISS);
        // `missed` counts the misses not yet added to `logs`. `factors` is `exp(logs)`, if the last run made an edge.
        let (mut missed, mut factors) = (0u32, None::<BySeverity>);
        let mut advance = |word: &mut Word| {
            if word.bits == 0 {
                *word = words.next()?;
            }
            take(word)
        };
        let (mut next, mut at, mut moment) = (advance(&mut word), Time::default(), RunIndex::FIRST..RunIndex::FIRST);
        while let Some(run) = next {
            if !moment.contains(&run) {
                (at, moment) = moment_of(run);
            }
            let hit = series.hits.contains(run);
            // No edge lies within a moment, so a whole word of misses in one moment is counted at once.
            let is_within = moment.start.raw() <= word.place * 64 && word.place * 64 + 64 <= moment.end.raw();
            if is_within && !hit && series.hits.keep(word).bits == 0 {
                missed += word.size();
                word.bits = 0;
            }
            next = advance(&mut word);
            let can_stop = next.is_none_or(|next| !moment.contains(&next));
            missed += u32::from(!hit);
            if !hit && !can_stop {
                continue;
            }
            let after_one_miss = factors.take().filter(|_| missed == 1 && !hit);
            logs = from_fn(|q| logs[q] + f64::from(missed) * miss[q]);
            missed = 0;
            let mut highest = top(&logs);
            if highest < best - 2.0 * NEGLIGIBLE {
                break;
            }
            if hit {
                let job = index.job[run];
                hits[job] += 1;
                let step = self.window_factors.step(job, hits[job]);
                logs = from_fn(|q| logs[q] + step[q]);
                highest = top(&logs);
            }
            if can_stop && highest > best - NEGLIGIBLE {
                best = best.max(highest);
                if highest > edges.log_scale + HEADROOM {
                    edges.rescale(highest);
                }
                let now = factors.insert(match after_one_miss {
                    Some(factors) => from_fn(|q| factors[q] * (1.0 - SEVERITIES[q])),
                    None => {
                        from_fn(|q| if logs[q] > highest - TOO_SMALL { (logs[q] - edges.log_scale).exp() } else { 0.0 })
                    }
                });
                let factor = now.iter().sum::<f64>() / SEVERITIES.len() as f64;
                let (from, to, prior) = gap(at, next.map(|next| moment_of(next).0));
                edges.all.push(Edge { from, to, factor, mass: factor * prior });
            }
        }
        edges
    }
}
