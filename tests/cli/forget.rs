//! `onset forget`, and the manifest that notices lost files.

use std::fs;

use serde_json::json;
use walkdir::WalkDir;

use crate::support::{Results, Scratch, assert_contains, hour};

fn lake() -> Scratch {
    let scratch = Scratch::new();
    let results = Results::default().series("unit", "pays", 6, &(".".repeat(40) + "FFFFFFFF"));
    scratch.ingest("results.csv", results.series("unti", "typo", 6, "FFF").csv());
    scratch
}

#[test]
fn runs_are_only_listed_without_yes_and_then_leave_a_sound_lake() {
    let scratch = lake();
    let id = scratch.json(&["detect"])["incidents"][0]["id"].clone();
    assert_contains(&scratch.ok(&["forget", "--job", "unti"]), "This would remove 3 runs. Add --yes");
    assert_eq!(scratch.runs().len(), 51);
    assert_eq!(scratch.json(&["forget", "--job", "unti", "--yes"])["runs"].as_array().unwrap().len(), 3);
    assert!(scratch.runs().len() == 48 && scratch.runs().iter().all(|stored| stored.run.job == "unit"));
    assert_eq!(scratch.json(&["detect"])["incidents"][0]["id"], id);
    scratch.ok(&["status"]);
    assert_contains(&scratch.ok(&["forget", "--job", "unti", "--yes"]), "Nothing in the lake matches.");
    assert_contains(&scratch.error(&["forget", "--yes"]), "--job");
}

#[test]
fn a_text_leaves_messages_names_links_titles_and_the_state() {
    let scratch = Scratch::new();
    let row = |run: usize| {
        let result = if run < 40 { "pass," } else { "fail,sent swordfish" };
        format!("unit,{run},{},https://ci.example/swordfish/{run},pays with swordfish,{result}\n", hour(run * 6))
    };
    let rows: String = (0..48).map(row).collect();
    scratch.ingest("results.csv", format!("job,run_id,started_at,url,test,status,message\n{rows}"));
    scratch
        .ingest("changes.csv", format!("payload,created_at,repo,number,title\np,{},a/b,1,Use swordfish\n", hour(238)));
    let id = scratch.json(&["detect"])["incidents"][0]["id"].clone();
    let found = json!({"messages": 8, "others": 97});
    assert_eq!(scratch.json(&["forget", "--text", "swordfish"])["text"], found);
    assert_eq!(scratch.json(&["forget", "--text", "swordfish", "--yes"])["text"], found);
    assert_eq!(scratch.json(&["forget", "--text", "swordfish"])["text"], json!({"messages": 0, "others": 0}));
    scratch.ok(&["ingest", "results.csv", "changes.csv"]);
    assert_eq!(scratch.json(&["forget", "--text", "swordfish"])["text"], json!({"messages": 0, "others": 0}));
    for file in WalkDir::new(scratch.path("onset-lake/state")).into_iter().flatten().filter(|it| it.path().is_file()) {
        assert!(!String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains("swordfish"), "{file:?}");
    }
    let listing = scratch.json(&["detect"]);
    assert_eq!(
        [&listing["incidents"][0]["id"], &listing["incidents"][0]["tests"][0]["name"]],
        [&id, &json!("pays with [masked]")]
    );
    assert!(!listing.to_string().contains("swordfish"));
}

#[test]
fn a_lost_day_is_an_error_until_it_is_given_up() {
    let scratch = lake();
    for table in ["results", "runs", "failures"] {
        fs::remove_dir_all(scratch.path(&format!("onset-lake/{table}/day=2024-01-12"))).unwrap();
    }
    for command in [&["detect"][..], &["gate", "any"], &["forget", "--job", "unti", "--yes"]] {
        assert_contains(&scratch.error(command), "day=2024-01-12");
    }
    assert_eq!(scratch.run(&["status", "--format", "json"]).exits(2).json()["sound"], false);
    assert_eq!(scratch.json(&["forget", "--missing", "--yes"])["files"].as_array().unwrap().len(), 3);
    scratch.ok(&["status"]);
    assert_eq!(scratch.runs().len(), 47);

    fs::remove_file(scratch.path("onset-lake/manifest.json")).unwrap();
    assert_contains(&scratch.error(&["detect"]), "manifest.json is missing");
    assert_contains(&scratch.error(&["ingest", "results.csv"]), "manifest.json is missing");
    scratch.ok(&["forget", "--missing", "--yes"]);
    scratch.ok(&["ingest", "results.csv"]);
    assert_eq!(scratch.runs().len(), 51);
}
