//! Tells a file's format from its content.

use std::fmt;
use std::io::{BufReader, Read};

use anyhow::{Result, bail, ensure};
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::table::delimited::Dialect;
use super::table::{self, Kind};
use super::{Entry, report, text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    TestGrid,
    /// A release controller's details of one payload.
    Release,
    Delimited(Dialect),
    JsonLines,
    JsonArray,
    Parquet,
    /// Read by [`report::Dialect::read`], since the caller has to supply the run.
    Report(report::Dialect),
}

/// `None` for an intact file that is not an input. The file's name is used only to tell such a file from a damaged
/// input.
pub fn sniff(entry: &Entry) -> Result<Option<Format>> {
    if entry.head(4)? == b"PAR1" {
        return Ok(table::parquet::is_table(entry)?.then_some(Format::Parquet));
    }
    let head = text::head(entry)?;
    let extension = entry.extension();
    if let Some(dialect) = report::Dialect::of(&head, &extension) {
        return Ok(Some(Format::Report(dialect)));
    }
    let named_json = matches!(extension.as_str(), "json" | "jsonl" | "ndjson");

    let mut not_json = None;
    if head.trim_start().starts_with(['{', '[']) || named_json {
        let array = head.trim_start().starts_with('[');
        if let Ok(Some(format)) = json(table::json::without_nan(&head).as_bytes(), array)? {
            return Ok(Some(format));
        }
        // The keys that identify the format may lie beyond the head.
        match json(text::open(entry)?, array)? {
            Ok(Some(format)) => return Ok(Some(format)),
            Ok(None) => return Ok(entry.verify().map(|()| None)?),
            Err(error) => not_json = Some(error),
        }
    }
    // Documentation may quote a table's header, but is not a table.
    if let Some(dialect) = Dialect::of(&head).filter(|_| !matches!(extension.as_str(), "md" | "rst" | "html")) {
        return Ok(Some(Format::Delimited(dialect)));
    }

    entry.verify()?;
    let named_binary = matches!(extension.as_str(), "parquet" | "gz" | "tgz" | "xz" | "txz" | "tar" | "zip");
    if named_json || named_binary || matches!(extension.as_str(), "csv" | "tsv") {
        ensure!(!head.trim().is_empty(), "it is empty");
    }
    ensure!(!named_binary, "it is damaged: it does not begin as a .{extension} file does");
    match not_json {
        Some(error) if named_json => Err(text::json_error(error)),
        _ => Ok(None),
    }
}

/// Reads the keys of the first object until they identify the format. The inner error means that the text is not JSON.
fn json(text: impl Read, array: bool) -> Result<serde_json::Result<Option<Format>>> {
    let mut keys = Vec::new();
    let mut parser = serde_json::Deserializer::from_reader(BufReader::new(text));
    let outcome = parser.deserialize_any(FirstKeys(&mut keys));
    let has = |key: &str| keys.iter().any(|known| known == key);
    Ok(match outcome {
        Err(error) if error.is_io() => bail!(text::json_error(error)),
        _ if !array && document_format(&keys).is_some() => Ok(document_format(&keys)),
        _ if Kind::of(&keys).is_some() => Ok(Some(if array { Format::JsonArray } else { Format::JsonLines })),
        Ok(()) if !array && has("name") && has("phase") => Ok(Some(Format::Release)),
        Err(error) if !error.is_data() => Err(error),
        _ => Ok(None),
    })
}

fn document_format(keys: &[String]) -> Option<Format> {
    keys.iter().find_map(|key| match key.as_str() {
        "test-group-name" | "changelists" | "build-ids" => Some(Format::TestGrid),
        "changeLog" | "changeLogJson" => Some(Format::Release),
        _ => None,
    })
}

/// Collects the keys of an object, or of the first object in an array. Stops, with an error, when it has seen enough.
struct FirstKeys<'a>(&'a mut Vec<String>);

impl<'de> Visitor<'de> for FirstKeys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let telling = document_format(std::slice::from_ref(&key)).is_some();
            self.0.push(key);
            if telling {
                return Err(A::Error::custom("known"));
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let Some(first) = items.next_element::<std::collections::BTreeMap<String, IgnoredAny>>()? {
            self.0.extend(first.into_keys());
        }
        Err(A::Error::custom("known"))
    }
}
