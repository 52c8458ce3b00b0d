//! The library's API, against the binary.

use onset::Lake;

use crate::detect::runs;
use crate::support::{Scratch, assert_contains, hour};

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
    assert_eq!(lake.ingest([table]).unwrap(), by_command.json(&["ingest", table]));
    let found = lake.detect().unwrap();
    assert_eq!(found["incidents"][0]["state"], "open");
    assert_eq!(found, by_command.json(&["detect", "--as-of", &then]));
    let verdict = by_command.run(&["gate", "p65", "--as-of", &then, "--format", "json"]).exits(1).json();
    assert_eq!(lake.gate("p65").unwrap(), verdict);

    let renamed = lake.with_config(by_call.write("onset.toml", "renames.adds = 'sums'")).unwrap();
    assert_eq!(renamed.detect().unwrap()["incidents"][0]["tests"][0]["name"], "sums");
    assert_contains(&Lake::open(by_call.path("")).err().unwrap().to_string(), "is not a lake");
}
