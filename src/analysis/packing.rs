//! Findings as bytes, and back again to the bit.
//!
//! Most go as JSON. Floats do not, since JSON has no infinity and its parser may be off in the last digit. Nor do
//! traces, which are long and share their runs.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::findings::Findings;
use crate::lake::Names;
use crate::model::{Gap, Incident, Observation, ObservedRun, Time, Trace};

/// `None` if they would not come back the same. They are left as they were.
pub(super) fn pack(findings: &mut Findings) -> Option<Vec<u8>> {
    let exact: Vec<f64> = findings.all().flat_map(floats).map(std::mem::take).collect();
    let traces: Vec<Trace> = findings.all().map(|incident| std::mem::take(&mut incident.trace)).collect();
    let as_json = || {
        let json = serde_json::to_vec(&*findings).ok();
        json.filter(|json| serde_json::from_slice::<Findings>(json).is_ok_and(|back| back == *findings))
    };
    let (json, packed) = rayon::join(as_json, || pack_traces(&traces));
    let bytes = json.map(|json| {
        let mut out = Writer::default();
        out.part(&json);
        exact.iter().for_each(|&value| out.float(value));
        out.0.extend(packed);
        out.0
    });
    findings.all().flat_map(floats).zip(exact).for_each(|(place, value)| *place = value);
    findings.all().zip(traces).for_each(|(incident, trace)| incident.trace = trace);
    bytes
}

/// The trace of an incident that is not `whole` gets only the runs that show it.
pub(super) fn unpack(bytes: &[u8], whole: impl Fn(&Incident) -> bool + Sync) -> Option<Findings> {
    let mut from = Reader(bytes);
    let mut findings: Findings = serde_json::from_slice(from.part()?).ok()?;
    for place in findings.all().flat_map(floats) {
        *place = from.float()?;
    }
    let traces: Vec<_> =
        findings.all().map(|incident| Some((incident, Reader(from.part()?)))).collect::<Option<_>>()?;
    let names = from.list(|from| from.text().map(Arc::from))?;
    let runs = from.list(|from| Run::read(from, &names))?;
    traces.into_par_iter().with_max_len(1).try_for_each(|(incident, from)| {
        incident.trace = unpack_trace(from, &runs, &names, whole(incident))?;
        Some(())
    })?;
    Some(findings)
}

/// Those that the detector sets, outside the trace.
fn floats(Incident { evidence, excess_failed_runs, tests, .. }: &mut Incident) -> impl Iterator<Item = &mut f64> {
    let of_tests = tests.iter_mut().flat_map(|test| {
        let slowdown = test.duration.iter_mut();
        let seconds =
            slowdown.flat_map(|it| [&mut it.before_s, &mut it.after_s].into_iter().chain(&mut it.recovered_s));
        seconds.chain([&mut test.p_value])
    });
    [evidence, excess_failed_runs].into_iter().chain(of_tests)
}

/// Returns the number of its job's name.
fn pack_run(run: &ObservedRun, out: &mut Writer, names: &mut Names) -> usize {
    let job = names.intern(&run.job);
    out.number(job.into());
    out.number(run.payload.as_ref().map_or(0, |name| names.intern(name) + 1).into());
    out.number(names.intern(&run.stream).into());
    out.signed(run.started_at.0);
    out.signed(run.started_at.0.wrapping_sub(run.at.0));
    out.part(run.run_id.as_bytes());
    job as usize
}

/// A packed run, which is copied out only if a trace asks for it.
struct Run<'a> {
    job: usize,
    id: &'a str,
    payload: Option<&'a Arc<str>>,
    stream: &'a Arc<str>,
    times: [Time; 2],
    shared: OnceLock<Arc<ObservedRun>>,
}

impl<'a> Run<'a> {
    fn read(from: &mut Reader<'a>, names: &'a [Arc<str>]) -> Option<Run<'a>> {
        let [job, payload, stream] = [from.number()?, from.number()?, from.number()?].map(|number| number as usize);
        let payload = if payload == 0 { None } else { Some(names.get(payload - 1)?) };
        let started_at = Time(from.signed()?);
        let times = [started_at, Time(started_at.0.wrapping_sub(from.signed()?))];
        let run = Run { job, id: from.text()?, payload, stream: names.get(stream)?, times, shared: OnceLock::new() };
        (job < names.len()).then_some(run)
    }

    fn observed(&self, names: &[Arc<str>]) -> Arc<ObservedRun> {
        let copy = || {
            let (job, [started_at, at]) = (names[self.job].to_string(), self.times);
            let (payload, stream) = (self.payload.cloned(), self.stream.clone());
            Arc::new(ObservedRun { job, run_id: self.id.into(), started_at, at, payload, stream })
        };
        self.shared.get_or_init(copy).clone()
    }
}

