//! Read-only SQL over a snapshot, in a DuckDB that can reach nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use chrono::{NaiveDateTime, SecondsFormat};
use duckdb::{Connection, appender_params_from_iter};
use serde_json::{Number, Value};
use tempfile::TempDir;

use crate::config::Config;
use crate::facts::test_name::Naming;
use crate::lake::Snapshot;
use crate::model::{Run, UNKNOWN};

/// A view of the lake's table of the same name.
struct View {
    name: &'static str,
    /// Each column's name and type. Times have no zone and are UTC: without ICU, DuckDB cannot calculate with zones.
    columns: &'static str,
    /// What follows `SELECT * FROM stored`.
    rest: &'static str,
}

const WITH_DERIVED: &str = "JOIN onset.derived USING (job, run_id)";

const VIEWS: [View; 5] = [
    View {
        name: "results",
        columns: "job TEXT, run_id TEXT, started_at TIMESTAMP, test TEXT, status TEXT, duration_s DOUBLE, \
                  message TEXT, signature TEXT, payload TEXT, url TEXT, pr TEXT, state TEXT, file TEXT, \
                  cases BIGINT, failed_cases BIGINT, informing BOOLEAN",
        rest: WITH_DERIVED,
    },
    View {
        name: "runs",
        columns: "job TEXT, run_id TEXT, started_at TIMESTAMP, payload TEXT, url TEXT, pr TEXT, state TEXT, \
                  passes BIGINT, failures BIGINT, flakes BIGINT, skips BIGINT, start_is_guess BOOLEAN, \
                  exit_code BIGINT, failure TEXT, unread TEXT, attempt BIGINT, length_s DOUBLE",
        rest: WITH_DERIVED,
    },
    View {
        name: "metrics",
        columns: "job TEXT, run_id TEXT, test TEXT, metric TEXT, value DOUBLE",
        rest: "JOIN (SELECT job, run_id, started_at, payload, pr, state FROM runs) USING (job, run_id) \
               JOIN onset.derived USING (job, run_id)",
    },
    View {
        name: "payloads",
        columns: "payload TEXT, created_at TIMESTAMP, stream TEXT, release TEXT, phase TEXT, base TEXT, \
                  has_changelog BOOLEAN",
        rest: "",
    },
    View {
        name: "changes",
        columns: "payload TEXT, created_at TIMESTAMP, stream TEXT, release TEXT, kind TEXT, repo TEXT, number BIGINT, \
                  title TEXT, url TEXT, component TEXT, author TEXT, merged_at TIMESTAMP, commit TEXT, \
                  old_version TEXT, new_version TEXT, repeated BOOLEAN",
        rest: "WHERE NOT repeated",
    },
];

/// The names of a query's columns, and its rows.
pub type Rows = (Vec<String>, Vec<Vec<Value>>);

/// Runs one `SELECT` over the views.
pub fn query(snapshot: &Snapshot, config: &Config, sql: &str) -> Result<Rows> {
    let spill = TempDir::new().context("cannot make a temporary folder for the query")?;
    let connection = open(snapshot, config, spill.path())?;
    // `query` refuses all but a single SELECT, and as a literal the text cannot add a statement of its own.
    let source = format!("query({})", literal(sql));
    let described = texts(&connection, &format!("DESCRIBE SELECT * FROM {source}"), 2).map_err(|error| {
        if snapshot.is_summary() && error.to_string().contains("name results does not exist") {
            anyhow!("this lake is a summary, which has no results; query runs, or the results that it was built from")
        } else {
            error
        }
    })?;
    let part = |index: usize| described.iter().map(|row| row[index].clone().unwrap_or_default()).collect::<Vec<_>>();
    let (names, types) = (part(0), part(1));
    // Values are fetched as text, since DuckDB can convert every type to that.
    let rows = texts(&connection, &format!("SELECT CAST(COLUMNS(*) AS TEXT) FROM {source}"), names.len())?;
    let typed = |row: Vec<Option<String>>| {
        row.into_iter().zip(&types).map(|(text, kind)| text.map_or(Value::Null, |text| value(text, kind))).collect()
    };
    Ok((names, rows.into_iter().map(typed).collect()))
}

fn open(snapshot: &Snapshot, config: &Config, spill: &Path) -> Result<Connection> {
    let settings = duckdb::Config::default().enable_autoload_extension(false)?;
    let connection = Connection::open_in_memory_with_flags(settings).context("cannot start DuckDB")?;
    // A DuckDB with ICU starts in the machine's zone. One without is always in UTC, and has no such setting.
    if !texts(&connection, "SELECT name FROM duckdb_settings() WHERE name = 'TimeZone'", 1)?.is_empty() {
        connection.execute_batch("SET TimeZone = 'UTC'")?;
    }
    derive(&connection, snapshot, config)?;
    let any_renames = list_renames(&connection, &*super::naming(snapshot, config)?)?;
    let mut readable = Vec::new();
    let mut script = String::new();
    // An empty view would give a wrong answer with no warning.
    for view in VIEWS.iter().filter(|view| view.name != "results" || !snapshot.is_summary()) {
        let files = snapshot.local_files(view.name)?;
        script += &view.definition(&files, any_renames && ["results", "metrics"].contains(&view.name));
        readable.extend(files);
    }
    let fence = format!(
        "SET temp_directory = {}; SET allowed_paths = {}; SET enable_external_access = false; \
         SET lock_configuration = true;",
        literal(&spill.to_string_lossy()),
        path_list(&readable)
    );
    connection.execute_batch(&(fence + &script)).map_err(plain).context("cannot open the lake for SQL")?;
    Ok(connection)
}

