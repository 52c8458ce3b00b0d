//! `onset demo`, and the files that it writes.

use std::fs;

use serde_json::Value;

use crate::support::Scratch;

#[test]
fn a_seed_fixes_every_byte() {
    let scratch = Scratch::new();
    let write = |folder: &str, seed: u64| -> Vec<_> {
        onset::demo::write(&scratch.path(folder), seed).unwrap().iter().map(|file| fs::read(file).unwrap()).collect()
    };
    let first = write("a", 1);
    assert!(first == write("b", 1));
    assert!(first != write("c", 2));
}

#[test]
fn a_changelog_counts_from_the_last_accepted_payload() {
    let scratch = Scratch::new();
    onset::demo::write(&scratch.path("input"), 1).unwrap();
    let truth = onset::demo::truth();
    let mut accepted: Option<&str> = None;
    for name in truth.payloads.iter().filter(|name| name.contains(".ci-")) {
        let text = fs::read_to_string(scratch.path(&format!("input/payloads/{name}.json"))).unwrap();
        let payload: Value = serde_json::from_str(&text).unwrap();
        if let Some(base) = accepted {
            assert_eq!(payload["changeLogJson"]["from"]["name"], base);
        }
        let is_bad = truth.sandbox.payloads.contains(name);
        assert_eq!(text.contains(&format!("{}\"", truth.sandbox.cause.replace('#', "/pull/"))), is_bad, "{name}");
        if payload["phase"] == "Accepted" {
            assert!(!is_bad, "{name} was accepted");
            accepted = Some(name);
        }
    }
    assert!(accepted.is_some());
}
