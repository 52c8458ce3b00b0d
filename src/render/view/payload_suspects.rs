//! The result of `onset suspects PAYLOAD`.

use super::suspects::{brief, record};
use crate::analysis::payload_suspects::{JobFailure, PayloadLineup};
use crate::model::{OVERALL, Payload, words};
use crate::render::{Column, Document, Render, Table, Text};

/// How many suspects are shown of all jobs and of each, and how many failures have theirs shown, or are listed.
const OF_ALL: usize = 10;
const OF_EACH: usize = 3;
const DESCRIBED: usize = 4;
const LISTED: usize = 15;

impl Render for PayloadLineup {
    fn document(&self) -> Document {
        let (mut document, mut failed) = (Document::default(), Vec::from_iter(self.failures.iter().map(|it| &it.job)));
        failed.sort_unstable();
        failed.dedup();
        document.heading(format!(
            "Suspects for {} {}",
            Payload::noun(&self.payload),
            Payload::short_name(&self.payload)
        ));
        document.paragraph(match (failed.len(), self.jobs) {
            (_, 0) => "No job has finished on it.".into(),
            (failed, jobs) => format!("{failed} of {} failed on it.", words::count(jobs, "job")),
        });
        let columns = [Column::prose("Job"), Column::fixed("Failing since"), Column::fixed("Last pass")];
        let mut table =
            Table::new(columns.into_iter().chain([Column::number("Changes"), Column::caption("What fails")]));
        for it in self.failures.iter().take(LISTED) {
            let since = match it.payloads {
                1 => "this one".into(),
                count => format!("{} ({count} in a row)", self.short(&it.since)),
            };
            let last_pass =
                it.last_pass.as_deref().map_or(Text::dim("none in the lake"), |name| self.short(name).into());
            table.row([job(it), since.into(), last_pass, it.suspects.len().to_string().into(), tests(it).into()]);
        }
        document.table(table);
        if self.failures.len() > LISTED {
            document.paragraph(Text::dim(format!("… and {} more.", self.failures.len() - LISTED)));
        }
        document.fields(self.notes.iter().map(|note| ("Note", Text::warning(note))));
        let ranked = Vec::from_iter(self.failures.iter().filter(|it| !it.suspects.is_empty()));
        if !ranked.is_empty() {
            document.subheading("The likeliest changes").table(brief(&self.suspects, OF_ALL));
        }
        for it in ranked.iter().take(if ranked.len() > 1 { DESCRIBED } else { 0 }) {
            let what = Some(tests(it)).filter(|tests| !tests.is_empty()).map(|tests| format!(": {tests}"));
            document.subheading(job(it) + what.unwrap_or_default()).table(brief(&it.suspects, OF_EACH));
        }
        if self.failures.len() > 1 || self.suspects.len() > OF_ALL {
            document.paragraph(Text::dim("--format csv lists every change for every job."));
        }
        document
    }

    fn records(&self) -> Option<Table> {
        let titles = ["job", "blocking", "since", "last_pass", "tests"].into_iter().chain(super::suspects::COLUMNS);
        let mut table = Table::new(titles.map(Column::fixed));
        for it in &self.failures {
            let blocking = it.blocking.map(|it| it.to_string()).unwrap_or_default();
            let own = [
                it.job.clone(),
                blocking,
                it.since.clone(),
                it.last_pass.clone().unwrap_or_default(),
                it.tests.join("; "),
            ];
            if it.suspects.is_empty() {
                table.row(own.clone());
            }
            it.suspects
                .iter()
                .zip(1..)
                .for_each(|(it, rank)| table.row(own.clone().into_iter().chain(record(it, rank))));
        }
        Some(table)
    }
}

impl PayloadLineup {
    /// Another payload's name, without the stream that it shares with this one.
    fn short<'a>(&self, name: &'a str) -> &'a str {
        let own = Payload::stream_in_tag(&self.payload).and_then(|stream| name.strip_prefix(stream)?.strip_prefix('-'));
        own.unwrap_or_else(|| Payload::short_name(name))
    }
}

fn job(it: &JobFailure) -> Text {
    let mark = if it.blocking == Some(true) { Text::bad(" (blocking)") } else { Text::default() };
    Text::from(it.name.as_ref().unwrap_or(&it.job)) + mark
}

/// Empty if only the job's verdict is known.
fn tests(it: &JobFailure) -> String {
    words::list_first(&Vec::from_iter(it.tests.iter().filter(|test| *test != OVERALL).cloned()), 1)
}
