//! The result of `onset payloads`.

use super::gate::{decision, records};
use crate::gate::{Cause, Effect, Streams, Verdict};
use crate::model::Payload;
use crate::render::{Column, Document, Render, Table, Text};

impl Render for Streams {
    fn document(&self) -> Document {
        let mut document = Document::default();
        for stream in &self.streams {
            let name = Some(&*stream.stream).filter(|name| !name.is_empty()).or(stream.release.as_deref());
            let newest = &stream.payloads[0].payload;
            document.heading(name.map_or(format!("{}s", Payload::title(newest)), String::from)).paragraph(
                match &stream.last_fit_to_ship {
                    Some(payload) => Text::from("Last fit to ship: ") + Text::good(payload),
                    None => Text::warning(format!("No {} is fit to ship.", Payload::noun(newest))),
                },
            );
            let phases = stream.payloads.iter().any(|verdict| verdict.phase.is_some());
            let titles = [Payload::title(newest), "Verdict"].into_iter().chain(phases.then_some("Controller"));
            let mut table = Table::new(titles.map(Column::fixed).chain([Column::caption("Why")]));
            for verdict in &stream.payloads {
                let phase = phases.then(|| verdict.phase.as_deref().unwrap_or("-").into());
                let cells = [Text::from(&*verdict.payload), decision(verdict.verdict)];
                table.row(cells.into_iter().chain(phase).chain([why(verdict).into()]));
            }
            document.table(table);
        }
        document
    }

    fn records(&self) -> Option<Table> {
        Some(records(self.streams.iter().flat_map(|stream| &stream.payloads)))
    }
}

/// The most serious reasons for a verdict, in a few words.
pub(super) fn why(verdict: &Verdict) -> String {
    let Some(gravest) = verdict.reasons.first().map(|reason| reason.effect) else { return String::new() };
    let mut parts: Vec<String> = vec![];
    for reason in verdict.reasons.iter().filter(|reason| reason.effect == gravest) {
        let part = match reason.cause {
            Cause::Incident => format!("incident {}", reason.incident.as_deref().unwrap_or_default()),
            Cause::WeakSign => "a weak sign".into(),
            Cause::OwnRuns => "its own runs".into(),
            Cause::MissingRuns => "missing results".into(),
            Cause::UnreadableReport => "an unreadable report".into(),
            Cause::NotShownFixed => "an earlier failure".into(),
            Cause::Dropped => "not on the branch".into(),
            Cause::Quarantine => "a quarantined test".into(),
            Cause::UnknownPayload => "unknown".into(),
        };
        if !parts.contains(&part) {
            parts.push(part);
        }
    }
    let lead = match gravest {
        Effect::Blocks | Effect::Holds => "",
        Effect::Warns => "warning: ",
        Effect::Notes => "free of ",
    };
    format!("{lead}{}", parts.join(", "))
}
