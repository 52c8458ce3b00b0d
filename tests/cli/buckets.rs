//! A lake in a bucket.

use std::fs;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::thread;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::git::commit;
use crate::server::{Asked, Reply, Server};
use crate::snapshots;
use crate::store::{Store, fault};
use crate::support::{Outcome, QUICK, Results, Scratch, assert_contains, hour, stop};

const ONE_RUN: [&str; 2] = ["ingest", "run.csv"];

/// A fresh folder with one run of two tests.
fn job(id: usize, at: usize) -> Scratch {
    let (scratch, start) = (Scratch::new(), hour(at));
    let rows = format!("unit,{id},{start},adds,pass,\nunit,{id},{start},own{id},fail,key hunter{id}x\n");
    scratch.write("run.csv", format!("job,run_id,started_at,test,status,message\n{rows}"));
    scratch.write("onset.toml", QUICK);
    scratch
}

fn status(store: &Store) -> Value {
    store.job(&["status", "--format", "json"]).exits(0).json()
}

fn runs(store: &Store) -> u64 {
    status(store)["releases"][0]["runs"].as_u64().unwrap_or(0)
}

/// The data files that the manifest does not list.
fn litter(store: &Store) -> usize {
    store.names().iter().filter(|name| name.ends_with(".parquet")).count()
        - status(store)["files"].as_u64().unwrap() as usize
}

fn is_commit(asked: &Asked) -> bool {
    asked.method == "PUT" && asked.path().ends_with("manifest.json")
}

fn with_a_break(store: &Store) {
    let (scratch, outcomes) = (Scratch::new(), ".".repeat(60) + &"F".repeat(10));
    let results = Results::default().series("unit", "adds", 6, &outcomes).series("unit", "keeps", 6, &".".repeat(70));
    scratch.write("all.csv", results.csv());
    store.run(&scratch, &["ingest", "all.csv"]).exits(0);
}

/// The other tests go through a relay, which hides how the real server treats its connections.
#[test]
fn writes_straight_to_the_store_do_not_fail() {
    let store = Store::s3();
    for id in 0..30 {
        let scratch = job(id, id);
        let mut command = store.command(&scratch, &ONE_RUN);
        command.envs(std::env::var("ONSET_TEST_S3").map(|it| ("AWS_ENDPOINT_URL", it)));
        Outcome::from(command.output().unwrap()).exits(0);
    }
    assert_eq!(runs(&store), 30);
}

#[test]
fn every_command_answers_as_it_does_for_a_folder() {
    for store in [Store::s3(), Store::simulated("gs")] {
        let scratch = snapshots::lake();
        store.run(&scratch, &["copy", &store.lake, "--lake", "onset-lake"]).exits(0);
        let mut questions = Vec::from_iter(snapshots::QUESTIONS.iter().filter(|it| it.0 != "status").map(|it| it.1));
        questions.extend(cfg!(feature = "sql-system").then_some(&["sql", "SELECT count(*) FROM results"][..]));
        for args in questions {
            let args = [args, &["--format", "json"]].concat();
            let (in_bucket, in_folder) = (store.run(&scratch, &args), scratch.run(&args));
            assert_eq!(
                (in_bucket.code, in_bucket.stdout),
                (in_folder.code, in_folder.stdout),
                "{args:?} {}",
                in_bucket.stderr
            );
        }
        let listed = status(&store)["data_files"]["runs"][0].as_str().unwrap().to_owned();
        assert!(store.names().contains(listed.strip_prefix(&(store.lake.clone() + "/")).unwrap()));
        assert_contains(&store.run(&scratch, &["copy", "onset-lake"]).exits(2).stderr, "is not empty");
    }
}

#[test]
fn thirty_two_ingests_at_once_lose_nothing_and_a_reader_sees_only_whole_writes() {
    let (store, start) = (Store::s3(), Barrier::new(32));
    thread::scope(|scope| {
        let (store, start) = (&store, &start);
        let writers = Vec::from_iter((0..32).map(|id| {
            scope.spawn(move || {
                let scratch = job(id, id);
                start.wait();
                store.run(&scratch, &ONE_RUN).exits(0);
            })
        }));
        let mut seen = 0;
        while !writers.iter().all(|writer| writer.is_finished()) {
            let holding = status(store)["releases"][0].clone();
            let [runs, results] = ["runs", "results"].map(|key| holding[key].as_u64().unwrap_or(0));
            assert!(runs >= seen && results == 2 * runs, "{holding}");
            seen = runs;
        }
    });
    assert_eq!(runs(&store), 32);
}

