//! Tables as JSON objects, one to a line or all in an array.

use std::borrow::Cow;
use std::fmt;
use std::io::BufRead;

use anyhow::{Context, Result, anyhow, bail};
use once_cell::sync::Lazy;
use regex::{Captures, Regex};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Rows;
use super::layout::{Kind, Layout, Row};
use crate::source::{Emit, text};

/// How many lines a pretty-printed object may take.
const MAX_OBJECT_LINES: usize = 1000;
/// An object is parsed again after each of its lines. This bounds that work, so a large object may span fewer lines.
const MAX_PARSED: usize = 16 * text::MAX_ROW;

pub fn read_lines(mut text: impl BufRead, emit: Emit) -> Result<Vec<String>> {
    let mut table = Table::new(emit);
    let (mut pending, mut first, mut lines) = (String::new(), 1, 0);
    loop {
        let more = text::append_line(&mut text, b'\n', &mut pending).with_context(|| format!("row {first}"))?;
        lines += 1;
        let may_go_on = more && lines - first < MAX_OBJECT_LINES && (lines - first) * pending.len() < MAX_PARSED;
        let json = without_nan(pending.trim_start_matches('\u{feff}'));
        match serde_json::Deserializer::from_str(&json).into_iter().collect::<Result<Vec<Object>, _>>() {
            Ok(objects) if objects.is_empty() => table.add(&Object::default(), first)?,
            Ok(objects) => objects.iter().try_for_each(|object| table.add(object, first))?,
            Err(error) if error.is_eof() && may_go_on => continue,
            Err(error) => {
                // The parser counts lines from the start of the row.
                let cause = format!("{:#}", text::json_error(error));
                bail!("row {first}: {}", cause.split(" at line ").next().unwrap_or_default());
            }
        }
        if !more {
            return table.finish();
        }
        pending.clear();
        first = lines + 1;
    }
}

pub fn read_array(json: &str, emit: Emit) -> Result<Vec<String>> {
    let mut table = Table::new(emit);
    let json = without_nan(json);
    let items: Vec<&RawValue> = serde_json::from_str(&json).map_err(text::json_error)?;
    for (item, number) in items.into_iter().zip(1..) {
        let object = serde_json::from_str(item.get()).map_err(|_| anyhow!("row {number}: it is not an object"))?;
        table.add(&object, number)?;
    }
    table.finish()
}

/// Python writes a missing number as a bare `NaN`, which is not JSON.
pub fn without_nan(json: &str) -> Cow<'_, str> {
    static STRING_OR_NAN: Lazy<Regex> =
        Lazy::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*")|NaN"#).expect("a valid pattern"));
    if !json.contains("NaN") {
        return Cow::Borrowed(json);
    }
    STRING_OR_NAN.replace_all(json, |found: &Captures| found.get(1).map_or("null", |text| text.as_str()).to_owned())
}

struct Table<'a> {
    /// The first row decides which table it is.
    rows: Rows<'a>,
    /// The last row's keys, and what they mean.
    layout: Option<(Vec<String>, Layout)>,
}

impl<'a> Table<'a> {
    fn new(emit: Emit<'a>) -> Table<'a> {
        Table { rows: Rows::new(Kind::Results, emit), layout: None }
    }

    fn add(&mut self, object: &Object, number: usize) -> Result<()> {
        let place = || format!("row {number}");
        if object.keys.is_empty() {
            return self.rows.add_empty().with_context(place);
        }
        let (_, layout) = match &mut self.layout {
            Some(known) if known.0 == object.keys => known,
            stale => {
                if stale.is_none() {
                    self.rows.kind = Kind::of(&object.keys).unwrap_or(Kind::Results);
                }
                let layout = Layout::new(self.rows.kind, &object.keys).with_context(place)?;
                stale.insert((object.keys.iter().map(|key| key.to_string()).collect(), layout))
            }
        };
        self.rows.add(&Row { layout, cells: &|column| cell(object.values[column]) }).with_context(place)
    }

    fn finish(self) -> Result<Vec<String>> {
        self.rows.finish()
    }
}

/// A number stays as it was written: `4.10` is not `4.1`, and a 19-digit id does not fit a float.
fn cell(value: &RawValue) -> Result<Cow<'_, str>> {
    let json = value.get();
    Ok(match json.as_bytes().first() {
        Some(b'"') if !json.contains('\\') => Cow::Borrowed(&json[1..json.len() - 1]),
        Some(b'"') => serde_json::Deserializer::from_str(json).deserialize_bytes(TextVisitor)?,
        Some(b'n') => Cow::Borrowed(""),
        Some(b'[' | b'{') => bail!("it holds a list or an object, not one value"),
        _ => Cow::Borrowed(json),
    })
}

#[derive(Default)]
struct Object<'a> {
    keys: Vec<Cow<'a, str>>,
    values: Vec<&'a RawValue>,
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Object<'de>, D::Error> {
        deserializer.deserialize_map(Object::default())
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Object<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Object<'de>, A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.keys.push(cell(key).map_err(serde::de::Error::custom)?);
            self.values.push(value);
        }
        Ok(self)
    }
}

/// Reads a string even if it was cut in the middle of a surrogate pair, as shortened messages are.
struct TextVisitor;

impl Visitor<'_> for TextVisitor {
    type Value = Cow<'static, str>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Cow<'static, str>, E> {
        Ok(Cow::Owned(String::from_utf8_lossy(bytes).into_owned()))
    }
}
