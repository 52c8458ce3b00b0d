//! The result of `onset ingest`.

use crate::ingest::Outcome;
use crate::model::words;
use crate::render::{Column, Document, Render, Table, Text};

impl Render for Outcome {
    fn document(&self) -> Document {
        let mut table = counts_table();
        for (name, counts) in counts(self).into_iter().filter(|(_, counts)| counts.iter().any(|&count| count > 0)) {
            table.row(cells(if name == "payloads" { "builds" } else { name }, &counts, words::thousands));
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
            table.row(cells(name, &counts, |count| count.to_string()));
        }
        Some(table)
    }
}

fn counts_table() -> Table {
    Table::new([Column::fixed(""), Column::number("Added"), Column::number("Updated"), Column::number("Already there")])
}

/// A row of the table. A count that was not taken is left empty, since a zero would be wrong.
fn cells(name: &str, counts: &[u64], number: fn(u64) -> String) -> [String; 4] {
    let cell = |index: usize| counts.get(index).copied().map(number).unwrap_or_default();
    [name.to_owned(), cell(0), cell(1), cell(2)]
}

/// Added, updated and already there. Of skips, changes and metric values only the first is counted.
fn counts(Outcome { tally, .. }: &Outcome) -> [(&'static str, Vec<u64>); 6] {
    [
        ("runs", vec![tally.runs_added, tally.runs_updated, tally.runs_known]),
        ("results", vec![tally.results_added, tally.results_changed, tally.results_known]),
        ("skips", vec![tally.skips_added]),
        ("payloads", vec![tally.payloads_added, tally.payloads_updated, tally.payloads_known]),
        ("changes", vec![tally.changes_added]),
        ("metric values", vec![tally.metric_values_added]),
    ]
}