#[test]
fn a_writer_that_lost_its_turn_starts_again_and_loses_nothing() {
    let store = Arc::new(Store::s3());
    store.run(&job(0, 0), &ONE_RUN).exits(0);
    let (other, first) = (store.clone(), AtomicBool::new(true));
    store.meddle(move |asked, answer| {
        if asked.path().ends_with("locks/write") && asked.repeats > 0 && !first.load(SeqCst) {
            // The lease is granted to all, as if its holder had been paused for long.
            let is_probe = asked.header("if-match").is_some_and(|tag| tag.contains("00000001"));
            let is_taken = asked.header("if-none-match").is_some() && other_has_lease(&other);
            return if is_probe || is_taken {
                fault(412, "PreconditionFailed")
            } else {
                Reply::ok("").header("ETag", "\"2\"")
            };
        }
        if is_commit(asked) && first.swap(false, SeqCst) {
            other.run(&job(2, 2), &ONE_RUN).exits(0);
            other.behave();
        }
        answer(asked)
    });
    store.run(&job(1, 1), &ONE_RUN).exits(0);
    assert_eq!(runs(&store), 3);
    assert_eq!(store.asked().iter().filter(|asked| is_commit(asked)).count(), 5);
}

/// Whether the last request before this one was a try for the lease too, so that this one is its holder's probe.
fn other_has_lease(store: &Store) -> bool {
    let mut tries = store.asked().into_iter().rev().filter(|asked| asked.header("if-match").is_none());
    tries.nth(1).is_some_and(|asked| asked.path().ends_with("locks/write"))
}

#[test]
fn a_commit_whose_answer_is_lost_counts_once() {
    let store = Store::s3();
    store.run(&job(0, 0), &ONE_RUN).exits(0);
    let first = AtomicBool::new(true);
    store.meddle(move |asked, answer| {
        let reply = answer(asked);
        if is_commit(asked) && first.swap(false, SeqCst) { fault(503, "SlowDown") } else { reply }
    });
    let tally = store.run(&job(1, 1), &[&ONE_RUN[..], &["--format", "json"]].concat()).exits(0).json()["tally"].take();
    assert_eq!((&tally["runs_added"], runs(&store)), (&json!(1), 2));
}

/// Kills an ingest that has uploaded its files, and holds the lease.
#[cfg(unix)]
fn kill_a_writer(store: &Store) {
    let commits = || store.asked().iter().filter(|asked| is_commit(asked)).count();
    let (before, scratch) = (commits(), job(1, 1));
    store.meddle(|asked, answer| if is_commit(asked) { Reply::silence() } else { answer(asked) });
    stop(&mut store.command(&scratch, &ONE_RUN), "KILL", || commits() > before);
    store.behave();
    assert!(runs(store) == 1 && litter(store) > 0 && store.names().contains("locks/write"));
}

#[test]
#[cfg(unix)]
fn a_killed_writer_stops_nobody_and_forgetting_a_text_leaves_no_copy_of_it() {
    let store = Store::s3();
    store.run(&job(0, 0), &ONE_RUN).exits(0);
    kill_a_writer(&store);
    store.run(&job(2, 2), &ONE_RUN).exits(0);
    assert_eq!(runs(&store), 2);
    store.job(&["forget", "--text", "hunter0x", "--yes"]).exits(0);
    assert_eq!((runs(&store), litter(&store)), (2, 0));
    assert!(store.names().iter().all(|name| !name.starts_with("locks/") && !name.starts_with("writes/")));
}

