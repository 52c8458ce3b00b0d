//! Fills one history with its runs, rosters, failures and timings. Their order does not depend on the order of ingest.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::{Result, bail};
use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::identities::Identities;
use super::select::Selection;
use crate::facts::namesakes;
use crate::facts::repeats::{self, Counted};
use crate::lake::{Members, Names, StoredFailure, StoredRun, TestSets, id_in_text};
use crate::model::{
    Cases, Failure, History, HistoryRun, Payload, PerRun, Reading, Roster, RunIndex, TestIndex, Time, mask,
};

/// When each payload that a run names was created, and its stream.
pub struct Origins<'a>(FxHashMap<&'a str, Origin>);

struct Origin {
    name: Arc<str>,
    stream: Arc<str>,
    created_at: Time,
}

impl<'a> Origins<'a> {
    /// `runs` must be oldest first: a payload with no other known time gets the start of its first run.
    pub fn new(runs: &'a [StoredRun], payloads: &[Payload]) -> Origins<'a> {
        let known: FxHashMap<&str, &Payload> = payloads.iter().map(|payload| (&*payload.name, payload)).collect();
        let mut origins = FxHashMap::default();
        for StoredRun { run, .. } in runs {
            let Some(name) = run.payload.as_deref() else { continue };
            origins.entry(name).or_insert_with(|| {
                let (stream, created_at) = match known.get(name) {
                    Some(payload) => (Some(&*payload.stream), Some(payload.created_at)),
                    None => (Payload::stream_in_tag(name), Time::in_tag(name)),
                };
                let (stream, created_at) = (stream.unwrap_or_default().into(), created_at.unwrap_or(run.started_at));
                Origin { name: name.into(), stream, created_at }
            });
        }
        Origins(origins)
    }
}

/// A history that is being filled.
pub struct Assembly<'a> {
    pub history: History,
    /// The history's runs as the lake has them.
    pub stored: Vec<&'a StoredRun>,
    /// To be added last, since that changes the indices of the tests.
    pub namesakes: Vec<namesakes::Row>,
    sets: &'a TestSets,
    /// For each identity, its position among the history's tests.
    tests: Vec<Option<TestIndex>>,
    identities: &'a Identities,
}

impl<'a> Assembly<'a> {
    /// Sets the runs, tests and rosters.
    pub fn new(
        Selection { mut history, runs }: Selection,
        stored: &'a [StoredRun],
        origins: &Origins,
        sets: &'a TestSets,
        identities: &'a Identities,
    ) -> Result<Assembly<'a>> {
        let dated = runs.into_iter().map(|(place, job)| {
            let run = &stored[place].run;
            let origin = run.payload.as_deref().and_then(|name| origins.0.get(name));
            (origin.map_or(run.started_at, |origin| origin.created_at), job, &stored[place], origin)
        });
        let mut runs: Vec<_> = dated.collect();
        runs.par_sort_unstable_by_key(|&(at, job, StoredRun { run, .. }, _)| (at, run.started_at, job, &run.id));

