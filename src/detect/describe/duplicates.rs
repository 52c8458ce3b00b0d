//! Keeps one regression from being listed twice.

use crate::model::{Finding, Kind};

/// Adds each of `more`, unless an incident in the same state already has its lead test in most of its jobs.
pub fn add_new(found: &mut Vec<Finding>, more: impl Iterator<Item = Finding>) {
    for new in more {
        let covers = |old: &Finding| {
            old.kind != Kind::FlakeRate
                && old.kind != Kind::Duration
                && old.evidence >= 0.0
                && old.state == new.state
                && old.names(new.lead())
                && new.jobs.iter().filter(|job| old.jobs.contains(job)).count() * 2 > new.jobs.len()
        };
        if !found.iter().any(covers) {
            found.push(new);
        }
    }
}

/// Joins the findings in which the same test broke in the same jobs at the same moment.
pub fn join(mut found: Vec<Finding>) -> Vec<Finding> {
    found.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
    let mut kept: Vec<Finding> = vec![];
    for mut finding in found {
        let first_run = |finding: &Finding| finding.onset.map(|onset| onset.estimate);
        let is_same = |other: &&mut Finding| {
            (other.state, first_run(other)) == (finding.state, first_run(&finding))
                && other.names(finding.lead())
                && finding.jobs.iter().all(|job| other.jobs.contains(job))
        };
        match kept.iter_mut().find(is_same) {
            Some(same) => {
                finding.tests.retain(|test| same.tests.iter().all(|known| known.name != test.name));
                same.tests.extend(finding.tests);
                same.tests.sort_by_key(|test| test.step);
            }
            None => kept.push(finding),
        }
    }
    kept
}
