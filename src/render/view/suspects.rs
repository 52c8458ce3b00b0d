//! The result of `onset suspects`, and the suspects in an incident's summary.

use super::phrases::{chance, interval, owners};
use crate::analysis::suspects::Lineup;
use crate::model::{Incident, Payload, Suspect, words};
use crate::render::{Column, Document, Render, Table, Text};

impl Render for Lineup {
    fn document(&self) -> Document {
        let mut document = Document::default();
        document.heading(format!("Suspects for {}: {}", self.id, self.test));
        let ask = owners(&self.owners).map(|names| ("Ask", names.into()));
        let began = self.onset.map(|onset| ("Began", interval(onset).into()));
        let mut notes = self.notes.iter().map(Text::warning);
        let cause = self.outside_the_code.then(|| notes.next()).flatten().map(|why| ("Cause", why));
        let facts = cause.into_iter().chain([("Where", Text::from(&self.place))]).chain(ask).chain(began);
        document.fields(facts.chain(notes.map(|note| ("Note", note))));
        let mut payloads = Table::new([
            Column::fixed(self.payloads.first().map_or("", |it| Payload::title(&it.name))),
            Column::number("Chance that the cause came first in it"),
        ]);
        for payload in &self.payloads {
            payloads.row([Payload::short_name(&payload.name).to_owned(), chance(payload.probability)]);
        }
        document.table(payloads);
        for (suspect, rank) in self.suspects.iter().zip(1..) {
            document.subheading(Text::from(format!("{rank}. ")) + label(suspect) + format!(": {}", title(suspect)));
            document.bullets(suspect.reasons.iter().cloned().chain(whom_to_ask(suspect)));
        }
        document
    }

    fn records(&self) -> Option<Table> {
        let mut table = Table::new(COLUMNS.map(Column::fixed));
        self.suspects.iter().zip(1..).for_each(|(suspect, rank)| table.row(record(suspect, rank)));
        Some(table)
    }
}

pub(super) const COLUMNS: [&str; 9] =
    ["rank", "kind", "change", "title", "cleared", "url", "payloads", "reasons", "owners"];

/// A suspect's cells under [`COLUMNS`].
pub(super) fn record(suspect: &Suspect, rank: usize) -> [String; 9] {
    [
        rank.to_string(),
        format!("{:?}", suspect.change.kind).to_lowercase(),
        suspect.change.label(),
        title(suspect),
        suspect.cleared.to_string(),
        suspect.change.url.clone().unwrap_or_default(),
        suspect.payloads.join(" "),
        suspect.reasons.join("; "),
        suspect.owners.join(" "),
    ]
}

/// The first `limit` suspects with their main reasons.
pub(super) fn brief(suspects: &[Suspect], limit: usize) -> Table {
    let mut table = Table::new([Column::fixed("Suspect"), Column::prose("Title"), Column::prose("Why")]);
    for suspect in suspects.iter().take(limit) {
        let reasons = &suspect.reasons[..suspect.reasons.len().min(if suspect.cleared { 1 } else { 2 })];
        // The runs behind the timing are left to `onset suspects`.
        let brief = reasons.iter().filter_map(|reason| reason.split(": seen in ").next());
        let ask = whom_to_ask(suspect).filter(|_| !suspect.owners.is_empty());
        table.row([
            label(suspect),
            title(suspect).into(),
            Vec::from_iter(brief.chain(ask.as_deref())).join("; ").into(),
        ]);
    }
    table
}

/// Adds the first `limit` suspects, and a count of the rest.
pub(super) fn summarise(incident: &Incident, limit: usize, document: &mut Document) {
    let hidden = &incident.suspects[limit.min(incident.suspects.len())..];
    document.table(brief(&incident.suspects, limit));
    if !hidden.is_empty() {
        let cleared = hidden.iter().filter(|suspect| suspect.cleared).count();
        let cleared = if cleared > 0 { format!(", {cleared} cleared by a revert") } else { String::new() };
        let more = words::count(hidden.len(), "more change");
        document.paragraph(Text::dim(format!("… and {more}{cleared}: onset suspects {}", incident.id)));
    }
}

/// Its author, and the owners of what it changed.
fn whom_to_ask(suspect: &Suspect) -> Option<String> {
    let people = Vec::from_iter(suspect.change.author.clone().into_iter().chain(owners(&suspect.owners)));
    (!people.is_empty()).then(|| format!("ask {}", people.join(", or ")))
}

fn label(suspect: &Suspect) -> Text {
    Text::link(suspect.change.label(), suspect.change.url.as_deref())
}

fn title(suspect: &Suspect) -> String {
    match &suspect.subpackages[..] {
        [] => suspect.change.title.clone(),
        names => format!("{}, with {}", suspect.change.title, words::list(names, "and")),
    }
}
