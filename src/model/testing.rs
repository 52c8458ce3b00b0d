//! Small synthetic histories for unit tests. An outcome is a letter: `.` passes, `r` passes on a retry, a space does
//! not run, and `F` fails. `a` and `b` fail with a message of their own.

use super::{DAY, Failure, HOUR, History, HistoryRun, Job, JobIndex, TestIndex, Time};

/// One job that runs once a day. A run has a letter for each test.
pub fn history(runs: &[&str]) -> History {
    let tests = runs.iter().map(|run| run.len()).max().unwrap_or_default();
    daily(&["aws"], runs.len(), tests, |day, _, test| runs[day].chars().nth(test).unwrap_or(' '))
}

/// A job for each of the ascending `platforms`. They run once a day, an hour apart. `outcome` takes the day, the
/// platform and the test's number.
pub fn daily(platforms: &[&str], days: usize, tests: usize, outcome: impl Fn(usize, &str, usize) -> char) -> History {
    let job = |&name: &&str| Job { name: format!("e2e-{name}"), variants: [("platform".into(), name.into())].into() };
    let mut history = History {
        jobs: platforms.iter().map(job).collect(),
        tests: (0..tests).map(|test| format!("test {test:03}")).collect(),
        failures: (0..tests).map(|_| vec![]).collect(),
        signatures: ["", "a", "b"].map(String::from).into(),
        ..History::default()
    };
    for day in 0..days {
        for (job, platform) in platforms.iter().enumerate() {
            let (at, roster) = (day_start(day) + job as i64 * HOUR, history.rosters.len() as u32);
            let job = JobIndex::new(job);
            let run = history.runs.push(HistoryRun { job, at, started_at: at, roster, ..HistoryRun::default() });
            let ran = (0..tests).filter(|&test| outcome(day, platform, test) != ' ');
            history.rosters.push(ran.map(TestIndex::new).collect());
            for (test, failures) in history.failures.iter_mut().enumerate() {
                match outcome(day, platform, test) {
                    '.' | ' ' => {}
                    letter => {
                        let signature = "ab".find(letter).map_or(0, |place| place as u32 + 1);
                        failures.push(Failure { run, flake: letter == 'r', signature });
                    }
                }
            }
            history.as_of = at;
        }
    }
    history
}

pub fn day_start(day: usize) -> Time {
    Time(day as i64 * DAY)
}

/// `F` if `fails`, and else `.`.
pub fn failing(fails: bool) -> char {
    if fails { 'F' } else { '.' }
}
