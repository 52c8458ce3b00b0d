//! A report: what could not be read, what is new, the verdicts, the incidents, readiness and flakes.

use anyhow::Result;

use super::incident::{change, kind, place};
use super::{Column, Document, Render, Table, Text, overview};
use crate::model::{Incident, words};
use crate::nightly::{Event, News, Overview, Report};

/// How many refusals are named. The JSON has them all.
const REFUSALS: usize = 20;

/// The name and content of each file of a report.
pub fn files(report: &Report) -> Result<Vec<(&'static str, String)>> {
    Ok(vec![
        ("index.html", super::html::report(report)?),
        ("report.md", super::markdown(report)),
        ("report.json", super::json(report)?),
    ])
}

impl Render for Report {
    fn document(&self) -> Document {
        let mut document = Document::default();
        document.heading(format!("CI report of {}", self.date.date()));
        if let Some(gap) = gap(self) {
            let named = self.refused.iter().take(REFUSALS).map(|each| format!("{}: {}", each.source, each.cause));
            let hidden = self.refused.len().saturating_sub(REFUSALS);
            let more = (hidden > 0).then(|| format!("and {hidden} more, which report.json lists"));
            document.paragraph(Text::bad(gap)).bullets(named.chain(more));
        }
        let Overview { freshness, streams, grids, flakes, stories } = &self.overview;
        overview::freshness(freshness, &mut document);
        news(&self.news, &mut document);
        overview::verdicts(streams, &mut document);
        document.blocks.extend(self.listing.told_with(stories).blocks);
        grids.iter().for_each(|grid| overview::grid(grid, &mut document));
        overview::flakes(flakes, grids.len() > 1, &mut document);
        document
    }

    fn records(&self) -> Option<Table> {
        self.listing.records()
    }
}

/// The warning for a report that lacks some input.
pub(super) fn gap(report: &Report) -> Option<String> {
    let refused = report.refused.len();
    (refused > 0).then(|| format!("This report is incomplete: {} could not be read.", words::count(refused, "source")))
}

pub(super) fn event(event: Event) -> &'static str {
    match event {
        Event::Opened => "opened",
        Event::Reopened => "reopened",
        Event::Recovered => "recovered",
        Event::OpenedAndRecovered => "opened and recovered",
    }
}

/// `2 opened, 1 recovered`.
pub(super) fn tally(news: &News) -> String {
    let groups = news.items.chunk_by(|a, b| a.event == b.event);
    groups.map(|group| format!("{} {}", group.len(), event(group[0].event))).collect::<Vec<_>>().join(", ")
}

/// The release, if there is one, and the scope.
pub(super) fn whereabouts(incident: &Incident) -> String {
    let release = incident.release.as_ref().map(|release| format!("{release}: ")).unwrap_or_default();
    release + if incident.presubmits { "presubmits, " } else { "" } + &place(incident)
}

fn news(news: &News, document: &mut Document) {
    let Some(since) = news.since else {
        document.paragraph("This is the first report. Later ones begin with what opened or recovered.");
        return;
    };
    if news.items.is_empty() {
        document.paragraph(format!("Nothing opened or recovered since the report of {since} UTC."));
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
            kind(incident).into(),
            incident.tests.first().map(change).unwrap_or_default().into(),
            whereabouts(incident).into(),
            incident.lead().into(),
        ]);
    }
    document.paragraph(Text::strong(format!("Since the report of {since} UTC: {}.", tally(news)))).table(table);
}
