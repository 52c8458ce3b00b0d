//! The result of `onset sql`.

use serde_json::Value;

use crate::analysis::sql::Answer;
use crate::model::words;
use crate::render::{Column, Document, Render, Table, Text};

impl Answer {
    fn table(&self, null: &Text) -> Table {
        let column = |name: &String| {
            let is_number = self.rows.iter().all(|row| row[name].is_number() || row[name].is_null());
            if is_number { Column::number(name) } else { Column::prose(name) }
        };
        let mut table = Table::new(self.columns.iter().map(column));
        for row in &self.rows {
            table.row(row.values().map(|value| match value {
                Value::Null => null.clone(),
                Value::String(text) => text.into(),
                other => other.to_string().into(),
            }));
        }
        table
    }
}

impl Render for Answer {
    fn document(&self) -> Document {
        let mut document = Document::default();
        document.table(self.table(&Text::dim("NULL"))).paragraph(Text::dim(words::count(self.rows.len(), "row")));
        document
    }

    fn records(&self) -> Option<Table> {
        Some(self.table(&Text::default()))
    }
}
