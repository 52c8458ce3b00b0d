//! `onset schema`: the JSON Schema of what each command prints with `--format json`.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::{Exit, output};
use crate::model::words;
use crate::render::{Render, Versioned};
use crate::{analysis, backtest, gate, ingest, suspects};

type Shape = fn(&mut SchemaGenerator) -> Schema;

/// Commands that print the same JSON, and the shapes that it can take.
pub struct Contract(&'static [&'static str], &'static [Shape]);

pub const CONTRACTS: &[Contract] = &[
    Contract(&["backtest"], &[shape::<backtest::Backtest>]),
    Contract(&["bisect"], &[shape::<analysis::bisect::Bisected>]),
    Contract(&["changes"], &[shape::<suspects::range::Range>]),
    Contract(&["detect"], &[shape::<analysis::Listing>, shape::<analysis::IncidentDetail>]),
    Contract(&["explain"], &[shape::<analysis::explain::Explanation>]),
    Contract(&["flakes"], &[shape::<analysis::flakes::Flakes>, shape::<analysis::quarantine::SetAside>]),
    Contract(&["forget"], &[shape::<analysis::forget::Forgotten>]),
    Contract(&["gate"], &[shape::<gate::Verdict>]),
    Contract(&["ingest", "pull"], &[shape::<ingest::Outcome>]),
    Contract(&["jobs"], &[shape::<analysis::jobs::Jobs>]),
    Contract(&["payloads"], &[shape::<gate::Streams>]),
    Contract(
        &["rates"],
        &[
            shape::<analysis::rates::Rates>,
            shape::<analysis::against::Comparison>,
            shape::<analysis::levels::MetricRates>,
        ],
    ),
    Contract(&["report", "run"], &[shape::<analysis::report::Report>]),
    Contract(&["search"], &[shape::<analysis::search::Search>]),
    Contract(&["sql"], &[shape::<analysis::sql::Answer>]),
    Contract(&["status"], &[shape::<analysis::status::Status>]),
    Contract(&["suspects"], &[shape::<analysis::suspects::Lineup>, shape::<analysis::payload_suspects::PayloadLineup>]),
    Contract(&["test"], &[shape::<analysis::test::Dossier>, shape::<analysis::test::Matches>]),
    Contract(&["triage"], &[shape::<analysis::triage::TriageList>]),
];

fn shape<T: Render>(generator: &mut SchemaGenerator) -> Schema {
    Versioned::<T>::json_schema(generator)
}

impl Contract {
    pub fn of(command: &str) -> Option<&'static Contract> {
        CONTRACTS.iter().find(|contract| contract.0.contains(&command))
    }

    /// Where the schema is shipped, from `docs/`.
    pub fn path(&self) -> String {
        format!("schema/{}.json", self.0[0])
    }

    pub fn schema(&self) -> String {
        document(&words::list(self.0.iter().map(|command| format!("onset {command}")), "and"), self.1)
    }
}

/// A self-contained schema that accepts any of the shapes.
fn document(title: &str, shapes: &[Shape]) -> String {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut root = Map::new();
    root.insert("$schema".into(), json!(generator.settings().meta_schema));
    root.insert("title".into(), format!("The JSON of {title}").into());
    let shapes = shapes.iter().map(|shape| {
        let mut shape = std::mem::take(shape(&mut generator).ensure_object());
        // The description is that of `Versioned`, a wrapper that does not appear in the JSON.
        shape.shift_remove("description");
        shape
    });
    match &mut shapes.collect::<Vec<_>>()[..] {
        [only] => root.append(only),
        several => root.extend([("anyOf".into(), json!(several))]),
    }
    root.insert("$defs".into(), generator.take_definitions(true).into());
    format!("{:#}\n", Value::from(root))
}

/// Print the JSON Schema of a command's `--format json`
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  onset schema gate
  onset schema > onset.schema.json")]
pub struct Args {
    /// The command [default: one schema that the JSON of every command fits]
    #[arg(value_parser = PossibleValuesParser::new(CONTRACTS.iter().flat_map(|contract| contract.0)))]
    command: Option<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    let schema = args.command.as_deref().and_then(Contract::of).map(Contract::schema).unwrap_or_else(|| {
        document("any onset command", &CONTRACTS.iter().flat_map(|contract| contract.1).copied().collect::<Vec<_>>())
    });
    output::write(&schema)?;
    Ok(Exit::Done)
}
