//! What the XML reports of .NET's test tools share.

use anyhow::{Context, Result, ensure};

use super::held::check_name;
use super::xml::{self, Element, Event};
use super::{append, case, dotted};
use crate::source::Entry;

/// Takes a report's elements. A `path` has the names of the innermost open elements, and ends with the one at hand.
pub trait Visitor {
    fn open(&mut self, path: &[&str], element: &Element) -> Result<()>;
    /// `text` is empty unless the element is one of those that [`walk`] was asked to keep the text of.
    fn close(&mut self, path: &[&str], text: &str) -> Result<()>;
}

/// How many of the innermost open elements a visitor sees.
const PATH: usize = 3;

/// Shows each element to `visitor`. An error says on which line it arose.
pub fn walk(entry: &Entry, with_text: &[&str], visitor: &mut impl Visitor) -> Result<()> {
    let mut events = xml::open(entry)?;
    let (mut open, mut text, mut empty) = (Vec::<String>::new(), String::new(), true);
    loop {
        events.wants_text = open.last().is_some_and(|name| with_text.contains(&name.as_str()));
        let step = events.next().and_then(|event| {
            match event {
                Event::Open(element) => {
                    empty = false;
                    open.push(element.name.clone());
                    visitor.open(&path(&open), &element)?;
                }
                Event::Text(more) => append(&mut text, &more),
                Event::Close => {
                    visitor.close(&path(&open), std::mem::take(&mut text).trim())?;
                    open.pop();
                }
                Event::End => return Ok(false),
            }
            Ok(true)
        });
        if !step.with_context(|| format!("line {}", events.line))? {
            ensure!(!empty, "the report is empty");
            return Ok(());
        }
    }
}

fn path(open: &[String]) -> Vec<&str> {
    open[open.len().saturating_sub(PATH)..].iter().map(String::as_str).collect()
}

/// The first of these attributes that is not blank, or else the empty string.
pub fn first<'a>(element: &'a Element, keys: &[&str]) -> Result<&'a str> {
    check_name(keys.iter().map(|key| element.get(key).trim()).find(|value| !value.is_empty()).unwrap_or_default())
}

/// A test's name after its class's, unless it begins with that already.
pub fn in_class(class: &str, name: &str) -> String {
    let has_class = name.strip_prefix(class).is_some_and(|rest| rest.starts_with(['.', '+', '(', '<']));
    dotted(&[if has_class { "" } else { class }, name])
}

/// An assembly's file name.
pub fn project(path: &str) -> Option<String> {
    Some(case::file_name(path).to_owned()).filter(|name| !name.is_empty())
}

/// Some runners write the decimal comma of their machine's language.
pub fn seconds(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").parse().ok()
}

/// Whether any of these attributes holds a count above zero.
pub fn counts_any(element: &Element, keys: &[&str]) -> bool {
    keys.iter().any(|key| element.get(key).parse::<u64>().is_ok_and(|count| count > 0))
}

/// Adds a text to a message, on a line of its own.
pub fn add_line(message: &mut String, text: &str) {
    if !text.is_empty() {
        append(message, text);
        append(message, "\n");
    }
}
