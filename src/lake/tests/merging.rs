//! What writes store.

use std::collections::BTreeMap;

use crate::lake::testing::{Scratch, batch, hour, report, run};
use crate::lake::{StoredRun, Tally};
use crate::model::{Run, RunState, Status, Time};

fn runs(scratch: &Scratch) -> Vec<StoredRun> {
    scratch.lake.snapshot().unwrap().runs().unwrap()
}

#[test]
fn a_second_ingest_changes_nothing() {
    let input = || [batch(run("j", "1", 0), "b=fail:boom, a=pass/1.5, c=skip"), report(run("j", "2", 30), "a=flake")];
    let scratch = Scratch::new();
    assert_eq!(scratch.ingest(input()), Tally { runs_added: 2, results_added: 3, skips_added: 1, ..Tally::default() });
    let (listing, fingerprint) = (scratch.listing(), scratch.lake.snapshot().unwrap().fingerprint());
    assert_eq!(scratch.ingest(input()), Tally { runs_known: 2, results_known: 3, ..Tally::default() });
    assert_eq!(scratch.listing(), listing);
    assert_eq!(scratch.lake.snapshot().unwrap().fingerprint(), fingerprint);
    assert_eq!(scratch.results()["1"], "a=pass/1.5, b=fail:boom, c=skip");
    let first = &runs(&scratch)[0];
    assert_eq!((first.passes, first.failures, first.flakes, first.skips, first.has_durations), (1, 1, 0, 1, true));
    assert_eq!(Scratch::with(input().into_iter().rev()).listing(), listing);
}

#[test]
fn a_row_replaces_and_other_tests_stay() {
    let scratch = Scratch::with([batch(run("j", "1", 0), "a=fail:boom, b=pass")]);
    let tally = scratch.ingest([batch(run("j", "1", 0), "a=fail, c=pass, a=pass")]);
    assert_eq!(tally, Tally { runs_updated: 1, results_added: 1, results_changed: 1, ..Tally::default() });
    assert_eq!(scratch.results()["1"], "a=flake, b=pass, c=pass");
    scratch.ingest([batch(run("j", "1", 0), "a=pass")]);
    assert_eq!(scratch.results()["1"], "a=pass, b=pass, c=pass");
}

#[test]
fn the_batches_of_one_file_fold() {
    let scratch = Scratch::new();
    let mut stage = scratch.lake.stage();
    ["a=fail:boom, b=fail", "a=pass"].into_iter().for_each(|rows| stage.add(batch(run("j", "1", 0), rows)).unwrap());
    stage.checkpoint();
    stage.add(batch(run("j", "1", 0), "b=pass")).unwrap();
    stage.commit().unwrap();
    assert_eq!(scratch.results()["1"], "a=flake:boom, b=pass");
}

#[test]
fn reports_fold_and_a_clash_with_the_lake_warns_once() {
    let scratch = Scratch::new();
    let first = scratch.ingest([report(run("j", "1", 0), "a=fail:boom, b=pass, c=skip, d=pass, e=pass, e=fail:late")]);
    assert!(first.warnings.is_empty());
    let second = || [report(run("j", "1", 0), "a=pass, b=fail:bang, c=pass, d=skip")];
    let tally = scratch.ingest(second());
    assert_eq!((tally.warnings.len(), tally.results_changed, tally.results_added), (1, 2, 1));
    assert_eq!(scratch.results()["1"], "a=flake:boom, b=flake:bang, c=pass, d=pass, e=flake:late");
    assert_eq!(scratch.ingest(second()), Tally { runs_known: 1, results_known: 4, ..Tally::default() });
}

#[test]
fn stated_details_win_and_guesses_do_not() {
    let variants =
        |pairs: &[(&str, &str)]| std::sync::Arc::new(pairs.iter().map(|&(a, b)| (a.into(), b.into())).collect());
    let first = Run { url: Some("u".into()), variants: variants(&[("os", "bsd"), ("db", "x")]), ..run("j", "1", 0) };
    let scratch = Scratch::with([batch(first.clone(), "a=pass")]);
    let later = Run {
        start_is_guess: true,
        state: RunState::Pending,
        payload: Some("p".into()),
        variants: variants(&[("os", "bsd"), ("arch", "arm")]),
        ..run("j", "1", 100)
    };
    scratch.ingest([batch(later, "b=pass")]);
    let merged =
        Run { payload: Some("p".into()), variants: variants(&[("os", "bsd"), ("db", "x"), ("arch", "arm")]), ..first };
    assert_eq!(runs(&scratch)[0].run, merged);
    assert_eq!(scratch.results()["1"], "a=pass, b=pass");
}

