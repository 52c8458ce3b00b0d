//! Real processes that are killed, run out of space and meet each other; damage and its repair; credentials.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use walkdir::WalkDir;

use crate::support::{Results, Scratch, assert_contains};

const LAKE: &str = "onset-lake";
const CHANGES: &str = "payload,created_at,repo,number,title\nbuild-1,2024-01-01T08:00:00Z,example/dns,12,Retry\n";

/// `old.csv` is in the lake. `new.csv` adds a test to its runs, which rewrites their files, and starts new days.
fn prepared() -> Scratch {
    let scratch = Scratch::new();
    scratch.ingest("old.csv", Results::default().series("e2e", "a", 12, ".F..").csv());
    scratch.write("new.csv", Results::default().series("e2e", "b", 12, "F.~..F..").csv());
    scratch.write("changes.csv", CHANGES);
    scratch
}

const INGEST: [&str; 3] = ["ingest", "new.csv", "changes.csv"];

fn paths(scratch: &Scratch) -> BTreeSet<PathBuf> {
    let root = scratch.path(LAKE);
    WalkDir::new(&root).into_iter().flatten().map(|item| item.path().strip_prefix(&root).unwrap().to_owned()).collect()
}

/// A file's name holds its checksum, so equal names in a sound lake mean equal bytes.
fn data_files(scratch: &Scratch) -> Vec<PathBuf> {
    assert_eq!(scratch.json(&["status"])["sound"], true);
    paths(scratch).into_iter().filter(|path| path.extension().is_some_and(|it| it == "parquet")).collect()
}

/// The files before and after an undisturbed [`INGEST`].
fn clean() -> [Vec<PathBuf>; 2] {
    let scratch = prepared();
    let before = data_files(&scratch);
    scratch.ok(&INGEST);
    [before, data_files(&scratch)]
}

fn start(scratch: &Scratch, args: &[&str]) -> Child {
    scratch.command(args).stdout(Stdio::null()).spawn().unwrap()
}

#[test]
fn a_killed_ingest_is_all_or_nothing_and_a_rerun_gives_the_clean_lake() {
    let states = clean();
    let staged = states[1].iter().filter(|path| !states[0].contains(path)).count();
    // It is killed once so many files are staged, or so many have left the staging folder again.
    for step in 0..=2 * staged {
        let scratch = prepared();
        let mut child = start(&scratch, &INGEST);
        let progress = || {
            let waiting = fs::read_dir(scratch.path("onset-lake/staging")).map_or(0, Iterator::count);
            if scratch.path("onset-lake/journal.json").exists() { 2 * staged + 1 - waiting } else { waiting }
        };
        while progress() < step && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        child.wait().unwrap();
        // Either a reader or a writer may be the first to find what was left.
        assert!(step % 2 == 1 || states.contains(&data_files(&scratch)), "killed at step {step}");
        scratch.ok(&INGEST);
        assert_eq!(data_files(&scratch), states[1], "killed at step {step}");
    }
}

#[cfg(unix)]
#[test]
fn an_ingest_without_space_changes_nothing_and_a_rerun_gives_the_clean_lake() {
    let [before, after] = clean();
    let scratch = prepared();
    for blocks in 0.. {
        // With the signal ignored, a write past the limit fails as it does on a full disk.
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" \"$@\"");
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_onset")]).args(INGEST).env_clear().current_dir(scratch.path(""));
        let outcome = crate::support::Outcome::from(shell.output().unwrap());
        if blocks > 1 && outcome.code == Some(0) {
            break;
        }
        assert_contains(&outcome.exits(2).stderr, "cannot write onset-lake/");
        assert_eq!(data_files(&scratch), before);
        assert!(!scratch.path("onset-lake/staging").exists());
    }
    assert_eq!(data_files(&scratch), after);
}

