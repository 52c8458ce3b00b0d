//! What each payload inherits from its ancestors: the jobs and tests to expect, and the failures that no pass has followed.
//!
//! One walk down the lineage works this out for all payloads. Nothing in it fades with time.

use std::collections::BTreeMap;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::attempt::{Attempt, End};
use super::attendance::Attendance;
use super::lineage::{PayloadIndex, PerPayload};
use super::runs::Runs;
use super::selection::{Change, Outcome, Selection, is_everyday, kept_with_shards};
use crate::model::{Acceptance, Incident, JobIndex, RunIndex, State, TestIndex};

/// A failure that nothing has settled.
#[derive(Clone, Copy)]
pub struct Open {
    pub run: RunIndex,
    /// The test has passed since, but the incident of this failure is not over.
    pub has_passed: bool,
    /// It also failed on the payload before.
    pub is_repeat: bool,
}

pub type Failures = BTreeMap<TestIndex, Open>;

/// One leg along one line of payloads.
#[derive(Clone, Default)]
pub struct Track {
    pub selection: Selection,
    attendance: Attendance,
    /// Its runs on the last payload that had it.
    pub newest: Vec<RunIndex>,
    /// The open failures of the tests that it ran on its last payload, and of those that it did not.
    pub seen: Arc<Failures>,
    pub unseen: Arc<Failures>,
}

/// What a payload lacks of one leg.
pub struct Shortfall {
    pub leg: JobIndex,
    pub has_run: bool,
    /// How many expected tests it lacks, and the first of them.
    pub tests: usize,
    pub example: Option<TestIndex>,
}

/// What one payload's ancestors ask of it, beside what it has.
#[derive(Default)]
pub struct Outlook {
    pub expected: Vec<JobIndex>,
    pub shortfalls: Vec<Shortfall>,
    /// Its legs whose selection varies, each with the fewest tests that it has run of late.
    pub varying: Vec<(JobIndex, usize)>,
    /// The open failures of the tests that it did not run in the same leg.
    pub unseen: Vec<(JobIndex, Arc<Failures>)>,
    /// The tests whose last failure was settled without a pass: by a skip, a person or another job.
    pub released: Arc<FxHashSet<TestIndex>>,
    /// Each leg that ended here, with one that took over its tests.
    pub successions: Vec<(JobIndex, JobIndex)>,
}

/// One payload, as the walk takes it.
#[derive(Default)]
pub struct Step<'a> {
    pub runs: &'a [RunIndex],
    /// The jobs that passed by a release controller's word alone.
    pub vouched: Vec<&'a str>,
    pub acceptances: &'a [&'a Acceptance],
}

/// The walk down one line.
#[derive(Clone)]
pub struct Walk<'a> {
    runs: &'a Runs<'a>,
    incidents: &'a [Incident],
    pub tracks: BTreeMap<JobIndex, Track>,
    released: Arc<FxHashSet<TestIndex>>,
    /// How many tested payloads it has passed.
    payloads: u32,
    /// The outlook of an untested payload that comes next.
    idle: Option<Arc<Outlook>>,
}

pub fn of_all(
    runs: &Runs,
    incidents: &[Incident],
    attempts: &PerPayload<Vec<Attempt>>,
    accepted: &FxHashMap<PayloadIndex, Vec<&Acceptance>>,
) -> PerPayload<Arc<Outlook>> {
    let lineage = &runs.lineage;
    let last_children: FxHashMap<_, _> =
        lineage.payloads.indices().filter_map(|payload| Some((lineage.parent(payload)?, payload))).collect();
    let mut walks = FxHashMap::<PayloadIndex, Walk>::default();
    let outlook = |payload: PayloadIndex| {
        let inherited = lineage.parent(payload).and_then(|parent| {
            if last_children[&parent] == payload { walks.remove(&parent) } else { walks.get(&parent).cloned() }
        });
        let mut walk = inherited.unwrap_or_else(|| Walk::new(runs, incidents));
        let vouched = attempts[payload].iter().filter(|it| it.run.is_none() && it.end == End::Passed);
        let outlook = walk.step(&Step {
            runs: &runs.of_payload[payload],
            vouched: vouched.map(|attempt| &*attempt.job.name).collect(),
            acceptances: accepted.get(&payload).map_or(&[], Vec::as_slice),
        });
        if last_children.contains_key(&payload) {
            walks.insert(payload, walk);
        }
        outlook
    };
    lineage.payloads.indices().map(outlook).collect()
}

