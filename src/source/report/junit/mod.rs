//! JUnit XML, as test tools write it. `docs/junit.md` has the rules.

mod case;
mod parse;
#[cfg(test)]
mod tests;

use anyhow::Result;

use super::Report;
use super::xml::{self, Event, Events};
use crate::source::Entry;

/// An empty or cut-off file is an error.
pub fn read(entry: &Entry, into: &mut Report) -> Result<()> {
    parse::parse(xml::open(entry)?, into)
}

/// Whether a file that begins with `head` is a report. An `.xml` file without any element is taken for a damaged one.
pub(super) fn is_report(head: &str, named_xml: bool) -> bool {
    if !named_xml && !head.trim_start().starts_with('<') {
        return false;
    }
    let mut events = Events::new(head.as_bytes());
    loop {
        match events.next() {
            Ok(Event::Open(root)) => {
                return matches!(root.name.as_str(), "testsuite" | "testsuites")
                    || (named_xml && head.contains("<testsuite") && head.contains("<testcase"));
            }
            Ok(Event::Text(_) | Event::Close) => {}
            Ok(Event::End) | Err(_) => return named_xml || head.contains("<testsuite"),
        }
    }
}
