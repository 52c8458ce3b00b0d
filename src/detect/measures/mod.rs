//! Changes in numbers. A *measure* is one metric of one test, and a test's duration is one such metric.
//!
//! `steps` finds where one job's values change. `profile` holds all jobs against such a moment, and makes hits of the values
//! beyond a cut. `shift` gives those hits to the search that failures get, for the scope, the onset and the end.
//! `together` gathers the shifts with one cause, and `tell` makes a finding of them.

mod profile;
mod shift;
mod shortlist;
mod steps;
pub mod tell;
#[cfg(test)]
mod tests;
mod together;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::profile::{Candidate, Profile};
use self::tell::Member;
use super::describe::age;
use super::index::Index;
use super::params::measures::{ADDED_MEASURES, BASE_ODDS, DURATION_ODDS, MINOR_PART};
use super::params::numeric::HASHED_READINGS;
use super::search::evidence::by_sensitivity;
use crate::model::metric::{DURATION, label};
use crate::model::{Announcement, DetectSettings, Finding, History, MetricRule, Reading, Statistic};

pub struct Measure<'a> {
    test: &'a str,
    metric: &'a str,
    /// Other tests with the very same readings.
    copies: Vec<&'a str>,
    readings: &'a [Reading],
    rule: Arc<MetricRule>,
    /// The odds that a change needs to be an incident.
    threshold: f64,
}

impl Measure<'_> {
    /// The reading's value, with the sign that makes a higher one worse.
    fn badness(&self, reading: &Reading) -> f64 {
        f64::from(reading.value) * self.rule.sign()
    }

    /// Whether `high` is worse than `low` by this `part` of the smallest share that counts, and by the whole floor.
    fn is_beyond(&self, low: f64, high: f64, part: f64) -> bool {
        // Readings are rounded, and a change of just the smallest size counts.
        high > low && (high - low) * (1.0 + 1e-5) >= self.rule.floor.max(part * self.rule.min_change * low.abs())
    }

    /// Tests' durations have tails that come and go with the machines' load.
    fn has_tail(&self) -> bool {
        self.metric != DURATION
    }

    fn varies(&self) -> bool {
        let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
        self.readings.iter().map(|reading| self.badness(reading)).any(|value| {
            (least, most) = (least.min(value), most.max(value));
            self.is_beyond(least, most, MINOR_PART)
        })
    }
}

/// A history's durations and its other metrics. Each kind has its own threshold, so that thousands of timed tests do not
/// blunt the search of a few metrics.
pub struct Measures<'a>([Vec<Measure<'a>>; 2]);

impl<'a> Measures<'a> {
    pub fn of(history: &'a History, settings: &DetectSettings) -> Measures<'a> {
        let mut rules = FxHashMap::default();
        let mut measure = |test: &'a String, metric: &'a str, readings: &'a [Reading]| {
            let rule = rules.entry(metric).or_insert_with(|| Arc::new(settings.metrics.of(metric))).clone();
            Measure { test, metric, copies: vec![], readings, rule, threshold: 0.0 }
        };
        let timed = history.tests.iter().zip(&history.timings).filter(|(_, readings)| !readings.is_empty());
        let timed = Vec::from_iter(timed.map(|(test, readings)| measure(test, DURATION, readings)));
        let others = Vec::from_iter(history.metrics.iter().map(|it| measure(&it.test, &it.metric, &it.readings)));
        Measures([(timed, DURATION_ODDS), (others, 0.0)].map(|(all, more)| {
            let mut all = without_copies(all);
            let searched = all.par_iter().filter(|it| it.varies()).count() + ADDED_MEASURES;
            let threshold = BASE_ODDS + more + (searched as f64).ln() + by_sensitivity(settings);
            all.iter_mut().for_each(|measure| measure.threshold = threshold);
            all
        }))
    }

