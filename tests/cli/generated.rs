//! The generated files of `docs/`, and `onset schema`. `INSTA_UPDATE=always` rewrites the files.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use crate::snapshots::{QUESTIONS, answer, lake};
use crate::support::{Scratch, assert_contains};

#[test]
fn the_generated_docs_are_up_to_date() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let generated = onset::internals::generated_docs();
    for (path, content) in &generated {
        if env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
            fs::write(docs.join(path), content).unwrap();
        }
        let current = fs::read_to_string(docs.join(path)).is_ok_and(|shipped| shipped == *content);
        assert!(current, "docs/{path} is out of date; run the tests with INSTA_UPDATE=always");
    }
    for file in fs::read_dir(docs.join("schema")).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(generated.iter().any(|(path, _)| file.ends_with(path)), "{} is of no command", file.display());
    }
}

fn keys(object: &Value) -> BTreeSet<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

/// Whether one of the schema's shapes knows all keys of the result, and requires no others.
fn has_the_keys_of(schema: &Value, result: &Value) -> bool {
    match schema["anyOf"].as_array().filter(|_| schema["properties"].is_null()) {
        Some(shapes) => shapes.iter().any(|shape| has_the_keys_of(shape, result)),
        None => {
            let mut required = schema["required"].as_array().unwrap().iter().map(|key| key.as_str().unwrap());
            keys(result).is_subset(&keys(&schema["properties"])) && required.all(|key| result.get(key).is_some())
        }
    }
}

#[test]
fn each_command_prints_the_keys_that_its_schema_names() {
    let scratch = lake();
    let schema = |args: &[&str]| serde_json::from_str::<Value>(&scratch.ok(args)).unwrap();
    let any = schema(&["schema"]);
    for (name, args) in QUESTIONS {
        let result = answer(&scratch, args, "json", 80).json();
        assert!(has_the_keys_of(&schema(&["schema", args[0]]), &result), "{name}: {:?}", keys(&result));
        assert!(has_the_keys_of(&any, &result), "{name}");
    }
    assert_contains(&scratch.error(&["schema", "init"]), "possible values");
}

#[test]
fn every_command_that_prints_json_has_a_schema_and_a_snapshot() {
    let scratch = Scratch::new();
    let help = scratch.ok(&["--help"]);
    let listed = help.lines().skip_while(|line| *line != "For everyone:").take_while(|line| *line != "Options:");
    let commands = listed
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name));
    let printing: Vec<_> = commands.filter(|name| scratch.ok(&[name, "--help"]).contains("--format <")).collect();
    assert!(printing.contains(&"detect"), "{help}");
    for name in printing {
        scratch.ok(&["schema", name]);
        // The default build cannot run SQL.
        assert!(name == "sql" || QUESTIONS.iter().any(|(_, args)| args[0] == name), "{name} has no snapshot");
    }
}
