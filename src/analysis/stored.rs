//! Findings in the shape in which they are stored: each run once, however many traces have it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::findings::Findings;
use crate::model::{Gap, Observation, ObservedRun, Trace};

/// The traces of all findings, in the order of [`Findings::all`].
#[derive(Default, Serialize, Deserialize)]
struct Traces {
    runs: Vec<Arc<ObservedRun>>,
    traces: Vec<StoredTrace>,
}

#[derive(Serialize, Deserialize)]
struct StoredTrace {
    severity: f64,
    onset: Vec<Gap>,
    /// Places in [`Traces::runs`].
    onset_runs: Vec<usize>,
    /// Each observation's place in [`Traces::runs`], its `hit` and its `usual`.
    observations: Vec<(usize, bool, f64)>,
}

pub(super) fn to_bytes(findings: &Findings) -> postcard::Result<Vec<u8>> {
    let mut stored = Traces::default();
    let mut places = FxHashMap::default();
    for finding in findings.all() {
        let trace = &finding.trace;
        let mut place = |run: &Arc<ObservedRun>| {
            *places.entry(Arc::as_ptr(run)).or_insert_with(|| {
                stored.runs.push(run.clone());
                stored.runs.len() - 1
            })
        };
        let observations = trace.observations.iter().map(|seen| (place(&seen.run), seen.hit, seen.usual)).collect();
        let onset_runs = trace.onset_runs.iter().map(place).collect();
        stored.traces.push(StoredTrace {
            severity: trace.severity,
            onset: trace.onset.clone(),
            onset_runs,
            observations,
        });
    }
    postcard::to_stdvec(&(findings, stored))
}

/// `None` if the bytes are not what [`to_bytes`] wrote.
pub(super) fn from_bytes(bytes: &[u8]) -> Option<Findings> {
    let (mut findings, Traces { runs, traces }): (Findings, Traces) = postcard::from_bytes(bytes).ok()?;
    for (finding, stored) in findings.firm.iter_mut().chain(&mut findings.weak).zip(traces) {
        let mut observations = Vec::with_capacity(stored.observations.len());
        for (place, hit, usual) in stored.observations {
            observations.push(Observation { run: runs.get(place)?.clone(), hit, usual });
        }
        let onset_runs = stored.onset_runs.into_iter().map(|place| runs.get(place).cloned()).collect::<Option<_>>()?;
        finding.trace = Trace { observations, onset_runs, severity: stored.severity, onset: stored.onset };
    }
    Some(findings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Finding, Slowdown, TestChange, Time};

    fn synthetic(seed: u64) -> Findings {
        let mut random = fastrand::Rng::with_seed(seed);
        let run = |run: i64| {
            Arc::new(ObservedRun {
                job: format!("jöb \"{}\"", run % 7),
                run_id: run.to_string(),
                started_at: Time(run * 1_000_003),
                at: Time(run * 999_983),
                payload: (run % 3 > 0).then(|| if run % 2 > 0 { "p" } else { "" }.into()),
                stream: "ci".into(),
                is_spot_check: run % 5 == 0,
            })
        };
        let runs: Vec<_> = (-40..300).map(run).collect();
        let mut finding = |_| {
            let seen = |_| Observation {
                run: runs[random.usize(..runs.len())].clone(),
                hit: random.bool(),
                usual: f64::from(random.u8(0..3)) / 7.0,
            };
            let observations = (0..200).map(seen).collect();
            let onset = vec![Gap { from: Time(i64::MIN), to: Time(i64::MAX), chance: random.f64() }];
            let duration = Some(Slowdown { before_s: random.f64(), after_s: -0.0, recovered_s: Some(random.f64()) });
            Finding {
                evidence: f64::INFINITY,
                excess_failed_runs: random.f64() * 1e3,
                tests: vec![TestChange { p_value: random.f64() * 1e-300, duration, ..TestChange::default() }],
                trace: Trace { observations, onset_runs: runs[7..9].into(), severity: random.f64(), onset },
                ..Finding::default()
            }
        };
        Findings { firm: (0..9).map(&mut finding).collect(), weak: vec![finding(9)], ..Findings::default() }
    }

    #[test]
    fn findings_come_back_to_the_bit_and_cut_bytes_do_not() {
        for seed in 0..5 {
            let findings = synthetic(seed);
            let bytes = to_bytes(&findings).unwrap();
            assert_eq!(format!("{:?}", from_bytes(&bytes).unwrap()), format!("{findings:?}"));
            assert_eq!(from_bytes(&bytes[..bytes.len() - 1]), None);
        }
    }
}
