//! An incident's runs added up by payload and by stream, so that judging one payload need not go through them all.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::params::carry::{ANCESTORS, MILD_IN_OLD_WAYS, MILD_SEVERITY, THIN_EVIDENCE};
use crate::facts::coverage::likeliest_runs;
use crate::model::{Counts, Incident, Observation, Payload, Time, run_log_odds};

/// What one payload's own runs show.
#[derive(Clone, Copy, Default)]
pub struct Shown {
    pub runs: usize,
    pub hits: usize,
    /// The log odds that the payload has the cause.
    pub log_odds: f64,
}

#[derive(Default)]
struct Sums<'a> {
    by_payload: FxHashMap<&'a str, Shown>,
    by_stream: FxHashMap<&'a str, BTreeMap<Time, f64>>,
    jobs: FxHashSet<&'a str>,
    last_struck: Option<&'a str>,
}

pub struct IncidentRuns<'a> {
    pub incident: &'a Incident,
    /// The jobs and ids of the runs in which its tests only flaked as before. They do not show it.
    flaked: FxHashSet<(&'a str, &'a str)>,
    severity: OnceLock<f64>,
    is_doubtful: OnceLock<bool>,
    sums: OnceLock<Sums<'a>>,
}

impl<'a> IncidentRuns<'a> {
    pub fn new(incident: &'a Incident, flaked: FxHashSet<(&'a str, &'a str)>) -> IncidentRuns<'a> {
        IncidentRuns {
            incident,
            flaked,
            severity: OnceLock::new(),
            is_doubtful: OnceLock::new(),
            sums: OnceLock::new(),
        }
    }

    pub fn is_hit(&self, seen: &Observation) -> bool {
        seen.hit && !self.flaked.contains(&(&*seen.job, &*seen.run_id))
    }

    /// The chance that a run with the cause shows it. The passes since its last hit do not lower that, so they count in
    /// full as signs of a fix. Nor does old code raise it by failing more often when it is run again.
    pub fn severity(&self) -> f64 {
        *self.severity.get_or_init(|| {
            let runs = likeliest_runs(self.incident);
            let runs = &runs[..runs.iter().rposition(|seen| self.is_hit(seen)).map_or(0, |last| last + 1)];
            let hits = runs.iter().filter(|seen| self.is_hit(seen)).map(|seen| 1.0 - seen.usual).sum::<f64>();
            let share = ordinary_to_all(runs, |seen| self.is_hit(seen)).min(1.0);
            share * self.incident.trace.severity.max(hits / (runs.len() + 1) as f64)
        })
    }

    /// Whether the incident is mild and has little evidence. That is often a flaky test that happened to pass for a while.
    /// Such an incident neither blocks nor accounts for failures, so a payload's own runs can still block it. Reruns of old
    /// code do not make it mild, or bisecting would release the payloads that it holds.
    pub fn is_doubtful(&self) -> bool {
        *self.is_doubtful.get_or_init(|| {
            let incident = self.incident;
            let mild = if incident.is_in_old_ways() { MILD_IN_OLD_WAYS } else { MILD_SEVERITY };
            let undiluted = || ordinary_to_all(likeliest_runs(incident), |seen| seen.hit).max(1.0);
            incident.onset.is_some()
                && incident.evidence < THIN_EVIDENCE
                && incident.trace.severity * undiluted() < mild
        })
    }

    /// Whether the failures that the incident covers are put down to it.
    pub fn accounts_for_failures(&self) -> bool {
        self.incident.kind.fails() && !self.is_doubtful()
    }

    pub fn log_odds(&self, seen: &Observation) -> f64 {
        run_log_odds(self.severity(), seen.usual, self.is_hit(seen))
    }

    /// The job of the newest run that shows it.
    pub fn last_struck(&self) -> Option<&'a str> {
        self.sums().last_struck
    }

    pub fn shown_by(&self, payload: &Payload) -> Shown {
        self.sums().by_payload.get(&*payload.name).copied().unwrap_or_default()
    }

    /// The log odds that a stream's runs give, by the age of their code, for the ages nearest to `at` and for `at` itself.
    pub fn stream_around(&self, stream: &str, at: Time) -> BTreeMap<Time, f64> {
        let near = self
            .sums()
            .by_stream
            .get(stream)
            .into_iter()
            .flat_map(|all| all.range(..at).rev().take(ANCESTORS).chain(all.range(at..).take(ANCESTORS)));
        [(at, 0.0)].into_iter().chain(near.map(|(&time, &odds)| (time, odds))).collect()
    }

    pub fn is_only_in(&self, stream: &str) -> bool {
        self.sums().by_stream.keys().all(|&other| other == stream)
    }

    /// The names of the jobs that ran its tests, some of them twice.
    pub fn jobs(&self) -> impl Iterator<Item = &str> {
        self.incident.jobs.iter().map(String::as_str).chain(self.sums().jobs.iter().copied())
    }

    fn sums(&self) -> &Sums<'a> {
        self.sums.get_or_init(|| {
            let (trace, mut sums) = (&self.incident.trace, Sums::default());
            sums.jobs.extend(trace.observations.iter().map(|seen| &*seen.job));
            sums.last_struck = trace.observations.iter().rfind(|seen| self.is_hit(seen)).map(|seen| &*seen.job);
            for alike in
                trace.observations.chunk_by(|a, b| (a.at, &a.payload, &a.stream) == (b.at, &b.payload, &b.stream))
            {
                let (first, log_odds) = (&alike[0], alike.iter().map(|seen| self.log_odds(seen)).sum::<f64>());
                *sums.by_stream.entry(&first.stream).or_default().entry(first.at).or_default() += log_odds;
                if let Some(payload) = &first.payload {
                    let shown = sums.by_payload.entry(payload).or_default();
                    shown.runs += alike.len();
                    shown.hits += alike.iter().filter(|seen| self.is_hit(seen)).count();
                    shown.log_odds += log_odds;
                }
            }
            sums
        })
    }
}

/// How often the runs that were their job's newest code show the symptom, as a multiple of how often all `runs` do. The
/// others ran old code again.
fn ordinary_to_all(runs: &[Observation], is_hit: impl Fn(&Observation) -> bool) -> f64 {
    let (mut first_starts, mut all, mut ordinary) = (FxHashMap::default(), Counts::default(), Counts::default());
    for seen in runs.iter().rev() {
        let first = first_starts.entry(&*seen.job).or_insert(seen.started_at);
        *first = seen.started_at.min(*first);
        all.add(!is_hit(seen));
        if *first == seen.started_at {
            ordinary.add(!is_hit(seen));
        }
    }
    let rate = |counts: Counts| f64::from(counts.failures()) / f64::from(counts.runs);
    if all.failures() == 0 { 1.0 } else { rate(ordinary) / rate(all) }
}
