//! Takes one symptom through the stages, from its signal to its findings.

use rayon::prelude::*;

use super::describe::describer::Describer;
use super::describe::headline::shows_a_drop;
use super::describe::{age, duplicates, ending};
use super::group::grow::Group;
use super::group::messages::Messages;
use super::group::{batch_failures, grow, merge};
use super::index::Index;
use super::index::copies::Copies;
use super::index::signal::Signal;
use super::search::episode::Episodes;
use super::search::evidence::Threshold;
use crate::model::{DetectSettings, Finding, Kind};

pub struct Symptom<'a> {
    pub index: &'a Index<'a>,
    pub signal: Signal,
    /// The failures of jobs and steps, if this signal's hits can cause them.
    pub steps: Option<&'a Signal>,
    pub threshold: Threshold,
    episodes: Episodes,
}

impl<'a> Symptom<'a> {
    /// One whose tests are not searched one by one.
    pub fn new(index: &'a Index, signal: Signal, steps: Option<&'a Signal>, settings: &DetectSettings) -> Symptom<'a> {
        Symptom {
            threshold: Threshold::new(index, &signal, settings),
            episodes: Episodes::default(),
            index,
            signal,
            steps,
        }
    }

    /// Searches every test, and groups what it finds.
    pub fn search(&mut self) -> Vec<Group> {
        let (index, threshold) = (self.index, self.threshold);
        let copies = Copies::find(index, &self.signal);
        let signal = &copies.fold(&self.signal);
        self.episodes = Episodes::find(index, signal, threshold);
        let messages = &Messages::new(signal, index.history.signatures.len());
        let mut groups =
            merge::merge(index, messages, grow::groups(index, signal, &self.episodes, messages, threshold));
        if signal.kind == Kind::PassRate && !signal.setup {
            batch_failures::add(index, signal, threshold, &mut groups);
        }
        self.episodes.share(&copies);
        groups.iter_mut().for_each(|group| copies.unfold(&mut group.tests));
        groups
    }

    /// The findings of those groups that show a change for the worse, with the evidence that their age leaves them.
    pub fn findings(&self, groups: Vec<Group>) -> Vec<Finding> {
        let finding = |mut group: Group| {
            let seen = self.signal.series(self.index, *group.tests.first()?);
            ending::settle(self.index, &mut group, &seen);
            self.describer().got_worse(&group).then(|| self.finding(&group))?
        };
        let mut found = duplicates::join(groups.into_par_iter().with_max_len(1).filter_map(finding).collect());
        found.iter_mut().for_each(|finding| age::discount(finding, self.index.history.as_of));
        found
    }

    /// `None` if none of the group's tests can head a finding.
    pub fn finding(&self, group: &Group) -> Option<Finding> {
        let finding = self.describer().finding(group);
        shows_a_drop(finding.tests.first()?).then_some(finding)
    }

    pub fn describer(&self) -> Describer<'_> {
        Describer { index: self.index, signal: &self.signal, episodes: &self.episodes, steps: self.steps }
    }
}