#[test]
fn rival_writers_all_get_in_and_a_reader_sees_only_whole_runs() {
    let scratch = Scratch::new();
    let jobs = ["a", "b", "c", "d", "e", "f"];
    for job in jobs {
        scratch.write(job, Results::default().series(job, "x", 12, "......").series(job, "y", 12, "FFFFFF").csv());
    }
    let mut writers = jobs.map(|job| start(&scratch, &["ingest", job]));
    let jobs_seen = || {
        let status = scratch.json(&["status"]);
        let count = |key: &str| status["releases"][0][key].as_u64().unwrap_or(0);
        assert_eq!(["runs", "passes", "failures"].map(count), [6 * count("jobs"); 3]);
        count("jobs")
    };
    while writers.iter_mut().any(|writer| writer.try_wait().unwrap().is_none()) {
        jobs_seen();
    }
    assert!(writers.iter_mut().all(|writer| writer.wait().unwrap().success()));
    assert_eq!(jobs_seen(), 6);
}

/// Does what `status` says about `file`, short of the ingest.
fn follow(scratch: &Scratch, advice: &str, file: &Path) {
    if advice.contains("onset forget --missing --yes") {
        if advice.contains("delete it") {
            fs::remove_file(file).unwrap();
        }
        scratch.ok(&["forget", "--missing", "--yes"]);
    } else if advice.contains("delete that folder") {
        fs::remove_dir_all(scratch.path(LAKE).join("index")).unwrap();
    } else {
        assert_contains(advice, "the next ingest rebuilds the index");
    }
}

#[test]
fn the_advice_for_each_damaged_or_missing_table_repairs_it() {
    for table in ["results", "runs", "failures", "test_sets", "index", "payloads", "changes"] {
        for missing in [false, true] {
            let scratch = prepared();
            scratch.ok(&INGEST);
            let holdings = scratch.json(&["status"])["releases"].clone();
            let files = data_files(&scratch).into_iter().filter(|path| path.starts_with(table));
            let file = files.map(|path| scratch.path(LAKE).join(path)).max_by_key(|it| it.metadata().unwrap().len());
            let file = file.unwrap();
            if missing { fs::remove_file(&file) } else { fs::write(&file, "PAR1") }.unwrap();

            let status = scratch.run(&["status", "--format", "json"]).exits(2).json();
            let advice = status["problems"][0].as_str().unwrap();
            assert_contains(advice, if missing { table } else { file.file_name().unwrap().to_str().unwrap() });
            follow(&scratch, advice, &file);
            scratch.ok(&["ingest", "old.csv", "new.csv", "changes.csv"]);
            assert_eq!(scratch.json(&["status"])["releases"], holdings, "{advice}");
        }
    }
}

#[test]
fn the_advice_for_each_damaged_json_file_repairs_it() {
    let scratch = prepared();
    let files = data_files(&scratch);
    for (name, advice) in [("state/incidents.json", "or delete it"), ("journal.json", "delete journal.json")] {
        let path = scratch.write(&format!("{LAKE}/{name}"), "{\"cut");
        let outcome = scratch.run(&["status", "--format", "json"]).exits(2);
        [name, advice].iter().for_each(|part| assert_contains(&format!("{}{}", outcome.stdout, outcome.stderr), part));
        fs::remove_file(path).unwrap();
        assert_eq!(data_files(&scratch), files);
    }
    let marker = scratch.write("onset-lake/format.json", "");
    assert_contains(&scratch.error(&["status"]), "format.json is damaged; it should hold {\"format\":2}");
    fs::remove_file(&marker).unwrap();
    assert_contains(&scratch.error(&["status"]), "format.json is missing; it should hold {\"format\":2}");
    fs::write(marker, "{\"format\":2}").unwrap();
    assert_eq!(data_files(&scratch), files);
}

#[test]
fn a_newer_lake_is_refused_by_name_and_left_alone() {
    let scratch = prepared();
    scratch.write("onset-lake/format.json", "{\"format\":7,\"more\":true}");
    let before = paths(&scratch);
    for command in [&["status"][..], &["detect"], &["rates"], &INGEST] {
        assert_contains(&scratch.error(command), "the lake onset-lake has format version 7");
    }
    assert_eq!(paths(&scratch), before);
}

#[test]
fn a_credential_leaves_no_trace_in_the_lake() {
    let [one, other, masked] = ["sha256~firstSecret", "sha256~anotherOne", "sha256~[masked]"].map(|token| {
        let scratch = Scratch::new();
        scratch
            .ingest("a.csv", format!("job,run_id,started_at,test,status,message\nj,1,2024-01-01,t,fail,no {token}\n"));
        data_files(&scratch)
    });
    assert_eq!([one, other], [masked.clone(), masked]);
}
