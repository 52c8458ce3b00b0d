//! Simulates each payload's jobs: which tests fail, and how long the steps take.

use fastrand::Rng;

use super::scenario::{Job, Scenario, Step};
use super::text::message;
use super::timeline::Tag;
use crate::model::{OVERALL, Status, Time};

const SECOND: i64 = 1000;

pub(super) struct Row<'a> {
    pub test: &'a str,
    pub status: Status,
    pub seconds: Option<u32>,
    pub message: String,
}

impl Row<'_> {
    fn failed(&self) -> bool {
        self.status == Status::Fail
    }

    fn set(&mut self, status: Status, pattern: &str, rng: &mut Rng) {
        (self.status, self.message) = (status, message(pattern, rng));
    }
}

pub(super) struct Run<'a> {
    pub tag: Tag<'a>,
    pub spec: &'a Job,
    /// The job's full name.
    pub job: String,
    pub id: u64,
    pub started: Time,
    pub finished: Time,
    pub passed: bool,
    pub rows: Vec<Row<'a>>,
}

impl Run<'_> {
    pub(super) fn url(&self) -> String {
        format!("https://prow.example.com/logs/{}/{}", self.job, self.id)
    }
}

/// Simulates every run, in order of payload and then job.
pub(super) fn simulate<'a>(scenario: &'a Scenario, tags: &[Tag<'a>], rng: &mut Rng) -> Vec<Run<'a>> {
    let mut runs = Vec::new();
    for &tag in tags {
        // Some jobs run only on every nth payload. The offset keeps them from all choosing the same payloads.
        let due = tag.stream.jobs.iter().enumerate().filter(|(offset, job)| (tag.position() + offset) % job.every == 0);
        for (_, job) in due {
            let mut start = tag.created;
            for _ in 0..rng.usize(job.runs[0]..=job.runs[1]) {
                start = start + rng.i64(60..600) * SECOND;
                runs.push(simulate_run(scenario, tag, job, start, rng));
            }
            // A blocking job that runs once is retried if it fails, so that one failure does not reject the payload.
            let failed = runs.last().filter(|run| job.blocking && job.runs[1] == 1 && !run.passed);
            if let Some(finished) = failed.map(|run| run.finished) {
                runs.push(simulate_run(scenario, tag, job, finished + 60 * SECOND, rng));
            }
        }
    }
    runs
}

fn simulate_run<'a>(scenario: &'a Scenario, tag: Tag<'a>, spec: &'a Job, started: Time, rng: &mut Rng) -> Run<'a> {
    let steps = &scenario.steps;
    let step = |step: &'a Step, extra_minutes: f64, rng: &mut Rng| {
        let seconds = (step.minutes * (steps.noise * normal(rng)).exp() + extra_minutes) * 60.0;
        Row { test: &step.name, status: Status::Pass, seconds: Some(seconds as u32), message: String::new() }
    };
    let mut rows = vec![step(&steps.install, 0.0, rng)];
    if rng.f64() < scenario.accidents.install {
        rows[0].set(Status::Fail, &scenario.accidents.install_message, rng);
    } else {
        let delay = if tag.has(scenario.slowdown.at) { scenario.slowdown.minutes } else { 0.0 };
        rows.push(step(&steps.prepare, delay, rng));
        let tests = tests(scenario, tag, spec, rng);
        let mut testing = step(&steps.test, 0.0, rng);
        if tests.iter().any(Row::failed) {
            testing.set(Status::Fail, "container test in ci-op-%%%%%%%% exited with code 1", rng);
        }
        rows.extend(tests.into_iter().chain([testing]));
    }
    rows.push(step(&steps.gather, 0.0, rng));

    let passed = !rows.iter().any(Row::failed);
    let seconds = rows.iter().filter_map(|row| row.seconds).sum();
    let status = if passed { Status::Pass } else { Status::Fail };
    rows.push(Row { test: OVERALL, status, seconds: Some(seconds), message: String::new() });
    Run {
        tag,
        spec,
        job: format!("periodic-ci-openshift-release-master-{}-{}-{}", tag.stream.name, tag.release, spec.name),
        // Nineteen digits that grow with time, like Prow's.
        id: started.0 as u64 * 1_000_000 + rng.u64(..1_000_000_000),
        started,
        finished: started + i64::from(seconds) * SECOND,
        passed,
        rows,
    }
}

fn tests<'a>(scenario: &'a Scenario, tag: Tag, job: &Job, rng: &mut Rng) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for tests in scenario.tests.iter().filter(|tests| job.suites.contains(&tests.suite)) {
        for test in &tests.names {
            let mut row = Row { test, status: Status::Pass, seconds: None, message: String::new() };
            let draw = rng.f64();
            if draw < tests.fail + tests.flake {
                row.set(if draw < tests.fail { Status::Fail } else { Status::Flake }, &tests.message, rng);
            }
            rows.push(row);
        }
    }
    let mut fail = |pool: &dyn Fn(&str) -> bool, count: usize, pattern: &str, rng: &mut Rng| {
        for row in rng.choose_multiple(rows.iter_mut().filter(|row| pool(row.test)), count) {
            row.set(Status::Fail, pattern, rng);
        }
    };
    for regression in &scenario.regressions {
        if job.name.contains(&regression.jobs) && tag.carries(&regression.cause) && rng.f64() < regression.chance {
            for symptom in &regression.symptoms {
                let count = rng.usize(symptom.count[0]..=symptom.count[1]);
                fail(&|test| symptom.can_affect(test), count, &symptom.message, rng);
            }
        }
    }
    if rng.f64() < scenario.accidents.outage {
        let lost_from = rng.usize(..rows.len() / 3);
        rows[lost_from..].iter_mut().for_each(|row| row.set(Status::Fail, &scenario.accidents.outage_message, rng));
    }
    rows
}

/// A standard normal value, by the Box-Muller transform.
fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}
