//! Incident ids. The ledger remembers each incident's fingerprint, and so gives it the same id on later nights.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::facts::same_incident::{Candidates, Fingerprint};
use crate::facts::test_name::Naming;
use crate::model::{Finding, Identity, Kind, Time};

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

impl Known {
    fn fingerprint(&self) -> Fingerprint<'_> {
        Fingerprint {
            release: self.release.as_deref(),
            kind: self.kind,
            tests: self.tests.iter().map(String::as_str).collect(),
            runs: self.runs.iter().map(|(job, id)| (&**job, &**id)).collect(),
        }
    }
}

/// Every incident that was ever reported, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// The start of the newest run that it has taken into account.
    pub updated: Time,
    incidents: Vec<Known>,
}

impl Ledger {
    /// Gives the remembered tests their present names.
    pub fn rename(&mut self, naming: &Naming) {
        let names = self.incidents.iter_mut().flat_map(|known| &mut known.tests);
        names.for_each(|name| *name = naming.present(name).into_owned());
    }

    /// Gives an identity for each finding. One that it does not know is added, as first seen at `now(finding)`.
    pub fn identify(&mut self, findings: &[Finding], now: impl Fn(&Finding) -> Time) -> Vec<Identity> {
        let candidates = Candidates::new(findings);
        let mut taken: FxHashSet<String> = self.incidents.iter().map(|known| known.id.clone()).collect();
        let mut identities = vec![];
        for (place, mut entries) in self.entries_of(&candidates, findings.len()).into_iter().enumerate() {
            let finding = &findings[place];
            let Fingerprint { tests, runs, .. } = Fingerprint::of(finding, TESTS, RUNS);
            let tests: Vec<String> = tests.into_iter().map(str::to_owned).collect();
            let runs: Vec<_> = runs.into_iter().map(|(job, id)| (job.to_owned(), id.to_owned())).collect();
            match entries[..] {
                [] => {
                    let (release, kind) = (finding.release.clone(), finding.kind);
                    let mut new = Known { id: String::new(), first_seen: now(finding), release, kind, runs, tests };
                    new.id = fresh_id(&new, &mut taken);
                    entries.push(self.incidents.len());
                    self.incidents.push(new);
                }
                [only] => (self.incidents[only].runs, self.incidents[only].tests) = (runs, tests),
                // Merged incidents keep their own fingerprints, so that each gets its id back if they part again.
                // Runs are replaced only once half of them are no longer in the incident.
                _ => {
                    for &entry in &entries {
                        let known = &mut self.incidents[entry];
                        if candidates.shared_runs(place, &known.fingerprint()) * 2 <= known.runs.len() {
                            known.runs.clone_from(&runs);
                        }
                    }
                }
            }
            let oldest = &self.incidents[entries[0]];
            let aliases = entries[1..].iter().map(|&entry| self.incidents[entry].id.clone()).collect();
            identities.push(Identity { id: oldest.id.clone(), aliases, first_seen: Some(oldest.first_seen) });
        }
        identities
    }

    /// Moves to the end of `firm` the `weak` findings that were incidents on an earlier night. An incident then does
    /// not vanish just because it has aged or its evidence has dipped.
    pub fn recall(&self, firm: &mut Vec<Finding>, weak: &mut Vec<Finding>, now: impl Fn(&Finding) -> Time) {
        let candidates = Candidates::new(firm.iter().chain(&*weak));
        let of_weak = self.entries_of(&candidates, firm.len() + weak.len()).split_off(firm.len());
        for (finding, entries) in std::mem::take(weak).into_iter().zip(of_weak) {
            if entries.iter().any(|&entry| self.incidents[entry].first_seen <= now(&finding)) {
                firm.push(finding);
            } else {
                weak.push(finding);
            }
        }
    }

    /// For each of the `count` candidates, the entries of the ledger that are the same incident, oldest first.
    fn entries_of(&self, candidates: &Candidates, count: usize) -> Vec<Vec<usize>> {
        let mut entries = vec![vec![]; count];
        for (entry, known) in self.incidents.iter().enumerate() {
            if let Some(place) = candidates.find(&known.fingerprint()) {
                entries[place].push(entry);
            }
        }
        entries
    }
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
    use crate::facts::same_incident::tests::finding as incident;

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
