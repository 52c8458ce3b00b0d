//! Tells from a header which table it is, and which column holds what.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::model::metric;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Job,
    RunId,
    StartedAt,
    Test,
    Status,
    Release,
    Payload,
    Duration,
    Message,
    Url,
    Pr,
    CreatedAt,
    Stream,
    Repo,
    Number,
    Title,
    Component,
    Author,
    MergedAt,
}

const FIELDS: usize = Field::MergedAt as usize + 1;

pub const DURATION: &str = "duration_s";

/// The required columns come first.
const RESULTS: [(Field, &str); 11] = [
    (Field::Job, "job"),
    (Field::RunId, "run_id"),
    (Field::StartedAt, "started_at"),
    (Field::Test, "test"),
    (Field::Status, "status"),
    (Field::Release, "release"),
    (Field::Payload, "payload"),
    (Field::Duration, DURATION),
    (Field::Message, "message"),
    (Field::Url, "url"),
    (Field::Pr, "pr"),
];

const CHANGES: [(Field, &str); 11] = [
    (Field::Payload, "payload"),
    (Field::CreatedAt, "created_at"),
    (Field::Stream, "stream"),
    (Field::Release, "release"),
    (Field::Repo, "repo"),
    (Field::Number, "number"),
    (Field::Title, "title"),
    (Field::Component, "component"),
    (Field::Url, "url"),
    (Field::Author, "author"),
    (Field::MergedAt, "merged_at"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Results,
    Changes,
}

impl Kind {
    /// The table that these columns belong to. A header that lacks a column or two still matches, so that the error can
    /// name what is missing.
    pub fn of(header: &[impl AsRef<str>]) -> Option<Kind> {
        let names: Vec<_> = header.iter().map(|name| squeeze(name.as_ref())).collect();
        let has = |name: &str| names.contains(&squeeze(name));
        let results = Kind::Results.required().iter().filter(|(_, name)| has(name)).count();
        if has("payload") && has("created_at") && !has("test") {
            Some(Kind::Changes)
        } else if results >= 4 || results == 3 && has("test") {
            Some(Kind::Results)
        } else {
            ((has("payload") || has("created_at") && has("stream")) && has("repo")).then_some(Kind::Changes)
        }
    }

    fn columns(self) -> &'static [(Field, &'static str)] {
        match self {
            Kind::Results => &RESULTS,
            Kind::Changes => &CHANGES,
        }
    }

    fn required(self) -> &'static [(Field, &'static str)] {
        match self {
            Kind::Results => &RESULTS[..5],
            Kind::Changes => &CHANGES[..2],
        }
    }
}

