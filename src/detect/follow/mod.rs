//! Stage 7: holds the findings against what was announced. An announced incident leaves the list only by recovering or
//! by being withdrawn, and it takes more evidence to change its story than to keep it.

mod new_messages;
mod parts;
mod story;
mod today;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use self::today::{Sequel, Today};
use super::index::Index;
use super::index::signal::Signal;
use super::measures::Measures;
use super::params::follow::{FOLLOWED_FOR, OLD_NEWS_EVIDENCE};
use super::symptom::Symptom;
use crate::facts::same_incident::{Announced, Candidates};
use crate::model::{DetectSettings, Finding, Kind};

/// What an announced incident can be a symptom of.
pub struct Symptoms<'a> {
    /// Failing tests first.
    pub searched: &'a [Symptom<'a>],
    pub measures: &'a Measures<'a>,
    pub steps: &'a Signal,
    pub settings: &'a DetectSettings,
}

impl<'a> Symptoms<'a> {
    fn index(&self) -> &'a Index<'a> {
        self.searched[0].index
    }
}

/// The `found` findings, corrected by what was `announced`, and a finding for each announced incident that they lack.
pub fn follow(symptoms: &Symptoms, found: Vec<Finding>, announced: &[Announced]) -> Vec<Finding> {
    let history = symptoms.index().history;
    let is_own = |it: &&Announced| {
        (it.fingerprint.release, it.told.presubmits) == (history.release.as_deref(), history.presubmits)
            && it.told.as_of <= history.as_of
            && it.told.kind != Kind::BelowBaseline
            && (!it.told.kind.is_measured() || !history.timings.is_empty() || !history.metrics.is_empty())
    };
    let announced = Vec::from_iter(announced.iter().filter(is_own));
    if announced.is_empty() {
        return parts::fold(history, found, &[]);
    }
    let mut found = replace(symptoms, found, &announced);
    let (today, candidates) = (Today { symptoms, found: &found }, Candidates::new(&found));
    let leads =
        FxHashSet::from_iter(announced.iter().filter(|it| !it.told.state.is_over()).map(|it| it.told.lead.id()));
    let teller = |it: &&Announced| today.teller(it, &it.among(&candidates), |test| leads.contains(test));
    let mut lost = vec![];
    for (&it, teller) in announced.iter().zip(announced.par_iter().map(teller).collect::<Vec<_>>()) {
        match teller {
            Some(place) => found[place].carries_on.push(it.id.into()),
            None => lost.push(it),
        }
    }
    let today = Today { symptoms, found: &found };
    lost.retain(|it| !it.told.state.is_over() || history.as_of - it.told.state_since < FOLLOWED_FOR);
    let sequels: Vec<Sequel> = lost.par_iter().map(|it| today.sequel(it)).collect();
    for (it, sequel) in lost.into_iter().zip(sequels) {
        match sequel {
            Sequel::PartOf(place) => found[place].carries_on.push(it.id.into()),
            Sequel::Own(finding) => found.push(Finding { carries_on: vec![it.id.into()], ..*finding }),
        }
    }
    // Tests' durations drift, and their old steps fall into other groups every night.
    if announced.iter().any(|it| it.told.kind == Kind::Duration) {
        let today = Today { symptoms, found: &[] };
        let old = found.iter_mut().filter(|it| it.carries_on.is_empty() && today.is_old_news(it));
        old.for_each(|it| it.evidence = it.evidence.min(OLD_NEWS_EVIDENCE));
    }
    parts::fold(history, found, &announced)
}

/// The findings, with [`Today::replacement`] applied to each.
fn replace(symptoms: &Symptoms, found: Vec<Finding>, announced: &[&Announced]) -> Vec<Finding> {
    let (today, candidates, mut alike) =
        (Today { symptoms, found: &found }, Candidates::new(&found), vec![vec![]; found.len()]);
    for &it in announced {
        it.among(&candidates).into_iter().for_each(|place| alike[place].push(it));
    }
    let replacements: Vec<_> = found.par_iter().zip(alike).map(|(it, alike)| today.replacement(it, &alike)).collect();
    found.into_iter().zip(replacements).flat_map(|(it, others)| others.unwrap_or_else(|| vec![it])).collect()
}