#[test]
fn a_run_follows_its_start_to_another_day() {
    let scratch = Scratch::with([batch(Run { start_is_guess: true, ..run("j", "1", 100) }, "a=fail:boom")]);
    scratch.ingest([batch(run("j", "1", 2), "b=pass")]);
    assert_eq!(scratch.results()["1"], "a=fail:boom, b=pass");
    assert_eq!(runs(&scratch)[0].run.started_at, hour(2));
    assert!(!scratch.root().join("runs/day=2023-04-05").exists());
}

#[test]
fn a_rollback_leaves_nothing_even_after_a_spill() {
    let kept = || [batch(run("j", "1", 0), "a=pass"), batch(run("j", "3", 0), "c=fail:boom")];
    let [first, last] = kept();
    let scratch = Scratch::new();
    let mut stage = scratch.lake.stage();
    stage.spool.memory_limit = 40;
    stage.add(first).unwrap();
    stage.checkpoint();
    stage.add(batch(Run { url: Some("u".into()), ..run("j", "1", 50) }, "a=fail, b=pass")).unwrap();
    stage.add(batch(run("j", "2", 0), "z=pass")).unwrap();
    stage.rollback();
    stage.add(last).unwrap();
    stage.commit().unwrap();
    assert_eq!(scratch.listing(), Scratch::with(kept()).listing());
}

#[test]
fn a_start_that_no_folder_can_name_is_refused() {
    let mut stage = Scratch::new().lake.stage();
    let error = stage.add(batch(Run { started_at: Time(i64::MAX), ..run("j", "1", 0) }, "a=pass")).unwrap_err();
    assert!(error.to_string().contains("outside the years"), "{error}");
}

#[test]
fn small_files_merge_and_a_new_day_folds_the_last() {
    let scratch = Scratch::new();
    let one = |id: i64| batch(run("j", &id.to_string(), id), &format!("a=pass, t{id}=fail"));
    for id in 0..22 {
        scratch.ingest([one(id)]);
        for table in ["results", "test_sets", "index"] {
            assert!(scratch.files(table).len() <= 4, "{table} after {id}");
        }
    }
    assert!(scratch.files("results").len() > 1);
    scratch.ingest([one(24)]);
    let bulk = Scratch::with((0..22).chain([24]).map(one));
    assert_eq!(scratch.listing()[..6], bulk.listing()[..6], "two days of three tables");
    assert_eq!(scratch.problems(), [""; 0]);
}

#[test]
fn random_writes_agree_with_a_plain_map() {
    let mut random = fastrand::Rng::with_seed(1);
    let (scratch, mut model) = (Scratch::new(), BTreeMap::<String, BTreeMap<u8, Status>>::new());
    for _ in 0..40 {
        let mut batches = Vec::new();
        for _ in 0..random.u8(1..4) {
            let (id, test, status) = (random.u8(..12).to_string(), random.u8(..4), Status::ALL[random.usize(..4)]);
            let seen = Run { start_is_guess: random.bool(), ..run("j", &id, random.i64(0..96)) };
            let known = model.entry(id).or_default().entry(test).or_insert(status);
            let folds = random.bool();
            *known = if folds { known.fold(status) } else { status };
            batches.push(if folds { report } else { batch }(seen, &format!("{test}={}", status.name())));
        }
        scratch.ingest(batches);
    }
    let text = |tests: BTreeMap<u8, Status>| {
        tests.iter().map(|(test, status)| format!("{test}={}", status.name())).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(scratch.results(), model.into_iter().map(|(id, tests)| (id, text(tests))).collect());
    assert_eq!(scratch.problems(), [""; 0]);
}
