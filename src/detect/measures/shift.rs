//! One change in one measure, with the scope, the onset and the end that the shared search gives its hits.

use std::cmp::Reverse;
use std::ops::Range;

use super::profile::{Candidate, Profile, Side};
use crate::detect::index::Index;
use crate::detect::index::run_set::singly;
use crate::detect::index::series::{Counted, Series};
use crate::detect::math::time_distribution::TimeDistribution;
use crate::detect::params::episode::WEAK_EVIDENCE;
use crate::detect::params::evidence::{FEWEST_HITS, FEWEST_PULL_REQUESTS, TOO_FEW_HITS};
use crate::detect::params::measures::{
    BRIEF_ODDS, BRIEF_RUNS, BRIEF_TAIL_RUNS, FEW_RUNS, MINOR_PART, NEAR_RUNS, NEWEST_STEP_ODDS, NEWS_FOR,
    RUNS_OF_A_LEVEL, RUNS_OF_NOISE, TAIL_ODDS,
};
use crate::detect::search::episode::Episode;
use crate::detect::search::evidence::repeats;
use crate::detect::search::fit::{Fit, end_after, fit};
use crate::detect::search::screen::Window;
use crate::model::stats::quantile;
use crate::model::{Gap, JobIndex, RunIndex};

/// A measure around one moment, in all its jobs.
#[derive(Clone)]
pub struct Framed {
    pub sides: Vec<Side>,
    pub series: Series,
    pub is_tail: bool,
}

pub struct Shift {
    pub framed: Framed,
    pub episode: Episode,
    pub is_worse: bool,
}

