//! Every test of a report's releases, with what `onset test` says first of it, for the search in the page.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::story::summary;
use crate::analysis::listing::{is_current, strikes};
use crate::analysis::records::AllRecords;
use crate::analysis::test::verdict::{self, Detected, Lately};
use crate::analysis::test::{Health, differs};
use crate::analysis::{Analysis, Selection};
use crate::facts::flaky::{Record, Records};
use crate::facts::timeline::{Timeline, Track};
use crate::history::rates::Tally;
use crate::model::stats::wilson;
use crate::model::{Counts, DAY, History, Incident, PerJob, Scope, State, Time, words};

/// The length of a window.
pub const DAYS: usize = 7;
/// The most variants of one test, and the most incidents that are summed up.
const MOST_RATES: usize = 80;
pub const MOST_INCIDENTS: usize = 5000;
const MESSAGE_CHARS: usize = 160;

#[derive(Clone, Debug, Default)]
pub struct Directory {
    /// The most worrying first.
    pub tests: Vec<Entry>,
    /// What [`Rate::place`] refers to.
    pub places: Vec<String>,
    /// Of all time, the worst first.
    pub incidents: Vec<Brief>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub release: Option<String>,
    pub verdict: Health,
    pub reason: String,
    pub owners: Vec<String>,
    pub last_run: Option<Time>,
    /// Their ids.
    pub incidents: Vec<String>,
    /// Its watched signs and the message of its flakes, a sentence each.
    pub notes: Vec<String>,
    /// Of all its jobs, then of the variants that differ, then of the others. Empty if it ran in neither window.
    pub rates: Vec<Rate>,
    /// Each day of the two windows, oldest first.
    pub days: [Counts; 2 * DAYS],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rate {
    pub place: usize,
    /// The window before the last, and the last.
    pub windows: [Tally; 2],
    pub differs: bool,
}

#[derive(Clone, Debug)]
pub struct Brief {
    pub ids: Vec<String>,
    pub state: State,
    /// Its first test, which the summary is about.
    pub lead: String,
    pub summary: String,
}

impl Directory {
    pub(super) fn new(analysis: &Analysis, all: &[AllRecords], selection: &Selection) -> Directory {
        let brief = |it: &Incident| Brief {
            ids: it.ids().cloned().collect(),
            state: it.state,
            lead: it.lead().into(),
            summary: summary(it),
        };
        let incidents = analysis.incidents.par_iter().take(MOST_INCIDENTS).map(brief).collect();
        let mut directory = Directory { incidents, ..Directory::default() };
        for all in all.iter().rev() {
            let entries = Release::new(analysis, &all.records, selection, &mut directory.places).entries(all);
            directory.tests.extend(entries.into_iter().filter(|entry| selection.lists(&entry.owners)));
        }
        let worry = |it: &Entry| {
            (it.rates.is_empty(), it.verdict >= Health::Healthy, it.verdict == Health::Recovered, it.verdict)
        };
        directory.tests.sort_by_key(worry);
        directory
    }
}

/// What all tests of one history share.
struct Release<'a> {
    analysis: &'a Analysis,
    history: &'a History,
    timeline: &'a Timeline,
    wanted: Scope,
    /// For each job, the place in its runs at which each day of the windows begins, and then the end.
    edges: PerJob<Vec<usize>>,
    /// For each job, its name's place among those of the directory, and then those of its variants.
    places: PerJob<Vec<usize>>,
    /// The place for all jobs, and those of the scopes of incidents and signs.
    all: usize,
    scopes: BTreeMap<&'a Scope, usize>,
    /// How many places there are.
    count: usize,
}