    /// The changes for the worse, and the recent ones for the better.
    pub fn search(&'a self, index: &Index) -> (Vec<Finding>, Vec<Finding>) {
        let chosen = Vec::from_iter(self.0.iter().flat_map(|all| shortlist::shortlist(index, all)));
        let search = |measure| {
            let mut profile = Profile::new(index, measure);
            let shifts = profile.shifts(index);
            let matters = !shifts.is_empty() || profile.tracks.iter().any(|track| !track.steps.minor.is_empty());
            matters.then(|| (Arc::new(profile), shifts))
        };
        let found: Vec<_> = chosen.into_par_iter().with_max_len(4).filter_map(search).collect();
        let profiles = Vec::from_iter(found.iter().map(|(profile, _)| profile.clone()));
        let shifts = found.into_iter().flat_map(|(profile, all)| all.into_iter().map(move |it| (profile.clone(), it)));
        let finding = |mut group: together::Together<'a>| {
            if group.is_worse && group.episode.evidence >= 0.0 {
                group.add_minor(index, &profiles);
            }
            let own = (&group.episode, &group.members[0].framed.series);
            let (mut finding, is_large) = tell::finding(index, &group.members, own, group.is_worse);
            age::discount(&mut finding, index.history.as_of);
            is_large.then_some((finding, group.is_worse))
        };
        let groups = together::gather(index, shifts.collect()).into_par_iter().with_max_len(1);
        let (worse, better): (Vec<_>, Vec<_>) = groups.filter_map(finding).partition(|&(_, is_worse)| is_worse);
        let better = better.into_iter().map(|it| it.0).filter(Finding::is_incident);
        (worse.into_iter().map(|it| it.0).collect(), better.collect())
    }

    /// The measures of an announced incident around its onset, whether or not it would be found. Its lead is first.
    pub fn members(&'a self, index: &Index, told: &Announcement) -> Vec<Member<'a>> {
        let Some(start) = told.onset.map(|it| index.first_run_from(it.estimate)).filter(|&it| it < index.end()) else {
            return vec![];
        };
        let labels = FxHashSet::from_iter(told.tests.iter().map(String::as_str));
        let has = |measure: &Measure, is_wanted: &dyn Fn(&str) -> bool| {
            [&measure.test].into_iter().chain(&measure.copies).any(|test| is_wanted(&label(test, measure.metric)))
        };
        let lead_has_tail = told.lead.metric.as_ref().is_some_and(|it| it.statistic != Statistic::Median);
        let member = |measure: &'a Measure<'a>| {
            let (profile, is_tail) = (Profile::new(index, measure), lead_has_tail && measure.has_tail());
            let framed =
                profile.framed(index, &Candidate { start, odds: 1.0, is_tail, job: None, within: index.all_runs() });
            Member { profile: Arc::new(profile), framed, is_firm: has(measure, &|it| it == told.lead.id()) }
        };
        let mut all =
            Vec::from_iter(self.0.iter().flatten().filter(|it| has(it, &|it| labels.contains(it))).map(member));
        all.sort_by_key(|member| !member.is_firm);
        all
    }
}

/// Of the measures of one metric with the very same readings, the first stands for the others.
fn without_copies(all: Vec<Measure>) -> Vec<Measure> {
    /// Equal if all readings are, but hashed by a few.
    #[derive(PartialEq)]
    struct Readings<'a>(&'a str, &'a [Reading]);
    impl Eq for Readings<'_> {}
    impl Hash for Readings<'_> {
        fn hash<H: Hasher>(&self, state: &mut H) {
            let sample = self.1.iter().step_by(self.1.len().div_ceil(HASHED_READINGS).max(1));
            sample.for_each(|reading| (reading.run, reading.value.to_bits()).hash(state));
        }
    }
    let (mut kept, mut places) = (Vec::<Measure>::new(), FxHashMap::default());
    for measure in all {
        let place = *places.entry(Readings(measure.metric, measure.readings)).or_insert(kept.len());
        match kept.get_mut(place) {
            Some(first) => first.copies.push(measure.test),
            None => kept.push(measure),
        }
    }
    kept
}