/// A column's name without its case, spaces and punctuation.
pub fn squeeze(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// With the `prefix` `variant`, `Network_Stack` in `variant_Network_Stack` or `Variant Network Stack`.
fn after(prefix: &str, column: &str) -> Option<String> {
    let (_, rest) = column.trim().split_at_checked(prefix.len()).filter(|it| it.0.eq_ignore_ascii_case(prefix))?;
    let words: Vec<_> = rest.strip_prefix(['_', ' ', '-', '.'])?.split_whitespace().collect();
    (!words.is_empty()).then(|| words.join("_"))
}

pub struct Layout {
    pub kind: Kind,
    names: Vec<String>,
    fields: [Option<usize>; FIELDS],
    /// Each dimension and its column.
    pub variants: Vec<(String, usize)>,
    /// Each metric and its column.
    pub metrics: Vec<(Arc<str>, usize)>,
}

impl Layout {
    pub fn new(kind: Kind, header: &[impl AsRef<str>]) -> Result<Layout> {
        let names: Vec<_> = header.iter().map(|name| name.as_ref().trim().to_owned()).collect();
        let mut layout =
            Layout { kind, names: Vec::new(), fields: [None; FIELDS], variants: Vec::new(), metrics: Vec::new() };
        for (column, name) in names.iter().enumerate() {
            let squeezed = squeeze(name);
            if let Some((field, known)) = kind.columns().iter().find(|(_, known)| squeeze(known) == squeezed) {
                ensure!(layout.fields[*field as usize].replace(column).is_none(), "there are two {known} columns");
            } else if let Some(dimension) =
                after("variant", name).map(|it| it.to_lowercase()).filter(|_| kind == Kind::Results)
            {
                ensure!(layout.variants.iter().all(|(known, _)| *known != dimension), "there are two {name} columns");
                layout.variants.push((dimension, column));
            } else if let Some(metric) = after("metric", name).filter(|_| kind == Kind::Results) {
                ensure!(layout.metrics.iter().all(|(known, _)| **known != metric), "there are two {name} columns");
                ensure!(
                    !metric.eq_ignore_ascii_case(metric::DURATION),
                    "column {name}: a test's time goes in {DURATION}"
                );
                layout.metrics.push((metric.into(), column));
            }
        }
        let missing = kind.required().iter().filter(|(field, _)| layout.column(*field).is_none());
        let missing: Vec<_> = missing.map(|(_, name)| *name).collect();
        ensure!(
            missing.is_empty(),
            "a table of {} needs a column {}; this one has {}",
            if kind == Kind::Results { "results" } else { "changes" },
            missing.join(" and a column "),
            names.join(", ")
        );
        Ok(Layout { names, ..layout })
    }

    pub fn column(&self, field: Field) -> Option<usize> {
        self.fields[field as usize]
    }

    pub fn name(&self, column: usize) -> &str {
        &self.names[column]
    }

    pub fn field(&self, column: usize) -> Option<Field> {
        self.kind.columns().iter().map(|&(field, _)| field).find(|&field| self.column(field) == Some(column))
    }

    /// Every column that means something.
    pub fn used(&self) -> impl Iterator<Item = usize> {
        self.without_metrics().chain(self.metrics.iter().map(|&(_, column)| column))
    }

    pub fn unused(&self) -> impl Iterator<Item = usize> {
        let used = BTreeSet::from_iter(self.used());
        (0..self.names.len()).filter(move |column| !used.contains(column))
    }

    fn without_metrics(&self) -> impl Iterator<Item = usize> {
        self.fields.iter().flatten().copied().chain(self.variants.iter().map(|&(_, column)| column))
    }

    /// The columns that describe a run rather than one result.
    pub fn run_columns(&self) -> impl Iterator<Item = usize> {
        let of_result = [Field::Test, Field::Status, Field::Duration, Field::Message].map(|field| self.column(field));
        self.without_metrics().filter(move |&column| !of_result.contains(&Some(column)))
    }
}

/// One row, whatever the file format. A missing value is empty text.
pub struct Row<'a> {
    pub layout: &'a Layout,
    pub cells: &'a dyn Fn(usize) -> Result<Cow<'a, str>>,
}

impl<'a> Row<'a> {
    pub fn cell(&self, column: usize) -> Result<Cow<'a, str>> {
        (self.cells)(column).with_context(|| self.place(column))
    }

    /// A field's text exactly as it is.
    pub fn exact(&self, field: Field) -> Result<Cow<'a, str>> {
        self.layout.column(field).map_or(Ok(Cow::Borrowed("")), |column| self.cell(column))
    }

    /// Parses a field's trimmed text. An error names the column.
    pub fn get<T>(&self, field: Field, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        parse(self.exact(field)?.trim()).with_context(|| self.place(self.layout.column(field).unwrap_or_default()))
    }

    pub fn metric(&self, column: usize) -> Result<Option<f64>> {
        super::values::metric(self.cell(column)?.trim()).with_context(|| self.place(column))
    }

    pub fn is_blank(&self) -> bool {
        self.layout.used().all(|column| (self.cells)(column).is_ok_and(|text| text.trim().is_empty()))
    }

    fn place(&self, column: usize) -> String {
        format!("column {}", self.layout.name(column))
    }
}
