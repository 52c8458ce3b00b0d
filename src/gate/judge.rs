//! Puts one payload's verdict together.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::attempt::{Attempt, End};
use super::carry::{self, Absence, Carrier, Standing};
use super::lineage::PayloadIndex;
use super::missing::Roll;
use super::outlook::Failures;
use super::own::{Doubts, Scales};
use super::params::baseline::FEWEST_RUNS;
use super::policy::Roles;
use super::runs::Failed;
use super::{Cause, Decision, Effect, Gate, Reason, Verdict, cover, failures, set_aside};
use crate::facts::flake_proof::Proof;
use crate::facts::flaky::WINDOW_DAYS;
use crate::model::{DAY, History, Incident, Kind, RunIndex, TestIndex};

/// What is held against a payload's own failures. Its descendants ask for this too.
pub struct Charges {
    doubts: Doubts,
    /// For each doubted test, the places in `doubts` of its symptoms. A test that cannot be weighed has none.
    tests: FxHashMap<TestIndex, Vec<usize>>,
}

impl Charges {
    fn new(doubts: Doubts) -> Charges {
        let mut tests = FxHashMap::from_iter(doubts.unknown.iter().map(|it| (it.1, vec![])));
        for (place, (_, symptom)) in doubts.symptoms.iter().enumerate() {
            symptom.tests.iter().for_each(|&test| tests.entry(test).or_default().push(place));
        }
        Charges { doubts, tests }
    }
}

pub struct Judge<'a> {
    gate: &'a Gate<'a>,
    payload: PayloadIndex,
    roles: Roles<'a>,
    /// The incidents that it is not clear of, each with its place in the input and its history.
    carriers: Vec<(usize, &'a History, Carrier<'a>)>,
}

