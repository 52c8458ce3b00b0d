//! Flakes, slowdowns, baselines, new tests, renames and batches, on synthetic histories.

use fastrand::Rng;
use onset::internals::{Finding, Kind, State};
use serde_json::{Value, json};

use crate::detect::{incidents, names, only, runs};
use crate::support::{assert_contains, hour};
use crate::synthetic::{Synthetic, chancy, job, noisy, normal, time};

fn step(seconds: &[f64]) -> Synthetic {
    Synthetic::default().timed("e2e", "install", 12, seconds)
}

/// The seeds below `count` for which `holds`.
fn seeds(count: u64, holds: impl Fn(&mut Rng) -> bool) -> Vec<u64> {
    (0..count).filter(|&seed| holds(&mut Rng::with_seed(seed))).collect()
}

#[test]
fn passing_only_on_retry_is_a_flake_rate_incident() {
    let results = Synthetic::default().series("e2e-gcp", "adds", 12, &runs(&[(60, "."), (4, "~~~.")]));
    let scratch = results.series("e2e-aws", "adds", 12, &runs(&[(76, ".")])).lake();
    let incident = only(&scratch, &[]);
    assert_eq!([&incident["kind"], &incident["onset"]["estimate"]], ["flake-rate", &hour(720)]);
    assert_eq!(incident["scope"], json!({"platform": ["gcp"]}));
    assert_contains(&scratch.ok(&["detect"]), "only on retry");
    scratch.write("onset.toml", "[detect]\nflakes_fail = true\n");
    let gist: Value = incidents(&scratch, &[]).iter().map(|it| json!([it["kind"], it["state"]])).collect();
    assert_eq!(gist, json!([["pass-rate", "open"], ["flake-rate", "withdrawn"]]));
}

fn assert_a_quarter_slower_is_found(before: usize) {
    let missed = seeds(100, |rng| {
        let found = step(&noisy(rng, 0.1, &[(before, 600.0), (15, 750.0)])).incidents();
        !matches!(&found[..], [Finding { kind: Kind::Duration, state: State::Open, .. }])
    });
    assert!(missed.len() <= 5, "after {before} runs: seeds {missed:?}");
}

#[test]
fn a_quarter_slower_with_a_tenth_of_noise_is_found_within_15_runs() {
    assert_a_quarter_slower_is_found(30);
    assert_a_quarter_slower_is_found(60);
}

#[test]
fn a_quarter_slower_is_found_as_surely_after_a_long_past() {
    assert_a_quarter_slower_is_found(200);
}

#[test]
fn a_slowdown_stays_one_open_incident_with_its_onset() {
    let wrong = seeds(60, |rng| {
        let found = step(&noisy(rng, 0.1, &[(60, 600.0), (84, 750.0)])).incidents();
        let [Finding { state: State::Open, onset: Some(onset), .. }] = &found[..] else { return true };
        !(onset.earliest < time(720) && time(720) <= onset.latest)
    });
    assert!(wrong.len() <= 6, "seeds {wrong:?}");
}

#[track_caller]
fn assert_quiet(shape: fn(&mut Rng) -> f64) {
    let alarms = seeds(200, |rng| {
        let seconds: Vec<f64> = (0..rng.usize(20..150)).map(|_| 600.0 * shape(rng)).collect();
        !step(&seconds).incidents().is_empty()
    });
    assert!(alarms.len() <= 1, "seeds {alarms:?}");
}

#[test]
fn normal_noise_is_no_slowdown() {
    assert_quiet(|rng| 1.0 + 0.1 * normal(rng));
}

#[test]
fn a_log_normal_tail_is_no_slowdown() {
    assert_quiet(|rng| normal(rng).exp());
}

#[test]
fn a_pareto_tail_is_no_slowdown() {
    assert_quiet(|rng| (1.0 - rng.f64()).powf(-1.0 / 1.2));
}

#[test]
fn a_second_slow_mode_is_no_slowdown() {
    assert_quiet(|rng| (1.0 + 0.05 * normal(rng)) * if rng.f64() < 0.2 { 3.0 } else { 1.0 });
}

#[test]
fn hundreds_of_noisy_tests_seldom_make_a_slowdown() {
    let alarms = seeds(10, |rng| {
        let add = |all: Synthetic, n: usize| {
            let noise = 0.05 + 0.4 * rng.f64();
            let seconds: Vec<f64> = (0..60).map(|_| 60.0 * (noise * normal(rng)).exp()).collect();
            all.timed("e2e", &format!("test {n}"), 12, &seconds)
        };
        !(0..300).fold(Synthetic::default(), add).incidents().is_empty()
    });
    assert!(alarms.len() <= 1, "seeds {alarms:?}");
}

#[test]
fn a_new_test_with_a_run_or_two_in_each_of_many_jobs_has_not_slowed() {
    let alarms = seeds(300, |rng| {
        let add = |all: Synthetic, job| all.timed(&format!("job {job}"), "new", 12, &noisy(rng, 0.3, &[(12, 30.0)]));
        !(0..8).fold(Synthetic::default(), add).incidents().is_empty()
    });
    assert!(alarms.is_empty(), "seeds {alarms:?}");
}

