//! A report: what could not be read, what is new, the verdicts, the incidents, jobs, readiness and flakes.

use anyhow::Result;

use super::{news, overview, report_page};
use crate::analysis::report::{Overview, Report};
use crate::render::{self, Document, Render, Table, Text};

/// How many refusals are named. The JSON has them all.
const REFUSALS: usize = 20;
/// The most rows of any table or list.
const ROWS: usize = 200;
/// GitHub drops a step's summary that is larger than 1 MiB. This leaves room for a run's part beside the report.
pub const SUMMARY_BYTES: usize = 900_000;

/// The name and content of each file of a report.
pub fn files(report: &Report) -> Result<Vec<(&'static str, String)>> {
    Ok(vec![
        ("index.html", report_page::page(report)?),
        ("report.md", render::markdown_within(&report.document(), SUMMARY_BYTES)),
        ("report.json", render::json(report)?),
    ])
}

impl Render for Report {
    fn document(&self) -> Document {
        let mut document = Document::default();
        document.heading(format!("CI report of {}", self.date.date()));
        if let Some(gap) = overview::gap(self) {
            let named = self.refused.iter().take(REFUSALS).map(|each| format!("{}: {}", each.source, each.cause));
            let hidden = self.refused.len().saturating_sub(REFUSALS);
            let more = (hidden > 0).then(|| format!("and {hidden} more, which report.json lists"));
            document.paragraph(Text::bad(gap)).bullets(named.chain(more));
        }
        let Overview { streams, grids, stories, .. } = &self.overview;
        overview::basis(&self.overview, &mut document);
        news::tell(&self.news, &mut document);
        overview::verdicts(streams, &mut document);
        document.blocks.extend(self.listing.told_with(stories).blocks);
        document.blocks.extend(self.job_health.section().blocks);
        grids.iter().for_each(|grid| overview::grid(grid, &mut document));
        document.blocks.extend(overview::flakes(&self.overview).blocks);
        document.cut(ROWS, "report.json")
    }

    fn records(&self) -> Option<Table> {
        self.listing.records()
    }
}
