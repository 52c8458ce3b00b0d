//! Seeded properties of the readers: what is written is read back, and damaged input never makes one panic.

use std::io::{Cursor, Write};
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use fastrand::Rng;
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;
use serde_json::{Value, json};

use super::testing::{lines, read, read_with};
use super::{Found, Reader, walk};
use crate::model::{Batch, Status};

const SEEDS: u64 = 20;
const MUTANTS: usize = 25;
const HEADER: [&str; 6] = ["job", "run_id", "started_at", "test", "status", "message"];
const RUNS: usize = 3;

type Row = [String; 6];
type Packer = fn(&[u8]) -> Vec<u8>;

/// Text with all that needs quoting or escaping in some format.
fn text(rng: &mut Rng) -> String {
    let pieces = ["a", " ", ",", ";", "\t", "\"", "\\", "\n", "|", "é", "🙂", "NaN", "{", "'"];
    format!("<{}>", (0..rng.usize(..8)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>())
}

/// A result for each of a few tests in each of [`RUNS`] runs, by test.
fn rows(rng: &mut Rng) -> Vec<Row> {
    let mut rows = Vec::new();
    for test in 0..rng.usize(1..5) {
        let name = format!("{test}{}", text(rng));
        for run in 0..RUNS {
            let status = Status::ALL[rng.usize(..4)];
            let message = if matches!(status, Status::Fail | Status::Flake) { text(rng) } else { String::new() };
            rows.push(
                ["e2e", &run.to_string(), "2024-01-01T10:00:00Z", &name, status.name(), &message].map(From::from),
            );
        }
    }
    rows
}

fn expected(rows: &[Row]) -> Vec<String> {
    let line = |[_, run, _, test, status, message]: &Row| {
        format!("{run} {test} {status}{}{message}", if message.is_empty() { "" } else { ": " })
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines.sort();
    lines
}

fn delimited(rows: &[Row], delimiter: u8) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(HEADER).unwrap();
    rows.iter().for_each(|row| writer.write_record(row).unwrap());
    writer.into_inner().unwrap()
}

fn objects(rows: &[Row]) -> impl Iterator<Item = Value> {
    rows.iter().map(|row| HEADER.into_iter().zip(row.clone()).collect())
}

fn parquet(rows: &[Row]) -> Vec<u8> {
    let column = |at: usize| Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row[at]))) as ArrayRef;
    let batch = RecordBatch::try_from_iter((0..HEADER.len()).map(|at| (HEADER[at], column(at)))).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn testgrid(rows: &[Row]) -> Vec<u8> {
    let test = |cells: &[Row]| {
        let code = |row: &Row| json!({"pass": 1, "skip": 3, "fail": 12, "flake": 13})[&row[4]].clone();
        let spans =
            cells.chunk_by(|a, b| a[4] == b[4]).map(|same| json!({"count": same.len(), "value": code(&same[0])}));
        let messages = Vec::from_iter(cells.iter().map(|row| &row[5]));
        json!({"name": cells[0][3], "statuses": Vec::from_iter(spans), "messages": messages})
    };
    let (ids, times) = (Vec::from_iter((0..RUNS).map(|run| run.to_string())), [1_704_103_200_000_i64; RUNS]);
    let tests = Vec::from_iter(rows.chunks(RUNS).map(test));
    json!({"query": "logs/e2e", "changelists": ids, "timestamps": times, "tests": tests}).to_string().into()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn xz(bytes: &[u8]) -> Vec<u8> {
    liblzma::encode_all(bytes, 0).unwrap()
}

fn tar(bytes: &[u8]) -> Vec<u8> {
    let (mut builder, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(bytes.len() as u64);
    builder.append_data(&mut header, "member", bytes).unwrap();
    builder.into_inner().unwrap()
}

fn zip(bytes: &[u8]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    writer.start_file("member", zip::write::SimpleFileOptions::default()).unwrap();
    writer.write_all(bytes).unwrap();
    writer.finish().unwrap().into_inner()
}

fn mutant(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let inserts =
        ["\"", "\n", ",", "-", "null", "[", "}", "\\ud800", "\0", "é", "4294967295", "99999999999999999999", "e999"];
    let mut bytes = bytes.to_vec();
    let at = rng.usize(..bytes.len());
    let end = bytes.len().min(at + rng.usize(1..20));
    match rng.u8(..6) {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= 1 << rng.u8(..8),
        2 => bytes[at] = rng.u8(..),
        3 => bytes[at..end].fill([0, 0xff][rng.usize(..2)]),
        4 => drop(bytes.drain(at..end)),
        _ => drop(bytes.splice(at..at, inserts[rng.usize(..inserts.len())].bytes())),
    }
    bytes
}

/// What an ingest would keep of a file, and why it would refuse the rest.
fn ingest(bytes: &[u8]) -> (Vec<Batch>, Vec<String>) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let (mut batches, mut causes) = (Vec::new(), Vec::new());
    let mut visit = |found| {
        match found {
            Found::File { entry, .. } => match read_with(&mut Reader::default(), &entry) {
                Ok(read) => batches.extend(read),
                Err(cause) => causes.push(format!("{cause:#}")),
            },
            Found::Unreadable { cause, .. } => causes.push(format!("{cause:#}")),
            Found::Other => {}
        }
        Ok(())
    };
    walk(file.path(), Path::new(""), &mut visit).unwrap();
    (batches, causes)
}

/// `checksummed` says that the format can tell any damage, so a mutant gives the right results or none.
fn check(checksummed: bool, write: impl Fn(&mut Rng, &[Row]) -> Vec<u8>) {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let rows = rows(rng);
        let (bytes, expected) = (write(rng, &rows), expected(&rows));
        let (batches, causes) = ingest(&bytes);
        assert_eq!((lines(&batches), causes), (expected.clone(), vec![]), "seed {seed}");
        for _ in 0..MUTANTS {
            let found = lines(&ingest(&mutant(rng, &bytes)).0);
            assert!(!checksummed || found.is_empty() || found == expected, "seed {seed}: {found:?}");
        }
    }
}

