//! Tells a report's format from its content, and picks its reader. `docs/junit.md` has the rules.

use anyhow::{Result, bail};

use super::xml::{Element, Event, Events};
use super::{Report, gotest, junit, nunit, tap, trx, unreadable, xunit};
use crate::source::Entry;

/// Documentation may quote a report, but is not one.
const DOCUMENTS: [&str; 6] = ["md", "markdown", "mdx", "rst", "adoc", "html"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Junit,
    Trx,
    NUnit,
    XUnit,
    GoTest,
    Tap,
    /// Test results in the named format, for which there is no reader.
    Unreadable(&'static str),
}

impl Dialect {
    /// The format of a file whose text begins with `head`, or `None` if it holds no test results.
    pub fn of(head: &str, extension: &str) -> Option<Dialect> {
        let known = match head.trim_start() {
            _ if DOCUMENTS.contains(&extension) => None,
            start if start.starts_with('<') => root(head).and_then(|root| Dialect::of_xml(&root, head)),
            _ if gotest::is_report(head, extension) => Some(Dialect::GoTest),
            _ if tap::is_report(head, extension == "tap") => Some(Dialect::Tap),
            _ => unreadable::json_format(head).map(Dialect::Unreadable),
        };
        known
            .or_else(|| junit::is_report(head, extension == "xml").then_some(Dialect::Junit))
            .or_else(|| (extension == "trx" && root(head).is_none() && !head.contains('\0')).then_some(Dialect::Trx))
    }

    fn of_xml(root: &Element, head: &str) -> Option<Dialect> {
        match unreadable::xml_format(root, head) {
            Some(format) => Some(Dialect::Unreadable(format)),
            None if trx::is_report(root, head) => Some(Dialect::Trx),
            None if nunit::is_report(root, head) => Some(Dialect::NUnit),
            None => xunit::is_report(root, head).then_some(Dialect::XUnit),
        }
    }

    /// On an error, the cases read so far stay in `into`.
    pub fn read(self, entry: &Entry, into: &mut Report) -> Result<()> {
        match self {
            Dialect::Junit => junit::read(entry, into),
            Dialect::Trx => trx::read(entry, into),
            Dialect::NUnit => nunit::read(entry, into),
            Dialect::XUnit => xunit::read(entry, into),
            Dialect::GoTest => gotest::read(entry, into),
            Dialect::Tap => tap::read(entry, into),
            Dialect::Unreadable(format) => {
                bail!("it holds {format} results, which onset cannot read; {}", unreadable::advice(format))
            }
        }
    }
}

fn root(head: &str) -> Option<Element> {
    let mut events = Events::new(head.as_bytes());
    loop {
        match events.next().ok()? {
            Event::Open(root) => return Some(root),
            Event::End => return None,
            Event::Text(_) | Event::Close => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::report::testing::assert_refused;

    #[test]
    fn other_files_are_no_reports() {
        for (extension, text) in [
            ("log", "starting\nok 1\nok 2\n1..2\n"),
            ("log", "ok 1\n"),
            ("log", "ok 1 worker is up\nlistening\nok 2 workers are up\n"),
            ("log", "ok 1 worker is up\nok 2 workers are up\nlistening\n"),
            ("log", "ok 200\nok 200\n"),
            ("txt", "ok  \texample.com/shop\t0.01s\n"),
            ("txt", "1..10\nis a range\n"),
            ("txt", "Loading ...\nok 1\n"),
            ("txt", "make test\nTAP version 13\nok 1\n1..1\n"),
            ("md", "# TAP\n\n1..1\nok 1\n"),
            ("sh", "#!/bin/sh\ncat <<END\n1..1\nok 1\nEND\n"),
            ("go", "package x\nconst s = `\n{\"Action\":\"run\",\"Package\":\"p\",\"Test\":\"T\"}\n`"),
            ("json", r#"{"Action":"start","User":"ann"}"#),
            ("json", r#"{"Action":"install","Package":"curl"}"#),
            ("json", r#"{"uuid":"1","status":"ok 1","results":{"tests":[]}}"#),
            ("json", r#"[{"elements":[{"name":"x"}]}]"#),
            ("xml", "<assembly><id>bin</id></assembly>"),
            ("xml", r#"<assemblies><assembly name="a.dll"/></assemblies>"#),
            ("xml", "<test-suite><test-case/></test-suite>"),
            ("xml", "<coverage/>"),
            ("tap", "G21\nG0 X1\n"),
            ("txt", ""),
        ] {
            assert_eq!(Dialect::of(text, extension), None, "{text}");
        }
    }

    #[test]
    fn junit_may_have_a_root_like_that_of_trx() {
        for text in ["<testsuite/>", "<testrun><testsuite><testcase/></testsuite></testrun>", ""] {
            assert_eq!(Dialect::of(text, "xml"), Some(Dialect::Junit), "{text}");
        }
    }

    #[test]
    fn an_empty_file_with_a_reports_name_is_refused() {
        for (extension, dialect) in [("trx", Dialect::Trx), ("tap", Dialect::Tap)] {
            assert_eq!(Dialect::of("", extension), Some(dialect));
            assert_refused(dialect, "", "the report is empty");
        }
    }
}
