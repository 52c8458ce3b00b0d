//! Which incidents have opened, recovered or been withdrawn since the last report or digest.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::improvements::Improvement;
use crate::model::metric::DURATION;
use crate::model::{DAY, Incident, State, Time};

/// An incident that is first seen after it ended is news only if it ended at most this long before the newest run that
/// the last report or digest saw. An older one comes from old results that were ingested late.
const LATE: i64 = 3 * DAY;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Opened,
    Reopened,
    Recovered,
    OpenedAndRecovered,
    Withdrawn,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Item {
    pub event: Event,
    pub id: String,
    #[serde(skip)]
    pub incident: Incident,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct News {
    /// When the last report was made. Null for the first, in which every open incident counts as opened.
    pub since: Option<Time>,
    /// By event, then worst first.
    pub items: Vec<Item>,
    /// Only a digest has them, and each only once.
    #[serde(skip)]
    pub improvements: Vec<Improvement>,
}

/// The incidents' states as last reported. Reports and digests each keep their own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Told {
    /// When it was last brought up to date, if ever.
    at: Option<Time>,
    newest_run: Time,
    states: BTreeMap<String, State>,
    /// The releases and labels of the improvements that are still listed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    improved: BTreeSet<(Option<String>, String)>,
}

impl Told {
    /// The state before a first report. Incidents that are no longer open count as known, so they are not news.
    pub fn newcomer(incidents: &[Incident], newest_run: Time) -> Told {
        let over = incidents.iter().filter(|incident| incident.state != State::Open);
        Told { at: None, newest_run, states: over.flat_map(states).collect(), improved: BTreeSet::new() }
    }

    /// Whether `as_of` hides runs that were already reported on.
    pub fn is_ahead_of(&self, as_of: Option<Time>) -> bool {
        as_of.is_some_and(|as_of| as_of < self.newest_run)
    }

    pub fn news(&self, incidents: &[Incident]) -> News {
        let item = |incident: &Incident| {
            Some(Item { event: self.event(incident)?, id: incident.id.clone(), incident: incident.clone() })
        };
        let mut items: Vec<Item> = incidents.iter().filter_map(item).collect();
        items.sort_by_key(|item| item.event);
        News { since: self.at, items, improvements: vec![] }
    }

    /// The state after reporting these incidents.
    pub fn informed(&self, incidents: &[Incident], at: Time, newest_run: Time) -> Told {
        let states = self.states.clone().into_iter().chain(incidents.iter().flat_map(states)).collect();
        Told { at: Some(at), newest_run, states, improved: self.improved.clone() }
    }

    /// Notes the improvements of metrics, and gives those that were not told yet. Tests' durations move too often for that.
    pub fn take_improvements(&mut self, all: &[Improvement]) -> Vec<Improvement> {
        let key = |it: &Improvement| (it.release.clone(), it.metric.label.clone());
        let of_metrics = || all.iter().filter(|it| it.metric.name != DURATION);
        let known = std::mem::replace(&mut self.improved, of_metrics().map(key).collect());
        of_metrics().filter(|it| !known.contains(&key(it))).cloned().collect()
    }

    fn event(&self, incident: &Incident) -> Option<Event> {
        // An incident merged from several counts as having been open if any of them was.
        let known = states(incident).filter_map(|(id, _)| self.states.get(&id)).min();
        match (known, incident.state) {
            (None, _) if incident.ended().is_some_and(|ended| ended < self.newest_run - LATE) => None,
            (None, State::Open | State::Stale) => Some(Event::Opened),
            (None, State::Recovered) => Some(Event::OpenedAndRecovered),
            (Some(State::Open | State::Stale), State::Recovered) => Some(Event::Recovered),
            (Some(State::Open | State::Stale), State::Withdrawn) => Some(Event::Withdrawn),
            (Some(State::Recovered | State::Withdrawn), State::Open) => Some(Event::Reopened),
            _ => None,
        }
    }
}

/// The incident's state, under its id and under each alias.
fn states(incident: &Incident) -> impl Iterator<Item = (String, State)> {
    incident.aliases.iter().chain([&incident.id]).map(|id| (id.clone(), incident.state))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Finding, Interval};

    fn open(id: &str) -> Incident {
        Incident { id: id.into(), ..Incident::default() }
    }

    fn recovered(id: &str, day: i64) -> Incident {
        let at = Time(day * DAY);
        let recovery = Some(Interval { earliest: at, estimate: at, latest: at });
        Incident { finding: Finding { state: State::Recovered, recovery, ..Finding::default() }, ..open(id) }
    }

    fn tell(told: &mut Told, day: i64, incidents: &[Incident]) -> Vec<String> {
        let news = told.news(incidents);
        *told = told.informed(incidents, Time(day * DAY), Time(day * DAY));
        news.items.iter().map(|item| format!("{} {:?}", item.id, item.event)).collect()
    }

    #[test]
    fn each_turn_is_told_once() {
        let first = [open("a"), recovered("past", 9)];
        let told = &mut Told::newcomer(&first, Time(10 * DAY));
        assert_eq!(tell(told, 10, &first), ["a Opened"]);
        assert!(tell(told, 11, &first).is_empty());
        assert!(
            tell(told, 12, &[Incident { finding: Finding { state: State::Stale, ..Finding::default() }, ..open("a") }])
                .is_empty()
        );
        assert!(tell(told, 13, &[]).is_empty());
        assert!(tell(told, 14, &[open("a")]).is_empty());
        let later = [recovered("backlog", 2), recovered("brief", 15), recovered("a", 15)];
        assert_eq!(tell(told, 40, &later), ["a Recovered", "brief OpenedAndRecovered"]);
        assert!(tell(told, 41, &later).is_empty());
        assert_eq!(tell(told, 42, &[open("a")]), ["a Reopened"]);
    }

    #[test]
    fn merging_and_parting_are_no_news() {
        let told = &mut Told::default();
        assert_eq!(tell(told, 1, &[open("b")]), ["b Opened"]);
        assert!(tell(told, 2, &[Incident { aliases: vec!["b".into()], ..open("a") }]).is_empty());
        assert!(tell(told, 3, &[open("a"), open("b")]).is_empty());
    }
}
