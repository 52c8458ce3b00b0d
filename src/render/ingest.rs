//! The result of `onset ingest`.

use super::{Column, Document, Render, Table, Text};
use crate::ingest::Outcome;
use crate::model::words;

impl Render for Outcome {
    fn document(&self) -> Document {
        let mut table = counts_table();
        for (name, counts) in counts(self).into_iter().filter(|(_, counts)| counts.iter().any(|&count| count > 0)) {
            table.row([name.to_owned()].into_iter().chain(counts.map(words::thousands)));
        }
        let read = words::count(self.files_read, "file");
        let refused = format!("refused {}", words::thousands(self.refused.len()));
        let files = Text::from(format!("Read {read}, passed over {}, ", words::thousands(self.files_passed_over)))
            + if self.refused.is_empty() { refused.into() } else { Text::bad(refused) };
        let mut document = Document::default();
        document.table(table).paragraph(files + ".");
        document
    }

    fn records(&self) -> Option<Table> {
        let mut table = Table::new(["what", "added", "updated", "known"].map(Column::fixed));
        for (name, counts) in counts(self) {
            table.row([name.to_owned()].into_iter().chain(counts.map(|count| count.to_string())));
        }
        Some(table)
    }
}

fn counts_table() -> Table {
    Table::new([Column::fixed(""), Column::number("Added"), Column::number("Updated"), Column::number("Already there")])
}

fn counts(Outcome { tally, .. }: &Outcome) -> [(&'static str, [u64; 3]); 5] {
    [
        ("runs", [tally.runs_added, tally.runs_updated, tally.runs_known]),
        ("results", [tally.results_added, tally.results_changed, tally.results_known]),
        ("skips", [tally.skips_added, 0, 0]),
        ("payloads", [tally.payloads_added, tally.payloads_updated, tally.payloads_known]),
        ("changes", [tally.changes_added, 0, 0]),
    ]
}
