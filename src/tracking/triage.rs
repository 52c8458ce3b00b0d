//! Gives each incident what the records say about it.

use super::Record;
use super::fix::judge;
use crate::config::Config;
use crate::model::{Catalog, Finding, Identity, Incident, Time, Triage, Waiver, WaiverState};

/// A finding with its ids.
pub struct Tracked<'a> {
    pub(super) finding: &'a Finding,
    id: &'a String,
    aliases: &'a [String],
}

impl<'a> Tracked<'a> {
    pub fn new(finding: &'a Finding, identity: &'a Identity) -> Tracked<'a> {
        Tracked { finding, id: &identity.id, aliases: &identity.aliases }
    }

    fn of(incident: &'a Incident) -> Tracked<'a> {
        Tracked { finding: incident, id: &incident.id, aliases: &incident.aliases }
    }

    fn ids(&self) -> impl Iterator<Item = &'a String> {
        self.aliases.iter().chain([self.id])
    }
}

impl Record {
    /// The places in `incidents` of those that it is about. There are several if it was written about merged incidents
    /// that have since parted.
    pub fn find(&self, incidents: &[Incident], config: &Config) -> Vec<usize> {
        self.places(&Vec::from_iter(incidents.iter().map(Tracked::of)), config)
    }

    fn places(&self, incidents: &[Tracked], config: &Config) -> Vec<usize> {
        let named = |&place: &usize| incidents[place].ids().any(|id| self.names(id));
        let by_id: Vec<usize> = (0..incidents.len()).filter(named).collect();
        if by_id.is_empty() {
            self.known_by.iter().filter_map(|mark| mark.find(incidents, config)).collect()
        } else {
            by_id
        }
    }
}

/// What the records say about each incident, with waivers as they stand at `now`.
pub fn triage(
    incidents: &[Tracked],
    records: &[Record],
    catalog: &Catalog,
    config: &Config,
    now: Time,
) -> Vec<Option<Triage>> {
    let mut own: Vec<Vec<&Record>> = vec![vec![]; incidents.len()];
    for record in records {
        record.places(incidents, config).into_iter().for_each(|place| own[place].push(record));
    }
    let mut all = vec![];
    for (place, records) in own.iter().enumerate() {
        let distinct = |text: fn(&Record) -> &Option<String>| {
            let all: Vec<&String> = records.iter().filter_map(|record| text(record).as_ref()).collect();
            (0..all.len()).filter(|&at| !all[..at].contains(&all[at])).map(|at| all[at].clone()).collect()
        };
        let fixed_in = records.iter().rev().find_map(|record| record.fixed_in.as_ref());
        let triage = Triage {
            bugs: distinct(|record| &record.bug),
            notes: distinct(|record| &record.note),
            waiver: waiver(place, incidents, records, config, now),
            fix: fixed_in.map(|payload| judge(incidents[place].finding, payload, catalog)),
        };
        all.push((triage != Triage::default()).then_some(triage));
    }
    all
}

/// A merged incident is waived only while each of its parts is. For each part, the newest record counts.
fn waiver(place: usize, incidents: &[Tracked], records: &[&Record], config: &Config, now: Time) -> Option<Waiver> {
    let incident = &incidents[place];
    let newest_first = || records.iter().rev().filter(|record| record.waive.is_some() || record.unwaive);
    let last = newest_first().next()?;
    // Aliases show a merge. A rebuilt lake has no aliases, so there the record's marks of nearby incidents show it.
    let joined = last.apart_from.iter().filter(|mark| mark.find(incidents, config) == Some(place));
    let merged = incident.ids().filter(|_| !incident.aliases.is_empty());
    let of_part = |id: &String| {
        let record = newest_first().find(|record| record.names(id))?;
        Some((record.until?, record.waive.as_ref()?))
    };
    let parts: Vec<_> = merged.chain(joined.map(|mark| &mark.id)).chain([&last.incident]).map(of_part).collect();
    let live: Vec<_> = parts.iter().flatten().filter(|(until, _)| now < *until).collect();
    let (&(expires, reason), state) = match live.iter().min() {
        Some(&first) if live.len() == parts.len() => (first, WaiverState::InForce),
        Some(&first) => (first, WaiverState::Partial),
        None => (parts.iter().flatten().max()?, WaiverState::Expired),
    };
    Some(Waiver { reason: reason.clone(), expires, state })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Observation, ObservedRun, TestChange, Trace};

    fn incident(id: &str, tests: &[&str], runs: std::ops::Range<u32>) -> Incident {
        let run = |id: u32| ObservedRun { run_id: id.to_string(), ..Default::default() };
        let failed = |id: u32| Observation { run: run(id).into(), hit: true, ..Default::default() };
        let finding = Finding {
            tests: tests.iter().map(|&name| TestChange { name: name.into(), ..Default::default() }).collect(),
            trace: Trace { observations: runs.map(failed).collect(), ..Default::default() },
            ..Default::default()
        };
        Incident { id: id.into(), finding, ..Default::default() }
    }

    fn waive(place: usize, all: &[Incident], until: i64) -> Record {
        Record { waive: Some("known".into()), until: Some(Time(until)), ..Record::about(&all[place], all) }
    }

    fn state(incident: &Incident, records: &[Record], now: i64) -> Option<WaiverState> {
        let all = triage(&[Tracked::of(incident)], records, &Catalog::default(), &Config::default(), Time(now));
        Some(all[0].as_ref()?.waiver.as_ref()?.state)
    }

    #[test]
    fn without_ids_a_record_follows_growth_and_nothing_else() {
        let records = [waive(0, &[incident("a", &["x"], 10..15)], 9)];
        assert_eq!(state(&incident("n", &["y", "x"], 8..30), &records, 0), Some(WaiverState::InForce));
        assert_eq!(state(&incident("n", &["x"], 40..50), &records, 0), None);
        assert_eq!(state(&incident("n", &["y"], 10..15), &records, 0), None);
    }

    #[test]
    fn a_merged_incident_is_waived_only_while_every_part_is() {
        let parts = [incident("a", &["x"], 0..5), incident("b", &["y"], 2..8)];
        let rebuilt = incident("n", &["x", "y"], 0..9);
        let tracked = Incident { id: "a".into(), aliases: vec!["b".into()], ..rebuilt.clone() };
        assert_eq!(state(&tracked, &[waive(0, &parts[..1], 9)], 0), Some(WaiverState::Partial));
        for merged in [tracked, rebuilt] {
            let both = [waive(0, &parts, 9), waive(1, &parts, 5)];
            assert_eq!(state(&merged, &both[..1], 0), Some(WaiverState::Partial));
            assert_eq!(state(&merged, &both[1..], 0), Some(WaiverState::Partial));
            let states = [4, 5, 9].map(|now| state(&merged, &both, now).unwrap());
            assert_eq!(states, [WaiverState::InForce, WaiverState::Partial, WaiverState::Expired]);
            let again = [both[0].clone(), waive(0, std::slice::from_ref(&merged), 9)];
            assert_eq!(state(&merged, &again, 0), Some(WaiverState::InForce));
        }
    }
}