impl<'a> Judge<'a> {
    pub fn new(gate: &'a Gate<'a>, index: PayloadIndex) -> Judge<'a> {
        let (runs, outlook) = (&gate.runs, &gate.outlooks[index]);
        let expected = Vec::from_iter(outlook.expected.iter().map(|&leg| runs.legs[leg].job));
        let roles = Roles::new(&gate.policy, runs.lineage.payloads[index], &gate.attempts[index], &expected);
        let mut judge = Judge { gate, payload: index, roles, carriers: vec![] };
        for history in judge.histories() {
            for (number, incident) in gate.incidents.iter().enumerate().filter(|(_, it)| history.holds(it.incident)) {
                let carrier = Carrier::new(incident, runs, index, || judge.absence(incident.incident));
                judge.carriers.extend(carrier.map(|carrier| (number, history, carrier)));
            }
        }
        judge
    }

    /// Whether its verdict is to ship. What is quick to find out is asked first.
    pub fn ships(&self) -> bool {
        let only_warns = |reason: Reason| reason.effect == Effect::Warns;
        self.of_incidents().all(only_warns)
            && self.roll().call().1.into_iter().all(only_warns)
            && self.verdict().verdict == Decision::Ship
    }

    fn of_incidents(&self) -> impl Iterator<Item = Reason> {
        self.carriers.iter().map(|(number, history, carrier)| {
            carrier.reason(|| self.roles.can_block(&self.gate.incidents[*number], history))
        })
    }

    fn roll(&self) -> Roll<'_> {
        let Judge { gate, roles, payload, .. } = self;
        let (runs, attempts, outlook) = (&gate.runs, &gate.attempts[*payload], &gate.outlooks[*payload]);
        Roll { runs, payload: runs.lineage.payloads[*payload], attempts, roles, outlook }
    }

    pub fn verdict(&self) -> Verdict {
        let Judge { gate, roles, .. } = self;
        let (runs, payload) = (&gate.runs, gate.runs.lineage.payloads[self.payload]);
        let mut reasons = Vec::from_iter(self.of_incidents());
        let (charges, harmless) = rayon::join(|| self.charges(), || self.weigh(false, |_| true));
        reasons.extend(failures::of_doubts(runs, &charges.doubts, true));
        // Weighing its ancestors costs most, and can only hold it.
        if reasons.iter().all(|reason| reason.effect != Effect::Blocks) {
            reasons.extend(self.inherited());
        }
        reasons.extend(failures::of_doubts(runs, &harmless, false).into_iter().take(1));
        reasons.extend(self.chronic());
        reasons.extend(set_aside::warnings(runs, self.payload));
        for history in self.histories() {
            let signs = gate.signs.iter().filter(|sign| history.holds(sign.incident));
            reasons.extend(signs.filter_map(|sign| carry::weak_sign(sign, payload)));
        }
        let roll = self.roll();
        let (jobs, gaps) = roll.call();
        reasons.extend(gaps);
        for reason in reasons.iter_mut().filter(|it| it.effect == Effect::Holds && it.cause != Cause::Incident) {
            let is_doubted = |failed: &Failed| self.charges().tests.contains_key(&failed.test);
            let has_no_account = |run: RunIndex| {
                let failed = &runs.all[run].failed;
                !runs.is_outage(run, failed.len()) && (reason.cause != Cause::OwnRuns || failed.iter().any(is_doubted))
            };
            if reason.jobs.iter().any(|job| roles.required.contains(&**job) && roll.has_given_up(job, has_no_account)) {
                (reason.effect, reason.runs_needed) = (Effect::Blocks, None);
                reason.text += " Every attempt failed, and the release controller has used its retries.";
            }
        }
        // A payload with no results lacks everything, and that is nothing to accept.
        let has_shown = |it: &Attempt| it.run.map_or(it.end == End::Passed, |run| runs.has_results(run));
        if !self.gate.attempts[self.payload].iter().any(has_shown) {
            reasons.iter_mut().for_each(|reason| reason.command = None);
        }
        if payload.is_dropped() {
            reasons.push(Reason::new(Effect::Warns, Cause::Dropped, "It is no longer on its branch.".into()));
        }
        Verdict::new(payload, reasons, jobs)
    }

    /// Those whose incidents can bear on the payload.
    fn histories(&self) -> Vec<&'a History> {
        let (gate, runs) = (self.gate, &self.gate.runs);
        let payload = runs.lineage.payloads[self.payload];
        let own =
            |payload: PayloadIndex| runs.of_payload[payload].iter().map(|&run| runs.legs[runs.all[run].leg].history);
        // A payload that names no release is of the one that its runs, or else its nearest ancestor's, are of.
        let tested = [self.payload].into_iter().chain(runs.tested_ancestors(self.payload));
        let nearest = tested.take(if payload.release.is_none() { 2 } else { 1 }).find(|&it| own(it).next().is_some());
        let bears = |history: &&History| {
            history.release == payload.release
                || nearest.into_iter().flat_map(own).any(|it| it.release == history.release)
        };
        gate.histories.iter().filter(|history| !history.presubmits).filter(bears).collect()
    }

    fn absence(&self, incident: &Incident) -> Absence {
        let (runs, outlook) = (&self.gate.runs, &self.gate.outlooks[self.payload]);
        let in_scope =
            Vec::from_iter(outlook.unseen.iter().filter(|(leg, _)| incident.scope.contains(runs.legs[*leg].job)));
        if cover::rows(runs, incident).any(|test| in_scope.iter().any(|(_, open)| open.contains_key(&test))) {
            Absence::Open
        } else if cover::rows(runs, incident).any(|test| outlook.released.contains(&test)) {
            Absence::Released
        } else if incident.kind == Kind::Metric
            && runs.of_payload[self.payload]
                .iter()
                .any(|&run| incident.jobs.contains(&runs.legs[runs.all[run].leg].job.name))
        {
            Absence::Unmeasured
        } else {
            Absence::Unknown
        }
    }

    fn gates(&self, run: RunIndex, test: TestIndex) -> bool {
        let runs = &self.gate.runs;
        let leg = &runs.legs[runs.all[run].leg];
        self.roles.gates(leg.history, leg.job, runs.tests[test])
    }

    pub fn charges(&self) -> &'a Charges {
        self.gate.charges[self.payload].get_or_init(|| Box::new(Charges::new(self.weigh(true, |_| true))))
    }

    /// Weighs the failures that can keep the payload from shipping, or else those that cannot. A waiver or a quarantine accounts for its
    /// ways of failing, and an incident that the payload carries has been judged already.
    fn weigh(&self, decisive: bool, wanted: impl Fn(TestIndex) -> bool) -> Doubts {
        let (gate, runs) = (self.gate, &self.gate.runs);
        let carried = self.carriers.iter().filter(|(number, _, carrier)| {
            carrier.standing == Standing::Carried
                && carrier.excuse.is_none()
                && gate.incidents[*number].accounts_for_failures()
        });
        let carried: FxHashSet<u32> = carried.map(|it| it.0 as u32).collect();
        let needs_account = |run: RunIndex, failed: &Failed| {
            let is_carried = failed.incident.is_some_and(|number| carried.contains(&number));
            !(failed.is_waived || is_carried || is_settled_chronic(failed)) && self.gates(run, failed.test) == decisive
        };
        let legs = Vec::from_iter(runs.by_leg(&runs.of_payload[self.payload]).into_iter().filter_map(|(leg, own)| {
            let job = runs.legs[leg].job;
            let has_failures = || own.iter().any(|&run| runs.all[run].failed.iter().any(|it| needs_account(run, it)));
            let counts = if self.roles.is_blocking(job) { decisive || has_failures() } else { !decisive };
            (counts && !self.roles.is_summary(&job.name)).then_some(leg)
        }));
        if legs.is_empty() {
            return Doubts::default();
        }
        let shortfalls = gate.outlooks[self.payload].shortfalls.iter();
        let lacking = shortfalls.filter(|it| self.roles.is_blocking(runs.legs[it.leg].job)).map(|it| it.tests).sum();
        Scales::new(runs, self.payload, (legs, lacking), needs_account, &|test| self.proofs(test)).doubts(wanted)
    }

    /// The proofs that a test is flaky from the reruns of main and of PRs before the payload.
    fn proofs(&self, test: TestIndex) -> Vec<Proof<'a>> {
        let (gate, created_at) = (self.gate, self.gate.runs.lineage.payloads[self.payload].created_at);
        let (name, from) = (gate.runs.tests[test], created_at - WINDOW_DAYS * DAY);
        let incidents = Vec::from_iter(gate.incidents_of.get(&test).into_iter().flatten().copied());
        gate.proofs
            .iter()
            .filter(|it| it.was_rerun(name, from..created_at))
            .flat_map(|it| it.of(name, &incidents, from..created_at, |_| true))
            .filter(|it| !it.is_retry)
            .collect()
    }

    /// The failures of its ancestors that had no account, in tests that the same leg has not run since.
    fn inherited(&self) -> Vec<Reason> {
        let (gate, runs) = (self.gate, &self.gate.runs);
        let told: FxHashSet<u32> =
            self.carriers.iter().filter(|it| it.2.misses_its_tests()).map(|it| it.0 as u32).collect();
        let is_open = |run: RunIndex, failed: &Failed| {
            let is_told = |number: u32| {
                told.contains(&number) || !self.roles.blocks_on(gate.incidents[number as usize].incident.kind)
            };
            !failed.is_waived && !failed.incident.is_some_and(is_told) && self.gates(run, failed.test)
        };
        let of_leg = |open: &'a Failures| {
            let failures = open.iter().filter(|(_, it)| !it.has_passed);
            let failures = failures
                .filter_map(|(&test, it)| Some((it.run, runs.all[it.run].payload?, runs.all[it.run].failure(test)?)));
            Vec::from_iter(failures.filter(|&(run, _, failed)| is_open(run, failed)))
        };
        let by_leg = Vec::from_iter(gate.outlooks[self.payload].unseen.iter().map(|(_, open)| of_leg(open)));
        // An ancestor that has not been judged is weighed only for the tests that it has left open.
        let mut wanted = FxHashMap::<_, FxHashSet<_>>::default();
        for &(_, ancestor, failed) in by_leg.iter().flatten() {
            wanted.entry(ancestor).or_default().insert(failed.test);
        }
        wanted.retain(|&ancestor, _| gate.charges[ancestor].get().is_none());
        let weigh = |(&ancestor, tests): (&PayloadIndex, &FxHashSet<_>)| {
            (ancestor, Charges::new(Judge::new(gate, ancestor).weigh(true, |test| tests.contains(&test))))
        };
        let partial: FxHashMap<_, _> = wanted.par_iter().map(weigh).collect();
        let mut reasons = vec![];
        for failures in by_leg {
            let (mut tests, mut first, mut needed) = (vec![], None, 1);
            let mut weighed = FxHashSet::default();
            for (run, ancestor, &Failed { test, incident, .. }) in failures {
                let Some(charges) = partial.get(&ancestor).or(gate.charges[ancestor].get().map(Box::as_ref)) else {
                    continue;
                };
                let places = charges.tests.get(&test);
                if places.is_some() || incident.is_some() {
                    let new = places.into_iter().flatten().filter(|&&place| weighed.insert((ancestor, place)));
                    needed =
                        new.map(|&it| charges.doubts.symptoms[it].1.inherited().runs_needed()).fold(needed, usize::max);
                    first.get_or_insert(run);
                    tests.push(test);
                }
            }
            let payload = runs.lineage.payloads[self.payload];
            reasons.extend(first.map(|run| failures::not_shown_fixed(runs, payload, run, &tests, needed)));
        }
        reasons
    }

    fn chronic(&self) -> Vec<Reason> {
        let runs = &self.gate.runs;
        let warning = |(_, own): (_, Vec<RunIndex>)| {
            let run = *own.last()?;
            let chronic = runs.all[run].failed.iter().filter(|it| is_settled_chronic(it) && self.gates(run, it.test));
            let tests = Vec::from_iter(chronic.map(|it| it.test));
            (!tests.is_empty()).then(|| failures::chronic(runs, run, &tests))
        };
        runs.by_leg(&runs.of_payload[self.payload]).into_iter().filter_map(warning).collect()
    }
}

fn is_settled_chronic(failed: &Failed) -> bool {
    failed.chronic.is_some_and(|runs| runs as usize >= FEWEST_RUNS)
}
