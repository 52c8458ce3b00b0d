//! An incident whose tests, scope and times are given, held against today's runs.

use std::ops::Range;
use std::sync::Arc;

use super::Symptoms;
use crate::detect::group::grow::Group;
use crate::detect::index::run_set::span;
use crate::detect::index::series::{Counted, Series};
use crate::detect::index::signal::Signal;
use crate::detect::index::{Index, Jobs};
use crate::detect::kinds::{new_tests, outage};
use crate::detect::math::contrast;
use crate::detect::math::time_distribution::TimeDistribution;
use crate::detect::measures::tell::{self, Member};
use crate::detect::params::describe::TRACE_LEAD_IN;
use crate::detect::params::follow::{LEFT_AT_RECOVERY, STANDS_ERRORS, STANDS_ODDS, STANDS_RATE, STEP_STANDS};
use crate::detect::search::episode::{Episode, episodes};
use crate::detect::search::evidence::Threshold;
use crate::detect::search::fit::{end_after, tally};
use crate::detect::search::screen::Window;
use crate::detect::symptom::Symptom;
use crate::facts::same_incident::Announced;
use crate::model::stats::fisher_drop;
use crate::model::{Announcement, Counts, Finding, Gap, Interval, Kind, RunIndex, State, TestIndex, Time};

pub struct Story<'a> {
    index: &'a Index<'a>,
    symptom: Source<'a>,
    told: Announcement,
    tests: Vec<TestIndex>,
    inside: Arc<Jobs>,
    /// In its scope: the lead test's runs, and another test's wherever none before it ran.
    counted: Counted,
}

