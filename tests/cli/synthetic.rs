//! Synthetic results with durations, messages and links: as a lake for the binary, or as a history for the library,
//! which is quick enough for many seeds and nights.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use onset::internals::{
    DetectSettings, Detection, Failure, Finding, HOUR, History, HistoryRun, Job, Ledger, PerJob, PerTest, Reading,
    Time, detect,
};

use crate::support::{Scratch, hour};

#[derive(Clone)]
pub struct Row {
    pub hour: usize,
    pub job: String,
    pub test: String,
    /// `.` passes, `F` fails, `~` flakes and `s` skips.
    pub outcome: char,
    pub seconds: Option<f64>,
    pub message: String,
}

#[derive(Clone, Default)]
pub struct Synthetic(pub Vec<Row>);

impl Synthetic {
    /// As [`crate::support::Results::series`]. A run's id is its hour.
    pub fn series(mut self, job: &str, test: &str, every: usize, outcomes: &str) -> Synthetic {
        for (run, outcome) in outcomes.chars().enumerate().filter(|&(_, outcome)| outcome != ' ') {
            let (job, test) = (job.into(), test.into());
            self.0.push(Row { hour: run * every, job, test, outcome, seconds: None, message: String::new() });
        }
        self
    }

    /// Passes that took these times.
    pub fn timed(self, job: &str, test: &str, every: usize, seconds: &[f64]) -> Synthetic {
        let mut all = self.series(job, test, every, &".".repeat(seconds.len()));
        all.0.iter_mut().rev().zip(seconds.iter().rev()).for_each(|(row, &seconds)| row.seconds = Some(seconds));
        all
    }

    /// `count` more tests with the same outcomes.
    pub fn others(self, count: usize, job: &str, every: usize, outcomes: &str) -> Synthetic {
        (0..count).fold(self, |all, test| all.series(job, &format!("other {test}"), every, outcomes))
    }

    pub fn edit(mut self, change: impl FnMut(&mut Row)) -> Synthetic {
        self.0.iter_mut().for_each(change);
        self
    }

    /// The runs that started after hour `from`, if there is one, up to and including hour `to`.
    pub fn between(&self, from: Option<usize>, to: usize) -> Synthetic {
        Synthetic(self.0.iter().filter(|row| Some(row.hour) > from && row.hour <= to).cloned().collect())
    }

    pub fn csv(&self) -> Vec<u8> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(["job", "run_id", "started_at", "test", "status", "duration_s", "message", "url"]).unwrap();
        for Row { hour: at, job, test, outcome, seconds, message } in &self.0 {
            let status = ["pass", "fail", "flake", "skip"][".F~s".find(*outcome).unwrap()];
            let seconds = seconds.map(|seconds| format!("{seconds:.3}")).unwrap_or_default();
            let url = format!("https://ci.example/{job}/{at}");
            writer.write_record([job, &at.to_string(), &hour(*at), test, status, &seconds, message, &url]).unwrap();
        }
        writer.into_inner().unwrap()
    }

    pub fn lake(&self) -> Scratch {
        let scratch = Scratch::new();
        scratch.ingest("results.csv", self.csv());
        scratch
    }

    /// What the library finds with default settings. Jobs have no variants, and failures no messages.
    pub fn detection(&self) -> Detection {
        self.detection_after(&Ledger::default())
    }

    /// The same once the incidents of the `ledger` have been announced.
    pub fn detection_after(&self, ledger: &Ledger) -> Detection {
        detect(&self.history(), None, &DetectSettings::default(), &ledger.announced()).unwrap()
    }

    pub fn incidents(&self) -> Vec<Finding> {
        self.detection().incidents
    }

    fn history(&self) -> History {
        let rows = || self.0.iter().filter(|row| row.outcome != 's');
        let names = |of: fn(&Row) -> &String| Vec::from_iter(BTreeSet::from_iter(rows().map(of)).into_iter().cloned());
        let (jobs, tests) = (PerJob::from(names(|row| &row.job)), PerTest::from(names(|row| &row.test)));
        let mut runs: BTreeMap<(usize, &String), Vec<&Row>> = BTreeMap::new();
        rows().for_each(|row| runs.entry((row.hour, &row.job)).or_default().push(row));
        let mut history = History {
            jobs: jobs.iter().map(|name| Job { name: name.clone(), variants: BTreeMap::new() }).collect(),
            failures: vec![vec![]; tests.len()].into(),
            timings: vec![vec![]; tests.len()].into(),
            signatures: vec![String::new()],
            ..History::default()
        };
        for ((hour, job), rows) in runs {
            let run = history.runs.next_idx();
            let mut roster = vec![];
            for row in rows {
                let test = tests.binary_search(&row.test).unwrap();
                roster.push(test);
                match (row.outcome, row.seconds) {
                    ('.', Some(seconds)) => history.timings[test].push(Reading { run, value: seconds as f32 }),
                    ('.', None) => {}
                    (outcome, _) => history.failures[test].push(Failure { run, flake: outcome == '~', signature: 0 }),
                }
            }
            roster.sort_unstable();
            if !history.rosters.contains(&roster) {
                history.rosters.push(roster.clone());
            }
            history.as_of = time(hour);
            history.runs.push(HistoryRun {
                job: jobs.binary_search(job).unwrap(),
                id: hour.to_string(),
                started_at: time(hour),
                at: time(hour),
                roster: history.rosters.iter().position(|known| *known == roster).unwrap() as u32,
                ..HistoryRun::default()
            });
        }
        History { tests, ..history }
    }
}

/// [`hour`] as a time.
pub fn time(hours: usize) -> Time {
    Time(1_704_067_200_000) + hours as i64 * HOUR
}

/// For each part, that many runs that fail with that chance.
pub fn chancy(rng: &mut Rng, parts: &[(usize, f64)]) -> String {
    let chances = parts.iter().flat_map(|&(runs, chance)| std::iter::repeat_n(chance, runs));
    chances.map(|chance| if rng.f64() < chance { 'F' } else { '.' }).collect()
}

pub fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

/// For each part, that many durations around that mean, with a standard deviation of `noise` times the mean.
pub fn noisy(rng: &mut Rng, noise: f64, parts: &[(usize, f64)]) -> Vec<f64> {
    let means = parts.iter().flat_map(|&(runs, mean)| std::iter::repeat_n(mean, runs));
    means.map(|mean| mean * (1.0 + noise * normal(rng))).collect()
}

/// The name of an OpenShift job, which gives its release and variants.
pub fn job(release: &str, rest: &str) -> String {
    format!("periodic-ci-openshift-release-master-ci-{release}-e2e-{rest}")
}
