use fastrand::Rng;

use super::plant::{DropPeriod, plant};
use super::rewrite::{shuffled, until};
use super::sippy::Rule;
use super::*;
use crate::model::{DAY, Failure, HistoryRun, Job, JobIndex, PerTest, Reading, RunIndex, TestIndex, Time};

/// Every job runs every test once a day. `fails` is given the job, the test and the day.
fn history(jobs: u32, tests: u32, days: u32, fails: impl Fn(u32, u32, u32) -> bool) -> History {
    let job = |job| Job { name: format!("job-{job}"), variants: [("platform".into(), format!("p{}", job % 2))].into() };
    let run = |place: u32| {
        let at = Time(i64::from(place / jobs) * DAY);
        HistoryRun {
            job: JobIndex::from_raw(place % jobs),
            id: place.to_string(),
            started_at: at,
            at,
            ..HistoryRun::default()
        }
    };
    let failures = |test| {
        let failed = (0..jobs * days).filter(|place| fails(place % jobs, test, place / jobs));
        failed.map(|run| Failure { run: RunIndex::from_raw(run), flake: false, signature: 0 }).collect()
    };
    History {
        as_of: Time(i64::from(days - 1) * DAY),
        jobs: (0..jobs).map(job).collect(),
        tests: (0..tests).map(|test| format!("test-{test:03}")).collect(),
        runs: (0..jobs * days).map(run).collect(),
        rosters: vec![(0..tests).map(TestIndex::from_raw).collect()],
        failures: (0..tests).map(failures).collect(),
        signatures: vec![String::new()],
        ..History::default()
    }
}

fn failed_runs(history: &History, test: usize) -> Vec<RunIndex> {
    history.failures[test].iter().map(|failure| failure.run).collect()
}

#[test]
fn a_shuffle_moves_whole_runs_within_their_job() {
    let mut real = history(2, 3, 40, |job, test, day| job == 1 && test < 2 && day >= 30);
    real.rosters.push([0, 1].map(TestIndex::new).into());
    let broken = failed_runs(&real, 0);
    broken.iter().for_each(|&run| real.runs[run].roster = 1);
    real.timings = vec![vec![], vec![], vec![Reading { run: RunIndex::new(1), value: 2.0 }]].into();

    let reordered = shuffled(&real, &mut Rng::with_seed(1));
    let moved = failed_runs(&reordered, 0);
    assert!(moved != broken && moved.len() == 10 && moved.is_sorted());
    assert_eq!(moved, failed_runs(&reordered, 1));
    for (place, (run, was)) in reordered.runs.indices().zip(reordered.runs.iter().zip(&real.runs)) {
        assert_eq!((run.job, run.at), (was.job, was.at));
        assert_eq!(run.roster == 1, moved.contains(&place));
    }
    let timed = &reordered.runs[reordered.timings[2][0].run];
    assert_eq!((timed.job.index(), timed.roster), (1, 0));
}

#[test]
fn a_cut_hides_later_runs_and_the_jobs_that_had_none_yet() {
    let fails = |job, _, day| job == 1 && day % 3 == 0;
    let mut real = history(2, 2, 20, fails);
    assert_eq!(until(&real, Time(9 * DAY)), history(2, 2, 10, fails));

    real.runs.iter_mut().filter(|run| run.job == 0).for_each(|run| run.started_at = Time(19 * DAY));
    let cut = until(&real, Time(9 * DAY));
    assert_eq!(
        (&cut.jobs.raw[..], failed_runs(&cut, 0)),
        (&real.jobs.raw[1..], [0, 3, 6, 9].map(RunIndex::new).into())
    );
    assert!(cut.runs.iter().all(|run| run.job == 0));
}