impl<'a> Release<'a> {
    fn new(
        analysis: &'a Analysis,
        records: &'a Records,
        selection: &Selection,
        names: &mut Vec<String>,
    ) -> Release<'a> {
        let (history, timeline, mut known) = (records.history, &records.timeline, FxHashMap::default());
        let mut place = |name: String| {
            *known.entry(name).or_insert_with_key(|name| {
                names.push(name.clone());
                names.len() - 1
            })
        };
        let mut places = PerJob::new();
        for (job, label) in history.jobs.iter().zip(history.job_labels()) {
            let variants = job.variants.iter().map(|(dimension, value)| format!("{dimension}={value}"));
            places.push([label].into_iter().chain(variants).map(&mut place).collect());
        }
        let scopes =
            analysis.upheld().iter().chain(&analysis.watching).filter(|it| history.holds(it)).map(|it| &it.scope);
        // A job has a row of its own.
        let scopes = scopes.filter(|scope| !scope.0.is_empty() && !scope.0.contains_key(Scope::JOB));
        let (scopes, all) =
            (scopes.map(|scope| (scope, place(scope.to_string()))).collect(), place(Scope::default().to_string()));
        let edge =
            |job, day: usize| timeline.between(job, Time(i64::MIN), history.as_of - (2 * DAYS - day) as i64 * DAY).end;
        let edges = history.jobs.indices().map(|job| (0..=2 * DAYS).map(|day| edge(job, day)).collect()).collect();
        let wanted = Scope::of(&selection.variants);
        Release { analysis, history, timeline, wanted, edges, places, all, scopes, count: names.len() }
    }

    fn entries(&self, AllRecords { is_wanted, of_test, .. }: &AllRecords) -> Vec<Entry> {
        let Release { analysis, history, timeline, .. } = *self;
        let incidents = self.by_test(analysis.upheld().iter());
        let signs = self.by_test(analysis.watching.iter().filter(|sign| sign.is_worth_watching()));
        let mut readings = BTreeMap::<&str, usize>::new();
        history.metrics.iter().for_each(|it| *readings.entry(&it.test).or_default() += it.readings.len());
        let only_measured = readings.keys().copied().filter(|name| history.test_index(name).is_none());
        let names = Vec::from_iter(history.tests.iter().map(String::as_str).chain(only_measured));
        let clean = Record::default();
        let entry = |name: &str| {
            let (test, readings) = (history.test_index(name), readings.get(name).copied().unwrap_or_default());
            let tracks = test.map(|test| timeline.tracks(history, test, |job| is_wanted[job])).unwrap_or_default();
            let [own, signs] = [&incidents, &signs].map(|all| all.get(name).map_or(&[][..], Vec::as_slice));
            let current = own.iter().find(|it| it.1).map(|it| it.0);
            let own = Vec::from_iter(own.iter().map(|it| it.0));
            let record = test.and_then(|test| of_test[test].as_ref()).unwrap_or(&clean);
            let lately = Lately::of(history, timeline, &tracks, DAYS as i64 * DAY, &own);
            let detected = Detected { incidents: &own, current, watched: !signs.is_empty() };
            let (verdict, reason) = verdict::judge(&lately, &detected, record, readings);
            let mut notes = Vec::from_iter(signs.iter().map(|it| watching(it.0)));
            let message = record.message(history).filter(|_| record.is_flaky() && verdict != Health::Regressed);
            notes.extend(message.map(|it| format!("It mostly flakes with: {}", words::excerpt(it, MESSAGE_CHARS))));
            let (rates, days) = self.rates(&tracks, current.or(signs.first().map(|it| it.0)));
            (!tracks.is_empty() || readings > 0).then(|| Entry {
                name: name.into(),
                release: history.release.clone(),
                owners: analysis.owners.of_test(name),
                last_run: tracks.iter().filter_map(|it| Some(timeline.order(it.job, it.ran.maximum()?).0)).max(),
                incidents: own.iter().map(|it| it.id.clone()).collect(),
                verdict,
                reason,
                notes,
                rates,
                days,
            })
        };
        names.into_par_iter().filter_map(entry).collect()
    }

    /// Those that name each test, with whether `detect` still lists them.
    fn by_test(&self, all: impl Iterator<Item = &'a Incident>) -> FxHashMap<&'a str, Vec<(&'a Incident, bool)>> {
        let mut by_test = FxHashMap::<_, Vec<(&Incident, bool)>>::default();
        for incident in all.filter(|it| strikes(it, self.history, &self.wanted)) {
            let is_listed = is_current(incident, self.history.as_of);
            for test in &incident.tests {
                let own = by_test.entry(&*test.name).or_default();
                own.extend(own.last().is_none_or(|it| !std::ptr::eq(it.0, incident)).then_some((incident, is_listed)));
            }
        }
        by_test
    }

    fn rates(&self, tracks: &[Track], current: Option<&Incident>) -> (Vec<Rate>, [Counts; 2 * DAYS]) {
        let (mut days, mut all, mut jobs) = ([Counts::default(); 2 * DAYS], [Tally::default(); 2], vec![]);
        let mut struck = BTreeSet::new();
        let (mut sums, scope) = (vec![], current.and_then(|it| self.scopes.get_key_value(&it.scope)));
        for track in tracks.iter().filter(|track| track.ran.maximum() >= Some(self.edges[track.job][0])) {
            let (edges, mut own) = (&self.edges[track.job], [Tally::default(); 2]);
            for (day, edges) in edges.windows(2).enumerate().filter(|(_, edges)| edges[0] < edges[1]) {
                let runs = track.ran.count_ones(edges[0]..edges[1]) as u32;
                days[day] += Counts { runs, passes: runs };
                own[day / DAYS].counts += Counts { runs, passes: runs };
            }
            for &(place, failure) in track.failures_in(edges[0]..edges[2 * DAYS]) {
                let day = edges.partition_point(|&edge| edge <= place) - 1;
                own[day / DAYS].flakes += u32::from(failure.flake);
                own[day / DAYS].counts.passes -= u32::from(!failure.flake);
                days[day].passes -= u32::from(!failure.flake);
            }
            let is_new = |place: &&usize| !self.places[track.job].contains(place);
            let in_scope =
                scope.filter(|it| it.0.contains(&self.history.jobs[track.job])).map(|it| it.1).filter(is_new);
            sums.resize(self.count, [Tally::default(); 2]);
            self.places[track.job][1..].iter().chain(in_scope).for_each(|&place| add(&mut sums[place], own));
            add(&mut all, own);
            jobs.push((self.places[track.job][0], own));
            let is_named =
                |it: &Incident| it.scope.0.contains_key(Scope::JOB) && it.scope.contains(&self.history.jobs[track.job]);
            struck.extend(current.is_some_and(is_named).then_some(self.places[track.job][0]));
        }
        let runs = |windows: &[Tally; 2]| windows[0].counts.runs + windows[1].counts.runs;
        let rate = |(place, windows)| Rate {
            place,
            windows,
            differs: differs(windows, all) || scope.is_some_and(|it| *it.1 == place) || struck.contains(&place),
        };
        let is_part = |it: &(usize, [Tally; 2])| (1..runs(&all)).contains(&runs(&it.1));
        let mut rates = Vec::from_iter(sums.into_iter().enumerate().filter(is_part).map(rate));
        // A job is listed if no variant tells the jobs apart, or if it stands out.
        let has_variants = !rates.is_empty();
        let mut of_jobs =
            Vec::from_iter(jobs.iter().copied().filter(is_part).map(rate).filter(|it| !has_variants || it.differs));
        let level = |it: &Rate| match it.differs {
            _ if scope.is_some_and(|scope| *scope.1 == it.place) => -1.0,
            true => wilson(it.windows[1].counts).1 + wilson(it.windows[0].counts).1 / 100.0,
            false => 2.0,
        };
        [&mut rates, &mut of_jobs].into_iter().for_each(|rates| rates.sort_by(|a, b| level(a).total_cmp(&level(b))));
        rates.extend(of_jobs);
        rates.sort_by_key(|it| !it.differs);
        rates.truncate(MOST_RATES);
        let place = if let [(only, _)] = jobs[..] { only } else { self.all };
        rates.splice(..0, (runs(&all) > 0).then_some(Rate { place, windows: all, differs: false }));
        (rates, days)
    }
}

fn watching(sign: &Incident) -> String {
    let message = sign.signatures.first().map(|it| format!(", with: {}", words::excerpt(&it.signature, MESSAGE_CHARS)));
    format!("Watching: {}{}", summary(sign), message.unwrap_or_default())
}

fn add(sum: &mut [Tally; 2], more: [Tally; 2]) {
    for (sum, more) in sum.iter_mut().zip(more) {
        sum.counts += more.counts;
        sum.flakes += more.flakes;
    }
}