        let (mut set_numbers, mut distinct_sets) = (FxHashMap::default(), Vec::new());
        let no_stream = Arc::<str>::from("");
        let stored = runs.iter().map(|&(_, _, stored, _)| stored).collect();
        let mut roster_of = |stored: &'a StoredRun| match set_numbers.entry(&stored.test_set) {
            Entry::Occupied(known) => anyhow::Ok(*known.get()),
            Entry::Vacant(new) => {
                distinct_sets.push(sets.of(stored)?);
                Ok(*new.insert(distinct_sets.len() as u32 - 1))
            }
        };
        let rosters = runs.iter().map(|&(_, _, stored, _)| roster_of(stored)).collect::<Result<Vec<u32>>>()?;
        let runs = runs.into_par_iter().zip(rosters).map(
            |((at, job, StoredRun { run, has_durations, skip_set, .. }, origin), roster)| HistoryRun {
                job,
                id: run.id.clone(),
                started_at: run.started_at,
                at,
                payload: origin.map(|origin| origin.name.clone()),
                stream: origin.map_or(&no_stream, |origin| &origin.stream).clone(),
                url: run.shown_url(),
                pr: run.pr.clone(),
                roster,
                skip_set: id_in_text(skip_set),
                timed: *has_durations,
                repeats: Arc::default(),
                unread: run.unread.first().map(|unread| mask::credentials(&unread.cause).into_owned()),
            },
        );
        history.runs = runs.collect::<Vec<_>>().into();
        let mut assembly = Assembly {
            history,
            stored,
            namesakes: vec![],
            sets,
            tests: vec![None; identities.names.len()],
            identities,
        };
        assembly.set_rosters(&distinct_sets);
        Ok(assembly)
    }

    /// Makes the rosters from `sets`. On entry, each run's `roster` is an index into `sets`.
    fn set_rosters(&mut self, sets: &[&Members]) {
        let (history, tests, identities) = (&mut self.history, &mut self.tests, self.identities);
        let mut used = vec![false; identities.of_stored.len()];
        sets.iter().for_each(|set| set.tests.iter().for_each(|&name| used[name as usize] = true));
        for (&identity, _) in identities.of_stored.iter().zip(used).filter(|&(_, used)| used) {
            tests[identity as usize] = Some(TestIndex::default());
        }
        for (name, number) in identities.names.iter().zip(tests.iter_mut()).filter(|(_, number)| number.is_some()) {
            *number = Some(history.tests.push(name.to_string()));
        }
        let numbers: Vec<TestIndex> =
            identities.of_stored.iter().map(|&identity| tests[identity as usize].unwrap_or_default()).collect();
        let repeats_of = |set: &&Members| {
            let mut repeats: Vec<_> =
                set.repeats.iter().map(|&(name, cases)| (numbers[name as usize], cases)).collect();
            repeats.sort_unstable();
            Arc::from(repeats)
        };
        let repeats: Vec<Arc<[_]>> = sets.iter().map(repeats_of).collect();
        history.runs.iter_mut().for_each(|run| run.repeats = repeats[run.roster as usize].clone());
        let roster_of = |set: &&Members| {
            let mut roster: Roster = set.tests.iter().map(|&name| numbers[name as usize]).collect();
            if !roster.is_sorted_by(|a, b| a < b) {
                roster.sort_unstable();
                roster.dedup();
            }
            roster
        };
        let rosters: Vec<Roster> = sets.par_iter().map(roster_of).collect();
        // Renames can make different sets equal.
        let mut distinct = FxHashMap::with_capacity_and_hasher(rosters.len(), FxBuildHasher);
        let number_of = |roster| {
            let next = distinct.len() as u32;
            *distinct.entry(roster).or_insert(next)
        };
        let numbers: Vec<u32> = rosters.into_iter().map(number_of).collect();
        history.rosters = vec![Roster::new(); distinct.len()];
        distinct.into_iter().for_each(|(roster, number)| history.rosters[number as usize] = roster);
        history.runs.iter_mut().for_each(|run| run.roster = numbers[run.roster as usize]);
    }

    /// Fails if one of these failures is of a test that its run did not run.
    pub fn check(&self, failures: &[StoredFailure]) -> Result<()> {
        let (history, names) = (&self.history, &self.identities.names);
        let ran = |failure: &StoredFailure| {
            let test = self.tests[failure.test as usize];
            test.is_some_and(|test| history.ran(&history.runs[RunIndex::from_raw(failure.run)], test))
        };
        if let Some(stray) = failures.par_iter().find_first(|failure| !ran(failure)) {
            let (test, run) = (&names[stray.test as usize], &history.runs[RunIndex::from_raw(stray.run)]);
            let job = &history.job_of(run).name;
            bail!("{test:?} failed in run {:?} of {job:?}, but test_sets says that it did not run", run.id);
        }
        Ok(())
    }

    /// In `parts`, `run` must be an index into this history's runs, and `test` the number of an identity.
    pub fn set_failures(
        &mut self,
        parts: Vec<Vec<StoredFailure>>,
        signatures: &Names,
        flakes_fail: bool,
    ) -> Result<()> {
        // A run's failures are adjacent, so sorting those stretches by run also sorts each test's failures.
        let mut stretches: Vec<&[StoredFailure]> =
            parts.iter().flat_map(|part| part.chunk_by(|a, b| a.run == b.run)).collect();
        stretches.par_sort_unstable_by_key(|stretch| stretch[0].run);
        let mut sizes = vec![0; self.tests.len()];
        parts.iter().flatten().for_each(|failure| sizes[failure.test as usize] += 1);
        let mut stored: Vec<Vec<StoredFailure>> = sizes.into_iter().map(Vec::with_capacity).collect();
        stretches.into_iter().flatten().for_each(|&failure| stored[failure.test as usize].push(failure));
        drop(parts);
        let mut counted = vec![];
        for (failures, test) in stored.iter().zip(&self.tests).filter_map(|(failures, test)| Some((failures, (*test)?)))
        {
            if failures.last().is_some_and(|newest| newest.informing) {
                self.history.informing.insert(self.history.tests[test].clone());
            }
            counted.extend(failures.iter().filter(|failure| failure.failed_cases > 0).map(|it| Counted {
                test,
                run: RunIndex::from_raw(it.run),
                cases: Cases { passed: it.passed_cases.into(), failed: it.failed_cases.into() },
            }));
        }
        let fold = |same: &[StoredFailure]| {
            let StoredFailure { run, test: identity, .. } = same[0];
            let passed_under_another_name = self.identities.shared[identity as usize]
                && self
                    .identities
                    .of(&self.sets.of(self.stored[run as usize])?.tests)
                    .filter(|&ran| ran == identity)
                    .count()
                    > same.len();
            let flake = !flakes_fail && (passed_under_another_name || same.iter().any(|failure| failure.flake));
            let signature =
                same.iter().map(|failure| failure.signature).max_by_key(|&id| &signatures.list()[id as usize]);
            Ok(Failure { run: RunIndex::from_raw(run), flake, signature: signature.unwrap_or(0) })
        };
        let of_tests = stored.into_par_iter().zip(&self.tests).filter(|(_, test)| test.is_some());
        let by_test = of_tests.map(|(stored, _)| stored.chunk_by(|a, b| a.run == b.run).map(fold).collect());
        let mut by_test = by_test.collect::<Result<Vec<Vec<Failure>>>>()?;
        let (used, ranks) = signatures.ranked(by_test.iter().flatten().map(|failure| failure.signature).chain([0]));
        by_test.iter_mut().flatten().for_each(|failure| failure.signature = ranks[failure.signature as usize]);
        self.history.signatures = used.iter().map(|signature| signature.to_string()).collect();
        self.history.failures = by_test.into();
        repeats::settle(&mut self.history, &counted);
        self.namesakes = namesakes::find(&mut self.history, &counted);
        Ok(())
    }

    /// Makes room for a timing of every test of every timed run, so that no list has to grow.
    pub fn expect_timings(&mut self) {
        let history = &mut self.history;
        let (mut runs, mut sizes) = (vec![0; history.rosters.len()], history.per_test(0));
        history.runs.iter().for_each(|run| runs[run.roster as usize] += usize::from(run.timed));
        for (roster, runs) in history.rosters.iter().zip(runs).filter(|&(_, runs)| runs > 0) {
            roster.iter().for_each(|&test| sizes[test] += runs);
        }
        history.timings = sizes.into_iter().map(Vec::with_capacity).collect();
    }

    pub fn add_timing(&mut self, identity: u32, timing: Reading) {
        if let Some(test) = self.tests[identity as usize] {
            self.history.timings[test].push(timing);
        }
    }

    /// Leaves one timing for each clean pass: the longest, if the test ran under two names.
    pub fn settle_timings(&mut self) {
        let History { timings, failures, runs, .. } = &mut self.history;
        let tests = timings.raw.par_iter_mut().zip(&failures.raw).filter(|(timings, _)| !timings.is_empty());
        // Putting each timing in a slot for its run, and reading the slots in order, is quicker than sorting.
        let blank = || (PerRun::from(vec![f32::NEG_INFINITY; runs.len()]), FixedBitSet::with_capacity(runs.len()));
        tests.for_each_init(blank, |(longest, seen), (timings, failures)| {
            for Reading { run, value: seconds } in timings.drain(..) {
                longest[run] = longest[run].max(seconds);
                seen.insert(run.index());
            }
            let mut failures = failures.iter().map(|failure| failure.run).peekable();
            for run in seen.ones().map(RunIndex::new) {
                let seconds = std::mem::replace(&mut longest[run], f32::NEG_INFINITY);
                while failures.next_if(|&failed| failed < run).is_some() {}
                if failures.peek() != Some(&run) {
                    timings.push(Reading { run, value: seconds });
                }
            }
            seen.clear();
        });
    }
}