#[test]
fn delimited_tables() {
    check(false, |rng, rows| delimited(rows, b",\t;|"[rng.usize(..4)]));
}

#[test]
fn json_tables() {
    check(false, |_, rows| objects(rows).flat_map(|object| format!("{object}\n").into_bytes()).collect());
    check(false, |_, rows| format!("{:#}", Value::from_iter(objects(rows))).into());
}

#[test]
fn parquet_tables() {
    check(false, |_, rows| parquet(rows));
}

#[test]
fn testgrid_tables() {
    check(false, |_, rows| testgrid(rows));
}

#[test]
fn archives() {
    check(true, |rng, rows| {
        let mut pack = |packers: &[Packer], bytes: Vec<u8>| packers[rng.usize(..packers.len())](&bytes);
        let inner = pack(&[<[u8]>::to_vec, tar, gzip, xz, zip], delimited(rows, b','));
        pack(&[gzip, xz, zip], inner)
    });
    check(false, |_, rows| tar(&delimited(rows, b',')));
}

#[test]
fn payloads() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let written: Vec<_> = (1..rng.u64(2..6)).map(|number| (Some(number), text(rng))).collect();
        let commits = Vec::from_iter(written.iter().map(|(number, title)| json!({"pullID": number, "subject": title})));
        let log = json!({"from": {"name": "4.13.0"}, "updatedImages": [{"name": "dns", "commits": commits}]});
        let json = json!({"name": "4.14.0-0.ci-2023-04-04-143533", "changeLogJson": log}).to_string();
        let changes = read(&json).remove(0).payloads.remove(0).changes.unwrap();
        assert_eq!(Vec::from_iter(changes.into_iter().map(|change| (change.number, change.title))), written);
        for _ in 0..MUTANTS {
            let (batches, causes) = ingest(&mutant(rng, json.as_bytes()));
            assert_eq!(batches.len() + causes.len(), 1, "seed {seed}");
        }
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let table = delimited(&rows(&mut Rng::with_seed(0)), b',');
    let zeros = gzip(&vec![0; 1 << 20]).repeat(4096);
    let mut overstated = zip(&table);
    let directory = overstated.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    overstated[directory + 24..][..4].copy_from_slice(&(3_u32 << 30).to_le_bytes());
    for (bytes, cause) in [
        (gzip(&zeros), "more than 500 times its size"),
        (zip(&zip(&zeros)), "more than 500 times its size"),
        (overstated, "more than 500 times its size"),
        ((0..5).fold(table.clone(), |bytes, _| zip(&bytes)), "nested more than 4 deep"),
        ((0..5).fold(table.clone(), |bytes, _| gzip(&bytes)), "more than 4 times over"),
        ([table.clone(), vec![b'\n'; 3 << 20]].concat(), "rows on end are empty"),
        ([table, vec![b','; 100_000]].concat(), "100000 cells at most"),
        (format!("{{\"changelists\": [], {}", "\"tests\": [{".repeat(1000)).into(), "recursion limit"),
    ] {
        let (batches, causes) = ingest(&bytes);
        assert!(batches.is_empty() && causes[0].contains(cause), "{cause:?} is not in {causes:?}");
    }
}