#[test]
fn drops_have_their_size_and_spare_steps_and_broken_tests() {
    let mut planted = history(4, 202, 60, |_, test, _| test == 0);
    let is_step: PerTest<bool> = (0..202).map(|test| test == 1).collect();
    let period = DropPeriod::of(&planted).unwrap();
    let plants = plant(&mut planted, &period, &is_step, &[1.0, 0.25].repeat(60), &mut Rng::with_seed(1));
    assert_eq!(plants.len(), 120);
    assert!(plants.iter().all(|plant| plant.test > 1));
    assert!([1, 2, 4].iter().all(|&jobs| plants.iter().any(|plant| plant.jobs.len() == jobs)));
    let from = planted.runs[period.start].at;
    assert!(planted.failures.raw[1..].iter().flatten().all(|failure| planted.runs[failure.run].at >= from));
    let share = |drop: f64| {
        let own = || plants.iter().filter(|plant| plant.drop == drop);
        own().map(|plant| planted.failures[plant.test].len()).sum::<usize>() as f64
            / own().map(|plant| plant.starts.len()).sum::<usize>() as f64
    };
    assert_eq!(share(1.0), 1.0);
    assert!((share(0.25) - 0.25).abs() < 0.04, "{}", share(0.25));
}

#[test]
fn sippys_rule_needs_three_failures_a_significant_drop_and_a_base() {
    let rows = |days, fails: fn(u32) -> bool| {
        let history = history(2, 1, days, |job, _, day| job == 1 && fails(day));
        Rule::new(&history)
            .rows(TestIndex::new(0))
            .iter()
            .map(|variants| variants["platform"].clone())
            .collect::<Vec<_>>()
    };
    // Three failures in the last 8 runs: p is 0.014 after none in 22, and 0.10 after two.
    assert_eq!(rows(30, |day| day >= 27), ["p1"]);
    assert!(rows(30, |day| !(2..27).contains(&day)).is_empty());
    assert!(rows(100, |day| day >= 98).is_empty());
    assert!(rows(7, |day| day >= 4).is_empty());
}

#[test]
fn the_seed_fixes_the_result_whatever_the_threads() {
    let histories = [history(2, 6, 24, |job, test, day| (job + test * 3 + day) % 11 == 0)];
    let run = |seed, threads| {
        let plan = Plan { seed, plants: 10, shuffles: Some(5), settings: DetectSettings::default() };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| backtest(&histories, &plan, &|| ())).unwrap().releases
    };
    let first = run(1, 1);
    assert_eq!(first, run(1, 3));
    assert_ne!(first, run(2, 1));
}

#[test]
fn the_rating_needs_both_few_false_alarms_and_found_drops() {
    let rating = |alarms: [u32; 2], found: [usize; 2]| {
        let score = |(drop, found)| {
            let delay = |plant| (plant < found).then_some(trial::Delay { runs: 3, hours: 1.0 });
            let outcome = |plant| trial::Outcome { drop, runs: 9, onset: delay(plant), sippy: None };
            DropScore::new(drop, &(0..10).map(outcome).collect::<Vec<_>>())
        };
        let measured = Measured {
            shuffles: 2,
            onset: FalseAlarms::new(alarms.into_iter()),
            sippy: FalseAlarms::new([0, 0].into_iter()),
            sippy_has_base: true,
            planted_from: Time(0),
            hours_between_looks: None,
            drops: [1.0, 0.5].into_iter().zip(found).map(score).collect(),
        };
        ReleaseScore::new(&History::default(), Some(measured), None).verdict
    };
    assert_eq!(rating([1, 0], [10, 8]), Rating::Trustworthy);
    assert_eq!(rating([0, 0], [10, 7]), Rating::HardBreaksOnly);
    assert_eq!(rating([2, 0], [10, 10]), Rating::Noisy);
    assert_eq!(rating([0, 0], [7, 10]), Rating::MissesBreaks);
}

#[test]
fn drops_that_share_a_history_are_judged_at_even_steps() {
    let histories = [history(20, 100, 50, |_, _, _| false)];
    let plan = Plan { seed: 1, plants: 10, shuffles: Some(5), settings: DetectSettings::default() };
    assert_eq!(plan.steps(&histories[0]), 5 + 40 / 5);
    let measured = measure(&histories[0], &plan, &|| ()).unwrap().unwrap();
    assert_eq!((measured.onset.total, measured.sippy.total), (0, 0));
    assert_eq!(measured.hours_between_looks, Some(16.0 * 24.0 / 7.0));
    let hard = &measured.drops[0];
    assert_eq!([hard.planted, hard.onset.found, hard.sippy.found], [10; 3]);
}
