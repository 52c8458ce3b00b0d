use crate::detect::detect;
use crate::model::testing::{daily, failing};
use crate::model::{DetectSettings, History, Kind, Reading, State};

fn kinds(history: &History, base: Option<&History>) -> Vec<(Kind, State, String)> {
    let found = detect(history, base, &DetectSettings::default(), &[]).unwrap().incidents;
    found.iter().map(|finding| (finding.kind, finding.state, finding.lead().to_owned())).collect()
}

#[test]
fn a_new_test_that_mostly_fails_is_an_incident_until_it_passes() {
    let with = |outcomes: &'static str| {
        let first = 30 - outcomes.len();
        daily(&["aws"], 30, 3, move |day, _, test| match test {
            2 => day.checked_sub(first).and_then(|day| outcomes.chars().nth(day)).unwrap_or(' '),
            _ => '.',
        })
    };
    assert_eq!(kinds(&with("FF.FF"), None), [(Kind::NewTest, State::Open, "test 002".into())]);
    assert_eq!(kinds(&with("FFFFFF.........."), None), [(Kind::NewTest, State::Recovered, "test 002".into())]);
    assert_eq!(kinds(&with("FFF"), None), []);
}

#[test]
fn a_test_that_failed_from_the_start_is_an_incident_only_beside_a_better_base() {
    let release = daily(&["aws"], 12, 2, |day, _, test| failing(test == 0 && day != 5));
    let base = daily(&["aws"], 40, 2, |_, _, _| '.');
    assert_eq!(kinds(&release, Some(&base)), [(Kind::BelowBaseline, State::Open, "test 000".into())]);
    assert_eq!(kinds(&release, Some(&release)), []);
    assert_eq!(kinds(&release, None), []);
}

#[test]
fn a_slowdown_needs_both_fifteen_percent_and_a_second() {
    let slowing = |usual: f32, slow: f32| {
        let mut history = daily(&["aws", "gcp"], 40, 1, |_, _, _| '.');
        let timing = |run: crate::model::RunIndex| Reading {
            run,
            value: if run.index() < 68 { usual } else { slow } * (1.0 + (run.index() % 5) as f32 / 500.0),
        };
        history.timings.push(history.runs.indices().map(timing).collect());
        kinds(&history, None)
    };
    assert_eq!(slowing(100.0, 130.0), [(Kind::Duration, State::Open, "test 000".into())]);
    assert_eq!(slowing(100.0, 110.0), []);
    assert_eq!(slowing(1.0, 1.5), []);
}