#[test]
#[cfg(unix)]
fn unlisted_files_are_deleted_an_hour_later() {
    let store = Store::simulated("s3");
    store.run(&job(0, 0), &ONE_RUN).exits(0);
    kill_a_writer(&store);
    store.set("locks/write", None);
    (2..8).for_each(|id| _ = store.run(&job(id, id), &ONE_RUN).exits(0));
    let old = store.names();
    store.age(2);
    store.run(&job(8, 30), &ONE_RUN).exits(0);
    // That write merged the day before, whose files now have their hour.
    assert!(litter(&store) > 0 && old.difference(&store.names()).count() > 10);
    store.age(2);
    store.run(&job(9, 31), &ONE_RUN).exits(0);
    let kept = store.names().into_iter().filter(|name| name.starts_with("runs/day=2024-01-01"));
    assert_eq!((runs(&store), kept.count()), (9, 1));
}

#[test]
fn a_reader_whose_files_are_deleted_starts_again() {
    let store = Arc::new(Store::s3());
    with_a_break(&store);
    let (other, first) = (store.clone(), AtomicBool::new(true));
    store.meddle(move |asked, answer| {
        let reply = answer(asked);
        if asked.path().ends_with("manifest.json") && first.swap(false, SeqCst) {
            other.job(&["forget", "--run-id", "69", "--yes"]).exits(0);
        }
        reply
    });
    let jobs = store.job(&["rates", "--test", "keeps", "--window", "90d", "--format", "json"]).exits(0).json();
    assert_eq!(jobs["rates"][0]["windows"].as_array().unwrap().last().unwrap()["runs"], 69);
}

#[test]
fn a_store_without_conditional_writes_is_refused_before_anything_is_written() {
    for ignored in ["if-match", "if-none-match", ""] {
        let store = Store::simulated("s3");
        store.meddle(move |asked, answer| {
            let mut plain = asked.clone();
            plain.headers.retain(|(name, _)| name != ignored);
            if ignored.is_empty() && asked.method == "PUT" { fault(501, "NotImplemented") } else { answer(&plain) }
        });
        assert_contains(&store.run(&job(0, 0), &ONE_RUN).exits(2).stderr, "does not honour conditional writes");
        assert!(store.names().is_empty());
    }
}

#[test]
fn a_laptop_only_reads_and_asks_little_the_second_time() {
    let (store, laptop) = (Store::s3(), Scratch::new());
    with_a_break(&store);
    let id = store.job(&["detect", "--format", "json"]).exits(0).json()["incidents"][0]["id"].take();
    store.allow_only_reading();
    let ask = || store.run(&laptop, &["test", "adds"]).exits(0).stdout;
    let first = ask();
    assert_contains(&first, id.as_str().unwrap());
    let requests = store.requests(|| assert_eq!(ask(), first));
    assert!(requests.len() <= 4 && requests.iter().all(|it| it.starts_with("GET")), "{requests:#?}");

    let copies = WalkDir::new(laptop.path("cache")).into_iter().flatten().filter(|it| it.file_type().is_file());
    copies.filter(|it| !it.path().ends_with("format.json")).for_each(|it| fs::write(it.path(), "spoilt").unwrap());
    assert_eq!(ask(), first);
    assert_eq!(store.run(&laptop, &["report", "--format", "json"]).exits(0).json()["incidents"][0]["id"], id);
    let refusal = store.run(&job(0, 0), &ONE_RUN).exits(2).stderr;
    assert!(
        refusal.contains("refused these credentials (AccessDenied)") && !refusal.contains("dummy-secret"),
        "{refusal}"
    );
}

#[test]
fn one_run_and_its_commit_cost_the_same_on_an_old_lake() {
    let requests = |days: usize| {
        let (store, scratch) = (Store::s3(), Scratch::new());
        scratch.write("all.csv", Results::default().series("unit", "adds", 24, &".".repeat(days)).csv());
        commit(&scratch, 0, "a", "Begin");
        store.run(&scratch, &["ingest", "all.csv", "app"]).exits(0);
        fs::remove_dir_all(scratch.path("cache")).unwrap();
        let (hash, start) = (commit(&scratch, days * 24, "a", "Go on"), hour(days * 24 + 1));
        scratch.write("junit.xml", "<testsuite><testcase name='adds'/></testsuite>");
        let run =
            ["ingest", "junit.xml", "--job", "unit", "--run-id", "new", "--payload", &hash, "--started-at", &start];
        let requests = store.requests(|| {
            [&run[..], &["ingest", "app"]].into_iter().for_each(|it| _ = store.run(&scratch, it).exits(0))
        });
        // A slow machine renews its lease more often.
        requests.iter().filter(|request| !request.contains("/locks/")).count()
    };
    assert_eq!(requests(150), requests(3));
}

