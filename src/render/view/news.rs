//! What opened or recovered since the last report.

use super::phrases::{change, whereabouts};
use crate::analysis::report::{Event, News};
use crate::model::Time;
use crate::render::{Column, Document, Table, Text};

pub(super) fn event(event: Event) -> &'static str {
    match event {
        Event::Opened => "opened",
        Event::Reopened => "reopened",
        Event::Recovered => "recovered",
        Event::OpenedAndRecovered => "opened and recovered",
        Event::Withdrawn => "withdrawn",
    }
}

/// `2 opened, 1 recovered`.
pub(super) fn tally(news: &News) -> String {
    let groups = news.items.chunk_by(|a, b| a.event == b.event);
    let improved = (!news.improvements.is_empty()).then(|| format!("{} improved", news.improvements.len()));
    Vec::from_iter(groups.map(|group| format!("{} {}", group.len(), event(group[0].event))).chain(improved)).join(", ")
}

pub(super) fn headline(news: &News, since: Time) -> String {
    if news.items.is_empty() {
        format!("Nothing opened or recovered since the report of {since} UTC.")
    } else {
        format!("Since the report of {since} UTC: {}.", tally(news))
    }
}

pub(super) fn tell(news: &News, document: &mut Document) {
    let Some(since) = news.since else {
        document.paragraph("This is the first report. Later ones begin with what opened or recovered.");
        return;
    };
    if news.items.is_empty() {
        document.paragraph(headline(news, since));
        return;
    }
    let columns = ["Id", "News", "Kind", "Change"].map(Column::fixed).into_iter();
    let mut table = Table::new(columns.chain([Column::prose("Where"), Column::caption("Test")]));
    for item in &news.items {
        let incident = &item.incident;
        let tone: fn(&'static str) -> Text = if item.event < Event::Recovered { Text::bad } else { Text::good };
        table.row([
            item.id.as_str().into(),
            tone(event(item.event)),
            incident.kind_in_words().into(),
            incident.tests.first().map(change).unwrap_or_default().into(),
            whereabouts(incident).into(),
            incident.lead_id().into(),
        ]);
    }
    document.paragraph(Text::strong(headline(news, since))).table(table);
}