/// Makes the table of what the variant rules say about each run.
fn derive(connection: &Connection, snapshot: &Snapshot, config: &Config) -> Result<()> {
    let runs = snapshot.runs()?;
    let classify = |run: &Run| config.classify(&run.job, run.release.as_deref(), &run.variants);
    let mut classes = BTreeMap::new();
    for run in runs.iter().map(|stored| &stored.run) {
        classes.entry((&run.job, &run.release, &run.variants)).or_insert_with(|| classify(run));
    }
    // A nameless job has every dimension of the rules, so an empty lake has those columns too.
    let nameless = classify(&Run::default());
    let dimensions: BTreeSet<&String> = classes.values().chain([&nameless]).flat_map(|class| class.1.keys()).collect();
    let columns: String =
        dimensions.iter().map(|name| format!(", {} TEXT", quoted(&format!("variant_{name}")))).collect();
    connection.execute_batch(&format!(
        "CREATE SCHEMA onset; CREATE TABLE onset.derived (job TEXT, run_id TEXT, release TEXT{columns})"
    ))?;
    let mut appender = connection.appender_to_db("derived", "onset")?;
    for run in runs.iter().map(|stored| &stored.run) {
        let (release, variants) = &classes[&(&run.job, &run.release, &run.variants)];
        let values = dimensions.iter().map(|&name| Some(variants.get(name).map_or(UNKNOWN, String::as_str)));
        let row = [Some(run.job.as_str()), Some(run.id.as_str()), release.as_deref()].into_iter().chain(values);
        appender.append_row(appender_params_from_iter(row))?;
    }
    Ok(appender.flush()?)
}

/// Makes the table of the tests' former names, and says whether there are any.
fn list_renames(connection: &Connection, naming: &Naming) -> Result<bool> {
    connection.execute_batch("CREATE TABLE onset.renames (former TEXT, present TEXT)")?;
    let mut appender = connection.appender_to_db("renames", "onset")?;
    for (former, present) in naming.former_names() {
        appender.append_row(appender_params_from_iter([former, present]))?;
    }
    appender.flush()?;
    Ok(naming.former_names().next().is_some())
}

impl View {
    /// Renaming stops DuckDB from pushing a filter on `test` down to the files, so it is done only where it is needed.
    fn definition(&self, files: &[PathBuf], rename: bool) -> String {
        let columns = || self.columns.split(", ").filter_map(|column| column.split_once(' '));
        let list = |item: fn(&str, &str) -> String| {
            columns().map(|(name, kind)| item(&quoted(name), kind)).collect::<Vec<_>>().join(", ")
        };
        // This gives a column of nulls where the files lack one, as those of format 1 and of other engines may.
        let mut source = format!("SELECT {} WHERE false", list(|name, _| format!("NULL AS {name}")));
        if !files.is_empty() {
            source += &format!(" UNION ALL BY NAME FROM read_parquet({}, hive_partitioning = false)", path_list(files));
        }
        let casts = list(|name, kind| format!("CAST({name} AS {kind}) AS {name}"));
        let mut stored = format!("SELECT {casts} FROM ({source})");
        if rename {
            stored = format!(
                "SELECT raw.* REPLACE (coalesce(present, test) AS test) \
                 FROM ({stored}) AS raw LEFT JOIN onset.renames ON test = former"
            );
        }
        format!("CREATE VIEW {} AS SELECT * FROM ({stored}) {};", self.name, self.rest)
    }
}

/// The first `width` columns of a statement's rows, which must be text.
fn texts(connection: &Connection, sql: &str, width: usize) -> Result<Vec<Vec<Option<String>>>> {
    let mut statement = connection.prepare(sql).map_err(plain)?;
    let rows = statement.query_map([], |row| (0..width).map(|index| row.get::<_, Option<String>>(index)).collect());
    rows.map_err(plain)?.map(|row| row.map_err(plain)).collect()
}

/// DuckDB's message, without its excerpt of the statement that wraps the user's.
fn plain(error: duckdb::Error) -> anyhow::Error {
    let message = error.to_string();
    anyhow!("{}", message.split("\nLINE ").next().unwrap_or_default().trim())
}

/// DuckDB's text for a value of type `kind`, as the JSON value that holds it without loss.
fn value(text: String, kind: &str) -> Value {
    let time = |text| NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f").ok();
    let float = || text.parse().ok().and_then(Number::from_f64).map(Value::Number);
    let converted = match kind {
        "BOOLEAN" => Some(Value::Bool(text == "true")),
        "FLOAT" | "DOUBLE" => float(),
        _ if kind.ends_with(']') => None,
        _ if kind.starts_with("DECIMAL") => float().filter(|_| text.trim_matches(['-', '0']).len() <= 16),
        _ if kind.ends_with("INT") || kind.ends_with("INTEGER") => {
            text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<u64>().map(Value::from)).ok()
        }
        _ if kind.starts_with("TIMESTAMP") => time(text.strip_suffix("+00").unwrap_or(&text))
            .map(|time| time.and_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true).into()),
        _ => None,
    };
    converted.unwrap_or(Value::String(text))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn path_list(paths: &[PathBuf]) -> String {
    format!("[{}]", paths.iter().map(|path| literal(&path.to_string_lossy())).collect::<Vec<_>>().join(", "))
}
