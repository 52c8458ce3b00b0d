//! A table as CSV that is safe to open in a spreadsheet.

use anyhow::Result;

use crate::render::{Table, harmless};

pub fn render(table: &Table) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(table.columns.iter().map(|column| cell(&column.title)))?;
    for row in &table.rows {
        writer.write_record(row.iter().map(|text| cell(&text.plain())))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Keeps line breaks, which CSV can quote, and puts an apostrophe before what a spreadsheet would calculate.
fn cell(text: &str) -> String {
    let text = text.lines().map(harmless).collect::<Vec<_>>().join("\n");
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && !text.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::Column;

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        let mut table = Table::new([Column::name("=title")]);
        for text in ["=1+1", "\t@SUM(A1)", "-2+3", "-0.82", "a,\"b\"\nc"] {
            table.row([text]);
        }
        assert_eq!(render(&table).unwrap(), "'=title\n'=1+1\n' @SUM(A1)\n'-2+3\n-0.82\n\"a,\"\"b\"\"\nc\"\n");
    }
}