#[test]
fn jobs_that_run_together_announce_a_break_once() {
    let (store, slack) = (Store::s3(), Server::start(|_| Reply::ok("ok")));
    with_a_break(&store);
    let scratches = [(); 6].map(|()| Scratch::new());
    let jobs = scratches
        .each_ref()
        .map(|it| store.command(it, &["run", "-q"]).env("ONSET_WEBHOOK_URL", &slack.url).stderr(Stdio::null()).spawn());
    assert!(jobs.into_iter().all(|job| job.unwrap().wait().unwrap().success()));
    assert_eq!(slack.asked().len(), 1);
}

#[test]
fn a_lost_or_damaged_file_is_named_and_can_be_given_up() {
    let store = Store::simulated("s3");
    (0..2).for_each(|id| _ = store.run(&job(id, id * 24), &ONE_RUN).exits(0));
    let name = store.names().into_iter().find(|name| name.starts_with("runs/day=2024-01-02")).unwrap();
    store.set(&name, Some(b"spoilt".into()));
    assert_contains(&store.job(&["status", "--format", "json"]).exits(2).stdout, &format!("{name} is damaged"));
    store.set(&name, None);
    assert_contains(&store.job(&["detect"]).exits(2).stderr, &format!("{name} is missing"));
    store.job(&["forget", "--missing", "--yes"]).exits(0);
    assert_eq!(runs(&store), 1);
    store.set("manifest.json", None);
    assert_contains(&store.run(&job(2, 2), &ONE_RUN).exits(2).stderr, "manifest.json is missing");
}

#[test]
fn a_folder_that_was_uploaded_opens_and_takes_more() {
    let (store, scratch) = (Store::simulated("s3"), job(0, 0));
    scratch.ok(&ONE_RUN);
    for file in WalkDir::new(scratch.path("onset-lake")).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let name = file.path().strip_prefix(scratch.path("onset-lake")).unwrap();
        store.set(name.to_str().unwrap(), fs::read(file.path()).ok());
    }
    assert_eq!(runs(&store), 1);
    store.run(&job(1, 1), &ONE_RUN).exits(0);
    assert_eq!(runs(&store), 2);
}

#[test]
fn a_wrong_place_is_an_error_and_makes_no_folder() {
    let (store, scratch) = (Store::simulated("s3"), job(0, 0));
    store.set("photos/cat.png", Some(vec![]));
    for (lake, cause) in [
        ("az://container/lake", "a lake cannot be at az://"),
        ("https://example.com/lake", "a lake cannot be at https://"),
        ("s3://key:hunter2@onset/lake", "credentials go in the environment"),
        ("s3://onset/a/../b", "a `.` or a `..`"),
        ("s3://other/lake", "there is no such bucket"),
        (&store.lake, "is not a lake: it holds \"photos/cat.png\""),
    ] {
        for command in [&ONE_RUN[..], &["detect"]] {
            let error = store.run(&scratch, &[command, &["--lake", lake]].concat()).exits(2).stderr;
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
    let mut keyless = store.command(&scratch, &["status"]);
    keyless.env("AWS_ACCESS_KEY_ID", "").env("AWS_SECRET_ACCESS_KEY", "");
    assert_contains(&Outcome::from(keyless.output().unwrap()).exits(2).stderr, "there are no credentials for S3");
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 3);

    let empty = Store::simulated("s3");
    scratch.write("ci/onset.toml", format!("lake = '{}'", empty.lake));
    let mut configured = empty.command(&scratch, &["ingest", "run.csv", "--config", "ci/onset.toml"]);
    assert!(configured.env_remove("ONSET_LAKE").output().unwrap().status.success() && runs(&empty) == 1);
}
