//! The result of `onset explain`.

use crate::analysis::explain::{Category, Explained, Explanation};
use crate::model::words;
use crate::render::{Column, Document, Render, Table, Text};

/// How many of one incident's tests are named, and how much of an excused and of a new message is shown.
const NAMED: usize = 5;
const MESSAGE_CHARS: usize = 120;
const MESSAGE_LINES: usize = 30;

impl Render for Explanation {
    fn document(&self) -> Document {
        let mut document = Document::default();
        let of = self.job.as_ref().map(|job| format!(" of {job}")).unwrap_or_default();
        document.heading(format!("Run {}{of}", self.run));
        document.fields(self.url.as_deref().map(|url| ("Link", Text::link(url, Some(url)))));
        let mut facts = vec![format!("{} UTC", self.started_at), words::count(self.tests, "test")];
        facts.extend((self.retried > 0).then(|| format!("{} passed on a retry", self.retried)));
        facts.extend(self.pr.as_ref().map(|pr| format!("PR {pr}, judged against main")));
        document
            .paragraph(facts.join(", ") + ".")
            .paragraph(answer(self))
            .bullets(self.doubts.iter().map(Text::bad).chain(self.notes.iter().map(Text::warning)));

        for group in self.failures.chunk_by(|a, b| (a.verdict, &a.incident) == (b.verdict, &b.incident)) {
            match group[0].verdict {
                Category::New => group.iter().for_each(|failure| new(failure, &mut document)),
                Category::Incident => incident(group, &mut document),
                verdict => {
                    let title = match verdict {
                        Category::Flake => "Known flakes",
                        Category::Quarantined => "Quarantined",
                        _ => "Failing on main too",
                    };
                    let lines =
                        group.iter().map(|it| Text::from(format!("{}: ", it.test)) + Text::dim(&it.reason) + now(it));
                    document.subheading(title).bullets(lines);
                }
            }
        }
        if !self.echoes.is_empty() {
            let rows = words::count(self.echoes.len(), "failed row");
            document.paragraph(Text::dim(format!("Not judged: {rows} for the job and its CI steps.")));
        }
        document
    }

    fn records(&self) -> Option<Table> {
        let mut table = Table::new("test,verdict,incident,rate,reason,message".split(',').map(Column::fixed));
        for Explained { test, verdict, incident, rate, reason, message } in self.failures.clone() {
            let (verdict, rate) = (format!("{verdict:?}").to_lowercase(), rate.map(|rate| rate.to_string()));
            table.row([test, verdict, incident.unwrap_or_default(), rate.unwrap_or_default(), reason, message]);
        }
        Some(table)
    }
}

fn answer(explanation: &Explanation) -> Text {
    let [new, incident, flake, main, quarantined] =
        [Category::New, Category::Incident, Category::Flake, Category::Main, Category::Quarantined]
            .map(|it| explanation.count(it));
    let (all, flakes) = (words::count(explanation.failures.len(), "failure"), words::count(flake, "known flake"));
    let main = if main > 0 { format!(", {main} on main too") } else { String::new() };
    let quarantined = if quarantined > 0 { format!(", {quarantined} quarantined") } else { String::new() };
    let line = match explanation.failures.len() {
        0 => "No test failed.".into(),
        _ => format!("{all}: {new} new, {incident} in known incidents, {flakes}{quarantined}{main}."),
    };
    match explanation.excused {
        true if explanation.failures.is_empty() => Text::good(line),
        true => Text::good(format!("Excused. {line}")),
        false => Text::bad(format!("Not excused. {line}")),
    }
}

fn new(failure: &Explained, document: &mut Document) {
    document.subheading(Text::bad("New") + format!(": {}", failure.test));
    document.fields([("Before", &failure.reason)]).code(words::lines(&failure.message, MESSAGE_LINES));
}

/// How an excused test failed this time, so that its author can tell if the excuse fits.
fn now(failure: &Explained) -> String {
    if failure.message.is_empty() {
        String::new()
    } else {
        format!(" Now: {}", words::excerpt(&failure.message, MESSAGE_CHARS))
    }
}

fn incident(group: &[Explained], document: &mut Document) {
    let id = group[0].incident.as_deref().unwrap_or_default();
    let hidden = group.len().saturating_sub(NAMED);
    let more = (hidden > 0).then(|| Text::dim(format!("and {hidden} more: onset detect {id}")));
    document.subheading(format!("Incident {id}: {}", group[0].reason));
    document.bullets(group.iter().take(NAMED).map(|failure| Text::from(&failure.test)).chain(more));
}
