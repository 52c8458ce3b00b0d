//! What the rows for whole jobs and CI steps add to a finding.

use std::collections::BTreeSet;

use super::describer::Describer;
use super::headline::{Frame, surprise};
use crate::detect::group::grow::Group;
use crate::detect::params::describe::{HIDDEN_PERCENT, SETUP_P_VALUE, STEP_FAILURES, STEP_P_VALUE, STEP_PERCENT};
use crate::detect::search::episode::Episode;
use crate::model::{JobIndex, TestChange, TestIndex};

impl Describer<'_> {
    /// False for a step that used to fail because of tests, and now fails as often without them.
    pub fn got_worse(&self, group: &Group) -> bool {
        let steps = self.steps.filter(|_| self.signal.setup);
        steps.is_none_or(|steps| {
            let frame = self.frame(group, None);
            group.tests.iter().any(|&test| self.change(steps, test, &frame).p_value < SETUP_P_VALUE)
        })
    }

    /// Whether any struck job has ever recorded a test. If none has, nothing shows that the set-up is what fails.
    pub(super) fn records_tests(&self, episode: &Episode) -> bool {
        let index = self.index;
        let jobs: BTreeSet<JobIndex> = episode.hits.iter().map(|&run| index.job[run]).collect();
        let runs = jobs.into_iter().flat_map(|job| &index.runs_of_job[job]);
        runs.flat_map(|&run| &index.history.rosters[index.roster[run] as usize]).any(|&test| !index.is_step[test])
    }

    /// Whether a set-up failure seems to have ended only because tests now fail with it in nearly every run.
    pub(super) fn is_hidden(&self, group: &Group) -> bool {
        let episode = &group.episode;
        let Some(steps) = self.steps.filter(|_| self.signal.setup && episode.recovery.is_some()) else { return false };
        let later = episode.inside.runs.words(episode.window.end..self.index.end());
        let later = steps.series(self.index, group.tests[0]).counts(later);
        later.failures() * 100 > later.runs * HIDDEN_PERCENT
    }

    /// The jobs and steps that fail in nearly every struck run of theirs, and more often than they used to. A
    /// failing set-up also gets the steps that came with it.
    pub(super) fn failing_steps(&self, frame: &Frame) -> Vec<(TestIndex, TestChange)> {
        let (Some(steps), group) = (self.steps, frame.group) else { return vec![] };
        let (history, struck) = (self.index.history, &group.episode.hits);
        let is_struck = self.index.set(struck.iter().copied());
        let fails_too = |test: TestIndex| {
            let failed = steps.hits[test].iter().filter(|hit| is_struck.contains(hit.run)).count();
            let ran = || struck.iter().filter(|&&run| history.ran(&history.runs[run], test)).count();
            let change = (failed >= STEP_FAILURES && failed * 100 >= ran() * STEP_PERCENT)
                .then(|| self.change(steps, test, frame))?;
            (change.p_value < STEP_P_VALUE || (self.signal.setup && change.before.runs == 0)).then_some((test, change))
        };
        let mut failing_steps: Vec<_> = steps
            .hits
            .indices()
            .filter(|&test| self.index.is_step[test] && !group.tests.contains(&test))
            .filter_map(fails_too)
            .collect();
        failing_steps.sort_by(|a, b| surprise(&b.1).total_cmp(&surprise(&a.1)).then(a.0.cmp(&b.0)));
        failing_steps
    }
}
