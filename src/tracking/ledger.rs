//! Incident ids. An incident's scope, lead test and onset all move as runs arrive, so it is known by its earliest
//! failures instead.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::model::{Finding, Identity, Kind, TestChange, Time};

/// How many of an incident's earliest failed runs, and of its leading tests, are kept.
const RUNS: usize = 20;
const TESTS: usize = 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Known {
    id: String,
    first_seen: Time,
    release: Option<String>,
    kind: Kind,
    /// Job and run id.
    runs: Vec<(String, String)>,
    tests: Vec<String>,
}

/// Every incident that was ever reported, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// The start of the newest run that it has taken into account.
    pub updated: Time,
    incidents: Vec<Known>,
}

impl Ledger {
    /// Gives each incident its id, and learns the new ones as first seen at `now(incident)`.
    pub fn identify(&mut self, incidents: &[Finding], now: impl Fn(&Finding) -> Time) -> Vec<Identity> {
        let mut identities = vec![];
        let heirs = self.heirs(incidents);
        let mut taken: FxHashSet<String> = self.incidents.iter().map(|known| known.id.clone()).collect();
        for (incident, mut forebears) in incidents.iter().zip(heirs) {
            let leading = own_tests(incident).take(TESTS);
            let mut seen = Known {
                id: String::new(),
                first_seen: now(incident),
                release: incident.release.clone(),
                kind: incident.kind,
                runs: failed_runs(incident).take(RUNS).map(|(job, id)| (job.to_owned(), id.to_owned())).collect(),
                tests: leading.map(|test| test.name.clone()).collect(),
            };
            match forebears[..] {
                [] => {
                    seen.id = fresh_id(&seen, &mut taken);
                    forebears.push(self.incidents.len());
                    self.incidents.push(seen);
                }
                [only] => (self.incidents[only].runs, self.incidents[only].tests) = (seen.runs, seen.tests),
                // Merged incidents keep their own marks, so that each gets its id back if they part again.
                _ => {
                    let failed: FxHashSet<_> = failed_runs(incident).collect();
                    for &age in &forebears {
                        let runs = &mut self.incidents[age].runs;
                        if runs.iter().filter(|(job, id)| failed.contains(&(&**job, &**id))).count() * 2 <= runs.len() {
                            runs.clone_from(&seen.runs);
                        }
                    }
                }
            }
            let oldest = &self.incidents[forebears[0]];
            let aliases = forebears[1..].iter().map(|&age| self.incidents[age].id.clone()).collect();
            identities.push(Identity { id: oldest.id.clone(), aliases, first_seen: Some(oldest.first_seen) });
        }
        identities
    }

    /// Moves to `incidents` the weak signs that were incidents on an earlier night, so that none vanishes for doubt
    /// or age alone.
    pub fn recall(&self, incidents: &mut Vec<Finding>, signs: &mut Vec<Finding>, now: impl Fn(&Finding) -> Time) {
        let firm = incidents.len();
        incidents.append(signs);
        let heirs = self.heirs(incidents).split_off(firm);
        for (sign, forebears) in incidents.split_off(firm).into_iter().zip(heirs) {
            let known = forebears.iter().any(|&age| self.incidents[age].first_seen <= now(&sign));
            if known { &mut *incidents } else { &mut *signs }.push(sign);
        }
    }

    /// For each incident, the known ones that have more in common with it than with any other, oldest first.
    fn heirs(&self, incidents: &[Finding]) -> Vec<Vec<usize>> {
        let mut by_test: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for (place, incident) in incidents.iter().enumerate() {
            for test in own_tests(incident) {
                by_test.entry(&test.name).or_default().push(place);
            }
        }
        let runs: Vec<FxHashSet<_>> = incidents.par_iter().map(|incident| failed_runs(incident).collect()).collect();
        let mut heirs = vec![vec![]; incidents.len()];
        for (age, known) in self.incidents.iter().enumerate() {
            // A test counts for more the nearer it was to the lead, so that after a split the id stays with the lead.
            let mut shared_tests: FxHashMap<usize, usize> = FxHashMap::default();
            for (rank, test) in known.tests.iter().enumerate() {
                by_test
                    .get(&**test)
                    .into_iter()
                    .flatten()
                    .for_each(|&place| *shared_tests.entry(place).or_default() += 10_000 / (rank + 1).pow(2));
            }
            let likeness = |(place, tests): (usize, usize)| {
                let comparable = incidents[place].release == known.release && incidents[place].kind == known.kind;
                let shared = known.runs.iter().filter(|(job, id)| comparable && runs[place].contains(&(&**job, &**id)));
                // An older, wider incident can hold the same tests in the same runs, but it begins and leads otherwise.
                let first = known.runs.first().map(|(job, id)| (&**job, &**id));
                let same_start = failed_runs(&incidents[place]).next() == first;
                let same_lead = known.tests.first().is_some_and(|lead| lead == incidents[place].lead());
                (shared.count() * tests * (1 + usize::from(same_start) + usize::from(same_lead)), Reverse(place))
            };
            if let Some((1.., Reverse(place))) = shared_tests.into_iter().map(likeness).max() {
                heirs[place].push(age);
            }
        }
        heirs
    }
}

/// Without the steps that only echo them.
pub(super) fn own_tests(incident: &Finding) -> impl Iterator<Item = &TestChange> {
    let has_only_steps = incident.tests.iter().all(|test| test.step);
    incident.tests.iter().filter(move |test| has_only_steps || !test.step || incident.kind == Kind::Duration)
}