#[test]
fn a_slowdown_that_ended_in_some_noisy_jobs_leaves_no_open_one_behind() {
    let wrong = seeds(40, |rng| {
        let add = |all: Synthetic, job: usize| {
            let seconds = noisy(rng, 0.2, &[(60, 20.0), (40, if job < 12 { 40.0 } else { 20.0 }), (20, 20.0)]);
            all.timed(&format!("job {job}"), "install", 12, &seconds)
        };
        let found = (0..20).fold(Synthetic::default(), add).incidents();
        !matches!(&found[..], [Finding { state: State::Recovered, .. }])
    });
    assert!(wrong.is_empty(), "seeds {wrong:?}");
}

#[test]
fn one_slow_run_is_no_slowdown() {
    let alarms = seeds(50, |rng| {
        let since = rng.usize(0..3);
        let mut seconds = noisy(rng, 0.1, &[(60, 600.0), (1, 60_000.0), (since, 600.0)]);
        let with_it = step(&seconds).incidents().len();
        // Noise alone can put several slow runs in a row, and this one must count for no more than those.
        seconds[60] = 810.0;
        with_it > step(&seconds).incidents().len()
    });
    assert_eq!(alarms, [0; 0]);
}

#[test]
fn runs_that_time_out_or_retry_are_not_slow_passes() {
    for (outcome, kind) in [('F', "pass-rate"), ('~', "flake-rate")] {
        let results = step(&noisy(&mut Rng::with_seed(1), 0.05, &[(60, 600.0), (20, 3600.0)]));
        let results = results.edit(|row| row.outcome = if row.hour >= 720 { outcome } else { '.' });
        assert_eq!(only(&results.lake(), &[])["kind"], kind);
    }
}

#[test]
fn more_runs_of_a_slow_job_are_no_slowdown() {
    let rng = &mut Rng::with_seed(1);
    let results = step(&noisy(rng, 0.1, &[(90, 600.0)]));
    let mut results = results.timed("slow", "install", 4, &noisy(rng, 0.1, &[(270, 1200.0)]));
    results.0.retain(|row| row.job == "e2e" || row.hour >= 720 || row.hour % 96 == 0);
    assert!(results.incidents().is_empty());
}

/// A total of three phases, of which the second grows from 20 to 50 seconds.
fn phases(rng: &mut Rng) -> Synthetic {
    let drain = noisy(rng, 0.05, &[(80, 60.0)]);
    let reboot = noisy(rng, 0.05, &[(60, 20.0), (20, 50.0)]);
    let rejoin = noisy(rng, 0.05, &[(80, 10.0)]);
    let total: Vec<f64> = (0..80).map(|run| drain[run] + reboot[run] + rejoin[run]).collect();
    let all = [("drain", drain), ("reboot", reboot), ("rejoin", rejoin), ("recovery", total)];
    all.iter().fold(Synthetic::default(), |results, (name, seconds)| results.timed("e2e", name, 12, seconds))
}

#[test]
fn the_phase_that_grew_is_named() {
    let scratch = phases(&mut Rng::with_seed(1)).lake();
    assert_eq!(names(&only(&scratch, &[])), ["reboot", "recovery"]);
    assert_contains(&scratch.ok(&["detect"]), "The phase that grew is reboot");
}

#[test]
fn tests_that_slow_alike_are_not_called_phases_of_each_other() {
    let rng = &mut Rng::with_seed(1);
    let results = step(&noisy(rng, 0.02, &[(60, 100.0), (20, 150.0)]));
    let found = results.timed("e2e", "upgrade", 12, &noisy(rng, 0.02, &[(60, 120.0), (20, 180.0)])).incidents();
    assert_eq!(found[0].tests.len(), 2);
    assert!(!found[0].remarks.concat().contains("phase"), "{:?}", found[0].remarks);
}

#[test]
fn a_speed_up_after_a_fix_is_a_recovery_with_its_size() {
    let scratch = step(&[vec![0.35; 60], vec![5.2; 20], vec![0.35; 10]].concat()).lake();
    let incident = only(&scratch, &[]);
    assert_eq!([&incident["state"], &incident["recovery"]["estimate"]], ["recovered", &hour(960)]);
    assert_eq!(incident["tests"][0]["duration"], json!({"before_s": 0.35, "after_s": 5.2, "recovered_s": 0.35}));
    assert_contains(&scratch.ok(&["detect"]), "from 5.2 s to 0.35 s");
}

#[test]
fn a_speed_up_alone_opens_nothing() {
    let alarms = seeds(30, |rng| {
        let found = step(&noisy(rng, 0.1, &[(60, 5.2), (30, 0.35)])).incidents();
        found.iter().any(|incident| incident.state != State::Recovered)
    });
    assert_eq!(alarms, [0; 0]);
}

