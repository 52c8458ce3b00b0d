//! How tests do where no incident explains it, and which of them are chronically flaky.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::Analysis;
use crate::model::stats::{median, wilson};
use crate::model::{
    Counts, DAY, DetectSettings, History, HistoryRun, Incident, JobIndex, Kind, PerJob, PerRun, Scope, TestIndex,
};

/// How far back a chronic flake is looked for, and on how many of those days it must have shown.
pub const FLAKE_DAYS: i64 = 14;
const CHRONIC_DAYS: usize = 3;
/// A test that goes wrong in a smaller share of runs is not called flaky.
const LEAST_RATE: f64 = 0.02;
/// A run failed wholesale if this many more tests failed in it than twice its job's median.
const WHOLESALE: f64 = 10.0;

/// One test's results outside its incidents and the runs that failed wholesale, in the jobs where it has passed.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Flake {
    pub release: Option<String>,
    pub test: String,
    pub runs: u32,
    pub failures: u32,
    /// Passes that needed a retry.
    pub retries: u32,
    /// The share of runs that failed or needed a retry.
    pub rate: f64,
    /// On how many days one did.
    pub days: usize,
    /// The newest run that did.
    pub url: Option<String>,
}

impl Flake {
    /// It went wrong often enough to be called flaky, and on that many days at least.
    pub fn shows_on(&self, days: usize) -> bool {
        self.days >= days && self.rate >= LEAST_RATE
    }

    /// The low end of the rate's 95% interval, so that three bad runs of four do not lead a list.
    pub fn badness(&self) -> f64 {
        wilson(Counts { runs: self.runs, passes: self.failures + self.retries }).0
    }
}

impl Analysis {
    /// The incidents of `history` in which `test` fails or flakes, worst first.
    pub fn incidents_of<'a>(&'a self, history: &History, test: &str) -> Vec<&'a Incident> {
        self.incidents.iter().filter(|it| history.holds(it) && it.kind != Kind::Duration && it.names(test)).collect()
    }
}

/// Measures flakiness in one history.
pub struct Noise<'a> {
    analysis: &'a Analysis,
    pub history: &'a History,
    /// For each run, whether so much failed that it says nothing of one test.
    wholesale: PerRun<bool>,
}

impl<'a> Noise<'a> {
    pub fn new(analysis: &'a Analysis, history: &'a History) -> Noise<'a> {
        let mut failed = history.per_run(0.0);
        history.failures.iter().flatten().filter(|it| !it.flake).for_each(|it| failed[it.run] += 1.0);
        let mut by_job = history.per_job(vec![]);
        history.runs.iter().zip(&failed).for_each(|(run, &count)| by_job[run.job].push(count));
        let usual: PerJob<f64> = by_job.iter_mut().map(|counts| median(counts).unwrap_or_default()).collect();
        let runs = history.runs.iter().zip(failed);
        let wholesale = runs.map(|(run, count)| count >= WHOLESALE + 2.0 * usual[run.job]).collect();
        Noise { analysis, history, wholesale }
    }

    /// How `test` did in the `chosen` runs.
    pub fn of(&self, test: TestIndex, chosen: impl Fn(&HistoryRun) -> bool) -> Flake {
        let history = self.history;
        let (name, failures) = (&history.tests[test], &history.failures[test]);
        let incidents = self.analysis.incidents_of(history, name);
        let explained = |run: &HistoryRun| {
            incidents.iter().any(|incident| crate::facts::coverage::covers(incident, history.job_of(run), run.at))
        };
        let mut jobs = BTreeMap::<JobIndex, Vec<_>>::new();
        for (index, run) in history.runs.iter_enumerated() {
            if !self.wholesale[index] && chosen(run) && history.ran(run, test) && !explained(run) {
                let failure = failures.binary_search_by_key(&index, |it| it.run).ok().map(|at| failures[at]);
                jobs.entry(run.job).or_default().push((run, failure));
            }
        }
        // A test that never passes in a job is broken there. One failure alone does not show that.
        jobs.retain(|_, seen| seen.len() == 1 || seen.iter().any(|(_, failure)| failure.is_none_or(|it| it.flake)));
        let runs = jobs.values().map(Vec::len).sum::<usize>();
        let bad: Vec<_> = jobs.values().flatten().filter_map(|&(run, failure)| Some((run, failure?.flake))).collect();
        let retries = bad.iter().filter(|(_, retried)| *retried).count();
        Flake {
            release: history.release.clone(),
            test: name.clone(),
            runs: runs as u32,
            failures: (bad.len() - retries) as u32,
            retries: retries as u32,
            rate: bad.len() as f64 / runs.max(1) as f64,
            days: BTreeSet::from_iter(bad.iter().map(|(run, _)| run.started_at.0.div_euclid(DAY))).len(),
            url: bad.iter().max_by_key(|(run, _)| run.started_at).and_then(|(run, _)| run.url.clone()),
        }
    }

    /// The chronic flakes of the jobs in `wanted`, without rows for CI steps and tests that have an open incident.
    pub fn chronic(&self, wanted: &Scope, detect: &DetectSettings) -> Result<Vec<Flake>> {
        let (history, steps) = (self.history, detect.steps()?);
        let jobs: PerJob<bool> = history.jobs.iter().map(|job| wanted.contains(job)).collect();
        let chosen = |run: &HistoryRun| jobs[run.job] && history.as_of - run.started_at < FLAKE_DAYS * DAY;
        let candidates = history.tests.iter_enumerated().filter(|&(test, name): &(TestIndex, &String)| {
            let recent = history.failures[test].iter().filter(|it| chosen(&history.runs[it.run]));
            recent.count() >= CHRONIC_DAYS
                && !steps.is_match(name)
                && self.analysis.incidents_of(history, name).iter().all(|incident| incident.ended().is_some())
        });
        Ok(candidates.map(|(test, _)| self.of(test, chosen)).filter(|flake| flake.shows_on(CHRONIC_DAYS)).collect())
    }
}
