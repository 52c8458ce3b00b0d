//! What a command shows, independent of the output format.

use super::Text;
use crate::model::words;

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    Heading(Text),
    Subheading(Text),
    Paragraph(Text),
    Bullets(Vec<Text>),
    /// Lines of a key and its value.
    Fields(Vec<(String, Text)>),
    Table(Table),
    /// Lines that keep their breaks and their indentation.
    Code(Vec<String>),
}

/// Blocks from top to bottom. An empty list or table adds nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub blocks: Vec<Block>,
}

impl Document {
    pub fn heading(&mut self, text: impl Into<Text>) -> &mut Document {
        self.add(true, Block::Heading(text.into()))
    }

    pub fn subheading(&mut self, text: impl Into<Text>) -> &mut Document {
        self.add(true, Block::Subheading(text.into()))
    }

    pub fn paragraph(&mut self, text: impl Into<Text>) -> &mut Document {
        self.add(true, Block::Paragraph(text.into()))
    }

    pub fn bullets(&mut self, items: impl IntoIterator<Item = impl Into<Text>>) -> &mut Document {
        let items: Vec<Text> = items.into_iter().map(Into::into).collect();
        self.add(!items.is_empty(), Block::Bullets(items))
    }

    pub fn fields(&mut self, fields: impl IntoIterator<Item = (impl Into<String>, impl Into<Text>)>) -> &mut Document {
        let fields: Vec<_> = fields.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        self.add(!fields.is_empty(), Block::Fields(fields))
    }

    pub fn code(&mut self, lines: Vec<String>) -> &mut Document {
        self.add(!lines.is_empty(), Block::Code(lines))
    }

    pub fn table(&mut self, table: Table) -> &mut Document {
        self.add(!table.rows.is_empty(), Block::Table(table))
    }

    /// Cuts each table and list to `most` rows, and says below it how many more `elsewhere` has.
    pub fn cut(self, most: usize, elsewhere: &str) -> Document {
        let mut document = Document::default();
        for mut block in self.blocks {
            let more = match &mut block {
                Block::Bullets(items) => items.drain(most.min(items.len())..).count(),
                Block::Table(Table { rows, .. }) => rows.drain(most.min(rows.len())..).count(),
                _ => 0,
            };
            document.blocks.push(block);
            if more > 0 {
                document.paragraph(Text::dim(format!("… and {} more, which {elsewhere} has.", words::thousands(more))));
            }
        }
        document
    }

    pub(super) fn into_first_table(self) -> Option<Table> {
        self.blocks.into_iter().find_map(|block| if let Block::Table(table) = block { Some(table) } else { None })
    }

    fn add(&mut self, has_content: bool, block: Block) -> &mut Document {
        self.blocks.extend(has_content.then_some(block));
        self
    }
}

/// What a column holds, which decides how it is aligned and how it shrinks in a narrow terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Fixed,
    Number,
    Name,
    Prose,
    Caption,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub(super) title: String,
    pub(super) content: Content,
}

impl Column {
    /// Ids, times and short words, which are never cut.
    pub fn fixed(title: impl Into<String>) -> Column {
        Column { title: title.into(), content: Content::Fixed }
    }

    /// Aligned to the right, and never cut.
    pub fn number(title: impl Into<String>) -> Column {
        Column { title: title.into(), content: Content::Number }
    }

    /// Long names, shortened if need be to the parts that tell them apart.
    pub fn name(title: impl Into<String>) -> Column {
        Column { title: title.into(), content: Content::Name }
    }

    /// Sentences, wrapped if need be.
    pub fn prose(title: impl Into<String>) -> Column {
        Column { title: title.into(), content: Content::Prose }
    }

    /// A last column that is wrapped if need be, and goes under its row where there is little room beside it.
    pub fn caption(title: impl Into<String>) -> Column {
        Column { title: title.into(), content: Content::Caption }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub(super) columns: Vec<Column>,
    /// Each as long as `columns`.
    pub(super) rows: Vec<Vec<Text>>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Table {
        Table { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    /// Adds a row. Cells that it lacks at the end are empty.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Text>>) {
        let mut row: Vec<Text> = cells.into_iter().map(Into::into).collect();
        row.resize_with(self.columns.len(), Text::default);
        self.rows.push(row);
    }
}