#[test]
fn what_was_worse_from_the_first_run_is_below_baseline() {
    let mut results = Synthetic::default();
    for platform in ["aws", "gcp"] {
        let (base, next) = (job("4.13", platform), job("4.14", platform));
        results = results.series(&base, "worse", 12, &runs(&[(60, ".")]));
        results = results.series(&next, "worse", 12, &runs(&[(20, if platform == "gcp" { "FF." } else { "..." })]));
        results = results.series(&base, "chronic", 12, &runs(&[(30, "F.")]));
        results = results.series(&next, "chronic", 12, &runs(&[(30, ".F")]));
        results = results.series(&base, "breaks later", 12, &runs(&[(60, ".")]));
        results = results.series(&next, "breaks later", 12, &runs(&[(50, "."), (10, "F")]));
    }
    let scratch = results.lake();
    assert_eq!(names(&only(&scratch, &[])), ["breaks later"]);
    let found = incidents(&scratch, &["--base-release", "4.13"]);
    let gist: Value = found.iter().map(|it| json!([it["kind"], names(it), it["onset"].is_null()])).collect();
    assert_eq!(gist, json!([["pass-rate", ["breaks later"], false], ["below-baseline", ["worse"], true]]));
    assert_eq!([&found[1]["release"], &found[1]["scope"]], [&json!("4.14"), &json!({"platform": ["gcp"]})]);
    assert_eq!(found[1]["tests"][0]["before"], json!({"runs": 30, "passes": 30}));
    assert_eq!(found[1]["tests"][0]["after"], json!({"runs": 60, "passes": 20}));
    assert_contains(&scratch.ok(&["detect", "--base-release", "4.13"]), "since this release's first run");
    assert_contains(&scratch.error(&["detect", "--base-release", "4.1"]), "4.13");
}

#[test]
fn a_test_with_no_past_that_mostly_fails_is_a_new_test() {
    let results = Synthetic::default().others(3, "unit", 12, &runs(&[(70, ".")]));
    let results = results.series("unit", "bad", 12, &runs(&[(60, " "), (2, "FFF.F")]));
    let results = results.series("unit", "fine", 12, &runs(&[(60, " "), (2, "..F..")]));
    let scratch = results.series("unit", "recorded only when it fails", 12, &runs(&[(7, "         F")])).lake();
    let incident = only(&scratch, &[]);
    assert_eq!([&incident["kind"], &incident["onset"]], [&json!("new-test"), &Value::Null]);
    assert_eq!(names(&incident), ["bad"]);
    assert_eq!(incident["tests"][0]["after"], json!({"runs": 10, "passes": 2}));
    assert_contains(&scratch.ok(&["detect"]), "no past");
}

#[test]
fn a_new_test_is_scoped_to_where_it_fails() {
    let mut results = Synthetic::default();
    for (job, outcome) in [("e2e-aws", "."), ("e2e-azure", "."), ("e2e-gcp", "F")] {
        results = results.others(3, job, 12, &runs(&[(72, ".")]));
        results = results.series(job, "bad", 12, &runs(&[(60, " "), (12, outcome)]));
    }
    let incident = only(&results.lake(), &[]);
    assert_eq!([&incident["kind"], &incident["scope"]], [&json!("new-test"), &json!({"platform": ["gcp"]})]);
    assert_eq!(incident["jobs"], json!(["e2e-gcp"]));
}

#[test]
fn a_new_test_that_is_mended_recovers() {
    let results = Synthetic::default().others(3, "unit", 12, &runs(&[(80, ".")]));
    let found = results.series("unit", "bad", 12, &runs(&[(60, " "), (10, "F"), (10, ".")])).incidents();
    let gist: Vec<_> = found.iter().map(|it| (it.kind, it.recovery.map(|recovery| recovery.estimate))).collect();
    assert_eq!(gist, [(Kind::NewTest, Some(time(840)))]);
}

#[test]
fn a_rename_joins_two_histories() {
    let results = Synthetic::default().others(3, "unit", 12, &runs(&[(68, ".")]));
    let results = results.series("unit", "sums", 12, &runs(&[(60, ".")]));
    let scratch = results.series("unit", "adds", 12, &runs(&[(60, " "), (8, "F")])).lake();
    assert_eq!(only(&scratch, &[])["kind"], "new-test");
    scratch.write("onset.toml", "[renames]\nsums = \"adds\"\n");
    let incident = only(&scratch, &[]);
    assert_eq!([&incident["kind"], &incident["onset"]["estimate"]], ["pass-rate", &hour(720)]);
    assert_eq!(incident["tests"][0]["before"], json!({"runs": 30, "passes": 30}));
}

#[test]
fn a_shifting_batch_is_one_incident() {
    // About 10 of 200 tests fail in each of the last 20 runs, so each fails about once.
    let wrong = seeds(5, |rng| {
        let mut outcomes = || chancy(rng, &[(60, 0.001), (20, 0.05)]);
        let results =
            (0..200).fold(Synthetic::default(), |all, n| all.series("e2e", &format!("net {n}"), 12, &outcomes()));
        let found = results.others(100, "e2e", 12, &runs(&[(80, ".")])).incidents();
        let [Finding { state: State::Open, onset: Some(onset), tests, .. }] = &found[..] else { return true };
        !(tests.len() >= 20 && onset.earliest < time(720) && time(720) <= onset.latest)
    });
    assert_eq!(wrong, [0; 0]);
}