pub(super) fn failed_runs(incident: &Finding) -> impl Iterator<Item = (&str, &str)> {
    crate::facts::coverage::likeliest_runs(incident)
        .iter()
        .filter(|seen| seen.hit)
        .map(|seen| (&*seen.job, &*seen.run_id))
}

/// Six hex digits that depend only on the incident, so that two copies of a lake agree.
fn fresh_id(known: &Known, taken: &mut FxHashSet<String>) -> String {
    let (job, run) = known.runs.first().cloned().unwrap_or_default();
    let seed = [
        known.release.as_deref().unwrap_or_default(),
        known.kind.name(),
        &job,
        &run,
        known.tests.first().map_or("", |test| test),
    ]
    .join("\n");
    let ids = (0..)
        .map(|attempt| format!("{:06x}", twox_hash::XxHash3_64::oneshot_with_seed(attempt, seed.as_bytes()) >> 40));
    // An id that reads as a number, such as 012345 or 12e345, would not survive a spreadsheet or YAML.
    ids.filter(|id| id.parse::<f64>().is_err()).find(|id| taken.insert(id.clone())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Observation, ObservedRun, Trace};

    fn incident(tests: &[&str], runs: std::ops::Range<u32>) -> Finding {
        let run = |id: u32| ObservedRun { job: "job".into(), run_id: id.to_string(), ..Default::default() };
        let failed = |id: u32| Observation { run: run(id).into(), hit: true, ..Default::default() };
        Finding {
            tests: tests.iter().map(|&name| TestChange { name: name.into(), ..Default::default() }).collect(),
            trace: Trace { observations: runs.map(failed).collect(), ..Default::default() },
            ..Default::default()
        }
    }

    fn night<const N: usize>(ledger: &mut Ledger, night: i64, findings: [Finding; N]) -> [Identity; N] {
        ledger.identify(&findings, |_| Time(night)).try_into().unwrap()
    }

    #[test]
    fn an_id_survives_a_new_lead_and_an_earlier_onset_but_not_a_second_break() {
        let mut ledger = Ledger::default();
        let [first] = night(&mut ledger, 1, [incident(&["a"], 10..13)]);
        let [again, same] = night(&mut ledger, 2, [incident(&["a"], 40..44), incident(&["b", "a"], 8..20)]);
        assert_eq!((&same.id, same.first_seen), (&first.id, Some(Time(1))));
        assert_ne!(again.id, first.id);
        assert_eq!(again.first_seen, Some(Time(2)));
    }

    #[test]
    fn in_a_merge_the_older_id_wins_until_they_part_again() {
        let mut ledger = Ledger::default();
        let [old] = night(&mut ledger, 1, [incident(&["a"], 0..5)]);
        let [young, _] = night(&mut ledger, 2, [incident(&["b"], 2..8), incident(&["a"], 0..8)]);
        let [both] = night(&mut ledger, 3, [incident(&["b", "a", "c"], 0..9)]);
        assert_eq!((&both.id, &both.aliases), (&old.id, &vec![young.id.clone()]));
        let [a, b] = night(&mut ledger, 4, [incident(&["a", "c"], 0..9), incident(&["b"], 0..9)]);
        assert_eq!((a.id, a.aliases, b.id), (old.id, vec![], young.id));
    }

    #[test]
    fn an_incident_that_has_become_doubtful_stays_one_but_not_before_it_was_first_seen() {
        let mut ledger = Ledger::default();
        night(&mut ledger, 5, [incident(&["a"], 0..4)]);
        for (now, recalled) in [(4, 0), (6, 1)] {
            let (mut incidents, mut signs) = (vec![], vec![incident(&["b"], 0..4), incident(&["a"], 0..5)]);
            ledger.recall(&mut incidents, &mut signs, |_| Time(now));
            assert_eq!((incidents.len(), signs.len(), signs[0].lead()), (recalled, 2 - recalled, "b"));
        }
    }

    #[test]
    fn the_slowdown_of_a_step_keeps_its_id() {
        let mut slow = Finding { kind: Kind::Duration, ..incident(&["install"], 0..5) };
        slow.tests[0].step = true;
        let mut ledger = Ledger::default();
        assert_eq!(night(&mut ledger, 1, [slow.clone()])[0].id, night(&mut ledger, 2, [slow])[0].id);
    }

    #[test]
    fn an_incident_within_a_wider_one_keeps_its_own_id() {
        let mut ledger = Ledger::default();
        let both = || [incident(&["a", "b"], 0..90), incident(&["b"], 60..90)];
        let ids = |found: [Identity; 2]| found.map(|incident| (incident.id, incident.aliases));
        assert_eq!(ids(night(&mut ledger, 1, both())), ids(night(&mut ledger, 2, both())));
    }

    #[test]
    fn in_a_split_the_lead_keeps_the_id() {
        let mut ledger = Ledger::default();
        let [old] = night(&mut ledger, 1, [incident(&["b", "a", "c"], 0..9)]);
        let [rest, lead] = night(&mut ledger, 2, [incident(&["a", "c"], 0..9), incident(&["b"], 0..9)]);
        assert_eq!(lead.id, old.id);
        assert_ne!(rest.id, old.id);
    }
}
