//! Each test's results job by job, in the order in which the runs started. Counting them costs little for each pass.

use std::borrow::Cow;
use std::ops::Range;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::coverage;
use crate::model::{Failure, History, Incident, JobIndex, PerJob, PerRun, PerTest, RunIndex, TestIndex, Time};

pub struct Timeline {
    /// By start. A *place* is a position in one of these.
    pub runs: PerJob<Vec<RunIndex>>,
    starts: PerJob<Vec<Time>>,
    places: PerRun<usize>,
    /// For each test, the jobs that ran it, ascending, with the places at which they did.
    all: Option<PerTest<Vec<(JobIndex, FixedBitSet)>>>,
}

/// One test in one job.
pub struct Track<'a> {
    pub job: JobIndex,
    /// The places of the runs that ran it.
    pub ran: Cow<'a, FixedBitSet>,
    /// By place.
    pub failures: Vec<(usize, Failure)>,
}

impl Timeline {
    /// For questions about a few tests.
    pub fn new(history: &History) -> Timeline {
        let (mut runs, mut places) = (history.runs_of_jobs(), history.per_run(0));
        for runs in &mut runs {
            runs.sort_by_key(|&run| history.runs[run].started_at);
            runs.iter().enumerate().for_each(|(place, &run)| places[run] = place);
        }
        let starts = runs.iter().map(|runs| runs.iter().map(|&run| history.runs[run].started_at).collect()).collect();
        Timeline { runs, starts, places, all: None }
    }

    /// For questions about most of them.
    pub fn of_all_tests(history: &History) -> Timeline {
        let timeline = Timeline::new(history);
        let of_job = |words: &mut PerTest<Vec<usize>>, runs: &Vec<RunIndex>| {
            let mut seen = vec![];
            for (place, &run) in runs.iter().enumerate() {
                let (word, bit) = (place / usize::BITS as usize, 1 << (place % usize::BITS as usize));
                for &test in &history.rosters[history.runs[run].roster as usize] {
                    let own = &mut words[test];
                    if own.is_empty() {
                        own.resize(runs.len().div_ceil(usize::BITS as usize), 0);
                        seen.push(test);
                    }
                    own[word] |= bit;
                }
            }
            let ran =
                |test: TestIndex| (test, FixedBitSet::with_capacity_and_blocks(runs.len(), words[test].drain(..)));
            Vec::from_iter(seen.into_iter().map(ran))
        };
        let of_jobs: Vec<_> = timeline.runs.raw.par_iter().map_init(|| history.per_test(vec![]), of_job).collect();
        let mut all = history.per_test(vec![]);
        for (job, tests) in history.jobs.indices().zip(of_jobs) {
            tests.into_iter().for_each(|(test, ran)| all[test].push((job, ran)));
        }
        Timeline { all: Some(all), ..timeline }
    }

    /// One for each of the `chosen` jobs that ran the test, ascending.
    pub fn tracks(&self, history: &History, test: TestIndex, chosen: impl Fn(JobIndex) -> bool) -> Vec<Track<'_>> {
        let track = |job, ran| Track { job, ran, failures: vec![] };
        let mut tracks: Vec<Track> = match &self.all {
            Some(all) => {
                all[test].iter().filter(|it| chosen(it.0)).map(|(job, ran)| track(*job, Cow::Borrowed(ran))).collect()
            }
            None => Vec::from_iter(self.runs.iter_enumerated().filter(|it| chosen(it.0)).filter_map(|(job, runs)| {
                let mut ran = FixedBitSet::with_capacity(runs.len());
                ran.extend((0..runs.len()).filter(|&place| history.ran(&history.runs[runs[place]], test)));
                (!ran.is_clear()).then(|| track(job, Cow::Owned(ran)))
            })),
        };
        for failure in &history.failures[test] {
            if let Ok(own) = tracks.binary_search_by_key(&history.runs[failure.run].job, |track| track.job) {
                tracks[own].failures.push((self.places[failure.run], *failure));
            }
        }
        tracks.iter_mut().for_each(|track| track.failures.sort_unstable_by_key(|it| it.0));
        tracks
    }

    /// The places of a job's runs that started after `from`, up to and including `to`.
    pub fn between(&self, job: JobIndex, from: Time, to: Time) -> Range<usize> {
        let [from, to] = [from, to].map(|edge| self.starts[job].partition_point(|&start| start <= edge));
        from..to
    }

    /// Takes out of a job's `places` those that one of the `incidents` covers. A slowdown accounts for no failure, so it
    /// covers nothing here.
    pub fn uncover(&self, history: &History, job: JobIndex, places: &mut FixedBitSet, incidents: &[&Incident]) {
        let (runs, job) = (&self.runs[job], &history.jobs[job]);
        for incident in incidents.iter().filter(|it| !it.kind.is_measured() && it.scope.contains(job)) {
            let is_covered = |&place: &usize| coverage::covers_in_scope(incident, &history.runs[runs[place]]);
            Vec::from_iter(places.ones().filter(is_covered)).into_iter().for_each(|place| places.remove(place));
        }
    }

    /// Where a run stands among those of all jobs.
    pub fn order(&self, job: JobIndex, place: usize) -> (Time, RunIndex) {
        (self.starts[job][place], self.runs[job][place])
    }
}

impl Track<'_> {
    pub fn failure(&self, place: usize) -> Option<Failure> {
        self.failures.binary_search_by_key(&place, |it| it.0).ok().map(|found| self.failures[found].1)
    }

    pub fn failures_in(&self, places: Range<usize>) -> &[(usize, Failure)] {
        let [from, to] = [places.start, places.end].map(|edge| self.failures.partition_point(|it| it.0 < edge));
        &self.failures[from..to]
    }

    /// The places among these at which it ran, the newest first.
    pub fn newest_first(&self, places: Range<usize>) -> impl Iterator<Item = usize> {
        self.ran
            .ones()
            .rev()
            .skip_while(move |&place| place >= places.end)
            .take_while(move |&place| place >= places.start)
    }
}
