//! Loading, from small lakes.

use std::fs::{self, File};
use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, Int32Array, LargeStringArray, RecordBatch, TimestampMicrosecondArray};
use parquet::arrow::ArrowWriter;

use super::{View, load, messages, timings};
use crate::config::Config;
use crate::lake::testing::{Scratch, batch, hour, run};
use crate::model::{Batch, Example, Failure, History, Payload, Reading, Run, RunIndex, RunState, Time, UNKNOWN};

fn try_load(scratch: &Scratch, config: &str, view: View) -> anyhow::Result<Vec<History>> {
    load(&scratch.lake.snapshot()?, &toml::from_str(config)?, &view)
}

fn histories(scratch: &Scratch, view: View) -> Vec<History> {
    try_load(scratch, "", view).unwrap()
}

fn ids(history: &History) -> Vec<&str> {
    history.runs.iter().map(|run| &*run.id).collect()
}

fn with_durations() -> View {
    View { durations: true, ..View::default() }
}

fn sample() -> [Batch; 3] {
    [
        batch(run("y", "3", 30), "b=flake:zap 7, a=fail"),
        batch(run("x", "1", 0), "b=pass/2, a=fail/9:boom 12, s=skip"),
        batch(run("x", "2", 1), "Cat=pass/1"),
    ]
}

#[test]
fn a_history_is_fixed_by_its_content() {
    let all = histories(&Scratch::with(sample()), with_durations());
    let [history] = &all[..] else { panic!("{all:?}") };
    assert_eq!((ids(history), history.as_of), (vec!["1", "2", "3"], hour(30)));
    assert_eq!(history.tests, ["Cat", "a", "b"]);
    assert_eq!(history.rosters, [vec![1, 2], vec![0]]);
    assert_eq!(
        history.runs.iter().map(|run| (run.job.index(), run.roster)).collect::<Vec<_>>(),
        [(0, 0), (0, 1), (1, 0)]
    );
    assert_eq!(history.signatures, ["", "boom #", "zap #"]);
    let failure = |run, flake, signature| Failure { run: RunIndex::new(run), flake, signature };
    assert_eq!(history.failures, [vec![], vec![failure(0, false, 1), failure(2, false, 0)], vec![failure(2, true, 2)]]);
    assert_eq!(
        history.timings,
        [
            vec![Reading { run: RunIndex::new(1), value: 1.0 }],
            vec![],
            vec![Reading { run: RunIndex::new(0), value: 2.0 }]
        ]
    );

    let piecemeal = Scratch::new();
    for batch in sample().into_iter().rev() {
        piecemeal.ingest([batch]);
    }
    assert_eq!(histories(&piecemeal, with_durations()), all);
    assert!(histories(&piecemeal, View::default())[0].timings.is_empty());
    assert!(!try_load(&piecemeal, "detect.flakes_fail = true", View::default()).unwrap()[0].failures[2][0].flake);
}

#[test]
fn a_view_hides_later_runs() {
    let view = View { as_of: Some(hour(1)), ..View::default() };
    let history = &histories(&Scratch::with(sample()), view)[0];
    assert_eq!((ids(history), history.as_of), (vec!["1", "2"], hour(1)));
}

#[test]
fn releases_and_presubmits_are_apart_and_only_finished_runs_count() {
    let of = |release: &str, id| Run { release: Some(release.into()), ..run("j", id, 0) };
    let runs = [
        of("4.10", "a"),
        Run { pr: Some("7".into()), ..of("4.9", "b") },
        of("4.9", "c"),
        Run { state: RunState::Aborted, ..of("4.9", "d") },
        run("j", "e", 0),
    ];
    let scratch = Scratch::with(runs.map(|run| batch(run, "t=pass")));
    let all = histories(&scratch, View::default());
    assert_eq!(all.iter().map(ids).collect::<Vec<_>>(), [["e"], ["c"], ["b"], ["a"]]);
    assert!(all[2].presubmits && !all[1].presubmits);
    let release = |name: &str| try_load(&scratch, "", View { release: Some(name.into()), ..View::default() });
    assert_eq!(release("4.10").unwrap(), all[3..]);
    assert_eq!(release("4.1").unwrap_err().to_string(), "the lake has no runs of release \"4.1\"; it has 4.9, 4.10");
}

#[test]
fn variants_make_jobs_and_select_them() {
    let on = |db: &str, id| Run { variants: Arc::new([("db".into(), db.into())].into()), ..run("j", id, 0) };
    let scratch = Scratch::with([on("pg", "1"), on("my", "2"), run("k", "3", 0)].map(|run| batch(run, "t=pass")));
    let jobs = histories(&scratch, View::default()).remove(0).jobs;
    assert_eq!(jobs.iter().map(|job| &job.variants["db"]).collect::<Vec<_>>(), ["my", "pg", UNKNOWN]);
    let having = |pairs: &[(&str, &str)]| {
        let variants = pairs.iter().map(|&(dimension, value)| (dimension.into(), value.into())).collect();
        try_load(&scratch, "", View { variants, ..View::default() })
    };
    assert_eq!(ids(&having(&[("db", "pg"), ("db", UNKNOWN)]).unwrap()[0]), ["1", "3"]);
    assert_eq!(having(&[("db", "pg"), ("job", "k")]).unwrap(), []);
    assert_eq!(having(&[("db", "x")]).unwrap_err().to_string(), "no job has db=x; the values are my, pg, unknown");
    assert!(having(&[("bd", "pg")]).unwrap_err().to_string().contains("db, "));
}