impl<'a> Walk<'a> {
    pub fn new(runs: &'a Runs<'a>, incidents: &'a [Incident]) -> Walk<'a> {
        Walk { runs, incidents, tracks: BTreeMap::new(), released: Arc::default(), payloads: 0, idle: None }
    }

    pub fn step(&mut self, step: &Step) -> Arc<Outlook> {
        let runs = self.runs;
        let with_results = Vec::from_iter(step.runs.iter().copied().filter(|&run| runs.has_results(run)));
        if with_results.is_empty() && step.vouched.is_empty() {
            let idle = self.idle.take().unwrap_or_else(|| Arc::new(self.outlook(self.expected(), |_| false)));
            return self.idle.insert(idle).clone();
        }
        self.idle = None;
        let (own, mut expected) = (BTreeMap::from_iter(runs.by_leg(&with_results)), self.expected());
        let mut changes = BTreeMap::new();
        for (&leg, own) in &own {
            changes.insert(leg, self.tracks.entry(leg).or_default().selection.take(runs.tests_of(own)));
        }
        let successions = self.hand_over(&mut changes, &expected);
        let mut of_shards = FxHashMap::default();
        for (leg, change) in changes {
            let untried = self.tracks[&leg].selection.untried.clone();
            let is_tolerated = own[&leg].iter().any(|&run| runs.all[run].is_tolerated());
            let fails_on = self.note_failures(leg, &own[&leg], is_tolerated.then_some(&untried));
            let track = &self.tracks[&leg];
            let is_clean = own[&leg].iter().any(|&run| runs.all[run].is_clean())
                || (is_tolerated && track.selection.went_on(&change, fails_on));
            let tests = if track.selection.lacking(true).is_clear() {
                0
            } else {
                kept_with_shards(
                    track.selection.last.count_ones(..),
                    *of_shards.entry(runs.families[leg]).or_insert_with(|| self.tests_of_shards(leg, &own)),
                )
            };
            self.track(leg).selection.settle(change, &Outcome { is_clean, fails_on, tests });
        }
        let is_vouched = |leg: JobIndex| !own.contains_key(&leg) && step.vouched.contains(&&*runs.legs[leg].job.name);
        let has_run = |leg: JobIndex| own.contains_key(&leg) || is_vouched(leg);
        for leg in Vec::from_iter(self.tracks.keys().copied()) {
            let is_accepted =
                step.acceptances.iter().any(|it| it.covers(&runs.legs[leg].job.name, own.contains_key(&leg)));
            if is_accepted || is_vouched(leg) {
                self.accept(leg, own.contains_key(&leg));
            }
            let payloads = self.payloads;
            let track = self.track(leg);
            track.attendance.note(has_run(leg), payloads);
            let has_open = !(track.seen.is_empty() && track.unseen.is_empty());
            if (is_accepted && !own.contains_key(&leg)) || (track.attendance.is_forgotten() && !has_open) {
                self.tracks.remove(&leg);
            }
        }
        self.payloads += 1;
        expected.retain(|leg| self.tracks.contains_key(leg));
        Arc::new(Outlook { successions, ..self.outlook(expected, |leg| own.contains_key(&leg)) })
    }

    fn track(&mut self, leg: JobIndex) -> &mut Track {
        self.tracks.entry(leg).or_default()
    }

    fn expected(&self) -> Vec<JobIndex> {
        self.tracks.iter().filter(|(_, track)| track.attendance.is_expected(self.payloads)).map(|it| *it.0).collect()
    }

    fn outlook(&self, expected: Vec<JobIndex>, has_run: impl Fn(JobIndex) -> bool) -> Outlook {
        let mut outlook = Outlook { released: self.released.clone(), ..Outlook::default() };
        for (&leg, Track { selection, seen, unseen, .. }) in &self.tracks {
            let has_run = has_run(leg);
            let lacks = if has_run { &selection.owed } else { &*selection.last };
            if if has_run { !lacks.is_clear() } else { expected.binary_search(&leg).is_ok() } {
                let (tests, example) = (lacks.count_ones(..), lacks.minimum().map(TestIndex::new));
                outlook.shortfalls.push(Shortfall { leg, has_run, tests, example });
            }
            outlook.varying.extend(selection.varies.then(|| (leg, selection.smallest())));
            let open = [unseen].into_iter().chain((!has_run).then_some(seen)).filter(|it| !it.is_empty());
            outlook.unseen.extend(open.map(|failures| (leg, failures.clone())));
        }
        Outlook { expected, ..outlook }
    }

    /// Gives each test that a leg lacks to another that newly runs it: a sibling shard or, if the leg did not run, a
    /// successor. Returns the legs that ended so, each with its successor.
    fn hand_over(
        &mut self,
        changes: &mut BTreeMap<JobIndex, Change>,
        expected: &[JobIndex],
    ) -> Vec<(JobIndex, JobIndex)> {
        let takers = Vec::from_iter(changes.iter().filter(|(_, it)| !it.gained.is_clear()).map(|it| *it.0));
        let mut givers = Vec::from_iter(self.tracks.keys().copied().filter(|_| !takers.is_empty()));
        givers.sort_by_key(|leg| (!changes.contains_key(leg), expected.binary_search(leg).is_err()));
        let (mut successions, mut heirs_so_far) = (vec![], FxHashSet::default());
        let gained = takers.iter().fold(FixedBitSet::new(), |all, taker| &all | &changes[taker].gained);
        for giver in givers {
            let (has_run, had) = (changes.contains_key(&giver), self.tracks[&giver].selection.last.clone());
            let mut lacking = self.tracks[&giver].selection.lacking(has_run);
            if lacking.is_disjoint(&gained) || takers.iter().all(|taker| changes[taker].gained.is_disjoint(&lacking)) {
                continue;
            }
            // In a matrix whose other legs go on, a new leg is an addition unless it is named like the one that is absent.
            let size = had.count_ones(..);
            let goes_on = |(leg, change): (&JobIndex, &Change)| {
                let ran = &self.tracks[leg].selection.last;
                2 * (ran.intersection_count(&had) - change.gained.intersection_count(&had)) > size
                    && !heirs_so_far.contains(leg)
            };
            let needs_kin = !has_run && changes.iter().any(goes_on);
            let mut heirs = vec![];
            let runs = self.runs;
            for &taker in takers.iter().filter(|&&taker| taker != giver && (!needs_kin || runs.are_akin(giver, taker)))
            {
                let Some((its, change)) = self.tracks.get(&taker).zip(changes.get_mut(&taker)) else { continue };
                if lacking.is_disjoint(&change.gained) {
                    continue;
                }
                // Two legs of a matrix run the same tests, and neither stands in for the other.
                if has_run && 2 * had.intersection_count(&its.selection.last) > size {
                    continue;
                }
                let moved = &lacking & &change.gained;
                change.gained.difference_with(&moved);
                lacking.difference_with(&moved);
                self.track(taker).selection.handovers |= 1;
                self.track(giver).selection.hand_over(&moved);
                self.release(giver, |test, _| moved.contains(test.index()));
                heirs.push(taker);
                heirs_so_far.insert(taker);
            }
            let track = self.tracks[&giver].clone();
            let rest = track.selection.last.union_count(&track.selection.owed);
            if let Some(&heir) =
                heirs.first().filter(|_| !has_run && is_everyday(rest, had.count_ones(..).saturating_sub(rest)))
            {
                self.release(giver, |test, _| !runs.is_test(test));
                let Track { seen, unseen, attendance, selection, .. } = self.tracks.remove(&giver).unwrap_or(track);
                // A test that failed and did not come along stays open.
                Arc::make_mut(&mut self.track(heir).unseen).extend(seen.iter().chain(&*unseen));
                for &heir in &heirs {
                    let track = self.track(heir);
                    if track.attendance.is_forgotten() {
                        (track.attendance, track.selection.varies) = (attendance, selection.varies);
                    }
                }
                successions.extend(expected.contains(&giver).then_some((giver, heir)));
            }
        }
        successions
    }

    /// Brings a leg's open failures up to date with its `own` runs on a payload, and says whether one came again.
    /// `untried` is given if nothing failed.
    fn note_failures(&mut self, leg: JobIndex, own: &[RunIndex], untried: Option<&FixedBitSet>) -> bool {
        let (runs, incidents) = (self.runs, self.incidents);
        let track = self.track(leg);
        own.clone_into(&mut track.newest);
        let ran = |test: TestIndex| own.iter().any(|&run| runs.ran(run, test));
        let mut earlier = std::mem::take(&mut track.seen);
        if track.unseen.keys().any(|&test| ran(test)) {
            let back = Arc::make_mut(&mut track.unseen).extract_if(.., |&test, _| ran(test));
            Arc::make_mut(&mut earlier).extend(back);
        }
        let mut seen = Failures::new();
        for (&test, &open) in earlier.iter() {
            let incident = runs.all[open.run].failure(test).and_then(|failed| failed.incident);
            if !ran(test) {
                Arc::make_mut(&mut track.unseen).insert(test, open);
            } else if incident.is_some_and(|number| incidents[number as usize].state != State::Recovered) {
                seen.insert(test, Open { has_passed: true, ..open });
            }
        }
        let mut fails_on = false;
        for &run in own {
            for failed in runs.all[run].failed.iter().filter(|failed| failed.chronic.is_none()) {
                let is_repeat = earlier.get(&failed.test).is_some_and(|open| !open.has_passed);
                seen.insert(failed.test, Open { run, has_passed: false, is_repeat });
                fails_on |= is_repeat;
            }
        }
        let (has_unseen, varies) = (!track.unseen.is_empty(), track.selection.varies);
        if !self.released.is_empty() && seen.keys().any(|test| self.released.contains(test)) {
            let released = Arc::make_mut(&mut self.released);
            seen.keys().for_each(|test| _ = released.remove(test));
        }
        if has_unseen {
            let skipped = runs.skipped(own);
            let is_reverted = |test: TestIndex, open: &Open| {
                untried
                    .is_some_and(|it| !runs.is_test(test) || (!varies && !open.is_repeat && it.contains(test.index())))
            };
            self.release(leg, |test, open| skipped.contains(&test) || is_reverted(test, open));
        }
        self.track(leg).seen = Arc::new(seen);
        fails_on
    }

    fn accept(&mut self, leg: JobIndex, has_run: bool) {
        self.track(leg).selection.accept();
        let seen = if has_run { std::mem::take(&mut self.track(leg).seen) } else { Arc::default() };
        self.release(leg, |_, _| true);
        self.track(leg).seen = seen;
    }

    /// Settles the `chosen` open failures of a leg.
    fn release(&mut self, leg: JobIndex, chosen: impl Fn(TestIndex, &Open) -> bool) {
        let Some(track) = self.tracks.get_mut(&leg) else { return };
        for failures in [&mut track.seen, &mut track.unseen] {
            if failures.iter().any(|(&test, open)| chosen(test, open)) {
                let settled = Arc::make_mut(failures).extract_if(.., |&test, open| chosen(test, open));
                Arc::make_mut(&mut self.released).extend(settled.map(|it| it.0));
            }
        }
    }

    /// How many different tests a leg and its sibling shards ran.
    fn tests_of_shards(&self, leg: JobIndex, own: &BTreeMap<JobIndex, Vec<RunIndex>>) -> usize {
        let shards = own.iter().filter(|(other, _)| self.runs.are_shards(leg, **other));
        self.runs.tests_of(&Vec::from_iter(shards.flat_map(|it| it.1.iter().copied()))).count_ones(..)
    }
}
