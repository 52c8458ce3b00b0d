//! XML as a stream of events, within limits. It forgives bad characters, but not a broken structure.

use std::io::{BufRead, Take};

use anyhow::{Result, anyhow, bail, ensure};
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event as Raw};

use crate::model::encoding::{Survey, decode_stream};
use crate::source::{Entry, text};

const MAX_DEPTH: usize = 100;
/// The most bytes in one tag, comment or unbroken text, each of which is held in memory whole.
const MAX_PIECE: u64 = 128 << 20;
/// The longest name between `&` and `;` that is resolved as a reference.
const MAX_REFERENCE: usize = 12;
const MAX_ATTRIBUTES: usize = 1000;
const MAX_TAG_NAME: usize = 1000;

pub enum Event {
    Open(Element),
    Close,
    /// Empty unless [`Events::wants_text`] is set.
    Text(String),
    End,
}

/// Its name and its attributes' names are in lower case, and without a namespace.
pub struct Element {
    pub name: String,
    attributes: Vec<(String, String)>,
}

impl Element {
    fn new(tag: &BytesStart) -> Result<Element> {
        ensure!(tag.name().0.len() <= MAX_TAG_NAME, "an element's name is longer than {MAX_TAG_NAME} bytes");
        let name = tag.local_name().into_inner().to_ascii_lowercase();
        let mut attributes = Vec::new();
        for attribute in tag.html_attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| anyhow!("the XML is damaged in <{name}> ({error})"))?;
            ensure!(attributes.len() < MAX_ATTRIBUTES, "<{name}> has more than {MAX_ATTRIBUTES} attributes");
            attributes.push((attribute.key.local_name().into_inner().to_ascii_lowercase(), unescape(&attribute.value)));
        }
        Ok(Element { name, attributes })
    }

    /// An attribute's value, or the empty string if it is absent.
    pub fn get(&self, key: &str) -> &str {
        self.attributes.iter().find(|(known, _)| known == key).map_or("", |(_, value)| value)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.attributes.iter().map(|(key, _)| key.as_str())
    }
}

pub struct Events<R> {
    reader: quick_xml::Reader<Take<R>>,
    buffer: Vec<u8>,
    depth: usize,
    /// Where the last event began.
    pub line: usize,
    pub wants_text: bool,
}

impl<R: BufRead> Events<R> {
    pub fn new(text: R) -> Events<R> {
        let mut reader = quick_xml::Reader::from_reader(text.take(MAX_PIECE));
        reader.config_mut().allow_dangling_amp = true;
        reader.config_mut().expand_empty_elements = true;
        Events { reader, buffer: Vec::new(), depth: 0, line: 1, wants_text: false }
    }

    pub fn next(&mut self) -> Result<Event> {
        self.line += self.buffer.iter().filter(|&&byte| byte == b'\n').count();
        self.buffer.clear();
        self.reader.get_mut().set_limit(MAX_PIECE);
        let event = self.reader.read_event_into(&mut self.buffer);
        ensure!(self.reader.get_mut().limit() > 0, "one tag or text is longer than {} MiB", MAX_PIECE >> 20);
        Ok(match event {
            Ok(Raw::Start(tag)) => {
                self.depth += 1;
                ensure!(self.depth <= MAX_DEPTH, "elements are nested more than {MAX_DEPTH} deep");
                Event::Open(Element::new(&tag)?)
            }
            Ok(Raw::End(_)) => {
                self.depth = self.depth.saturating_sub(1);
                Event::Close
            }
            Ok(Raw::Text(text)) if self.wants_text => Event::Text(with_line_feeds(&text)),
            Ok(Raw::CData(text)) if self.wants_text => Event::Text(with_line_feeds(&text)),
            Ok(Raw::GeneralRef(name)) if self.wants_text => Event::Text(unescape(&format!("&{};", &*name))),
            Ok(Raw::Eof) if self.depth == 0 => Event::End,
            Ok(Raw::Eof) => bail!("the report is cut off"),
            Ok(_) => Event::Text(String::new()),
            Err(quick_xml::Error::Io(error)) => bail!("{error}"),
            Err(error) if self.reader.get_mut().fill_buf()?.is_empty() => {
                bail!("the report is cut off or damaged ({})", brief(&error))
            }
            Err(error) => bail!("the XML is damaged ({})", brief(&error)),
        })
    }
}

/// The events of a file, read in the encoding that it names.
pub fn open(entry: &Entry) -> Result<Events<impl BufRead>> {
    let declared = declared_encoding(&text::head(entry)?);
    let encoding = Survey::of(entry.open())?.xml_encoding(declared.as_deref())?;
    Ok(Events::new(decode_stream(entry.open(), encoding)))
}

/// The encoding that the XML declaration at the start of `head` names.
fn declared_encoding(head: &str) -> Option<String> {
    let Ok(Raw::Decl(declaration)) = quick_xml::Reader::from_str(head.trim_start()).read_event() else { return None };
    Some(declaration.encoding()?.ok()?.into_owned())
}

/// XML reads both CR LF and a lone CR as a line feed.
fn with_line_feeds(raw: &str) -> String {
    raw.replace("\r\n", "\n").replace('\r', "\n")
}

fn brief(error: &quick_xml::Error) -> String {
    error.to_string().chars().take(200).collect()
}

/// Resolves numbered characters and XML's five entities. Any other reference stays as it is written.
fn unescape(raw: &str) -> String {
    let raw = with_line_feeds(raw);
    let mut parts = raw.split('&');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let reference = part.split_once(';').filter(|(name, _)| name.len() <= MAX_REFERENCE);
        let (character, rest) = reference.and_then(|(name, rest)| Some((resolve(name)?, rest))).unwrap_or(('&', part));
        text.push(character);
        text.push_str(rest);
    }
    text
}

fn resolve(reference: &str) -> Option<char> {
    let Some(number) = reference.strip_prefix('#') else { return resolve_xml_entity(reference)?.chars().next() };
    let code = number.strip_prefix(['x', 'X']).map_or_else(|| number.parse(), |hex| u32::from_str_radix(hex, 16));
    Some(char::from_u32(code.ok()?).filter(|&character| character != '\0').unwrap_or(char::REPLACEMENT_CHARACTER))
}
