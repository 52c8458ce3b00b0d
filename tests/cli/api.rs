//! The library's API, against the binary.

use onset::Lake;
use serde_json::Value;

use crate::detect::runs;
use crate::support::{Scratch, assert_contains, hour};

/// Compares as text, so that the order of the keys and every digit of a number count.
#[track_caller]
fn assert_prints(scratch: &Scratch, args: &[&str], exit: i32, value: &Value) {
    let printed = scratch.run(&[args, &["--format", "json"]].concat()).exits(exit).stdout;
    assert_eq!(format!("{value:#}\n"), printed);
}

#[test]
fn the_library_answers_as_the_commands_do() {
    let (by_command, by_call) = (Scratch::new(), Scratch::new());
    let outcomes = runs(&[(60, "."), (8, "F")]);
    let row = |(run, outcome)| {
        let status = if outcome == 'F' { "fail" } else { "pass" };
        format!("unit,{run},{},adds,{status},p{run}\n", hour(run * 12))
    };
    let rows: String = outcomes.chars().enumerate().map(row).collect();
    let table = by_call.write("results.csv", format!("job,run_id,started_at,test,status,payload\n{rows}"));
    let (table, then) = (table.to_str().unwrap(), hour(66 * 12));

    let lake = Lake::open(by_call.path("lake")).unwrap().as_of(&then).unwrap();
    assert_prints(&by_command, &["ingest", table], 0, &lake.ingest([table]).unwrap());
    let found = lake.detect().unwrap();
    assert_eq!(found["incidents"][0]["state"], "open");
    assert_prints(&by_command, &["detect", "--as-of", &then], 0, &found);
    assert_prints(&by_command, &["gate", "p65", "--as-of", &then], 1, &lake.gate("p65").unwrap());

    let renamed = lake.with_config(by_call.write("onset.toml", "renames.adds = 'sums'")).unwrap();
    assert_eq!(renamed.detect().unwrap()["incidents"][0]["tests"][0]["name"], "sums");
    assert_contains(&Lake::open(by_call.path("")).err().unwrap().to_string(), "is not a lake");
}

/// Durations are held in 32 bits, and would gain digits if one reached a result as it is.
#[test]
fn the_library_gives_the_numbers_of_a_slowdown_as_the_command_prints_them() {
    let scratch = Scratch::new();
    let mut table = String::from("job,run_id,started_at,test,status,duration_s\n");
    for run in 0..80 {
        let seconds = if run < 60 { 10 } else { 100 };
        table += &format!("unit,{run},{},adds,pass,{seconds}.{}5\n", hour(run * 6), run % 7);
    }
    scratch.ingest("results.csv", table);
    let then = hour(80 * 6);

    let found = Lake::open(scratch.path("onset-lake")).unwrap().as_of(&then).unwrap().detect().unwrap();
    assert_eq!(found["incidents"][0]["kind"], "duration");
    assert_prints(&scratch, &["detect", "--as-of", &then], 0, &found);
}