impl Profile<'_> {
    /// Its changes for the worse, and its recent ones for the better that end none of those.
    pub fn shifts(&mut self, index: &Index) -> Vec<Shift> {
        let (worse, better): (Vec<_>, Vec<_>) = self.candidates(index).into_iter().partition(|it| it.odds > 0.0);
        let is_news =
            |it: &Candidate| index.history.as_of - index.at[it.start] <= NEWS_FOR && !index.history.presubmits;
        let mut found: Vec<Shift> = vec![];
        for candidate in worse.into_iter().chain(better.into_iter().filter(is_news)) {
            let Some(shift) = self.shift(index, &candidate) else { continue };
            for side in &self.inside(&shift.framed, &shift.episode) {
                let track = &mut self.tracks[side.track];
                let end = shift.episode.recovery.as_ref().map(|_| track.place(shift.episode.window.end));
                track.taken.extend([side.before.end].into_iter().chain(end));
            }
            let is_end_of = |rise: &Shift| {
                let [end, start] =
                    [rise.episode.recovery.as_ref(), Some(&shift.episode.onset)].map(|it| it?.interval());
                end.zip(start).is_some_and(|(end, start)| end.overlaps(start))
            };
            if shift.is_worse || (shift.episode.recovery.is_none() && !found.iter().any(is_end_of)) {
                found.push(shift);
            }
        }
        self.tracks.iter_mut().for_each(|track| track.taken.clear());
        self.joined(index, found)
    }

    /// One job may show by itself what all show together, and date it a little otherwise. Such shifts are one.
    fn joined(&self, index: &Index, mut shifts: Vec<Shift>) -> Vec<Shift> {
        shifts.sort_by_cached_key(|shift| Reverse(shift.episode.inside.iter().count()));
        let mut kept: Vec<Shift> = vec![];
        for shift in shifts {
            let own = self.inside(&shift.framed, &shift.episode);
            let Some(whole) = kept.iter_mut().find(|whole| self.is_part_of(whole, &shift, &own)) else {
                kept.push(shift);
                continue;
            };
            let known = self.inside(&whole.framed, &whole.episode);
            for side in own.into_iter().filter(|side| known.iter().all(|it| it.track != side.track)) {
                let job = self.tracks[side.track].job;
                whole.framed.series.remove(singly(&index.runs_of_job[job]));
                whole.framed.series.extend(&shift.framed.series, singly(&index.runs_of_job[job]));
                whole.episode.usual[job] = shift.episode.usual[job];
                whole.framed.sides.retain(|it| it.track != side.track);
                whole.framed.sides.push(side);
            }
            whole.episode.absorb(index, &shift.episode);
            whole.episode.evidence = whole.episode.evidence.max(shift.episode.evidence);
        }
        kept
    }

    /// Whether `part`, which has these `sides`, began with `whole`, or is no step beyond its jobs' runs since then.
    fn is_part_of(&self, whole: &Shift, part: &Shift, sides: &[Side]) -> bool {
        let (ours, theirs) = (&whole.episode, &part.episode);
        let since = |side: &Side| {
            let from = self.tracks[side.track].place(ours.window.start).clamp(side.before.start, side.before.end);
            Side { before: from..side.before.end, ..side.clone() }
        };
        let is_no_step = || {
            ours.window.range().contains(&theirs.window.start)
                && theirs.inside.iter().all(|job| ours.inside.has(job))
                && self
                    .odds(&Vec::from_iter(sides.iter().map(since)), &theirs.window.range(), part.framed.is_tail, &[])
                    .abs()
                    < NEWEST_STEP_ODDS
        };
        self.tracks.len() > 1
            && whole.is_worse == part.is_worse
            && (ours.recovery.is_none() || theirs.recovery.is_some())
            && (ours.began_with(theirs) || is_no_step())
    }

    pub fn framed(&self, index: &Index, candidate: &Candidate) -> Framed {
        let sides = self.sides(index, candidate);
        Framed { series: self.series(index, &sides, candidate), is_tail: candidate.is_tail, sides }
    }

    /// The sides that are in the episode's scope.
    pub fn inside(&self, framed: &Framed, episode: &Episode) -> Vec<Side> {
        framed.sides.iter().filter(|side| episode.inside.has(self.tracks[side.track].job)).cloned().collect()
    }

    fn shift(&self, index: &Index, candidate: &Candidate) -> Option<Shift> {
        let (measure, is_worse, is_tail) = (self.measure, candidate.odds > 0.0, candidate.is_tail);
        let framed = self.framed(index, candidate);
        let own = framed.sides.iter().find(|side| Some(self.tracks[side.track].job) == candidate.job);
        if framed.sides.is_empty() || own.is_some() != candidate.job.is_some() {
            return None;
        }
        let mut episode = self.episode(index, &framed, candidate, own);
        let (sides, runs) =
            (self.inside(&framed, &episode), candidate.start..episode.window.end.min(candidate.within.end));
        let [before, after] = self.levels(&sides, &runs, is_tail);
        let (low, high) = if is_worse { (&before, &after) } else { (&after, &before) };
        measure.moved(low, high, is_tail, 1.0)?;

        let repeats = repeats(index, &Vec::from_iter(framed.series.points(index, episode.runs())));
        let odds = self.odds(&sides, &runs, is_tail, &repeats) * candidate.odds.signum();
        let is_brief = episode.recovery.is_some()
            && framed.series.counts(episode.runs()).runs < if is_tail { BRIEF_TAIL_RUNS } else { BRIEF_RUNS };
        let doubt = if is_tail { TAIL_ODDS } else { 0.0 } + if is_brief { BRIEF_ODDS } else { 0.0 };
        episode.evidence = odds + index.scopes.all[episode.window.scope as usize].log_prior - measure.threshold - doubt;
        let needed = if index.history.presubmits { FEWEST_PULL_REQUESTS } else { FEWEST_HITS };
        let edges = quantile(&mut low.clone(), 0.95).zip(quantile(&mut high.clone(), 0.05));
        let is_within_noise =
            after.len() < FEW_RUNS && edges.is_none_or(|(low, high)| !measure.is_beyond(low, high, MINOR_PART));
        let is_too_short = is_tail && after.len() < RUNS_OF_NOISE;
        if is_within_noise || is_too_short || episode.hits.len() < repeats.len() + needed as usize {
            episode.evidence = episode.evidence.min(TOO_FEW_HITS);
        }
        (episode.evidence > WEAK_EVIDENCE && !episode.hits.is_empty()).then_some(Shift { framed, episode, is_worse })
    }

    /// Hits say less than values do. So where the fit strays from the candidate, the candidate's moment and job stand.
    fn episode(&self, index: &Index, framed: &Framed, candidate: &Candidate, own: Option<&Side>) -> Episode {
        let size = |scope: &u32| index.scopes.all[*scope as usize].jobs.len();
        let smallest = |job: JobIndex| index.scopes.of_job[job].iter().copied().min_by_key(size);
        let scope = candidate.job.and_then(smallest).unwrap_or_else(|| index.scopes.everything());
        let (given, series) = (Window { scope, start: candidate.start, end: index.end() }, &framed.series);
        let first_level = own.map(|side| self.after(side, &given.range())).zip(own);
        let end = first_level.and_then(|(places, side)| self.tracks[side.track].runs.get(places.end).copied());
        let trusted = Counted::new(index, series.clone()).without(index, series.misses_cut_short(index));
        let is_near = |fit: &Fit| {
            let between = candidate.start.min(fit.window.start)..candidate.start.max(fit.window.start);
            let is_close = |side: &Side| self.values_in(side, &between) <= NEAR_RUNS;
            let at = index.at[candidate.start];
            candidate.job.is_none_or(|job| index.jobs_in(fit.window.scope).has(job))
                && (own.is_some_and(is_close)
                    || fit.onset.interval().is_some_and(|it| it.earliest < at && at <= it.latest))
                || (own.is_none() && framed.sides.iter().all(is_close))
        };
        let proposed = Window { end: end.unwrap_or(candidate.within.end), ..given };
        let fit = fit(index, &trusted, proposed, f64::NEG_INFINITY).filter(is_near);
        let window = fit.as_ref().map_or(given, |fit| fit.window);
        let inside = series.within(index, index.jobs_in(window.scope).runs.words(index.all_runs()));
        let (onset, end) = match fit {
            Some(fit) => (fit.onset, fit.end),
            None => (gap_before(index, &inside, window.start), end_after(index, &inside, window.start)),
        };
        let end = end.or_else(|| self.end_by_steps(index, framed, &inside));
        let (recovery, end) = end.filter(|&(_, end)| end > window.start).unzip();
        let (window, scope) =
            (Window { end: end.unwrap_or(index.end()), ..window }, &index.scopes.all[window.scope as usize]);
        Episode {
            onset,
            recovery,
            ..Episode::given(index, &Counted::new(index, inside), scope.scope.clone(), window, 0.0)
        }
    }

    fn values_in(&self, side: &Side, runs: &Range<RunIndex>) -> usize {
        self.tracks[side.track].place(runs.end) - self.tracks[side.track].place(runs.start)
    }

    /// If every job came back and then changed again, the end is after the last hit, however few runs lie between.
    fn end_by_steps(&self, index: &Index, framed: &Framed, inside: &Series) -> Option<(TimeDistribution, RunIndex)> {
        let tracks = framed.sides.iter().map(|side| (&self.tracks[side.track], side.before.end));
        let mut counted =
            tracks.filter(|(track, split)| track.runs.get(*split).is_some_and(|&it| inside.runs.contains(it)));
        let last_hit = inside.hits.words().flatten().next_back()?;
        let end = inside.runs.words().flatten().find(|&run| run > last_hit)?;
        let is_cut = counted.all(|(track, _)| track.runs.last().is_some_and(|&last| !inside.runs.contains(last)));
        is_cut.then(|| (gap_before(index, inside, end), end))
    }

    /// The first values since the episode ended.
    pub fn recovered(&self, sides: &[Side], framed: &Framed, episode: &Episode) -> Vec<f64> {
        let common = self.common_level(sides, &episode.window.range());
        let later = |side: &Side| {
            let (track, scale) = (&self.tracks[side.track], common(side));
            let places = (track.place(episode.window.end)..track.runs.len()).take(RUNS_OF_A_LEVEL);
            places
                .filter(|&place| framed.series.runs.contains(track.runs[place]))
                .map(move |place| track.values[place] * scale)
        };
        sides.iter().flat_map(later).collect()
    }
}

/// The time from the series' last run of older code up to `run`.
fn gap_before(index: &Index, series: &Series, run: RunIndex) -> TimeDistribution {
    let to = index.at[run];
    let from = series.runs.words().flatten().map(|run| index.at[run]).take_while(|&at| at < to).last();
    TimeDistribution::new(&[Gap { from: from.unwrap_or(to - 1), to, chance: 1.0 }])
}
