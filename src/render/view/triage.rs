//! Triage in words: beside an incident, and as the result of `onset triage`.

use super::phrases::state;
use crate::analysis::triage::TriageList;
use crate::model::{Fix, FixState, Incident, Payload, Triage, Waiver, WaiverState, words};
use crate::render::{Column, Document, Render, Table, Text};

impl Render for TriageList {
    fn document(&self) -> Document {
        let mut document = Document::default();
        if self.incidents.is_empty()
            && self.unmatched.is_empty()
            && self.accepted.is_empty()
            && self.quarantined.is_empty()
        {
            document.paragraph(format!(
                "{} has nothing to show. `onset triage --help` says how to add a record.",
                self.file
            ));
        } else {
            document.paragraph(format!("Triage in {}, as of {} UTC.", self.file, self.as_of));
        }
        for each in &self.incidents {
            document.heading(Text::from(format!("{} ", each.id)) + state(each.state) + format!(": {}", each.test));
            document.fields(fields(&each.triage));
        }
        super::quarantine::list(&self.quarantined, &mut document);
        if !self.accepted.is_empty() {
            document.heading("Missing tests and jobs that are gone on purpose").bullets(self.accepted.iter().map(
                |each| {
                    let note = each.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
                    let jobs = each.jobs.iter().flatten().map(|job| format!("the job {job}"));
                    let gone =
                        Vec::from_iter(jobs.chain(each.tests_of.iter().flatten().map(|job| format!("tests of {job}"))));
                    let gone = if gone.is_empty() { "all that it lacks".into() } else { words::list(gone, "and") };
                    format!("Since {}, {gone}{note}", Payload::short_name(&each.payload))
                },
            ));
        }
        if !self.unmatched.is_empty() {
            document.heading("Records that match no incident").bullets(self.unmatched.iter().map(|each| {
                let test = each.test.as_ref().map(|test| format!(": {test}")).unwrap_or_default();
                let expired = each.expired.map(|time| format!(" (its waiver expired {time} UTC)")).unwrap_or_default();
                format!("Record {}, about {}{test}{expired}", each.record, each.incident)
            }));
        }
        document
    }

    fn records(&self) -> Option<Table> {
        let mut table = Table::new(["id", "state", "test", "triage", "details"].map(Column::fixed));
        for each in &self.incidents {
            let details: Vec<_> =
                fields(&each.triage).iter().map(|(key, text)| format!("{key}: {}", text.plain())).collect();
            table.row([&each.id, each.state.name(), &each.test, &summary(&each.triage), &details.join("; ")]);
        }
        for each in &self.unmatched {
            table.row([&each.incident, "unmatched", each.test.as_deref().unwrap_or_default()]);
        }
        for each in &self.quarantined {
            let (quarantine, details) = (&each.standing.quarantine, super::quarantine::details(each).plain());
            table.row([
                "",
                if quarantine.in_force { "quarantined" } else { "expired" },
                &quarantine.test,
                "",
                &details,
            ]);
        }
        for each in &self.accepted {
            table.row([&each.payload, "accepted", "", "", each.note.as_deref().unwrap_or_default()]);
        }
        Some(table)
    }
}

/// An incident's triage in a few words, for a table's row. Empty if it has none.
pub(super) fn label(incident: &Incident) -> String {
    incident.triage.as_ref().map(summary).unwrap_or_default()
}

fn summary(triage: &Triage) -> String {
    let waiver = triage.waiver.as_ref().map(|waiver| match waiver.state {
        WaiverState::InForce => "waived",
        WaiverState::Partial => "only partly waived",
        WaiverState::Expired => "waiver expired",
    });
    let fix = triage.fix.as_ref().map(|fix| match fix.state {
        FixState::Confirmed => "fix confirmed",
        FixState::NotYetKnown => "fix not yet known",
        FixState::Failed => "fix failed",
    });
    let (bug, note) = (triage.bugs.first().map(|_| "bug filed"), triage.notes.first().map(|_| "note"));
    [waiver, fix, bug, note].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub(super) fn fields(triage: &Triage) -> Vec<(&'static str, Text)> {
    let bugs = triage.bugs.iter().map(|bug| ("Bug", Text::link(bug, Some(bug))));
    bugs.chain(triage.waiver.iter().map(|each| ("Waiver", waiver(each))))
        .chain(triage.fix.iter().map(|each| ("Fix", fix(each))))
        .chain(triage.notes.iter().map(|note| ("Triage", note.into())))
        .collect()
}

fn waiver(Waiver { reason, expires, state, .. }: &Waiver) -> Text {
    match state {
        WaiverState::InForce => Text::good("in force") + format!(" until {expires} UTC: {reason}"),
        WaiverState::Expired => Text::warning("expired") + format!(" {expires} UTC: {reason}"),
        WaiverState::Partial => {
            Text::warning("not in force")
                + format!(
                    ", since this merged with an incident that is not waived; waive it again to cover both: {reason}"
                )
        }
    }
}

fn fix(fix: &Fix) -> Text {
    let verdict = match fix.state {
        FixState::Confirmed => Text::good("confirmed"),
        FixState::NotYetKnown => Text::warning("not yet known"),
        FixState::Failed => Text::bad("failed"),
    };
    let runs = match fix.since.runs {
        0 => "no run has it yet".into(),
        runs => format!("{} of {} with it showed the symptom", fix.since.failures(), words::count(runs, "run")),
    };
    let needed = fix.runs_needed.map(|runs| format!("; {} would confirm it", words::count(runs, "more passing run")));
    verdict + format!(" in {}: {runs}{}", Payload::short_name(&fix.payload), needed.unwrap_or_default())
}
