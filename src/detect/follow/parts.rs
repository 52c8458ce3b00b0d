//! Findings that only tell again, in another grouping, what an incident already says.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::new_messages::NewMessages;
use crate::detect::math::bayes::Tally;
use crate::detect::math::contrast;
use crate::detect::params::part::{
    APART_EVIDENCE, MOST_TOGETHER_SEVERITY, SPLIT_WITHIN, TOGETHER_ODDS, TOGETHER_SHARE, WITHIN_THE_WHOLE,
};
use crate::facts::coverage::{self, Coverage, hits, likeliest_runs};
use crate::facts::same_incident::{Announced, are_alike};
use crate::model::{Announcement, Finding, History, Kind, Observation, ObservedRun, State};

/// Folds each finding that is not announced into an incident that it is a part of. The announced ones, and then those
/// with more evidence, have the first claim.
pub fn fold(history: &History, mut found: Vec<Finding>, announced: &[&Announced]) -> Vec<Finding> {
    found.sort_by(|a, b| a.carries_on.is_empty().cmp(&b.carries_on.is_empty()).then(b.evidence.total_cmp(&a.evidence)));
    let told = FxHashMap::from_iter(announced.iter().map(|it| (it.id, it.told)));
    let mut wholes =
        Wholes { messages: NewMessages::new(history), all: vec![], by_run: <_>::default(), by_test: <_>::default() };
    for finding in found {
        match finding.carries_on.is_empty().then(|| wholes.find(&finding)).flatten() {
            Some(place) => wholes.all[place].add_tests(finding.tests),
            None => wholes.push(finding.carries_on.iter().map(|id| told[id.as_str()]).collect(), finding),
        }
    }
    wholes.all
}

/// The findings that are kept, with ways to look up the incidents among them by their places.
struct Wholes<'a> {
    all: Vec<Finding>,
    /// The incidents that struck each run.
    by_run: FxHashMap<*const ObservedRun, Vec<usize>>,
    /// The incidents that were announced with each test.
    by_test: FxHashMap<&'a str, Vec<(usize, &'a Announcement)>>,
    messages: NewMessages<'a>,
}

impl<'a> Wholes<'a> {
    fn push(&mut self, announced: Vec<&'a Announcement>, finding: Finding) {
        let place = self.all.len();
        if finding.is_incident() && finding.state != State::Withdrawn {
            hits(&finding).for_each(|seen| self.by_run.entry(key(seen)).or_default().push(place));
            for told in announced {
                told.tests.iter().for_each(|test| self.by_test.entry(test).or_default().push((place, told)));
            }
            self.messages.add(place, &finding);
        }
        self.all.push(finding);
    }

    /// The place of the incident that `part` is a part of.
    fn find(&self, part: &Finding) -> Option<usize> {
        let mut places = Vec::from_iter(hits(part).filter_map(|seen| self.by_run.get(&key(seen))).flatten().copied());
        places.sort_unstable();
        let count = hits(part).count() as f64;
        let by_runs =
            places.chunk_by(usize::eq).filter(|it| is_retold(part, &self.all[it[0]], it.len() as f64 / count));
        let by_message = self
            .messages
            .batches_of(part)
            .filter(|&it| part.evidence < APART_EVIDENCE && lies_within(part, &self.all[it]));
        let by_test =
            self.by_test.get(part.lead_id()).into_iter().flatten().filter(|(_, told)| has_split_from(part, told));
        let mut all = by_runs.map(|it| it[0]).chain(by_message).chain(by_test.map(|it| it.0));
        all.find(|&place| part.state.is_over() || !part.is_incident() || !self.all[place].state.is_over())
    }
}

/// Traces share their runs.
fn key(seen: &Observation) -> *const ObservedRun {
    Arc::as_ptr(&seen.run)
}

fn is_mostly(part: &Finding, is_within: impl Fn(&Observation) -> bool) -> bool {
    hits(part).filter(|seen| is_within(seen)).count() as f64 >= WITHIN_THE_WHOLE * hits(part).count() as f64
}

/// Whether `whole` already has the lead of `part` or its cause. It struck this `share` of the runs that `part` did.
fn is_retold(part: &Finding, whole: &Finding, share: f64) -> bool {
    let family = |finding: &Finding| (finding.tests.first().map(|lead| lead.step), finding.outage);
    let has_lead = || {
        part.lead_id() == whole.lead_id()
            || (part.evidence < APART_EVIDENCE && whole.own_tests().any(|it| it.id() == part.lead_id()))
    };
    let strikes_with_it = || {
        share >= TOGETHER_SHARE
            && whole.trace.severity <= MOST_TOGETHER_SEVERITY
            && fail_together(part, whole) >= TOGETHER_ODDS
    };
    // A number that is already high can rise again.
    let is_a_further_step =
        || part.kind.is_measured() && part.onset.zip(whole.onset).is_some_and(|(a, b)| !a.overlaps(b));
    share >= WITHIN_THE_WHOLE
        && are_alike(part.kind, whole.kind)
        && family(part) == family(whole)
        && !is_a_further_step()
        && (has_lead() || strikes_with_it())
}

/// The log odds that, within each job, `part` fails in the runs that `whole` struck rather than in its others.
fn fail_together(part: &Finding, whole: &Finding) -> f64 {
    let struck = FxHashMap::from_iter(likeliest_runs(whole).iter().map(|seen| (key(seen), seen.hit)));
    let mut tallies = BTreeMap::<&str, Tally>::new();
    for seen in likeliest_runs(part) {
        if let Some(&is_struck) = struck.get(&key(seen)) {
            tallies.entry(&seen.job).or_default().add(is_struck, seen.hit);
        }
    }
    contrast::log_factor(&Vec::from_iter(tallies.into_values()))
}

/// Whether `part` mostly fails in the jobs and days of `whole`.
fn lies_within(part: &Finding, whole: &Finding) -> bool {
    is_mostly(part, |seen| {
        whole.jobs.binary_search(&seen.job).is_ok() && coverage::in_scope(whole, seen.at) == Coverage::Covered
    })
}

/// Whether `part`, whose lead was `told` of, tells of the same runs again without good cause. Only tests that still
/// fail, and metrics that are still worse, are worth the news that they have a cause of their own.
fn has_split_from(part: &Finding, told: &Announcement) -> bool {
    let was_seen = |seen: &Observation| {
        seen.started_at <= told.as_of
            && told.onset.is_none_or(|onset| seen.at > onset.earliest)
            && told.recovery.is_none_or(|recovery| seen.at < recovery.latest)
    };
    let is_mended_part = part.state.is_over()
        && (part.outage, part.onset.map(|it| it.estimate)) == (told.outage, told.onset.map(|it| it.estimate));
    let matters = part.kind.fails() || (part.kind == Kind::Metric && !part.state.is_over());
    (part.kind == told.kind || (part.kind.is_measured() && told.kind.is_measured()))
        && part.is_incident()
        && (part.evidence < APART_EVIDENCE || !matters || is_mended_part)
        && part.jobs.iter().any(|job| told.jobs.contains(job))
        && part.onset.zip(told.onset).is_some_and(|(own, its)| own.earliest < its.latest + SPLIT_WITHIN)
        && is_mostly(part, was_seen)
}
