//! Walks a report's elements, and folds its cases.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;

use super::case::{Case, Failure};
use super::{Report, Test};
use crate::model::words::count;
use crate::model::{Status, Time};
use crate::source::parse_time;
use crate::source::report::xml::{Element, Event, Events};

/// The most bytes in the name of a suite, a class or a case.
const MAX_NAME: usize = 64 << 10;
/// The year 2000. Tools write 1970 or the year 1 when they have no time.
const EARLIEST: Time = Time(946_684_800_000);
/// The attributes that pytest gives a suite, in its order. They identify pytest whatever the suite is called.
const PYTEST_KEYS: [&str; 8] = ["name", "errors", "failures", "skipped", "tests", "time", "timestamp", "hostname"];

/// An open element.
enum Frame {
    /// `<testsuites>`, whose name is no part of an identity.
    Wrapper {
        pytest: bool,
    },
    /// `seen` holds its tests so far, if pytest wrote it.
    Suite {
        name: String,
        seen: Option<FxHashSet<String>>,
    },
    Case(Case),
    Failure(Failure),
    /// What a failed try printed, which is no part of its message.
    Output,
    Other,
}

#[derive(Default)]
struct Walk {
    open: Vec<Frame>,
    report: Report,
    has_elements: bool,
    nameless: usize,
    stray_failures: usize,
}

pub fn parse(mut events: Events<impl BufRead>) -> Result<Report> {
    let mut walk = Walk::default();
    while walk.step(&mut events).with_context(|| format!("line {}", events.line))? {}
    let Walk { mut report, has_elements, nameless, stray_failures, .. } = walk;
    ensure!(has_elements, "the report is empty");
    ensure!(!report.tests.is_empty(), "the report has no test case{}", if nameless > 0 { " with a name" } else { "" });
    if nameless > 0 {
        report.warnings.push(format!("left out {} without a name", count(nameless, "case")));
    }
    if stray_failures > 0 {
        report.warnings.push(format!("left out {} outside any test case", count(stray_failures, "failure")));
    }
    Ok(report)
}

impl Walk {
    /// Handles the next event. Returns false at the end of the report.
    fn step(&mut self, events: &mut Events<impl BufRead>) -> Result<bool> {
        let failure = self.open.iter_mut().rev().find(|frame| !matches!(frame, Frame::Other));
        events.wants_text = matches!(failure, Some(Frame::Failure(_)));
        match (events.next()?, failure) {
            (Event::Text(text), Some(Frame::Failure(failure))) => failure.push(&text),
            (Event::Text(_), _) => {}
            (Event::Open(element), _) => {
                self.has_elements = true;
                let frame = self.enter(&element)?;
                self.open.push(frame);
            }
            (Event::Close, _) => self.leave()?,
            (Event::End, _) => return Ok(false),
        }
        Ok(true)
    }

    fn enter(&mut self, element: &Element) -> Result<Frame> {
        let name = element.get("name");
        let in_output = matches!(self.open.last(), Some(Frame::Failure(_)));
        if in_output && matches!(element.name.as_str(), "system-out" | "system-err") {
            return Ok(Frame::Output);
        }
        if matches!(element.name.as_str(), "testsuites" | "testsuite" | "testcase") {
            let longest = name.len().max(element.get("classname").len());
            ensure!(longest <= MAX_NAME, "a name is longer than {} KiB", MAX_NAME >> 10);
        }
        if matches!(element.name.as_str(), "testsuites" | "testsuite") {
            let stated = parse_time(element.get("timestamp")).ok().filter(|&time| time >= EARLIEST);
            stated.into_iter().for_each(|time| self.report.date(time));
        }
        Ok(match (element.name.as_str(), self.open.last_mut()) {
            ("testsuites", _) => Frame::Wrapper { pytest: name == "pytest tests" },
            ("testsuite", parent) => {
                let pytest = name == "pytest"
                    || matches!(parent, Some(Frame::Wrapper { pytest: true }))
                    || element.keys().eq(PYTEST_KEYS);
                Frame::Suite { name: name.to_owned(), seen: pytest.then(FxHashSet::default) }
            }
            ("testcase", _) => {
                let suites = self.open.iter().filter_map(|frame| match frame {
                    Frame::Suite { name, .. } => Some(name.as_str()),
                    _ => None,
                });
                Frame::Case(Case::new(element, &suites.collect::<Vec<_>>()))
            }
            (_, Some(Frame::Case(case))) => case.child(element).map_or(Frame::Other, Frame::Failure),
            ("failure" | "error", Some(Frame::Suite { .. } | Frame::Wrapper { .. })) => {
                self.stray_failures += 1;
                Frame::Other
            }
            _ => Frame::Other,
        })
    }

    fn leave(&mut self) -> Result<()> {
        match (self.open.pop(), self.open.last_mut()) {
            (Some(Frame::Failure(failure)), Some(Frame::Case(case))) => case.add(failure),
            (Some(Frame::Case(case)), _) => match case.finish() {
                Some(test) => self.add(test)?,
                None => self.nameless += 1,
            },
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, test: Test) -> Result<()> {
        let retry = match self.open.last_mut() {
            Some(Frame::Suite { seen: Some(seen), .. }) => !seen.insert(test.identity.clone()),
            _ => false,
        };
        self.report.add(test, if retry { fold_pytest } else { Status::fold })
    }
}

/// pytest's retry plugins write a failed try as a clean case, so a clean case is a pass only if it comes last.
fn fold_pytest(earlier: Status, later: Status) -> Status {
    if earlier == Status::Pass || later == Status::Fail { later } else { earlier.fold(later) }
}