enum Source<'a> {
    Searched(&'a Symptom<'a>),
    Own(Box<Symptom<'a>>),
    /// With what a later episode among their hits needs.
    Measured(Vec<Member<'a>>, Threshold),
}

impl<'a> Story<'a> {
    /// `None` if the history no longer has its runs.
    pub fn announced(symptoms: &Symptoms<'a>, announced: &Announced) -> Option<Story<'a>> {
        Story::new(symptoms, announced.told.clone())
    }

    pub fn found(symptoms: &Symptoms<'a>, finding: &Finding) -> Option<Story<'a>> {
        Story::new(symptoms, Announcement::of(finding, symptoms.index().history.as_of, None))
    }

    fn new(symptoms: &Symptoms<'a>, told: Announcement) -> Option<Story<'a>> {
        let Symptoms { searched, measures, steps, settings } = *symptoms;
        let (index, history) = (symptoms.index(), symptoms.index().history);
        // The steps that fail with a step are found again, and may run in many more jobs than it does.
        let names = told.tests.iter().take(if told.lead.step { 1 } else { usize::MAX });
        let tests = Vec::from_iter(names.filter_map(|name| history.test_index(name)));
        let own = |signal, steps| Source::Own(Box::new(Symptom::new(index, signal, steps, settings)));
        let symptom = match told.kind {
            kind if kind.is_measured() => Source::Measured(measures.members(index, &told), searched[0].threshold),
            _ if told.outage => own(Signal::all_failures(index), Some(steps)),
            Kind::NewTest if told.lead.step => own(steps.clone(), Some(steps)),
            kind => {
                let kind = if kind.fails() { Kind::PassRate } else { kind };
                Source::Searched(
                    searched.iter().find(|it| (it.signal.kind, it.signal.setup) == (kind, told.lead.step))?,
                )
            }
        };
        let inside = Jobs::of(index, &told.scope);
        let (mut series, runs) = (Series::of(index, &[]), || inside.runs.words(index.all_runs()));
        let own = match symptom.get() {
            Ok(_) if told.outage => Vec::from_iter(tests.first().map(|_| outage::series(index))),
            Ok(symptom) => tests.iter().map(|&test| symptom.signal.series(index, test)).collect(),
            Err((members, _)) => members.iter().map(|member| member.framed.series.clone()).collect(),
        };
        own.iter().for_each(|own| series.extend(own, runs()));
        let story = Story { counted: Counted::new(index, series), index, symptom, told, tests, inside };
        (story.counts(story.window().range()).runs > 0).then_some(story)
    }

    fn window(&self) -> Window {
        let index = self.index;
        let first_run = || self.counted.series.runs.words().flatten().next().unwrap_or(index.end());
        Window {
            scope: index.scopes.everything(),
            start: self.told.onset.map_or_else(first_run, |onset| index.first_run_from(onset.estimate)),
            end: self.told.recovery.map_or(index.end(), |recovery| index.first_run_from(recovery.estimate)),
        }
    }

    fn counts(&self, range: Range<RunIndex>) -> Counts {
        self.counted.series.counts(span(range))
    }

    /// The share of hits in the runs of `range`.
    fn rate(&self, range: Range<RunIndex>) -> Option<f64> {
        self.counts(range).rate().map(|rate| 1.0 - rate)
    }

    pub fn goes_on(&self) -> bool {
        self.told.recovery.is_none()
    }

    /// Gives it the recovery that its runs show, if any. Those from `limit` on have another cause.
    pub fn end_before(&mut self, limit: Option<Time>) {
        let index = self.index;
        let own = RunIndex::FIRST..limit.map_or(index.end(), |limit| index.first_run_from(limit));
        let end = end_after(index, &self.counted.series.within(index, span(own)), self.window().start);
        self.told.recovery = end.and_then(|(when, _)| when.interval());
        if self.left_until(limit).is_none_or(|left| left > LEFT_AT_RECOVERY) {
            self.told.recovery = None;
        }
    }

    /// Whether its runs still differ from all the others, or from those since shortly before it.
    pub fn stands(&self) -> bool {
        let window = self.window();
        if self.counts(RunIndex::FIRST..window.start).passes == 0 {
            return self.rate(window.range()) >= Some(STANDS_RATE);
        }
        let differs = |counted: &Counted| {
            let tallies = tally(self.index, counted, window).raw;
            contrast::log_factor(&tallies) > STANDS_ODDS || contrast::errors_above(&tallies) >= STANDS_ERRORS
        };
        differs(&self.counted)
            || differs(&self.counted.clone().without(self.index, span(RunIndex::FIRST..self.lead_in())))
    }

    /// The share of its rise in hits that is left in the runs from its recovery to `time`. `None` if there are none.
    pub fn left_until(&self, time: Option<Time>) -> Option<f64> {
        let window = self.window();
        let usual = self.rate(self.lead_in()..window.start).unwrap_or_default();
        let since = self.rate(window.end..time.map_or(self.index.end(), |time| self.index.first_run_from(time)))?;
        Some((since - usual) / (self.rate(window.range())? - usual).max(f64::MIN_POSITIVE))
    }

    /// Whether the runs still get worse at its onset, apart from any change at the `other` one.
    pub fn still_steps_beside(&self, other: Interval) -> bool {
        let (Window { start, end, .. }, other) = (self.window(), self.index.first_run_from(other.estimate));
        let (from, to) = if other < start { (other, end) } else { (self.lead_in(), other) };
        fisher_drop(self.counts(from..start), self.counts(start..to)) < STEP_STANDS
    }

    /// The first of the runs that show what was usual before it.
    fn lead_in(&self) -> RunIndex {
        self.told.onset.map_or(RunIndex::FIRST, |onset| self.index.first_run_from(onset.earliest - TRACE_LEAD_IN))
    }

    /// The findings among its runs from `time` on, with those of its own before then set aside.
    pub fn breaks_after(&self, time: Time) -> Vec<Finding> {
        let (index, symptom, from) = (self.index, self.symptom.get(), self.index.first_run_from(time));
        let counted = self.counted.clone().without(index, span(self.window().start..from));
        let group = |mut episode: Episode| {
            // The runs that were set aside leave a long gap, in which it cannot have begun.
            episode.onset =
                TimeDistribution::new(&Vec::from_iter(episode.onset.0.into_iter().filter(|gap| gap.from >= time)));
            episode.window.start = index.first_run_from(episode.onset.interval()?.estimate);
            episode.hits.retain(|&run| run >= episode.window.start);
            if self.inside.iter().all(|job| episode.inside.has(job)) {
                (episode.scope, episode.inside) = (self.told.scope.clone(), self.inside.clone());
            }
            let is_struck =
                |test: &TestIndex| symptom.is_ok_and(|it| episode.hits.iter().any(|&run| it.signal.is_hit(*test, run)));
            Some(Group {
                tests: self.tests.iter().copied().filter(is_struck).collect(),
                series: counted.series.clone(),
                episode,
            })
        };
        let later = episodes(index, counted.clone(), symptom.map_or_else(|it| it.1, |it| it.threshold)).into_iter();
        let later = later.filter(|it| it.window.start >= from && it.evidence > Finding::WORTH_WATCHING);
        let found = match symptom {
            Ok(symptom) => symptom.findings(later.filter_map(group).collect()),
            Err(_) => later.filter_map(group).filter_map(|group| self.symptom.finding(index, &group, false)).collect(),
        };
        found.into_iter().map(|finding| Finding { outage: self.told.outage, ..finding }).collect()
    }

    /// It as a finding with today's counts. `None` if they show no change for the worse.
    pub fn tell(&self) -> Option<Finding> {
        self.symptom.finding(self.index, &self.group(), false).map(|finding| self.as_told(finding))
    }

    fn as_told(&self, finding: Finding) -> Finding {
        let Announcement { onset, recovery, evidence, outage, kind, .. } = self.told;
        let finding = Finding { onset, recovery: finding.recovery.and(recovery), evidence, outage, ..finding };
        if kind == Kind::NewTest { new_tests::finish(finding) } else { finding }
    }

    fn group(&self) -> Group {
        let Announcement { onset, recovery, evidence, .. } = self.told;
        let whole = |it: Interval| Gap { from: it.earliest, to: it.latest, chance: 1.0 };
        let mut episode = Episode::given(self.index, &self.counted, self.told.scope.clone(), self.window(), evidence);
        let mut gaps = episode.onset.0;
        gaps.retain(|gap| onset.is_some_and(|onset| onset.earliest <= gap.from && gap.to <= onset.latest));
        gaps.extend(onset.filter(|_| gaps.is_empty()).map(whole));
        episode.onset = TimeDistribution::new(&gaps);
        episode.recovery = recovery.map(|recovery| TimeDistribution::new(&[whole(recovery)]));
        Group { tests: self.tests.clone(), episode, series: self.counted.series.clone() }
    }
}

impl<'a> Source<'a> {
    /// The symptom, or else the measures.
    fn get(&self) -> Result<&Symptom<'a>, (&[Member<'a>], Threshold)> {
        match self {
            Source::Searched(symptom) => Ok(symptom),
            Source::Own(symptom) => Ok(symptom),
            Source::Measured(members, threshold) => Err((members, *threshold)),
        }
    }

    /// The group's finding, if it shows a change for the worse or is wanted `anyhow`.
    fn finding(&self, index: &Index, group: &Group, anyhow: bool) -> Option<Finding> {
        match self.get() {
            Ok(symptom) if anyhow => Some(symptom.describer().finding(group)),
            Ok(symptom) => symptom.finding(group),
            Err((members, _)) => {
                let (finding, is_large) = tell::finding(index, members, (&group.episode, &group.series), true);
                (is_large || (anyhow && !finding.tests.is_empty())).then_some(finding)
            }
        }
    }
}

/// An announced incident as withdrawn `at` some time, with today's counts if it has a `story`.
pub fn withdrawn(story: Option<&Story>, announced: &Announced, at: Time) -> Finding {
    let told = announced.told;
    let today = story.and_then(|it| Some(it.as_told(it.symptom.finding(it.index, &it.group(), true)?)));
    let (finding, why) = match today {
        Some(finding) => (finding, "Later runs explained it away: its runs no longer differ from the others."),
        None => (
            Finding {
                kind: told.kind,
                setup: told.setup,
                outage: told.outage,
                presubmits: told.presubmits,
                release: announced.fingerprint.release.map(str::to_owned),
                scope: told.scope.clone(),
                jobs: told.jobs.clone(),
                onset: told.onset,
                last_run: at,
                tests: vec![told.lead.clone()],
                ..Finding::default()
            },
            "The lake no longer has its runs, or its tests or jobs have other names now.",
        ),
    };
    Finding { state: State::Withdrawn, recovery: None, withdrawn_at: Some(at), remarks: vec![why.into()], ..finding }
}