#[test]
fn runs_are_as_old_as_their_payloads() {
    let of = |payload: &str, id, hours| batch(Run { payload: Some(payload.into()), ..run("j", id, hours) }, "t=pass");
    let listed = Payload { name: "v1".into(), stream: "main".into(), created_at: hour(1), ..Payload::default() };
    let scratch = Scratch::with([
        Batch { payloads: vec![listed], ..of("v1", "listed", 50) },
        of("ci-2023-04-01-020000", "tagged", 40),
        of("abc", "first", 3),
        of("abc", "rerun", 60),
        batch(run("j", "bare", 4), "t=pass"),
    ]);
    let history = &histories(&scratch, View::default())[0];
    assert_eq!(ids(history), ["listed", "tagged", "first", "rerun", "bare"]);
    let origins: Vec<(Time, &str)> = history.runs.iter().map(|run| (run.at, &*run.stream)).collect();
    assert_eq!(origins, [(hour(1), "main"), (hour(2), "ci"), (hour(3), ""), (hour(3), ""), (hour(4), "")]);
}

#[test]
fn a_renamed_test_is_one_test() {
    let scratch = Scratch::with([
        batch(run("j", "1", 0), "old=fail:boom 1"),
        batch(run("j", "2", 1), "old=fail, new=pass/1"),
        batch(run("j", "3", 2), "old=fail, new=fail"),
        batch(run("j", "4", 3), "old=pass/3, new=pass/2"),
    ]);
    let renames = "renames.old = 'new'";
    let history = &try_load(&scratch, renames, with_durations()).unwrap()[0];
    assert_eq!(history.tests, ["new"]);
    assert_eq!(history.rosters, [[0]]);
    assert_eq!(history.failures[0].iter().map(|failure| failure.flake).collect::<Vec<_>>(), [false, true, false]);
    assert_eq!(history.timings, [[Reading { run: RunIndex::new(3), value: 3.0 }]]);

    let example =
        |id: &str| Example { job: "j".into(), run_id: id.into(), started_at: hour(0), test: "new".into(), url: None };
    let config: Config = toml::from_str(renames).unwrap();
    let seconds =
        timings(&scratch.lake.snapshot().unwrap(), &config, history, "new", [0, 3].into_iter().map(RunIndex::new))
            .unwrap();
    assert_eq!(seconds, [(RunIndex::new(3), 3.0)].into());
    let found = messages(&scratch.lake.snapshot().unwrap(), &config, &["2", "1", "1"].map(example)).unwrap();
    assert_eq!(found, ["", "boom 1", "boom 1"]);
}

#[test]
fn a_summary_from_another_engine_reads_the_same() {
    let foreign = Scratch::new();
    let write = |table: &str, columns: &[(&str, ArrayRef)]| {
        fs::create_dir_all(foreign.root().join(table)).unwrap();
        let rows = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
        let file = File::create(foreign.root().join(table).join("part-0.snappy.parquet")).unwrap();
        let mut writer = ArrowWriter::try_new(file, rows.schema(), None).unwrap();
        writer.write(&rows).unwrap();
        writer.close().unwrap();
    };
    let text = |name, values: &str| -> (&str, ArrayRef) {
        (name, Arc::new(LargeStringArray::from_iter_values(values.split(','))))
    };
    let numbers = |name, values: &[i32]| -> (&str, ArrayRef) { (name, Arc::new(Int32Array::from(values.to_vec()))) };
    let starts = Arc::new(TimestampMicrosecondArray::from_iter_values([0, 1, 30].map(|hours| hour(hours).0 * 1000)));
    let (job, id, set) = (text("job", "x,x,y"), numbers("run_id", &[1, 2, 3]), text("test_set", "p,q,p"));
    write("runs", &[job, id, ("started_at", starts), set, numbers("has_durations", &[1, 1, 0])]);
    write("test_sets", &[text("test_set", "p,q,p"), text("test", "b,Cat,a")]);
    let (status, message) = (text("status", "flake,fail,fail"), text("message", "zap 7,boom 12,"));
    write("failures", &[text("job", "y,x,y"), text("run_id", "3,1,3"), text("test", "b,a,a"), status, message]);
    let seconds = Arc::new(Float32Array::from(vec![2.0, 1.0]));
    write("durations", &[text("job", "x,x"), text("run_id", "1,2"), text("test", "b,Cat"), ("duration_s", seconds)]);
    fs::write(foreign.root().join("format.json"), r#"{"format":1}"#).unwrap();

    let mut own = histories(&Scratch::with(sample()), with_durations());
    // Format 1 has no sets of skips.
    own.iter_mut().flat_map(|history| &mut history.runs).for_each(|run| run.skip_set = None);
    assert_eq!(histories(&foreign, with_durations()), own);
    assert_eq!(foreign.problems(), [""; 0]);
    let refusal = foreign.lake.expire(|_| false).unwrap_err();
    assert!(format!("{refusal:#}").contains("not add to it"), "{refusal}");
}
