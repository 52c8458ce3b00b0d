use fastrand::Rng;

use crate::detect::{Detection, detect};
use crate::model::testing::{daily, day_start};
use crate::model::{Better, DetectSettings, Finding, History, Kind, Measured, MetricRule, Reading, State, Statistic};

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

/// `value` takes the day, the job's number and the metric's.
fn measured(
    platforms: &[&str],
    days: usize,
    metrics: usize,
    mut value: impl FnMut(usize, usize, usize) -> f64,
) -> History {
    let mut history = daily(platforms, days, 1, |_, _, _| '.');
    for metric in 0..metrics {
        let reading = |run: crate::model::RunIndex| Reading {
            run,
            value: value(run.index() / platforms.len(), run.index() % platforms.len(), metric) as f32,
        };
        let readings = history.runs.indices().map(reading).collect();
        history.metrics.push(Measured { test: "test 000".into(), metric: format!("m{metric:03}"), readings });
    }
    history
}

fn found(history: &History) -> Detection {
    detect(history, None, &DetectSettings::default(), &[]).unwrap()
}

/// The day and the state of each incident in one job whose values step through these levels, with a little noise.
fn story(levels: &[(usize, f64)]) -> Vec<(i64, State)> {
    let (values, mut rng) = (Vec::from_iter(levels.iter().flat_map(|&(days, it)| vec![it; days])), Rng::with_seed(1));
    let history = measured(&["aws"], values.len(), 1, |day, _, _| values[day] * (1.0 + 0.003 * normal(&mut rng)));
    let mut all = Vec::from_iter(
        found(&history).incidents.iter().map(|it| (it.onset.unwrap().estimate.0 / day_start(1).0, it.state)),
    );
    all.sort();
    all
}

#[test]
fn each_step_up_is_an_incident_and_the_end_of_a_dip_is_none() {
    use State::{Open, Recovered};
    assert_eq!(story(&[(40, 100.0), (30, 120.0), (30, 150.0)]), [(40, Open), (70, Open)]);
    assert_eq!(story(&[(40, 100.0), (30, 120.0), (12, 100.0), (20, 120.0)]), [(40, Recovered), (82, Open)]);
    assert_eq!(story(&[(40, 500.0), (30, 100.0), (9, 130.0)]), [(70, Open)]);
    assert_eq!(story(&[(40, 100.0), (20, 300.0), (40, 120.0)]), [(40, Open)]);
    assert_eq!(story(&[(40, 100.0), (20, 300.0), (20, 120.0), (20, 100.0)]), [(40, Recovered)]);
    assert_eq!(story(&[(40, 100.0), (8, 80.0), (30, 100.0)]), []);
    assert_eq!(story(&[(40, 100.0), (30, 101.0)]), []);
    assert_eq!(story(&[(40, 100.0), (1, 9000.0), (2, 100.0)]), []);
}

/// For how many of the seeds a shift of 5% in noise of 3%, beside 200 steady metrics, is an incident within 15 runs.
fn five_percent_found(seeds: u64) -> usize {
    let is_found = |seed: &u64| {
        let mut rng = Rng::with_seed(*seed);
        let level = |day, metric| if metric == 7 && day >= 100 { 105.0 } else { 100.0 };
        let values =
            Vec::from_iter((0..115 * 201).map(|place| level(place / 201, place % 201) + 3.0 * normal(&mut rng)));
        let has_it = |it: &Finding| it.state == State::Open && it.tests.iter().any(|it| it.id().ends_with("m007"));
        let night = |days| found(&measured(&["aws"], days, 201, |day, _, metric| values[day * 201 + metric]));
        (103..=115).rev().any(|days| night(days).incidents.iter().any(has_it))
    };
    (0..seeds).filter(is_found).count()
}

#[test]
fn a_small_shift_among_200_metrics_is_found_within_15_runs() {
    assert!(five_percent_found(20) >= 18);
}

#[test]
#[ignore = "slow; it gives the figure in docs/accuracy.md"]
fn a_small_shift_is_found_95_times_in_100() {
    let found = five_percent_found(400);
    println!("found {found} of 400");
    assert!(found >= 380);
}

#[test]
fn a_tail_that_grows_and_a_count_that_is_usually_zero_are_found_in_their_scope() {
    let mut rng = Rng::with_seed(1);
    let history = measured(&["aws", "azure", "gcp"], 150, 2, |day, job, metric| match metric {
        0 if job == 2 && day >= 105 && rng.f64() < 0.3 => 40.0 + normal(&mut rng),
        0 => 5.0 + normal(&mut rng),
        _ => f64::from(u8::from(rng.f64() < if day >= 135 { 0.35 } else { 0.01 })),
    });
    let mut incidents = found(&history).incidents;
    incidents.sort_by_key(|it| it.lead_id().to_owned());
    let told = Vec::from_iter(
        incidents.iter().map(|it| (it.kind, it.scope.to_string(), it.tests[0].level().unwrap().statistic)),
    );
    assert_eq!(
        told,
        [(Kind::Metric, "platform=gcp".into(), Statistic::P95), (Kind::Metric, "all jobs".into(), Statistic::P95)]
    );
}

#[test]
fn a_shift_that_no_job_shows_alone_is_found_in_all() {
    let is_found = |seed: &u64| {
        let (mut rng, platforms) = (Rng::with_seed(*seed), ["a", "b", "c", "d", "e", "f", "g", "h"]);
        let level = |day, job| (job + 1) as f64 * if day >= 34 { 106.0 } else { 100.0 };
        let history = measured(&platforms, 40, 1, |day, job, _| level(day, job) * (1.0 + 0.05 * normal(&mut rng)));
        Vec::from_iter(found(&history).incidents.iter().map(|it| it.jobs.len())) == [8]
    };
    let found = (0..20).filter(is_found).count();
    assert!(found >= 17, "{found}");
}

#[test]
fn a_fall_is_news_where_lower_is_better_and_an_incident_where_higher_is() {
    let history = measured(&["aws"], 60, 1, |day, _, _| if day < 50 { 100.0 } else { 90.0 } + (day % 3) as f64);
    let lower = found(&history);
    assert_eq!((lower.incidents.len(), lower.improvements.len()), (0, 1));
    let mut settings = DetectSettings::default();
    settings.metrics.0.insert("m000".into(), MetricRule { better: Better::Higher, ..MetricRule::usual_for("m000") });
    let higher = detect(&history, None, &settings, &[]).unwrap();
    assert_eq!(
        (higher.incidents[0].tests[0].level().unwrap().in_words(), higher.improvements.len()),
        ("101 → 91".into(), 0)
    );
}

#[test]
fn a_doubled_median_is_no_tail_and_a_later_count_is_not_its_cause() {
    let mut rng = Rng::with_seed(1);
    let history = measured(&["aws"], 100, 2, |day, _, metric| match (metric, day) {
        (0, 99) => 0.0,
        (0, _) => (1.0 + 0.01 * normal(&mut rng)) * if day < 60 { 10.0 } else { 20.0 },
        _ => f64::from(u8::from(day >= 65 && day % 5 % 3 == 0)),
    });
    let lead = |it: &Finding| (it.tests.len(), it.tests[0].level().unwrap().statistic == Statistic::Median);
    let mut told = Vec::from_iter(found(&history).incidents.iter().map(lead));
    told.sort();
    assert_eq!(told, [(1, false), (1, true)]);
}
