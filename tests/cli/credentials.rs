//! A credential in a name, a link, a title or a message reaches neither the lake nor anything that onset writes.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use walkdir::WalkDir;

use crate::support::{Scratch, assert_contains, hour};

const TEST: &str = "clone[ghp_[masked]]";

fn secret(piece: &str) -> String {
    piece.repeat(12)
}

/// A lake in which one test breaks, with the secret wherever one can be.
fn ingested(secret: &str) -> Scratch {
    let scratch = Scratch::new();
    let mut results = "job,run_id,started_at,payload,url,test,status,message\n".to_owned();
    for run in 0..100 {
        let start = format!("e2e,{run},{},p{},https://ci.example/{run}?token={secret}", hour(run * 4), run / 40);
        let status = if run < 80 { "pass" } else { "fail" };
        results += &format!("{start},clone[ghp_{secret}],{status},DB_PASS={secret} refused\n");
        results += &format!("{start},clone[ghp_{secret}b],pass,\n");
    }
    scratch.write("results.csv", results);
    let change = format!("example/clone,12,Use ghp_{secret},https://me:a/{secret}@git.example/12");
    let changes = format!("p1,{},,,,\np2,{},{change}\n", hour(159), hour(319));
    scratch.write("changes.csv", format!("payload,created_at,repo,number,title,url\n{changes}"));
    scratch.ok(&["ingest", "results.csv", "changes.csv"]);
    scratch
}

fn files(scratch: &Scratch, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    let all = WalkDir::new(scratch.path(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| (path.strip_prefix(scratch.path("")).unwrap().to_owned(), fs::read(path).unwrap());
    all.filter(|path| path.is_file()).map(read).collect()
}

/// The JSON of the reading commands, the report's files and the triage file.
fn everything_shown(scratch: &Scratch) -> String {
    let found = scratch.json(&["detect"]);
    let id = found["incidents"][0]["id"].as_str().unwrap();
    let note = format!("rotated ghp_{}", secret("Ab3"));
    let mut shown = found.to_string();
    for command in [
        &["triage", id, "--note", &note][..],
        &["suspects", id],
        &["test", TEST],
        &["search", "refused"],
        &["explain", "99"],
    ] {
        shown += &scratch.json(command).to_string();
    }
    scratch.ok(&["report", "--out", "report"]);
    shown.extend(files(scratch, "report").values().map(|bytes| String::from_utf8_lossy(bytes)));
    shown + &fs::read_to_string(triage_file(scratch)).unwrap()
}

fn triage_file(scratch: &Scratch) -> PathBuf {
    scratch.path(scratch.json(&["triage"])["file"].as_str().unwrap())
}

#[track_caller]
fn assert_masked(shown: &str) {
    for part in [TEST, "DB_PASS=[masked]", "?token=[masked]", "Use ghp_[masked]", "https://me:[masked]@git.example"] {
        assert_contains(shown, part);
    }
    assert!(!shown.contains("Ab3Ab3"), "{shown}");
}

#[test]
fn the_lake_does_not_depend_on_the_secret_and_ingesting_again_changes_nothing() {
    let scratch = ingested(&secret("Ab3"));
    let stored = files(&scratch, "onset-lake");
    assert!(stored == files(&ingested(&secret("Xy7")), "onset-lake"));
    scratch.ok(&["ingest", "results.csv", "changes.csv"]);
    assert!(stored == files(&scratch, "onset-lake"));
    assert_contains(&scratch.ok(&["test", &format!("{TEST} (2)")]), "(2)");
}

#[test]
fn nothing_that_is_shown_holds_the_secret() {
    let scratch = ingested(&secret("Ab3"));
    assert_masked(&everything_shown(&scratch));

    // An older onset wrote the names as they were.
    let file = triage_file(&scratch);
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("[masked]", &secret("Ab3"))).unwrap();
    let listed = scratch.json(&["triage"]);
    assert_eq!(listed["incidents"][0]["test"], TEST);
    assert!(!listed.to_string().contains("Ab3"), "{listed}");
}

#[test]
fn stored_messages_signatures_links_and_titles_are_masked_as_they_are_read() {
    let scratch = ingested(&secret("Ab3"));
    fs::remove_dir_all(scratch.path("onset-lake/results")).unwrap();
    fs::remove_dir_all(scratch.path("onset-lake/index")).unwrap();
    fs::remove_file(scratch.path("onset-lake/manifest.json")).unwrap();
    let stored = files(&scratch, "onset-lake").into_iter();
    for (number, (path, bytes)) in stored.filter(|(path, _)| path.extension() == Some("parquet".as_ref())).enumerate() {
        let path = scratch.path(path.to_str().unwrap());
        fs::remove_file(&path).unwrap();
        let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(bytes)).unwrap();
        let file = fs::File::create(path.with_file_name(format!("part{number}.parquet"))).unwrap();
        let batches: Vec<_> = reader.build().unwrap().map(|batch| unmasked(&batch.unwrap())).collect();
        let Some(first) = batches.first() else {
            fs::remove_file(path.with_file_name(format!("part{number}.parquet"))).unwrap();
            continue;
        };
        let mut writer = ArrowWriter::try_new(file, first.schema(), None).unwrap();
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
        writer.close().unwrap();
    }
    assert_masked(&everything_shown(&scratch));
}

/// The rows with a secret in place of each mask, except in the tests' names.
fn unmasked(batch: &RecordBatch) -> RecordBatch {
    let schema = batch.schema();
    let columns = schema.fields().iter().zip(batch.columns()).map(|(field, column)| {
        let column: ArrayRef = if ["message", "signature", "url", "title"].contains(&field.name().as_str()) {
            let texts = arrow::compute::cast(column, &arrow::datatypes::DataType::Utf8).unwrap();
            let raw = texts.as_string::<i32>().iter().map(|text| Some(text?.replace("[masked]", &secret("Ab3"))));
            Arc::new(raw.collect::<StringArray>())
        } else {
            column.clone()
        };
        (field.name(), column, true)
    });
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

#[test]
fn a_refusal_does_not_quote_the_secret() {
    let scratch = Scratch::new();
    scratch.write("a.csv", format!("job,run_id,started_at,test,status\nj,1,2024-01-01,t,ghp_{}\n", secret("Ab3")));
    let outcome = scratch.run(&["ingest", "a.csv", "--format", "json"]).exits(2);
    for text in [outcome.stdout, outcome.stderr] {
        assert!(text.contains("ghp_[masked]") && !text.contains("Ab3"), "{text}");
    }
}
