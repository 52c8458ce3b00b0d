//! Payloads and their changes.

use crate::lake::Tally;
use crate::lake::testing::{Scratch, hour};
use crate::model::{Batch, Change, Payload};

fn payload(hours: i64, base: Option<i64>, numbers: &[u64]) -> Payload {
    let change = |&number: &u64| Change { repo: Some("example/a".into()), number: Some(number), ..Change::default() };
    Payload {
        name: format!("p{hours}"),
        created_at: hour(hours),
        base: base.map(|base| format!("p{base}")),
        changes: Some(numbers.iter().map(change).collect()),
        ..Payload::default()
    }
}

fn sighting(payload: Payload) -> Batch {
    Batch { payloads: vec![payload], ..Batch::default() }
}

fn arrivals(scratch: &Scratch, as_of: i64) -> Vec<Vec<u64>> {
    let catalog = scratch.lake.snapshot().unwrap().catalog(Some(hour(as_of))).unwrap();
    let numbers = |payload: Payload| payload.changes.unwrap().iter().filter_map(|change| change.number).collect();
    catalog.payloads.into_iter().map(numbers).collect()
}

#[test]
fn a_change_arrives_once_in_each_stream_whatever_the_order() {
    let other_stream = Payload { stream: "nightly".into(), ..payload(4, Some(0), &[2]) };
    let all = [payload(0, None, &[1]), payload(1, Some(0), &[2]), payload(2, Some(0), &[2, 3]), other_stream];
    let scratch = Scratch::new();
    for payload in all.iter().rev() {
        scratch.ingest([sighting(payload.clone())]);
    }
    assert_eq!(arrivals(&scratch, 9), [vec![1], vec![2], vec![3], vec![2]]);
    assert_eq!(arrivals(&scratch, 1), [[1], [2]]);
    assert_eq!(scratch.listing(), Scratch::with(all.map(sighting)).listing());
}

#[test]
fn a_change_that_comes_back_after_the_base_arrives_again() {
    let scratch =
        Scratch::with([payload(0, None, &[1]), payload(1, Some(0), &[]), payload(2, Some(1), &[1])].map(sighting));
    assert_eq!(arrivals(&scratch, 9), [vec![1], vec![], vec![1]]);
}

#[test]
fn a_later_sighting_adds_but_never_takes_away() {
    let phased = |phase: &str, payload| sighting(Payload { phase: Some(phase.into()), ..payload });
    let scratch = Scratch::with([phased("Ready", payload(1, Some(0), &[1]))]);
    let tally = scratch.ingest([phased("Rejected", payload(1, Some(0), &[2, 1]))]);
    assert_eq!(tally, Tally { payloads_updated: 1, changes_added: 1, ..Tally::default() });
    let pruned = phased("Pending", Payload { changes: None, ..payload(1, None, &[]) });
    assert_eq!(scratch.ingest([pruned]), Tally { payloads_known: 1, ..Tally::default() });
    let stored = scratch.lake.snapshot().unwrap().catalog(None).unwrap().payloads;
    assert_eq!(stored, [Payload { phase: Some("Rejected".into()), ..payload(1, Some(0), &[1, 2]) }]);
}

#[test]
fn no_changelog_is_not_an_empty_one() {
    let all = [Payload { changes: None, ..payload(0, None, &[]) }, payload(1, None, &[])];
    let scratch = Scratch::with(all.clone().map(sighting));
    assert_eq!(scratch.lake.snapshot().unwrap().catalog(None).unwrap().payloads, all);
}
