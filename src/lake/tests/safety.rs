//! Crashes, damage, rival writers and folders that are no lake.

use std::fs;
use std::path::PathBuf;

use crate::lake::Lake;
use crate::lake::testing::{Scratch, batch, run};
use crate::model::Batch;

fn first() -> [Batch; 1] {
    [batch(run("j", "1", 0), "a=pass, b=fail:boom")]
}

fn second() -> [Batch; 1] {
    [batch(run("j", "1", 0), "c=pass")]
}

fn only_problem(scratch: &Scratch) -> String {
    let mut problems = scratch.problems();
    assert_eq!(problems.len(), 1, "{problems:?}");
    problems.remove(0)
}

#[test]
fn reading_creates_nothing() {
    let scratch = Scratch::new();
    assert!(scratch.lake.snapshot().unwrap().is_empty());
    assert_eq!(scratch.lake.read_state("ids").unwrap(), None);
    assert!(scratch.lake.takes_notes());
    scratch.ingest([]);
    assert!(!scratch.root().exists());
}

#[test]
fn other_folders_and_newer_formats_are_refused() {
    let scratch = Scratch::with(first());
    fs::write(scratch.root().join("format.json"), r#"{"format":3}"#).unwrap();
    assert!(Lake::open(scratch.root(), &Default::default()).unwrap_err().to_string().contains("format version 3"));
    fs::remove_file(scratch.root().join("format.json")).unwrap();
    assert!(
        Lake::open(scratch.root(), &Default::default()).unwrap_err().to_string().contains("format.json is missing")
    );
    assert!(
        Lake::open(&scratch.root().join("runs"), &Default::default())
            .unwrap_err()
            .to_string()
            .contains("is not a lake")
    );
}

#[test]
fn a_write_that_died_at_any_step_is_finished() {
    let clean = Scratch::with(first());
    let before = clean.listing();
    clean.ingest(second());
    let after = clean.listing();
    let only = |these: &[PathBuf], not: &[PathBuf]| -> Vec<PathBuf> {
        these.iter().filter(|path| !not.contains(path)).cloned().collect()
    };
    let (add, remove) = ([only(&after, &before), vec!["manifest.json".into()]].concat(), only(&before, &after));
    for steps_done in 0..=remove.len() + add.len() {
        let crashed = Scratch::with(first());
        let root = crashed.root();
        fs::create_dir(root.join("staging")).unwrap();
        remove.iter().take(steps_done).for_each(|path| fs::remove_file(root.join(path)).unwrap());
        for (step, path) in (remove.len()..).zip(&add) {
            let staged = root.join("staging").join(path.to_str().unwrap().replace('/', "_")).with_extension("staged");
            fs::copy(clean.root().join(path), if step < steps_done { root.join(path) } else { staged }).unwrap();
        }
        fs::write(root.join("journal.json"), serde_json::json!({"add": add, "remove": remove}).to_string()).unwrap();
        if steps_done % 2 == 0 {
            assert_eq!(crashed.ingest(second()).runs_known, 1);
        }
        assert_eq!(crashed.listing(), after, "after {steps_done} steps");
        assert!(!root.join("journal.json").exists());
    }
}

#[test]
fn files_staged_without_a_journal_are_dropped() {
    let scratch = Scratch::with(first());
    fs::create_dir(scratch.root().join("staging")).unwrap();
    fs::write(scratch.root().join("staging/half.staged"), "PAR1").unwrap();
    assert_eq!(scratch.problems(), [""; 0]);
    scratch.ingest(second());
    assert!(!scratch.root().join("staging").exists());
}

#[test]
fn rival_writers_all_get_in_and_readers_see_whole_runs() {
    let scratch = Scratch::new();
    std::thread::scope(|scope| {
        for writer in 0..3 {
            let scratch = &scratch;
            scope.spawn(move || {
                for id in 0..5 {
                    scratch.ingest([batch(run("j", &format!("{writer}-{id}"), id), "a=pass, b=fail")]);
                    assert_eq!(scratch.problems(), [""; 0]);
                }
            });
        }
    });
    assert_eq!(scratch.results().into_values().collect::<Vec<_>>(), ["a=pass, b=fail"; 15]);
}

#[test]
fn a_changed_byte_is_found_and_never_read() {
    let scratch = Scratch::with(first());
    let path = &scratch.files("runs")[0];
    let mut bytes = fs::read(path).unwrap();
    bytes[20] ^= 1;
    fs::write(path, bytes).unwrap();
    let problem = only_problem(&scratch);
    assert!(problem.starts_with(path.to_str().unwrap()) && problem.contains("forget --missing"), "{problem}");
    assert_eq!(scratch.lake.snapshot().unwrap().runs().unwrap_err().to_string(), problem);
}

#[test]
fn a_missing_file_is_found_and_the_remedy_works() {
    let scratch = Scratch::with(first());
    fs::remove_file(&scratch.files("failures")[0]).unwrap();
    assert!(only_problem(&scratch).contains("failures/day=2023-04-01"));
    assert!(scratch.lake.snapshot().is_err());
    assert_eq!(scratch.lake.lost_files().unwrap().len(), 3);
    scratch.lake.forget_lost_files().unwrap();
    assert_eq!(scratch.ingest(first()).runs_added, 1);
    assert_eq!(scratch.problems(), [""; 0]);
}

#[test]
fn the_index_and_the_sets_of_tests_are_rebuilt() {
    let scratch = Scratch::with(first());
    let listing = scratch.listing();
    fs::remove_file(&scratch.files("test_sets")[0]).unwrap();
    assert!(only_problem(&scratch).contains("test_sets"));
    scratch.lake.forget_lost_files().unwrap();
    assert_eq!(scratch.listing(), listing);

    fs::write(&scratch.files("index")[0], "").unwrap();
    assert!(only_problem(&scratch).contains("the next ingest rebuilds"));
    scratch.ingest(first());
    assert_eq!((scratch.listing(), scratch.problems()), (listing, vec![]));
}

#[test]
fn state_updates_take_turns() {
    let scratch = Scratch::new();
    let append = |old: Option<Vec<u8>>| Ok(Some([old.unwrap_or_default(), vec![b'x']].concat()));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| scratch.lake.update_state("ids", append).unwrap());
        }
    });
    scratch.lake.update_state("ids", |_| Ok(None)).unwrap();
    assert_eq!(scratch.lake.read_state("ids").unwrap().unwrap(), b"xxxx");
}
