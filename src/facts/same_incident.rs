//! Whether an incident that was seen earlier is one of today's.
//!
//! An incident's scope, lead test and onset all move as runs arrive, so none of them identifies it. It is recognised
//! by its earliest failed runs together with its leading tests.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::coverage::hits;
use crate::model::{Announcement, Finding, Kind, TestChange};

/// A job's name and a run's id.
pub type RunName<'a> = (&'a str, &'a str);

/// The weight of a lead test. The test in place `n` weighs this much divided by `n` squared, so that after a split
/// the part with the lead test wins. Judged.
const LEAD_WEIGHT: usize = 10_000;

/// What is remembered of an incident in order to recognise it.
pub struct Fingerprint<'a> {
    pub release: Option<&'a str>,
    pub kind: Kind,
    /// The lead first.
    pub tests: Vec<&'a str>,
    pub runs: Vec<RunName<'a>>,
}

impl<'a> Fingerprint<'a> {
    /// With at most this many of the incident's leading `tests` and earliest failed `runs`.
    pub fn of(incident: &'a Finding, tests: usize, runs: usize) -> Fingerprint<'a> {
        Fingerprint {
            release: incident.release.as_deref(),
            kind: incident.kind,
            tests: incident.own_tests().take(tests).map(TestChange::id).collect(),
            runs: failed_runs(incident).take(runs).collect(),
        }
    }
}

/// An incident that was announced earlier.
pub struct Announced<'a> {
    pub id: &'a str,
    pub fingerprint: Fingerprint<'a>,
    /// Those of the incidents that turned out to be this one.
    pub aliases: Vec<Fingerprint<'a>>,
    pub told: &'a Announcement,
}

impl Announced<'_> {
    /// The places of the candidates that are like it or, if there are none, like the first of its aliases that has any.
    pub fn among(&self, candidates: &Candidates) -> Vec<usize> {
        let mut all =
            [&self.fingerprint].into_iter().chain(&self.aliases).map(|it| Vec::from_iter(candidates.like(it)));
        all.find(|places| !places.is_empty()).unwrap_or_default()
    }
}

/// Today's incidents, indexed so that fingerprints can be looked up among them.
pub struct Candidates<'a> {
    incidents: Vec<&'a Finding>,
    failed_runs: Vec<FxHashSet<RunName<'a>>>,
    by_test: FxHashMap<&'a str, Vec<usize>>,
}

impl<'a> Candidates<'a> {
    pub fn new(incidents: impl IntoIterator<Item = &'a Finding>) -> Candidates<'a> {
        let incidents: Vec<&Finding> = incidents.into_iter().collect();
        let mut by_test: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for (place, incident) in incidents.iter().enumerate() {
            for test in incident.own_tests() {
                by_test.entry(test.id()).or_default().push(place);
            }
        }
        let failed_runs = incidents.par_iter().map(|incident| failed_runs(incident).collect()).collect();
        Candidates { incidents, failed_runs, by_test }
    }

    /// The first that is [`Candidates::like`] `earlier`.
    pub fn find(&self, earlier: &Fingerprint) -> Option<usize> {
        self.like(earlier).next()
    }

    /// The places of the incidents that are like `earlier`, from the one with most in common. They are of the same release
    /// and kind, and share at least one test and one failed run with it.
    pub fn like(&self, earlier: &Fingerprint) -> impl Iterator<Item = usize> + use<> {
        let mut test_weights: FxHashMap<usize, usize> = FxHashMap::default();
        for (rank, test) in earlier.tests.iter().enumerate() {
            for &place in self.by_test.get(test).into_iter().flatten() {
                *test_weights.entry(place).or_default() += LEAD_WEIGHT / (rank + 1).pow(2);
            }
        }
        let likeness = |(place, tests): (usize, usize)| (Reverse(tests * self.run_weight(place, earlier)), place);
        let alike = BTreeSet::from_iter(test_weights.into_iter().map(likeness).filter(|(Reverse(it), _)| *it > 0));
        alike.into_iter().map(|(_, place)| place)
    }

    /// How many of the runs of `earlier` the incident at `place` has.
    pub fn shared_runs(&self, place: usize, earlier: &Fingerprint) -> usize {
        earlier.runs.iter().filter(|run| self.failed_runs[place].contains(run)).count()
    }

    /// An older, wider incident can have the same tests fail in the same runs. So the shared runs count once more if
    /// the incident begins with one of them, and once more if it has the same lead.
    fn run_weight(&self, place: usize, earlier: &Fingerprint) -> usize {
        let incident = self.incidents[place];
        if incident.release.as_deref() != earlier.release || !are_alike(incident.kind, earlier.kind) {
            return 0;
        }
        let same_start = failed_runs(incident).next().is_some_and(|first| earlier.runs.contains(&first));
        let same_lead = earlier.tests.first() == Some(&incident.lead_id());
        self.shared_runs(place, earlier) * (1 + usize::from(same_start) + usize::from(same_lead))
    }
}

/// A failing test that was taken for a new one may turn out to have a past, or the other way round. A metric and a duration
/// that moved together may take turns to lead.
pub fn are_alike(a: Kind, b: Kind) -> bool {
    a == b
        || (a.is_measured() && b.is_measured())
        || [a, b].iter().all(|kind| matches!(kind, Kind::PassRate | Kind::NewTest))
}

fn failed_runs(incident: &Finding) -> impl Iterator<Item = RunName<'_>> {
    hits(incident).map(|seen| (&*seen.job, &*seen.run_id))
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::model::{Observation, ObservedRun, Trace};

    /// A finding in which `tests` fail in these runs of one job.
    pub fn finding(tests: &[&str], runs: std::ops::Range<u32>) -> Finding {
        let run = |id: u32| ObservedRun { job: "job".into(), run_id: id.to_string(), ..Default::default() };
        let failed = |id: u32| Observation { run: run(id).into(), hit: true, ..Default::default() };
        Finding {
            tests: tests.iter().map(|&name| TestChange { name: name.into(), ..Default::default() }).collect(),
            trace: Trace { observations: runs.map(failed).collect(), ..Default::default() },
            ..Default::default()
        }
    }

    #[test]
    fn the_same_incident_shares_a_test_a_run_the_release_and_the_kind() {
        let earlier = finding(&["a"], 10..15);
        let is_same = |today: Finding| Candidates::new([&today]).find(&Fingerprint::of(&earlier, 9, 9)).is_some();
        assert!(is_same(finding(&["b", "a"], 14..30)));
        assert!(!is_same(finding(&["a"], 15..30)));
        assert!(!is_same(finding(&["b"], 10..15)));
        assert!(!is_same(Finding { kind: Kind::FlakeRate, ..earlier.clone() }));
        assert!(!is_same(Finding { release: Some("2".into()), ..earlier.clone() }));
    }
}
