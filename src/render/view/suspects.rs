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
        let notes = self.notes.iter().map(|note| ("Note", Text::warning(note)));
        document.fields([("Where", Text::from(&self.place))].into_iter().chain(ask).chain(began).chain(notes));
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
        let mut table =
            Table::new("rank,kind,change,title,cleared,url,payloads,reasons,owners".split(',').map(Column::fixed));
        for (suspect, rank) in self.suspects.iter().zip(1_usize..) {
            table.row([
                rank.to_string(),
                format!("{:?}", suspect.change.kind).to_lowercase(),
                suspect.change.label(),
                title(suspect),
                suspect.cleared.to_string(),
                suspect.change.url.clone().unwrap_or_default(),
                suspect.payloads.join(" "),
                suspect.reasons.join("; "),
                suspect.owners.join(" "),
            ]);
        }
        Some(table)
    }
}

/// Adds the first `limit` suspects with their main reasons, and a count of the rest.
pub(super) fn summarise(incident: &Incident, limit: usize, document: &mut Document) {
    let (shown, hidden) = incident.suspects.split_at(limit.min(incident.suspects.len()));
    let mut table = Table::new([Column::fixed("Suspect"), Column::prose("Title"), Column::prose("Why")]);
    for suspect in shown {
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
    document.table(table);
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
