//! A document as GitHub-flavoured Markdown.

use crate::render::document::Content;
use crate::render::text::Span;
use crate::render::{Block, Document, Table, Text, Tone, harmless};

pub fn render(document: &Document) -> String {
    document.blocks.iter().map(block).collect::<Vec<_>>().join("\n")
}

/// As many whole blocks as fit into `most_bytes`, and a line that says so if that is not all.
pub fn within(document: &Document, most_bytes: usize) -> String {
    const CUT: &str = "… The rest does not fit here. The job's log or its report has it.\n";
    let mut text = String::new();
    for block in document.blocks.iter().map(block) {
        if text.len() + block.len() + 1 + CUT.len() > most_bytes {
            return text + CUT;
        }
        text += &(block + "\n");
    }
    text
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(text) => format!("## {}\n", inline(text)),
        Block::Subheading(text) => format!("### {}\n", inline(text)),
        Block::Paragraph(text) => format!("{}\n", line(text)),
        Block::Bullets(items) => items.iter().map(|item| format!("- {}\n", line(item))).collect(),
        Block::Fields(fields) => {
            fields.iter().map(|(key, value)| format!("- **{}:** {}\n", escape(key), inline(value))).collect()
        }
        Block::Table(rows) => table(rows),
        Block::Code(lines) => code(lines),
    }
}

/// The fence is longer than any stretch of backticks inside it, so nothing there can close it.
fn code(lines: &[String]) -> String {
    let longest = lines.iter().flat_map(|line| line.split(|c| c != '`')).map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}{fence}\n", String::from_iter(lines.iter().map(|line| harmless(line) + "\n")))
}

fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let titles = table.columns.iter().map(|column| escape(&column.title));
    let rules = table.columns.iter().map(|column| if column.content == Content::Number { "--:" } else { "---" }.into());
    let body = table.rows.iter().map(|cells| cells.iter().map(inline).collect());
    [titles.collect(), rules.collect()].into_iter().chain(body).map(row).collect()
}

/// Text at the start of a line, where it could also open a list or a code block.
fn line(text: &Text) -> String {
    let mut line = inline(text).trim_start().to_owned();
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let rest = &line[digits..];
    if if digits == 0 { rest.starts_with(['-', '+']) } else { rest.starts_with(". ") || rest.starts_with(") ") } {
        line.insert(digits, '\\');
    }
    line
}

fn inline(text: &Text) -> String {
    text.0.iter().map(span).collect()
}

fn span(span: &Span) -> String {
    let text = escape(&span.text);
    let words = text.trim();
    match (&span.link, span.tone) {
        (Some(url), _) => {
            let encode = |c| if "()|\\<>`".contains(c) { format!("%{:02X}", c as u8) } else { String::from(c) };
            format!("[{text}]({})", url.chars().map(encode).collect::<String>())
        }
        // Emphasis does not work with spaces inside its marks.
        (None, Tone::Strong | Tone::Bad) if !words.is_empty() => text.replacen(words, &format!("**{words}**"), 1),
        _ => text,
    }
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in harmless(text).chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '#' | '&' | '~' | '$' => escaped.extend(['\\', c]),
            // A backslash does not stop a mention from notifying someone; a word joiner does.
            '@' => escaped.push_str("@&#8288;"),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::Column;

    #[test]
    fn nothing_in_a_code_block_can_close_it() {
        let mut document = Document::default();
        document.code(vec!["```".into(), "  at <b> \x1b".into()]);
        assert_eq!(render(&document), "````text\n```\n  at <b> \\u{1b}\n````\n");
    }

    #[test]
    fn text_stays_text() {
        let mut table = Table::new([Column::name("Test"), Column::number("Runs")]);
        table.row([Text::link("a|b\n[c]", Some("https://example.com/a(b)|c")), Text::bad("3 ")]);
        let mut document = Document::default();
        document.heading("<script>").paragraph("    1. *x* @all").bullets(["- y", "4.14 z"]).table(table);
        let expected = r"## \<script\>

1\. \*x\* @&#8288;all

- \- y
- 4.14 z

| Test | Runs |
| --- | --: |
| [a\|b \[c\]](https://example.com/a%28b%29%7Cc) | **3**  |
";
        assert_eq!(render(&document), expected);
    }
}
