//! Fills one history with its runs, rosters, failures and timings, each in an order that only the content decides.

use std::sync::Arc;

use anyhow::{Context, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::identities::Identities;
use super::select::Selection;
use crate::lake::{Names, StoredFailure, StoredRun, TestSets};
use crate::model::{Failure, History, HistoryRun, Payload, Roster, Time, Timing};

/// When each payload that a run names was created, and its stream.
pub struct Origins<'a>(FxHashMap<&'a str, Origin>);

struct Origin {
    name: Arc<str>,
    stream: Arc<str>,
    created_at: Time,
}

impl<'a> Origins<'a> {
    /// `runs` are oldest first, since a payload that nothing else dates is as old as its first run.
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

/// A history in the making.
pub struct Assembly<'a> {
    pub history: History,
    /// The history's runs as the lake has them.
    pub stored: Vec<&'a StoredRun>,
    sets: &'a TestSets,
    /// For each identity, its position among the history's tests.
    tests: Vec<Option<u32>>,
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
        runs.sort_unstable_by_key(|&(at, job, StoredRun { run, .. }, _)| (at, run.started_at, job, &run.id));

        let (mut set_numbers, mut distinct_sets) = (FxHashMap::default(), Vec::new());
        let no_stream = Arc::<str>::from("");
        let stored = runs.iter().map(|&(_, _, stored, _)| stored).collect();
        for (at, job, stored @ StoredRun { run, .. }, origin) in runs {
            let tests = sets.of(stored)?;
            let roster = *set_numbers.entry(&stored.test_set).or_insert_with(|| {
                distinct_sets.push(tests);
                distinct_sets.len() as u32 - 1
            });
            history.runs.push(HistoryRun {
                job,
                id: run.id.clone(),
                started_at: run.started_at,
                at,
                payload: origin.map(|origin| origin.name.clone()),
                stream: origin.map_or(&no_stream, |origin| &origin.stream).clone(),
                url: run.url.clone(),
                pr: run.pr.clone(),
                roster,
            });
        }
        let mut assembly = Assembly { history, stored, sets, tests: vec![None; identities.names.len()], identities };
        assembly.set_rosters(&distinct_sets);
        Ok(assembly)
    }

    /// Until now each run's `roster` has been a position in `sets`.
    fn set_rosters(&mut self, sets: &[&[u32]]) {
        let (history, tests, identities) = (&mut self.history, &mut self.tests, self.identities);
        for set in sets {
            identities.of(set).for_each(|identity| tests[identity as usize] = Some(0));
        }
        for (name, number) in identities.names.iter().zip(tests.iter_mut()).filter(|(_, number)| number.is_some()) {
            *number = Some(history.tests.len() as u32);
            history.tests.push(name.to_string());
        }
        let roster_of = |set: &&[u32]| {
            let mut roster = Roster::with_capacity(set.len());
            roster.extend(identities.of(set).filter_map(|identity| tests[identity as usize]));
            roster.sort_unstable();
            roster.dedup();
            roster
        };
        let rosters: Vec<Roster> = sets.par_iter().map(roster_of).collect();
        // Renames and filters make different sets equal.
        let mut distinct = FxHashMap::default();
        let number_of = |roster| {
            let next = distinct.len() as u32;
            *distinct.entry(roster).or_insert(next)
        };
        let numbers: Vec<u32> = rosters.into_iter().map(number_of).collect();
        history.rosters = vec![Roster::new(); distinct.len()];
        distinct.into_iter().for_each(|(roster, number)| history.rosters[number as usize] = roster);
        history.runs.iter_mut().for_each(|run| run.roster = numbers[run.roster as usize]);
    }

    /// `failures` name this history's runs, and identities.
    pub fn set_failures(
        &mut self,
        mut failures: Vec<StoredFailure>,
        signatures: &Names,
        flakes_fail: bool,
    ) -> Result<()> {
        failures.sort_unstable_by_key(|failure| (failure.test, failure.run));
        let mut by_test = vec![Vec::new(); self.history.tests.len()];
        for same in failures.chunk_by(|a, b| (a.test, a.run) == (b.test, b.run)) {
            let StoredFailure { run, test: identity, .. } = same[0];
            let (history, names) = (&self.history, &self.identities.names);
            let of_run = &history.runs[run as usize];
            let test = self.tests[identity as usize].filter(|&test| history.ran(of_run, test)).with_context(|| {
                let (test, job) = (&names[identity as usize], &history.job_of(of_run).name);
                format!("{test:?} failed in run {:?} of {job:?}, but test_sets says that it did not run", of_run.id)
            })?;
            let passed_under_another_name = self.identities.shared[identity as usize]
                && self.identities.of(self.sets.of(self.stored[run as usize])?).filter(|&ran| ran == identity).count()
                    > same.len();
            let flake = !flakes_fail && (passed_under_another_name || same.iter().any(|failure| failure.flake));
            let signature =
                same.iter().map(|failure| failure.signature).max_by_key(|&id| &signatures.list()[id as usize]);
            by_test[test as usize].push(Failure { run, flake, signature: signature.unwrap_or(0) });
        }
        let (used, ranks) = signatures.ranked(by_test.iter().flatten().map(|failure| failure.signature).chain([0]));
        by_test.iter_mut().flatten().for_each(|failure| failure.signature = ranks[failure.signature as usize]);
        self.history.signatures = used.iter().map(|signature| signature.to_string()).collect();
        self.history.failures = by_test;
        Ok(())
    }

    pub fn add_timing(&mut self, identity: u32, timing: Timing) {
        if let Some(test) = self.tests[identity as usize] {
            self.history.timings[test as usize].push(timing);
        }
    }

    /// Leaves one timing for each clean pass: the longest, if the test ran under two names.
    pub fn settle_timings(&mut self) {
        self.history.timings.par_iter_mut().zip(&self.history.failures).for_each(|(timings, failures)| {
            timings.sort_unstable_by(|a, b| a.run.cmp(&b.run).then(b.seconds.total_cmp(&a.seconds)));
            timings.dedup_by_key(|timing| timing.run);
            timings.retain(|timing| failures.binary_search_by_key(&timing.run, |failure| failure.run).is_err());
            timings.shrink_to_fit();
        });
    }
}
