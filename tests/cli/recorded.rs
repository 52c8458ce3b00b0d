//! The known regressions in recorded OpenShift history.

use serde_json::Value;

use crate::detect::{incidents, names};
use crate::support::{Scratch, shared_data};

fn release(release: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.ok(&["ingest", &shared_data(&format!("testgrid/{release}.tar.xz"))]);
    scratch
}

/// The pass-rate incidents of one test on one night, oldest first.
fn of_test(scratch: &Scratch, night: &str, test: &str) -> Vec<Value> {
    let mut found = incidents(scratch, &["--as-of", &format!("{night}T00:00Z")]);
    found.retain(|incident| incident["kind"] == "pass-rate" && names(incident).iter().any(|name| name.contains(test)));
    found.sort_by_key(|incident| incident["onset"]["estimate"].to_string());
    found
}

fn text<'a>(incident: &'a Value, pointer: &str) -> &'a str {
    incident.pointer(pointer).and_then(Value::as_str).unwrap()
}

fn jobs(incident: &Value) -> Vec<&str> {
    incident["jobs"].as_array().unwrap().iter().map(|job| job.as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs ../shared/data"]
fn release_4_9() {
    let scratch = release("4.9");
    let nights = ["2021-09-08", "2021-09-20", "2021-10-19"].map(|night| {
        let mut found = of_test(&scratch, night, "Managed cluster should start all core operators");
        found.retain(|incident| incident["scope"]["featureset"][0] == "techpreview");
        assert_eq!(found.len(), 1, "{night}");
        assert_eq!(text(&found[0], "/state"), "open");
        assert!(text(&found[0], "/onset/earliest").starts_with("2021-09-03T10:00"), "{night}");
        assert!(text(&found[0], "/onset/latest").starts_with("2021-09-03T12:4"), "{night}");
        found.remove(0)
    });
    assert!(nights.iter().all(|night| night["id"] == nights[0]["id"]));
    assert_eq!(jobs(&nights[2]).iter().filter(|job| job.contains("techpreview")).count(), 6);

    let console = of_test(&scratch, "2021-10-19", "filters Operators by name").remove(0);
    assert_eq!(jobs(&console), ["periodic-ci-openshift-release-master-nightly-4.9-console-aws"]);
    assert!(text(&console, "/onset/earliest").starts_with("2021-10-14T09:3"));
    assert!(text(&console, "/onset/latest").starts_with("2021-10-14T14:1"));

    for (night, state) in [("2021-09-19", "open"), ("2021-09-28", "recovered")] {
        let deletions = of_test(&scratch, night, "Verify object deletions after upgrade").remove(0);
        assert_eq!(text(&deletions, "/state"), state);
        assert!(text(&deletions, "/onset/estimate").starts_with("2021-09-16"));
        assert!(jobs(&deletions).iter().all(|job| job.contains("4.8")));
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn release_4_8() {
    let rbac = of_test(&release("4.8"), "2021-07-27", "RBAC Operator Operator Upgrade").remove(0);
    assert_eq!(text(&rbac, "/state"), "open");
    assert!(jobs(&rbac).len() == 2 && jobs(&rbac).iter().all(|job| job.contains("osd")));
    assert!(("2021-07-18".."2021-07-20").contains(&text(&rbac, "/onset/estimate")));
}

#[test]
#[ignore = "needs ../shared/data"]
fn release_4_5() {
    let scratch = release("4.5");
    let telemetry = of_test(&scratch, "2020-07-13", "should report telemetry if a cloud");
    let breaks: Vec<_> =
        telemetry.iter().map(|incident| (&text(incident, "/onset/estimate")[..10], text(incident, "/state"))).collect();
    assert_eq!(breaks, [("2020-07-02", "recovered"), ("2020-07-06", "recovered")]);

    let haproxy = of_test(&scratch, "2020-07-13", "HAProxy router should pass the http2 tests").pop().unwrap();
    assert_eq!((&text(&haproxy, "/onset/estimate")[..10], text(&haproxy, "/state")), ("2020-07-07", "stale"));
}