/// An observation is one number: the step from the last run's number, whether it is a hit, and whether a float
/// follows because its `usual` is not that of its job's last one.
fn pack_traces(traces: &[Trace]) -> Vec<u8> {
    let mut out = Writer::default();
    let (mut known, mut names, mut runs) = (FxHashMap::default(), Names::default(), Writer::default());
    for Trace { observations, severity, onset } in traces {
        let mut own = Writer::default();
        own.float(*severity);
        own.number(onset.len() as u64);
        for &Gap { from, to, chance } in onset {
            own.signed(from.0);
            own.signed(to.0.wrapping_sub(from.0));
            own.float(chance);
        }
        let (mut last, mut usuals) = (0, vec![]);
        for Observation { run, hit, usual } in observations {
            let next = known.len() as i64;
            let (number, job) =
                *known.entry(Arc::as_ptr(run)).or_insert_with(|| (next, pack_run(run, &mut runs, &mut names)));
            usuals.resize(usuals.len().max(job + 1), None);
            let changed = usuals[job].replace(usual.to_bits()) != Some(usual.to_bits());
            own.signed((number - last) << 2 | i64::from(*hit) << 1 | i64::from(changed));
            if changed {
                own.float(*usual);
            }
            last = number;
        }
        out.part(&own.0);
    }
    out.number(names.list().len() as u64);
    names.list().iter().for_each(|name| out.part(name.as_bytes()));
    out.number(known.len() as u64);
    out.0.extend(runs.0);
    out.0
}

fn unpack_trace(mut from: Reader, runs: &[Run], names: &[Arc<str>], whole: bool) -> Option<Trace> {
    let severity = from.float()?;
    let onset = from.list(|bytes| {
        let from = Time(bytes.signed()?);
        Some(Gap { from, to: Time(from.0.wrapping_add(bytes.signed()?)), chance: bytes.float()? })
    })?;
    let (mut number, mut usuals, mut observations) = (0, vec![0.0; names.len()], Vec::new());
    while !from.0.is_empty() {
        let code = from.signed()?;
        number += code >> 2;
        let (hit, run) = (code & 2 != 0, runs.get(number as usize)?);
        if code & 1 != 0 {
            usuals[run.job] = from.float()?;
        }
        if whole || hit {
            observations.push(Observation { run: run.observed(names), hit, usual: usuals[run.job] });
        }
    }
    Some(Trace { observations, severity, onset })
}

#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    /// Seven bits to a byte, the lowest first.
    fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    /// With the sign in the lowest bit, so that a small one is short.
    fn signed(&mut self, number: i64) {
        self.number((number << 1 ^ number >> 63).cast_unsigned());
    }

    fn float(&mut self, value: f64) {
        self.0.extend(value.to_le_bytes());
    }

    fn part(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.0.extend(bytes);
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return Some(number);
            }
        }
        None
    }

    fn signed(&mut self) -> Option<i64> {
        self.number().map(|number| (number >> 1).cast_signed() ^ -(number & 1).cast_signed())
    }

    fn float(&mut self) -> Option<f64> {
        Some(f64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }

    fn part(&mut self) -> Option<&'a [u8]> {
        let length = self.number()? as usize;
        self.0.split_off(..length)
    }

    fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.part()?).ok()
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Slowdown, TestChange};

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
            })
        };
        let runs: Vec<_> = (-40..300).map(run).collect();
        let mut incident = |_| {
            let seen = |_| Observation {
                run: runs[random.usize(..runs.len())].clone(),
                hit: random.bool(),
                usual: f64::from(random.u8(0..3)) / 7.0,
            };
            let observations = (0..200).map(seen).collect();
            let onset = vec![Gap { from: Time(i64::MIN), to: Time(5), chance: random.f64() }];
            let duration = Some(Slowdown { before_s: random.f64(), after_s: -0.0, recovered_s: Some(random.f64()) });
            Incident {
                evidence: f64::INFINITY,
                excess_failed_runs: random.f64() * 1e3,
                tests: vec![TestChange { p_value: random.f64() * 1e-300, duration, ..TestChange::default() }],
                trace: Trace { observations, severity: random.f64(), onset },
                ..Incident::default()
            }
        };
        let mut findings = Findings::default();
        (findings.incidents, findings.watching) = ((0..9).map(&mut incident).collect(), vec![incident(9)]);
        findings
    }

    #[test]
    fn findings_come_back_to_the_bit() {
        for seed in 0..5 {
            let mut findings = synthetic(seed);
            let bytes = pack(&mut findings).unwrap();
            assert_eq!(findings, synthetic(seed));
            assert_eq!(format!("{:?}", unpack(&bytes, |_| true).unwrap()), format!("{findings:?}"));
            findings.all().for_each(|incident| incident.trace.observations.retain(|seen| seen.hit));
            assert_eq!(unpack(&bytes, |_| false).unwrap(), findings);
            assert_eq!(unpack(&bytes[..bytes.len() - 1], |_| true), None);
        }
    }

    #[test]
    fn what_would_come_back_changed_is_not_packed() {
        let mut findings = synthetic(0);
        findings.newest_run = Time(i64::MAX);
        assert_eq!(pack(&mut findings), None);
        assert_eq!(findings.incidents, synthetic(0).incidents);
    }
}
