//! Decides between today's findings and an announced incident, where they disagree.

use super::Symptoms;
use super::story::{self, Story};
use crate::detect::params::follow::{
    LEFT_AT_RECOVERY, LEFT_AT_REOPENING, OLD_NEWS_SHARE, ONSET_DRIFT_DAYS, SLOWDOWN_SETTLES,
};
use crate::detect::params::part::APART_EVIDENCE;
use crate::facts::coverage::hits;
use crate::facts::same_incident::{Announced, Fingerprint, are_alike};
use crate::model::{Announcement, Finding, History, Kind, State, Time};

pub struct Today<'a> {
    pub symptoms: &'a Symptoms<'a>,
    pub found: &'a [Finding],
}

/// What became of an announced incident that no finding retells.
pub enum Sequel {
    /// It ran into the finding at this place.
    PartOf(usize),
    Own(Box<Finding>),
}

impl Today<'_> {
    /// Whether a finding that is like an announced incident may take its place. If not, that is told on as it was.
    fn retells(&self, finding: &Finding, announced: &Announced) -> bool {
        let (told, story) = (announced.told, || Story::announced(self.symptoms, announced));
        let is_same = match finding.onset.zip(told.onset) {
            _ if self.began_with(finding, told) => has_lead_of(finding, told) || told.has(finding.lead_id()),
            Some((_, then)) if told.state == State::Recovered || self.is_old_slowdown(told.kind, then.latest) => false,
            Some((now, _)) => shares_leads(finding, told) && story().is_none_or(|it| !it.still_steps_beside(now)),
            None => shares_leads(finding, told),
        };
        is_same
            && match (told.state, finding.state) {
                (State::Open | State::Stale, State::Recovered) => {
                    let next = self.next_break(told, finding.recovery.map(|it| it.earliest)).map(|(_, began)| began);
                    let left = Story::found(self.symptoms, finding).and_then(|it| it.left_until(next));
                    left.is_some_and(|left| left <= LEFT_AT_RECOVERY)
                }
                (State::Recovered, State::Open | State::Stale) => story()
                    .and_then(|it| it.left_until(Some(told.state_since + 1)))
                    .is_none_or(|it| it > LEFT_AT_REOPENING),
                (State::Withdrawn, _) => finding.evidence >= APART_EVIDENCE,
                _ => true,
            }
    }

    /// The place of the finding that takes an announced incident's place, among those that are `like` it. If only some of
    /// its tests are mended, that is the rest, unless `has_an_incident` says so of their lead.
    pub fn teller(
        &self,
        announced: &Announced,
        like: &[usize],
        has_an_incident: impl Fn(&str) -> bool,
    ) -> Option<usize> {
        let told = announced.told;
        // An outage shares its runs and tests with whatever broke during it.
        let has_its_kind = like.iter().any(|&place| is_of_a_kind(&self.found[place], told));
        let like = like.iter().copied().filter(|&place| !has_its_kind || is_of_a_kind(&self.found[place], told));
        let mut tellers = like.filter(|&place| self.retells(&self.found[place], announced));
        let first = tellers.next()?;
        let is_the_rest = |finding: &Finding| {
            finding.state == State::Open
                && finding.is_incident()
                && self.began_with(finding, told)
                && (finding.lead_id() == told.lead.id() || !has_an_incident(finding.lead_id()))
        };
        let is_mended = told.kind.fails() && !told.state.is_over() && self.found[first].state.is_over();
        Some(is_mended.then(|| tellers.find(|&place| is_the_rest(&self.found[place]))).flatten().unwrap_or(first))
    }

    /// What is left of a finding that would bring back one of the `announced` incidents without the evidence for it, or
    /// that blurs several of them. `None` if it stays as it is.
    pub fn replacement(&self, finding: &Finding, announced: &[&Announced]) -> Option<Vec<Finding>> {
        if self.blurs(finding, announced) {
            return Some(vec![]);
        }
        let is_denied =
            |it: &&&Announced| it.told.state.is_over() && has_lead_of(finding, it.told) && !self.retells(finding, it);
        let denied = Vec::from_iter(announced.iter().filter(is_denied).map(|it| it.told));
        let is_going_on = |it: &&Announced| {
            !it.told.state.is_over() && self.began_with(finding, it.told) && self.retells(finding, it)
        };
        let has_other_lead = denied.iter().all(|told| told.lead.id() != finding.lead_id());
        if denied.is_empty() || (has_other_lead && announced.iter().any(is_going_on)) {
            return None;
        }
        let recovered = denied.iter().filter(|told| told.has(finding.lead_id()) && !finding.state.is_over());
        match recovered.filter_map(|told| told.recovery).map(|it| it.estimate).max() {
            Some(time) => {
                Some(Story::found(self.symptoms, finding).map(|it| it.breaks_after(time)).unwrap_or_default())
            }
            None => (finding.evidence < APART_EVIDENCE && denied.iter().any(|it| it.state == State::Withdrawn))
                .then(Vec::new),
        }
    }

    pub fn sequel(&self, announced: &Announced) -> Sequel {
        let (told, mut story) = (announced.told, Story::announced(self.symptoms, announced));
        if let Some(place) = self.under_another_name(announced).filter(|_| story.is_none()) {
            return Sequel::PartOf(place);
        }
        if let Some(story) = story.as_mut().filter(|_| !told.state.is_over()) {
            let next = self.next_break(told, told.onset.map(|it| it.latest));
            story.end_before(next.map(|(_, began)| began));
            match next.filter(|_| story.goes_on()) {
                Some((place, _)) if is_announced_and_on(&self.found[place]) => return Sequel::PartOf(place),
                Some(_) => story.end_before(None),
                None => {}
            }
        }
        let stands =
            |story: &&Story| told.state == State::Recovered || (told.state != State::Withdrawn && story.stands());
        let withdrawn = || {
            let at = if told.state == State::Withdrawn { told.state_since } else { self.history().as_of };
            story::withdrawn(story.as_ref(), announced, at)
        };
        Sequel::Own(Box::new(story.as_ref().filter(stands).and_then(Story::tell).unwrap_or_else(withdrawn)))
    }

    /// Whether the finding adds nothing to `announced` incidents that began at different times in different jobs, and
    /// makes one of them.
    fn blurs(&self, finding: &Finding, announced: &[&Announced]) -> bool {
        let is_in = |it: &&&Announced| {
            !it.told.state.is_over() && is_of_a_kind(finding, it.told) && it.told.lead.id() == finding.lead_id()
        };
        let parts = Vec::from_iter(announced.iter().filter(is_in).map(|it| it.told));
        let are_apart = |a: &Announcement, b: &Announcement| {
            a.onset.zip(b.onset).is_some_and(|(a, b)| a.latest < b.earliest)
                && !a.jobs.iter().any(|job| b.jobs.contains(job))
                && [a, b].iter().all(|told| told.jobs.iter().any(|job| finding.jobs.contains(job)))
        };
        parts.iter().any(|a| parts.iter().any(|b| are_apart(a, b)))
            && finding.jobs.iter().all(|job| parts.iter().any(|told| told.jobs.contains(job)))
            && finding.own_tests().all(|test| parts.iter().any(|told| told.has(test.id())))
    }

    /// If an incident's lead has left the history, the place of a new finding that begins with the very same runs.
    fn under_another_name(&self, Announced { told, fingerprint, .. }: &Announced) -> Option<usize> {
        let is_it = |it: &Finding| {
            it.carries_on.is_empty()
                && is_of_a_kind(it, told)
                && Fingerprint::of(it, 0, fingerprint.runs.len()).runs == fingerprint.runs
        };
        let is_gone = self.history().test_index(&told.lead.name).is_none() && !fingerprint.runs.is_empty();
        is_gone.then(|| self.found.iter().position(is_it))?
    }

    fn is_old_slowdown(&self, kind: Kind, at: Time) -> bool {
        kind == Kind::Duration && self.history().as_of - at > SLOWDOWN_SETTLES
    }

    /// Whether the finding is a slowdown that nearly all of its runs have shown for weeks.
    pub fn is_old_news(&self, finding: &Finding) -> bool {
        let old = hits(finding).filter(|seen| self.is_old_slowdown(finding.kind, seen.at)).count();
        old > 0 && old as f64 >= OLD_NEWS_SHARE * hits(finding).count() as f64
    }

    /// Whether the finding's onset is the announced one, give or take what more runs can tell.
    fn began_with(&self, finding: &Finding, told: &Announcement) -> bool {
        let drift = (ONSET_DRIFT_DAYS * self.symptoms.index().day) as i64;
        (finding.onset.zip(told.onset)).is_some_and(|(now, then)| {
            now.overlaps(then) && (then.earliest - drift..=then.latest + drift).contains(&now.estimate)
        })
    }

    /// The place and the onset of the first finding `after` some time with the same lead in some of the same jobs.
    fn next_break(&self, told: &Announcement, after: Option<Time>) -> Option<(usize, Time)> {
        let is_next = |other: &Finding| {
            other.lead_id() == told.lead.id()
                && is_of_a_kind(other, told)
                && other.is_incident()
                && self.history().jobs.iter().any(|job| told.scope.contains(job) && other.scope.contains(job))
        };
        let all = self.found.iter().enumerate().filter(|(_, other)| is_next(other));
        let all = all.filter_map(|(place, other)| Some((place, other.onset?.estimate)));
        all.filter(|&(_, began)| told.onset.and(after).is_some_and(|after| began > after))
            .min_by_key(|&(_, began)| began)
    }

    fn history(&self) -> &History {
        self.symptoms.index().history
    }
}

fn is_announced_and_on(finding: &Finding) -> bool {
    !finding.carries_on.is_empty() && !finding.state.is_over()
}

fn is_of_a_kind(finding: &Finding, told: &Announcement) -> bool {
    are_alike(finding.kind, told.kind) && finding.outage == told.outage
}

fn has_lead_of(finding: &Finding, told: &Announcement) -> bool {
    finding.own_tests().any(|test| test.id() == told.lead.id())
}

fn shares_leads(finding: &Finding, told: &Announcement) -> bool {
    has_lead_of(finding, told) && told.has(finding.lead_id())
}
